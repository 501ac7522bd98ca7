"""Long tables: one rating a row."""

import numpy as np
import pyarrow as pa

from bench.core.errors import BenchError, counted
from bench.core.ratings import Origin
from bench.data.assemble import RawRatings
from bench.data.options import ReadOptions
from bench.data.readers.cells import Ids, Values
from bench.data.readers.head import Layout
from bench.data.readers.names import ROLES
from bench.data.readers.table import Batch, Table
from bench.data.readers.times import Times


def read_long(table: Table, layout: Layout, options: ReadOptions) -> RawRatings:
    collected = _Collected(table, options)
    for batch in table.body(layout.first_line, layout.width, layout.columns):
        collected.add(batch)
    values = collected.all_values()
    users, user_ids = collected.users.finish()
    items, item_ids = collected.items.finish()
    seconds = collected.times.finish()
    if layout.by_position and options.scale is None:
        _check_third_is_rating(table, values, min(len(user_ids), len(item_ids)))
    unused = sum(map(bool, layout.header or table.head[-1].cells)) - len(layout.columns)
    set_aside = {"row(s) with no rating": collected.unrated, "other column(s)": unused}
    notes = tuple(counted(number, noun) for noun, number in set_aside.items() if number > 0)
    origin = Origin(table.name, f"long table ({_described(layout)})", notes, time_problem=collected.times.problem)
    return RawRatings(users, items, values, user_ids, item_ids, (0, 0), seconds, origin)


class _Collected:
    """The rows so far that have a rating."""

    def __init__(self, table: Table, options: ReadOptions):
        self.table = table
        self.users, self.items = Ids(), Ids()
        self.reader = Values(options)
        self.values: list[np.ndarray] = []
        self.times = Times(options.dates)
        self.unrated = 0

    def add(self, batch: Batch) -> None:
        user_cells, item_cells, rating_cells, *time_cells = batch.columns
        values = self.reader.read(rating_cells, self.table.places(batch.line))
        rated = ~np.isnan(values)
        has_no_user = self._add_ids(self.users, user_cells, rated, "user", batch)
        has_no_item = self._add_ids(self.items, item_cells, rated, "item", batch)
        is_empty_row = has_no_user & has_no_item
        self.unrated += int((~rated & ~is_empty_row).sum())
        self.values.append(values[rated])
        if time_cells and rated.any():
            self.times.add(time_cells[0].filter(rated), self.table.places(batch.line, np.flatnonzero(rated)))

    def _add_ids(self, ids: Ids, cells: pa.Array, rated: np.ndarray, role: str, batch: Batch) -> np.ndarray:
        """Returns which cells are empty."""
        labels, index, is_empty = ids.read(cells)
        if (nameless := is_empty & rated).any():
            raise BenchError(f"{self.table.place(batch.line(int(nameless.argmax())))}: a rating has no {role}")
        ids.add(labels, index[rated])
        return is_empty

    def all_values(self) -> np.ndarray:
        if not any(map(len, self.values)):
            raise BenchError(f"{self.table.name} holds no ratings")
        values = np.concatenate(self.values)
        self.values.clear()
        self.reader.check_whole(values)
        return values


def _described(layout: Layout) -> str:
    parts = []
    for role, column in zip(ROLES, layout.columns, strict=False):
        name = layout.header[column] if layout.header else f"column {column + 1}"
        parts.append(name if name == role else f"{role} = {name}")
    return ", ".join(parts)


def _check_third_is_rating(table: Table, values: np.ndarray, fewest_ids: int) -> None:
    """Without a header the order is a guess, and a column of ids must not be scored."""
    sample = values[:: len(values) // 100_000 + 1]
    levels = len(np.unique(sample))
    if not (sample % 1).any() and (sample.min() > 10_000 or levels > 101 or (levels > 21 and fewest_ids <= 11)):
        raise BenchError(
            f"{table.name} has no header, and its third column looks like ids or times; "
            "give the order with --columns, as in --columns user,rating,item"
        )
