"""An algorithm's parameters: read from its fields, parsed from text, and checked by type."""

import ast
import dataclasses
import math
from dataclasses import dataclass
from functools import cache
from numbers import Integral, Real
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin, get_type_hints

from bench.core.errors import BenchError, unknown


@dataclass(frozen=True)
class Range:
    """Numbers from `low` to `high`, both included: a parameter's bounds, or its part of a tuning space."""

    low: float
    high: float = math.inf
    log: bool = False


Count = Annotated[int, Range(1)]
NonNegative = Annotated[float, Range(0)]

_KINDS = {bool: "true or false", int: "a whole number", float: "a number", str: "text"}
_WORDS = {"true": True, "false": False, "none": None}


@dataclass(frozen=True)
class Parameter:
    name: str
    default: str | None  # as it would be typed; None where the parameter is required
    kinds: tuple[type, ...] = ()  # with no kinds and no choices, anything goes
    choices: tuple[Any, ...] = ()
    bounds: Range | None = None

    def parse(self, text: str) -> Any:
        """The value of text typed on the command line."""
        value = _WORDS.get(text.lower(), text)
        if text in self.choices or (str in self.kinds and value not in self.choices):
            return text
        if isinstance(value, str):
            try:
                value = ast.literal_eval(text)
            except (ValueError, SyntaxError):
                value = text
        return self.check(value)

    def check(self, value: Any) -> Any:
        if not (self.kinds or self.choices):
            return value
        if any(value == choice and isinstance(value, type(choice)) for choice in self.choices):
            return value
        is_flag = isinstance(value, bool)
        for kind, accepted in ((int, Integral), (float, Real)):
            if kind in self.kinds and isinstance(value, accepted) and not is_flag:
                return self._bounded(kind(value))  # type: ignore[call-overload]
        if (is_flag and bool in self.kinds) or (isinstance(value, str) and str in self.kinds):
            return value
        if not self.kinds:
            raise unknown(self.name, as_typed(value), map(as_typed, self.choices))
        wanted = [*(_KINDS[kind] for kind in self.kinds), *map(as_typed, self.choices)]
        raise BenchError(f"{self.name} must be {' or '.join(wanted)}, not {value!r}")

    def _bounded(self, value: float) -> float:
        bounds = self.bounds
        if bounds and not (bounds.low <= value <= bounds.high and math.isfinite(value)):
            span = f"at least {bounds.low:g}" if math.isinf(bounds.high) else f"{bounds.low:g} to {bounds.high:g}"
            raise BenchError(f"{self.name} must be {span}, not {value}")
        return value


def as_typed(value: Any) -> str:
    if value is None or isinstance(value, bool):
        return str(value).lower()
    return f"{value:.6g}" if isinstance(value, float) else str(value)


@cache
def parameters_of(cls: type) -> dict[str, Parameter]:
    if not dataclasses.is_dataclass(cls):
        return {}
    try:
        hints = get_type_hints(cls, include_extras=True)
    except NameError:  # a type that is imported for checkers only
        hints = {}
    found = {}
    for field in dataclasses.fields(cls):
        if field.init:
            default = field.default_factory() if callable(field.default_factory) else field.default
            # By type, since a class that was pickled by value has its own copy of MISSING.
            typed = None if isinstance(default, type(dataclasses.MISSING)) else as_typed(default)
            found[field.name] = Parameter(field.name, typed, *_constraints(hints.get(field.name, field.type)))
    return found


def _constraints(hint: Any) -> tuple[tuple[type, ...], tuple[Any, ...], Range | None]:
    origin, arguments = get_origin(hint), get_args(hint)
    if origin is Annotated:
        kinds, choices, bounds = _constraints(arguments[0])
        return kinds, choices, next((a for a in arguments[1:] if isinstance(a, Range)), bounds)
    if origin is Literal:
        return (), arguments, None
    if origin in (Union, UnionType):
        options = [_constraints(argument) for argument in arguments]
        if all(kinds or choices for kinds, choices, _ in options):
            all_kinds, all_choices, all_bounds = zip(*options, strict=True)
            return sum(all_kinds, ()), sum(all_choices, ()), next(filter(None, all_bounds), None)
    if hint is NoneType:
        return (), (None,), None
    return (hint,) if hint in list(_KINDS) else (), (), None
