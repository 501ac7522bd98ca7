"""A dataclass's fields as parameters: parsed from text, and checked by type."""

import ast
import dataclasses
import math
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, NamedTuple, Union, get_args, get_origin, get_type_hints

import msgspec

from bench.core.errors import BenchError, unknown


@dataclass(frozen=True)
class Range:
    """Numbers from `low` to `high`, both included: a parameter's bounds, or its part of a tuning space."""

    low: float
    high: float = math.inf
    log: bool = False


Count = Annotated[int, Range(1)]
NonNegative = Annotated[float, Range(0)]
Finite = Annotated[float, Range(-1e300, 1e300)]

_TYPE_WORDS = {bool: "true or false", int: "a whole number", float: "a number", str: "text", Path: "a path"}
_TYPED_CONSTANTS = {"true": True, "false": False, "none": None}


class Allowed(NamedTuple):
    """A type hint as plain data. With no types and no choices, anything goes."""

    types: tuple[type, ...] = ()
    choices: tuple[Any, ...] = ()
    bounds: Range | None = None

    @property
    def is_anything(self) -> bool:
        return not (self.types or self.choices)


@dataclass(frozen=True)
class Parameter:
    name: str
    default: str | None  # as it would be typed; None where the parameter is required
    allowed: Allowed = Allowed()

    def parse(self, text: str) -> Any:
        """The value of text typed on the command line."""
        types, choices, _ = self.allowed
        value = _TYPED_CONSTANTS.get(text.lower(), text)
        if text in choices:
            return text
        if str in types and value not in choices:
            return self._number_or_text(text, value)
        if Path in types and value not in choices:
            return Path(text).expanduser()
        return self.check(_literal(value))

    def _number_or_text(self, text: str, value: Any) -> Any:
        """Where both will do, as in `gamma: float | str`, it is text only if it is nothing else."""
        value, types = _literal(value), self.allowed.types
        if type(value) is not str and (type(value) in types or (type(value) is int and float in types)):
            return self.check(value)
        return text

    def text_of(self, value: Any) -> str:
        """What to type for exactly this value. `as_typed` rounds, and shows 1.0 as 1."""
        with suppress(BenchError):
            if repr(self.parse(as_typed(value))) != repr(value) == repr(self.parse(repr(value))):
                return repr(value)
        return as_typed(value)

    def check(self, value: Any) -> Any:
        """The value as its declared type."""
        types, choices, _ = self.allowed
        if self.allowed.is_anything:
            return value
        if getattr(value, "shape", None) == ():  # one of NumPy's numbers
            value = value.item()
        if any(isinstance(value, type(choice)) and value == choice for choice in choices):
            return value
        if Path in types and (isinstance(value, Path) or (isinstance(value, str) and str not in types)):
            return Path(value)
        for declared in sorted(types, key=lambda declared: declared is float):  # 3 stays whole where it may
            with suppress(msgspec.ValidationError, TypeError):
                return self._bounded(msgspec.convert(value, declared))
        if not types:
            raise unknown(self.name, as_typed(value), map(as_typed, choices))
        wanted = [*(_TYPE_WORDS[declared] for declared in types), *map(as_typed, choices)]
        raise BenchError(f"{self.name} must be {' or '.join(wanted)}, not {value!r}")

    def _bounded(self, value: Any) -> Any:
        bounds = self.allowed.bounds
        if bounds is None or isinstance(value, str | bool):
            return value
        if not math.isfinite(value):
            raise BenchError(f"{self.name} must be a finite number, not {value}")
        if not bounds.low <= value <= bounds.high:
            span = f"at least {bounds.low:g}" if math.isinf(bounds.high) else f"{bounds.low:g} to {bounds.high:,.10g}"
            raise BenchError(f"{self.name} must be {span}, not {value}")
        return value


def _literal(value: Any) -> Any:
    """Text as the Python value that it spells, if any."""
    if isinstance(value, str):
        with suppress(ValueError, SyntaxError):
            return ast.literal_eval(value)
    return value


def as_typed(value: Any) -> str:
    if value is None or isinstance(value, bool):
        return str(value).lower()
    return f"{value:.6g}" if isinstance(value, float) else str(value)


def parameters_of(cls: type) -> dict[str, Parameter]:
    return _parameters_of(cls)


@cache
def _parameters_of(cls: type) -> dict[str, Parameter]:
    if not dataclasses.is_dataclass(cls):
        return {}
    try:
        hints = get_type_hints(cls, include_extras=True)
    except NameError:  # a type that is imported for checkers only
        hints = {}
    return {
        field.name: Parameter(field.name, _typed_default(field), _allowed_by(hints.get(field.name, field.type)))
        for field in sorted(dataclasses.fields(cls), key=lambda field: field.kw_only is True)  # as in its signature
        if field.init
    }


def _typed_default(field: dataclasses.Field) -> str | None:
    default = field.default_factory() if callable(field.default_factory) else field.default
    # By type, since a class that was pickled by value has its own copy of MISSING.
    return None if isinstance(default, type(dataclasses.MISSING)) else as_typed(default)


def _allowed_by(hint: Any) -> Allowed:
    origin, arguments = get_origin(hint), get_args(hint)
    if origin is Annotated:
        allowed = _allowed_by(arguments[0])
        ranges = [argument for argument in arguments[1:] if isinstance(argument, Range)]
        return allowed._replace(bounds=ranges[0]) if ranges else allowed
    if origin in (Union, UnionType):
        return _either([_allowed_by(argument) for argument in arguments])
    if origin is Literal:
        return Allowed(choices=arguments)
    if hint is NoneType:
        return Allowed(choices=(None,))
    return Allowed(types=(hint,)) if hint in list(_TYPE_WORDS) else Allowed()


def _either(alternatives: list[Allowed]) -> Allowed:
    if any(alternative.is_anything for alternative in alternatives):
        return Allowed()
    return Allowed(
        types=tuple(declared for alternative in alternatives for declared in alternative.types),
        choices=tuple(choice for alternative in alternatives for choice in alternative.choices),
        bounds=next((alternative.bounds for alternative in alternatives if alternative.bounds), None),
    )
