"""Long tables: one rating a row."""

import numpy as np

from bench.core.errors import BenchError, counted
from bench.core.ratings import Origin
from bench.data.assemble import RawRatings
from bench.data.options import ReadOptions
from bench.data.readers.cells import Ids, Values
from bench.data.readers.layout import ROLES, Layout
from bench.data.readers.table import Table
from bench.data.readers.times import Times


def read_long(table: Table, layout: Layout, options: ReadOptions) -> RawRatings:
    ids, reader, times = (Ids(), Ids()), Values(options), Times(options.dates)
    parts, unrated = [], 0
    for columns, line in table.body(layout.first_line, layout.width, layout.columns):
        values = reader.read(columns[2], table.places(line))
        read = [side.read(column) for side, column in zip(ids, columns, strict=False)]
        rated = ~np.isnan(values)
        unrated += int((~rated & ~(read[0][2] & read[1][2])).sum())
        for role, side, (labels, index, empty) in zip(ROLES, ids, read, strict=False):
            if (nameless := empty & rated).any():
                raise BenchError(f"{table.place(line(int(nameless.argmax())))}: a rating has no {role}")
            side.add(labels, index[rated])
        parts.append(values[rated])
        if len(columns) > 3 and rated.any():
            times.add(columns[3].filter(rated), table.places(line, np.flatnonzero(rated)))
    if not sum(map(len, parts)):
        raise BenchError(f"{table.name} holds no ratings")
    values = np.concatenate(parts)
    del parts
    reader.check_whole(values)
    (users, user_ids), (items, item_ids), seconds = ids[0].finish(), ids[1].finish(), times.finish()
    if layout.by_position and options.scale is None:
        _check_third_is_rating(table, values, min(len(user_ids), len(item_ids)))
    names = [layout.header[column] if layout.header else f"column {column + 1}" for column in layout.columns]
    described = ", ".join(
        name if name == role else f"{role} = {name}" for role, name in zip(ROLES, names, strict=False)
    )
    unused = sum(map(bool, layout.header or table.head[-1].cells)) - len(names)
    set_aside = ((unrated, "row(s) with no rating"), (unused, "other column(s)"))
    notes = tuple(counted(number, noun) for number, noun in set_aside if number > 0)
    origin = Origin(table.name, f"long table ({described})", notes, time_problem=times.problem)
    return RawRatings(users, items, values, user_ids, item_ids, (0, 0), seconds, origin)


def _check_third_is_rating(table: Table, values: np.ndarray, fewest_ids: int) -> None:
    """Without a header the order is a guess, and a column of ids must not be scored."""
    sample = values[:: len(values) // 100_000 + 1]
    levels = len(np.unique(sample))
    if not (sample % 1).any() and (sample.min() > 10_000 or levels > 101 or (levels > 21 and fewest_ids <= 11)):
        raise BenchError(
            f"{table.name} has no header, and its third column looks like ids or times; "
            "give the order with --columns, as in --columns user,rating,item"
        )
