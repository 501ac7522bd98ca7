"""Wide matrices: a row for each user and a column for each item."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa

from bench.core.errors import BenchError, counted
from bench.core.ratings import Origin
from bench.data.assemble import RawRatings
from bench.data.read_options import ReadOptions
from bench.data.readers.cells import CellError, Ids, Place, Values
from bench.data.readers.head import Layout
from bench.data.readers.layout import JESTER_MISSING
from bench.data.readers.limits import check_limit
from bench.data.readers.names import MARGINS
from bench.data.readers.table import Table
from bench.data.readers.typed import as_text


def read_wide(table: Table, layout: Layout, options: ReadOptions) -> RawRatings:
    check_limit("matrix cells", table.rows * len(layout.columns), table.name)
    if table.parts and layout.label_column is None:
        raise BenchError(
            f"{table.whole} has several files, and no labels to tell their users apart; choose one with --member"
        )
    if layout.kind == "jester":
        options = replace(options, missing=(JESTER_MISSING, *(options.missing or ())))
    label_columns = [] if layout.label_column is None else [layout.label_column]
    margins = [column for column in layout.columns[1:] if layout.header and layout.header[column] in MARGINS]
    rating_columns = [column for column in layout.columns if column not in margins]
    reader, ids, items, parts = Values(options), Ids(), [], []
    rows = unrated_rows = rated_rows = margin_rows = 0
    for batch in table.body(layout.first_line, layout.width, [*rating_columns, *label_columns]):
        columns, line = batch.columns, batch.line
        rows += len(columns[0])
        check_limit("matrix cells", rows * len(layout.columns), table.whole_name)
        if not len(columns[0]):
            continue
        names = columns[-1] if label_columns else pa.array(_lines(line, len(columns[0])) - layout.last_title_line)
        labels, index, empty = ids.read(names)
        is_margin = np.array([label in MARGINS for label in labels.to_pylist()])[index]
        kept = np.flatnonzero(~is_margin)
        cells = _read_cells(reader, [c.take(kept) for c in columns[: len(rating_columns)]], table.places(batch, kept))
        rated, index, empty = ~np.isnan(cells), index[kept], empty[kept]
        has_ratings = rated.any(axis=1)
        if (nameless := empty & has_ratings).any():
            raise CellError(f"{table.places(batch, kept)(int(nameless.argmax()))}: a row of ratings has no label")
        row, column = np.nonzero(rated)
        ids.add(labels, index[row])
        items.append(column.astype(np.int32))
        parts.append(cells[rated])
        rated_rows += int(has_ratings.sum())
        margin_rows += int(is_margin.sum())
        unrated_rows += int((~has_ratings & ~empty).sum())
    if not rated_rows:
        raise BenchError(f"{table.whole_name} holds no ratings")
    values, (users, user_ids), item_codes = np.concatenate(parts), ids.finish(), np.concatenate(items)
    if np.count_nonzero(np.bincount(users)) < rated_rows:
        raise BenchError(f"{table.whole_name} repeats a row label, so it is no matrix; for a long table give --columns")
    is_rated = np.bincount(item_codes, minlength=len(rating_columns)) > 0
    labelled = sum(not layout.header or bool(layout.header[column]) for column in rating_columns)
    if options.missing is None and not options.implicit and len(values) == rated_rows * labelled:
        _check_zeros(table, values, options)
    reader.check_whole(values)
    sides = [(users, user_ids), (item_codes, _column_ids(table, layout, rating_columns, is_rated))]
    (users, user_ids), (item_codes, item_ids) = reversed(sides) if layout.transposed else sides
    shape = "items x users matrix" if layout.transposed else "users x items matrix"
    described = f"Jester's layout ({JESTER_MISSING} = not rated)" if layout.kind == "jester" else shape
    set_aside = (unrated_rows, "row(s) with no rating"), (margin_rows + len(margins), "line(s) of totals")
    origin = Origin(table.whole_name, described, tuple(counted(number, noun) for number, noun in set_aside if number))
    return RawRatings(users, item_codes, values, user_ids, item_ids, (0, 0), origin=origin)


def _lines(line: Callable[[int], int], count: int) -> np.ndarray:
    """An unlabelled user is known by their line, so that a training and a test matrix agree."""
    if line(count - 1) - line(0) == count - 1:
        return line(0) + np.arange(count)
    return np.array([line(row) for row in range(count)])


def _read_cells(reader: Values, columns: Sequence[pa.Array], place: Place) -> np.ndarray:
    """Columns of one type are read as one, since a matrix may have many thousands."""
    height = len(columns[0])
    cells = np.empty((len(columns), height))
    for kind in dict.fromkeys(column.type for column in columns):
        alike = [n for n, column in enumerate(columns) if column.type == kind]
        joined = pa.concat_arrays([columns[n] for n in alike])
        cells[alike] = reader.read(joined, lambda index: place(index % height)).reshape(len(alike), height)
    return cells.T


def _check_zeros(table: Table, values: np.ndarray, options: ReadOptions) -> None:
    if options.scale is None and (values == 0).any() and (values.min() == 0 or (values == 0).mean() > 0.3):
        raise BenchError(
            f"{table.name} has no empty cell, so its zeros may mean 'not rated'; "
            "say --missing 0, or --missing none if they are ratings"
        )


def _column_ids(table: Table, layout: Layout, columns: list[int], is_rated: np.ndarray) -> np.ndarray:
    if layout.header is None:
        return np.arange(1, len(columns) + 1)
    labels = [as_text(layout.header[column]) for column in columns]
    for label, times in Counter(label for label, rated in zip(labels, is_rated, strict=True) if rated).items():
        if not label or times > 1:
            cause = f"{times} columns are labelled {label!r}" if label else "a column of ratings has no label"
            raise BenchError(f"{table.name}: {cause}")
    if table.has_header and all(text.isdecimal() and len(text) < 19 and str(int(text)) == text for text in labels):
        return np.array(labels).astype(np.int64)
    return np.array(labels, object)
