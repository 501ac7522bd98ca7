"""An algorithm's tuning space, checked so that every point of it can be tried."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from numbers import Real
from typing import Any

from bench.core.errors import BenchError, unknown
from bench.core.parameters import Parameter, Range, parameters_of
from bench.plugins.spec import Spec


@dataclass(frozen=True)
class WholeRange(Range):
    """A range of whole numbers."""


Dimension = Range | list[Any]


def searchable(spec: Spec) -> dict[str, Dimension]:
    """The parameters that a tuner may set, with their values. Those that the spec sets stay as set."""
    model = spec.build(seed=0)
    parameters = parameters_of(type(model))
    space = spec.of_parts(searchable)
    for name, declared in (model.space if spec.space is None else spec.space).items():
        if name not in parameters:
            raise unknown("parameter in space", name, parameters)
        if name in spec.parameters:
            continue
        try:
            space[name] = _dimension(parameters[name], declared)
        except BenchError as error:
            raise BenchError(f"the space of {name} cannot be searched: {error}") from None
    return space


def at_point(spec: Spec, point: dict[str, float]) -> Spec:
    """With the parameters that a point of its space stands for."""
    space = searchable(spec) if point else {}
    return spec.with_parameters({name: value_at(space[name], drawn) for name, drawn in point.items()})


def value_at(dimension: Dimension, drawn: float) -> Any:
    """Of a list, `drawn` is a place."""
    if not isinstance(dimension, Range):
        return dimension[int(drawn)]
    if isinstance(dimension, WholeRange):
        return int(drawn)
    # Rounded, so that typing the choice as it is shown gives the same fit.
    return float(min(max(float(f"{drawn:.4g}"), dimension.low), dimension.high))


def _dimension(parameter: Parameter, declared: Any) -> Dimension:
    if isinstance(declared, Range):
        return _range(parameter, declared)
    if isinstance(declared, str | set | frozenset) or not isinstance(declared, Iterable):
        raise BenchError(f"it must be a Range or a list, not {declared!r}")
    values = [parameter.check(value) for value in declared]
    if not values:
        raise BenchError("its list is empty")
    return values


def _range(parameter: Parameter, declared: Range) -> Range:
    ends = declared.low, declared.high
    if not (all(isinstance(end, Real) and math.isfinite(end) for end in ends) and declared.low < declared.high):
        raise BenchError("a Range needs a finite low below a finite high")
    if declared.log and declared.low <= 0:
        raise BenchError("a Range with log=True must start above 0")
    if _is_whole(parameter, declared):
        declared = WholeRange(math.ceil(declared.low), math.floor(declared.high), declared.log)
        if declared.low > declared.high:
            raise BenchError("its Range holds no whole number")
    parameter.check(declared.low)
    parameter.check(declared.high)
    return declared


def _is_whole(parameter: Parameter, declared: Range) -> bool:
    """Where the type does not say, the ends do."""
    types = parameter.allowed.types
    has_whole_ends = isinstance(declared.low, int) and isinstance(declared.high, int)
    if parameter.allowed.is_anything:  # as a library's `max_depth=None`; 0 to 1 is a share
        return parameter.default == "none" and has_whole_ends and declared.low >= 1
    return int in types and (float not in types or has_whole_ends)
