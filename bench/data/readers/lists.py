"""LightGCN's layout: on each line a user, and then that user's items."""

from collections.abc import Iterator
from itertools import islice

import numpy as np
import pyarrow as pa

from bench.core.errors import BenchError, counted
from bench.core.ratings import Origin
from bench.data.assemble import RawRatings
from bench.data.read_options import ReadOptions
from bench.data.readers.cells import Ids
from bench.data.readers.head import Head, Layout
from bench.data.readers.limits import check_limit
from bench.data.readers.table import Row, Table

_LINES_PER_BATCH = 5000
_MOST_RATING_LEVELS = 11


def look_like_lists(head: Head) -> bool:
    """Whole numbers on lines of many lengths, where no user comes twice."""
    lines = [row.cells for row in head.table.head]
    if head.table.lines is None or len(set(map(len, lines))) < 3:
        return False
    # A few values that repeat may be a matrix of ratings whose rows were cut short, but spaces cannot mark its gaps.
    has_repeats = any(len(set(cells[1:])) < len(cells) - 1 for cells in lines)
    has_few_values = len({cell for cells in lines for cell in cells[1:]}) <= _MOST_RATING_LEVELS
    if has_repeats and has_few_values and not head.table.form.endswith("spaces"):
        return False
    return _are_whole_numbers(head.table) and len({cells[0] for cells in lines}) == len(lines)


def _are_whole_numbers(table: Table) -> bool:
    return all(cell.isdecimal() for row in table.head for cell in row.cells)


def _batches_of_lines(table: Table, is_guessed: bool) -> Iterator[tuple[Table, list[Row]]]:
    for part in table.files():
        if part.lines is None:
            raise BenchError(f"--layout lists is for text files, and {part.name} is not one")
        if is_guessed and not _are_whole_numbers(part):
            raise BenchError(f"{part.name} does not hold lists, as {table.name} does; choose the files with --member")
        lines = part.lines(1)
        while rows := list(islice(lines, _LINES_PER_BATCH)):
            yield part, rows


def read_lists(table: Table, layout: Layout, options: ReadOptions) -> RawRatings:
    users, items = Ids(), Ids()
    count = idle_users = 0
    for part, rows in _batches_of_lines(table, is_guessed=options.layout is None):
        lists = [[cell for cell in row.cells[1:] if cell.strip()] for row in rows]
        lengths = np.array(list(map(len, lists)))
        labels, index, is_empty = users.read(pa.array([row.cells[0] for row in rows], pa.string()))
        if is_empty.any():
            raise BenchError(f"{part.place(rows[is_empty.argmax()].line)}: a list has no user")
        users.add(labels, np.repeat(index, lengths))
        items.add(*items.read(pa.array([item for listed in lists for item in listed], pa.string()))[:2])
        count += int(lengths.sum())
        idle_users += int((lengths == 0).sum())
        check_limit("rows", count, table.whole_name)
    if not count:
        raise BenchError(f"{table.whole_name} lists no items")
    user_codes, user_ids = users.finish()
    item_codes, item_ids = items.finish()
    set_aside = (counted(idle_users, "user(s) with no item"),) if idle_users else ()
    origin = Origin(table.whole_name, "a user and their items on each line", set_aside)
    return RawRatings(user_codes, item_codes, np.ones(count), user_ids, item_ids, (0, 0), origin=origin, implicit=True)
