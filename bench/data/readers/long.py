"""Long tables: one rating a row."""

from itertools import chain, pairwise

import numpy as np
import pyarrow as pa

from bench.core.errors import BenchError, counted, one_line
from bench.core.ratings import Origin
from bench.data.assemble import RawRatings
from bench.data.options import ReadOptions
from bench.data.readers.cells import Ids, Labels, Values
from bench.data.readers.head import Layout
from bench.data.readers.names import is_margin
from bench.data.readers.table import Batch, Table
from bench.data.readers.times import Times

_MOST_LAST_ROWS = 20


def read_long(table: Table, layout: Layout, options: ReadOptions) -> RawRatings:
    collected = _Collected(table, layout, options)
    total_rows = 0
    for batch, following in pairwise(chain(table.body(layout.first_line, layout.width, layout.columns), [None])):
        assert batch is not None
        if following is None:
            batch, total_rows = _without_totals(batch, layout)
        collected.add(batch)
    values = collected.all_values()
    users, user_ids = collected.users.finish()
    items, item_ids = collected.items.finish()
    seconds = collected.times.finish()
    if layout.by_position and options.scale is None:
        _check_third_is_rating(table, values, min(len(user_ids), len(item_ids)))
    unused = sum(map(bool, layout.header or table.head[-1].cells)) - len(layout.columns)
    set_aside = {"row(s) with no rating": collected.unrated, "row(s) of totals": total_rows, "other column(s)": unused}
    notes = tuple(counted(number, noun) for noun, number in set_aside.items() if number > 0)
    origin = Origin(
        table.name,
        f"long table ({_described(layout)}{_first_row(table, layout)})",
        notes,
        time_problem=collected.times.problem,
    )
    return RawRatings(users, items, values, user_ids, item_ids, (0, 0), seconds, origin, "rating" not in layout.roles)


class _Collected:
    """The rows so far that have a rating."""

    def __init__(self, table: Table, layout: Layout, options: ReadOptions):
        self.table, self.roles = table, layout.roles
        self.users, self.items = Ids(), Ids()
        self.reader = Values(options)
        self.values: list[np.ndarray] = []
        self.times = Times(options.dates)
        self.unrated = 0

    def add(self, batch: Batch) -> None:
        cells = dict(zip(self.roles, batch.columns, strict=True))
        users, items = self.users.read(cells["user"]), self.items.read(cells["item"])
        if "rating" in cells:
            values = self.reader.read(cells["rating"], self.table.places(batch.line))
        else:
            values = np.where(users.is_empty & items.is_empty, np.nan, 1.0)
        rated = ~np.isnan(values)
        self._add_ids(self.users, users, rated, "user", batch)
        self._add_ids(self.items, items, rated, "item", batch)
        is_empty_row = users.is_empty & items.is_empty
        self.unrated += int((~rated & ~is_empty_row).sum())
        self.values.append(values[rated])
        if "timestamp" in cells and rated.any():
            self.times.add(cells["timestamp"].filter(rated), self.table.places(batch.line, np.flatnonzero(rated)))

    def _add_ids(self, ids: Ids, found: Labels, rated: np.ndarray, role: str, batch: Batch) -> None:
        if (nameless := found.is_empty & rated).any():
            raise BenchError(f"{self.table.place(batch.line(int(nameless.argmax())))}: a rating has no {role}")
        ids.add(found.labels, found.index_of_row[rated])

    def all_values(self) -> np.ndarray:
        if not any(map(len, self.values)):
            raise BenchError(f"{self.table.name} holds no ratings")
        values = np.concatenate(self.values)
        self.values.clear()
        self.reader.check_whole(values)
        return values


def _without_totals(last: Batch, layout: Layout) -> tuple[Batch, int]:
    """Rows at the very end whose leftmost id is a word such as Total, which no earlier row has."""
    labels = last.columns[0 if layout.columns[0] < layout.columns[1] else 1]
    if not (pa.types.is_string(labels.type) or pa.types.is_large_string(labels.type)):
        return last, 0
    end, totals = len(labels), 0
    for row in reversed(range(max(0, end - _MOST_LAST_ROWS), end)):
        label = labels[row].as_py() or ""
        if is_margin(label) and labels.index(label).as_py() == row:
            end, totals = row, totals + 1
        elif label.strip():
            break
    return last._replace(columns=[column[:end] for column in last.columns]), totals


def _first_row(table: Table, layout: Layout) -> str:
    """Without a header, only the reader can tell whether users and items are the right way round."""
    if layout.header:
        return ""
    cells = next(row.cells for row in table.head if row.line >= layout.first_line)
    named = (
        f"{role} {one_line(cells[column], 24)}" for role, column in zip(layout.roles[:3], layout.columns, strict=False)
    )
    return f"; first row: {', '.join(named)}" if max(layout.columns) < len(cells) else ""


def _described(layout: Layout) -> str:
    parts = []
    for role, column in zip(layout.roles, layout.columns, strict=True):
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
            "give the order with --columns, as in --columns user,rating,item, or say --implicit for counts or events"
        )
