"""What a user may say about a file where it is ambiguous."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

from bench.core.errors import BenchError, unknown

LAYOUTS = ("long", "wide", "matrix", "jester")
DATE_ORDERS = ("dmy", "mdy")


@dataclass(frozen=True)
class ReadOptions:
    scale: tuple[float, float] | None = None
    columns: tuple[str, ...] | None = None
    layout: str | None = None
    missing: tuple[str, ...] | None = None  # ("none",) says that every value is a rating
    dates: str | None = None
    member: str | None = None

    @classmethod
    def parse(
        cls,
        scale: str | Sequence[float] | None = None,
        columns: str | Sequence[str | int] | None = None,
        layout: str | None = None,
        missing: str | float | Sequence[str | float] | None = None,
        dates: str | None = None,
        member: str | None = None,
    ) -> "ReadOptions":
        for kind, value, choices in (("layout", layout, LAYOUTS), ("date order", dates, DATE_ORDERS)):
            if value is not None and value not in choices:
                raise unknown(kind, str(value), choices)
        return cls(None if scale is None else _scale(scale), _words(columns), layout, _words(missing), dates, member)

    def over(self, defaults: "ReadOptions") -> "ReadOptions":
        return replace(defaults, **{name: value for name, value in vars(self).items() if value is not None})


def _words(value: object) -> tuple[str, ...] | None:
    if value is None:
        return None
    parts = value if isinstance(value, list | tuple) else str(value).split(",")
    return tuple(str(part).strip() for part in parts)


def _scale(scale: str | Sequence[float]) -> tuple[float, float]:
    try:
        low, high = map(float, scale.split(":") if isinstance(scale, str) else scale)
        if low < high and math.isfinite(high - low):
            return low, high
    except (TypeError, ValueError):
        pass
    raise BenchError(f"--scale takes LOW:HIGH, such as --scale=1:5 or --scale=-10:10, not {scale!r}")
