"""What a user may say about a file where it is ambiguous."""

import math
from dataclasses import dataclass, fields, replace
from typing import Any, Literal

from bench.core.errors import BenchError
from bench.core.options import Options, option
from bench.core.parameters import Count, Finite

Layout = Literal["long", "wide", "matrix", "jester", "lists"]


@dataclass(frozen=True)
class ReadOptions(Options):
    """Flags of the command line, keywords of `bench.load`, and keys of a card. A tuple may be given as it is typed."""

    scale: tuple[float, float] | None = option(None, "The rating scale, as in --scale=-10:10.", "LOW:HIGH")
    columns: tuple[str, ...] | None = option(
        None, "The user, item, rating and time columns: names or positions.", "U,I,R[,T]"
    )
    layout: Layout | None = option(None, "long, wide, matrix, jester or lists.", "NAME")
    missing: tuple[str, ...] | None = option(None, "Values that mean 'not rated', or none.", "VALUES")
    dates: Literal["dmy", "mdy"] | None = option(None, "dmy or mdy, for dates such as 01/02/2024.", "ORDER")
    member: str | None = option(None, "The file, subfolder or glob in a zip or folder; or a workbook's sheet.", "NAME")
    implicit: bool | None = option(None, "Rows are clicks, plays or purchases: repeats add up, and values are weights.")
    ordered: bool | None = option(None, "The order of the rows is that of time: it breaks ties, or stands in for it.")
    drop_overlap: bool | None = option(None, "Take the pairs that the training file has too out of the test file.")
    min_rating: Finite | None = option(None, "Keep only the rows with at least this value.", "VALUE")
    core: Count | None = option(None, "Keep only users and items that have at least N rows among those kept.", "N")
    item_features: Any = option(None, "A table with a row for each item.", "FILE")
    user_features: Any = option(None, "A table with a row for each user.", "FILE")
    features: bool | None = option(None, "Bring the features that the data set's card offers.")

    def __post_init__(self) -> None:
        super().__post_init__()
        self._set("scale", None if self.scale is None else _scale(self.scale))
        self._set("columns", _words(self.columns))
        self._set("missing", _words(self.missing))

    @property
    def reading(self) -> "ReadOptions":
        """These options alone, of a class that has more."""
        return ReadOptions(**{field.name: getattr(self, field.name) for field in fields(ReadOptions)})

    @property
    def of_ratings(self) -> "ReadOptions":
        return replace(self, item_features=None, user_features=None, features=None)

    def over(self, defaults: "ReadOptions") -> "ReadOptions":
        return replace(defaults, **{name: value for name, value in vars(self).items() if value is not None})


def _words(value: object) -> tuple[str, ...] | None:
    if value is None:
        return None
    parts = value if isinstance(value, list | tuple) else str(value).split(",")
    return tuple(str(part).strip() for part in parts)


def _scale(scale: Any) -> tuple[float, float]:
    try:
        low, high = map(float, scale.split(":") if isinstance(scale, str) else scale)
        if low < high and math.isfinite(high - low):
            return low, high
    except (TypeError, ValueError):
        pass
    raise BenchError(f"--scale takes LOW:HIGH, such as --scale=1:5 or --scale=-10:10, not {scale!r}")
