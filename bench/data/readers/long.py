"""Long tables: one rating a row."""

from collections import Counter
from dataclasses import replace
from itertools import chain, pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bench.core.errors import BenchError, counted, one_line
from bench.core.ratings import Origin
from bench.core.words import activity_of
from bench.data.assemble import RawRatings
from bench.data.read_options import ReadOptions
from bench.data.readers.cells import CellError, Ids, Values, is_blank
from bench.data.readers.head import Layout
from bench.data.readers.names import is_margin, is_weight
from bench.data.readers.table import Batch, Table
from bench.data.readers.times import Times

_MOST_LAST_ROWS = 20
_GUESTS = "row(s) with no user"


def read_long(table: Table, layout: Layout, options: ReadOptions) -> RawRatings:
    collected = _Collected(table, layout, options)
    for batch, following in pairwise(chain(table.body(layout.first_line, layout.width, layout.columns), [None])):
        assert batch is not None
        if following is None or following.part is not batch.part:
            batch, total_rows = _without_totals(batch, layout)
            collected.set_aside["row(s) of totals"] += total_rows
        collected.add(batch)
    raw = collected.finish()
    if layout.by_position and options.scale is None:
        _check_third_is_rating(table, raw.values, min(len(raw.user_ids), len(raw.item_ids)))
    collected.set_aside["other column(s)"] = sum(map(bool, layout.header or table.head[-1].cells)) - len(layout.columns)
    origin = Origin(
        table.whole_name,
        f"long table ({described_columns(layout)}{_first_row(table, layout)})",
        tuple(counted(number, noun) for noun, number in collected.set_aside.items() if number > 0),
        time_problem=collected.times.problem,
        activity=activity_of(layout.header[column] for column in layout.columns) if layout.header else "",
    )
    return replace(raw, origin=origin)


class _Collected:
    """The rows so far that have a rating, and a count of the others."""

    def __init__(self, table: Table, layout: Layout, options: ReadOptions):
        self.table, self.roles = table, layout.roles
        self.id_names = [layout.header[column] for column in layout.columns[:2]] if layout.header else []
        self.users, self.items = Ids(), Ids()
        self.values: list[np.ndarray] = []
        self.times = Times(options.dates)
        self.set_aside: Counter[str] = Counter()
        self.is_log = bool(options.implicit) or "rating" not in self.roles
        value_name = layout.header[layout.columns[2]] if layout.header and "rating" in self.roles else ""
        self.reader = Values(options, are_counts=is_weight(value_name))
        self.has_returns = self.is_log and is_weight(value_name)  # a rating below 0 is no return

    def add(self, batch: Batch) -> None:
        batch = self._without_headers(batch)
        cells, place = dict(zip(self.roles, batch.columns, strict=True)), self.table.places(batch)
        users, items = self.users.read(cells["user"]), self.items.read(cells["item"])
        is_empty_row = users.is_empty & items.is_empty
        values = self.reader.read(cells["rating"], place) if "rating" in cells else np.where(is_empty_row, np.nan, 1.0)
        kept = ~np.isnan(values)
        self.set_aside["row(s) with no rating"] += int((~kept & ~is_empty_row).sum())
        if self.is_log:
            kept = self._without(users.is_empty, kept, _GUESTS)
        if self.has_returns:
            kept = self._without(values < 0, kept, "return(s)")
        if (nameless := users.is_empty & kept).any():
            raise CellError(
                f"{place(int(nameless.argmax()))}: a rating has no user; in a log, --implicit sets guests aside"
            )
        if (nameless := items.is_empty & kept).any():
            raise CellError(f"{place(int(nameless.argmax()))}: a {'row' if self.is_log else 'rating'} has no item")
        self.users.add(users.labels, users.index_of_row[kept])
        self.items.add(items.labels, items.index_of_row[kept])
        self.values.append(values[kept])
        if "timestamp" in cells and kept.any():
            self.times.add(cells["timestamp"].filter(kept), self.table.places(batch, np.flatnonzero(kept)))

    def _without_headers(self, batch: Batch) -> Batch:
        """Files that were joined with cat have a header each."""
        ids = batch.columns[:2]
        if not (self.id_names and all(self.id_names) and all(pa.types.is_string(column.type) for column in ids)):
            return batch
        is_header = pc.and_(*map(pc.equal, ids, self.id_names)).fill_null(False)
        if not is_header.true_count:
            return batch
        self.set_aside["repeated header(s)"] += is_header.true_count
        rows = np.flatnonzero(pc.invert(is_header))
        return Batch(
            [column.take(rows) for column in batch.columns], lambda row: batch.line(int(rows[row])), batch.part
        )

    def _without(self, unwanted: np.ndarray, kept: np.ndarray, noun: str) -> np.ndarray:
        self.set_aside[noun] += int((unwanted & kept).sum())
        return kept & ~unwanted

    def finish(self) -> RawRatings:
        if not any(map(len, self.values)):
            others = ", ".join(counted(number, noun) for noun, number in self.set_aside.items() if number)
            raise BenchError(f"{self.table.whole_name} holds no ratings{others and ', only '}{others}")
        values = np.concatenate(self.values)
        self.values.clear()
        self.reader.check_whole(values)
        (users, user_ids), (items, item_ids) = self.users.finish(), self.items.finish()
        seconds = self.times.finish()
        if self.is_log and (is_guest := _blanks_among_numbers(user_ids)).any():
            kept = self._without(is_guest[users], np.ones(len(users), bool), _GUESTS)
            users, items, values = users[kept], items[kept], values[kept]
            seconds = None if seconds is None else seconds[kept]
        return RawRatings(
            users, items, values, user_ids, item_ids, (0, 0), seconds, implicit="rating" not in self.roles
        )


def _blanks_among_numbers(ids: np.ndarray) -> np.ndarray:
    """R writes NA for a guest, and a database NULL. Among ids that are words, those may be someone's."""
    blanks = np.zeros(len(ids), bool)
    for code, label in enumerate(ids.tolist()):
        if isinstance(label, str) and label and not label.isdecimal():
            if not is_blank(label):
                return np.zeros(len(ids), bool)
            blanks[code] = True
    return blanks & ~blanks.all()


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


def described_columns(layout: Layout) -> str:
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
