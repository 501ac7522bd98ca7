"""Options that are declared once, as a dataclass's fields, for the command line, Python and cards."""

import dataclasses
from dataclasses import dataclass, replace
from typing import Any, Self

from bench.core.errors import unknown
from bench.core.parameters import parameters_of


@dataclass(frozen=True)
class Flag:
    """How a field shows on the command line."""

    help: str
    metavar: str | None = None
    name: str | None = None  # where it is not the field's own
    repeatable: bool = False


def option(default: Any, help: str, metavar: str | None = None, **flag: Any) -> Any:
    return dataclasses.field(default=default, metadata={"flag": Flag(help, metavar, **flag)})


def flags_of(cls: type) -> dict[str, Flag]:
    """By the name of the field, each with its name on the command line."""
    flags = {field.name: field.metadata["flag"] for field in dataclasses.fields(cls)}
    return {name: replace(flag, name=flag.name or "--" + name.replace("_", "-")) for name, flag in flags.items()}


@dataclass(frozen=True)
class Options:
    """Fields are checked against their types, as an algorithm's parameters are."""

    @classmethod
    def of(cls, given: dict[str, Any]) -> Self:
        known = parameters_of(cls)
        for name in given:
            if name not in known:
                raise unknown("option", name, known)
        return cls(**given)

    def __post_init__(self) -> None:
        flags = flags_of(type(self))
        for name, parameter in parameters_of(type(self)).items():
            self._set(name, replace(parameter, name=str(flags[name].name)).check(getattr(self, name)))

    def _set(self, name: str, value: Any) -> None:
        """For __post_init__, which gives each value its one form."""
        object.__setattr__(self, name, value)
