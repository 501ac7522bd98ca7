"""LightGCN's layout: on each line a user, and then that user's items."""

from itertools import islice

import numpy as np
import pyarrow as pa

from bench.core.errors import BenchError, counted
from bench.core.ratings import Origin
from bench.data.assemble import RawRatings
from bench.data.options import ReadOptions
from bench.data.readers.cells import Ids
from bench.data.readers.head import Head, Layout
from bench.data.readers.limits import check_limit
from bench.data.readers.table import Table

_LINES_PER_BATCH = 5000


def look_like_lists(head: Head) -> bool:
    """Whole numbers on lines of many lengths, where no user comes twice, nor an item on one line."""
    lines = [row.cells for row in head.table.head]
    if head.table.lines is None or len(set(map(len, lines))) < 3:
        return False
    are_sets = all(len(set(cells[1:])) == len(cells) - 1 and all(map(str.isdecimal, cells)) for cells in lines)
    return are_sets and len({cells[0] for cells in lines}) == len(lines)


def read_lists(table: Table, layout: Layout, options: ReadOptions) -> RawRatings:
    if table.lines is None:
        raise BenchError(f"--layout lists is for text files, and {table.name} is not one")
    users, items, lines = Ids(), Ids(), table.lines(layout.first_line)
    count = idle_users = 0
    while rows := list(islice(lines, _LINES_PER_BATCH)):
        lists = [[cell for cell in row.cells[1:] if cell.strip()] for row in rows]
        lengths = np.array(list(map(len, lists)))
        labels, index, is_empty = users.read(pa.array([row.cells[0] for row in rows], pa.string()))
        if is_empty.any():
            raise BenchError(f"{table.place(rows[is_empty.argmax()].line)}: a list has no user")
        users.add(labels, np.repeat(index, lengths))
        items.add(*items.read(pa.array([item for listed in lists for item in listed], pa.string()))[:2])
        count += int(lengths.sum())
        idle_users += int((lengths == 0).sum())
        check_limit("rows", count, table.name)
    if not count:
        raise BenchError(f"{table.name} lists no items")
    user_codes, user_ids = users.finish()
    item_codes, item_ids = items.finish()
    set_aside = (counted(idle_users, "user(s) with no item"),) if idle_users else ()
    origin = Origin(table.name, "a user and their items on each line", set_aside)
    return RawRatings(user_codes, item_codes, np.ones(count), user_ids, item_ids, (0, 0), origin=origin, implicit=True)
