"""The form that text, sheets and frames all take before their layout is known."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa

HEAD_ROWS = 200


class Row(NamedTuple):
    line: int
    cells: list[str]


class Batch(NamedTuple):
    """Consecutive rows, as columns; `line` gives the number that a user sees for one of them."""

    columns: Sequence[pa.Array]
    line: Callable[[int], int]


@dataclass
class Table:
    name: str
    form: str  # for the line that says what was understood
    head: list[Row]  # the first rows that are not empty, trimmed
    body: Callable[[int, int, Sequence[int]], Iterator[Batch]]  # (first line, width, columns wanted)
    rows: int
    unit: str = "line"
    has_header: bool = False  # known from the format, with no need to guess
    lines: Callable[[int], Iterator[Row]] | None = None  # from a line on, where rows may have any length

    def place(self, line: int) -> str:
        return f"{self.name}, {self.unit} {line}"

    def places(self, line: Callable[[int], int], kept: np.ndarray | None = None) -> Callable[[int], str]:
        """Names the place of each row of a batch, or of each of its `kept` rows."""
        return lambda row: self.place(line(row if kept is None else int(kept[row])))
