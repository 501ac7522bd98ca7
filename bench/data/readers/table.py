"""The form that text, sheets and frames all take before their layout is known."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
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
    part: "Table | None" = None  # the file that they are from, of a table that has several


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
    has_order: bool = True  # otherwise its rows lie as a matrix keeps them
    whole: str = ""  # the folder, archive or glob, where `name` is only the file in it that `head` is from
    parts: "Callable[[], Iterator[Table]] | None" = None  # where it has several files

    @property
    def whole_name(self) -> str:
        return self.whole or self.name

    def files(self) -> "Iterator[Table]":
        """A table for each of its files, which is open until the next is asked for."""
        if self.parts is None:
            yield self
        else:
            for part in self.parts():
                yield from part.files()

    def place(self, line: int) -> str:
        return f"{self.name}, {self.unit} {line}"

    def places(self, batch: Batch, kept: np.ndarray | None = None) -> Callable[[int], str]:
        """Names the place of each row of a batch, or of each of its `kept` rows."""
        return lambda row: (batch.part or self).place(batch.line(row if kept is None else int(kept[row])))


def read_ahead(batches: Iterator[Batch]) -> Iterator[Batch]:
    """The next batch is parsed while the caller works on this one."""
    with ThreadPoolExecutor(1) as pool:
        ahead = pool.submit(lambda: next(batches, None))
        while batch := ahead.result():
            ahead = pool.submit(lambda: next(batches, None))
            yield batch
