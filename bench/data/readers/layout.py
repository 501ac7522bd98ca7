"""Work out from a table's first rows where its ratings are, or say what is ambiguous."""

from dataclasses import replace

from bench.core.errors import BenchError, one_line
from bench.data.read_options import ReadOptions
from bench.data.readers.cells import is_blank, number_in
from bench.data.readers.head import ASK_COLUMNS, ASK_LAYOUT, Head, Layout
from bench.data.readers.lists import look_like_lists
from bench.data.readers.long_columns import guessed_columns, typed_columns
from bench.data.readers.names import RATING_ROLES, is_corner, role_of, roles_among
from bench.data.readers.table import Row, Table

JESTER_MISSING = "99"
_MOST_BARE_COLUMNS = 4  # of a long table without a header: user, item, rating and time
_MOST_NAMED_COLUMNS = 12  # past this, a table is likelier a matrix than a long one


def understand(table: Table, options: ReadOptions) -> Layout:
    head = Head(table)
    if options.columns and options.layout in (None, "long"):
        return typed_columns(head, list(options.columns))
    if options.layout == "lists" or (options.layout is None and look_like_lists(head)):
        return Layout("lists", table.head[0].line, width=0, columns=())
    if len(head.used) < 2:
        shown = one_line(" | ".join(head.first.cells), 60)
        raise BenchError(f"{table.place(head.first.line)}: a row needs at least a user and an item, not {shown!r}")
    kind = options.layout or _guessed_kind(head)
    if kind == "long":
        return guessed_columns(head, is_surely_long=options.layout == "long", implicit=bool(options.implicit))
    if kind == "wide":
        return _labelled_matrix(head)
    return _unlabelled_matrix(head, kind)


def _labelled_matrix(head: Head) -> Layout:
    label_column = head.used[0]
    if not is_corner(head.corner):
        label_column = next((column for column in head.used if role_of(head.names[column]) == "user"), label_column)
    # pandas may name the columns in the corner, and the rows on a line of their own.
    rows_are_named_users = bool(head.rest) and role_of(head.rest[0].cells[0]) == "user"
    items_go_down = role_of(head.corner) == "item" and not rows_are_named_users
    columns = [column for column in range(len(head.names)) if column != label_column]
    return replace(head.layout("wide", columns, has_header=True), label_column=label_column, transposed=items_go_down)


def _unlabelled_matrix(head: Head, kind: str) -> Layout:
    """Every column is read, as one that is empty in the first rows may not be later."""
    first = head.used[0] + 1 if kind == "jester" else 0  # Jester's first is a count
    width = len(head.names if head.has_labels else head.first.cells)
    if first >= width:
        raise BenchError(f"{head.table.name} has too few columns for a matrix")
    return head.layout(kind, list(range(first, width)), has_header=head.has_labels)


def _guessed_kind(head: Head) -> str:
    if len(head.used) == 2:
        return "long"
    is_broad = len(head.used) > _MOST_BARE_COLUMNS
    if is_broad and [role for role in map(role_of, head.names) if role] == ["user"]:
        return "wide"
    if _has_names_of_a_long_table(head):
        return "long"
    data_rows = head.rest if head.has_labels else head.rows
    if is_broad and data_rows and all(map(_counts_its_ratings, data_rows)):
        return "jester"
    if _is_labelled_matrix(head, is_broad):
        return "wide"
    if is_broad and not head.table.has_header:
        cause = f"{head.table.name} has {len(head.used)} columns and no known header"
        raise BenchError(f"{cause}: {ASK_LAYOUT}, --layout lists (a user, then their items), or {ASK_COLUMNS}")
    return "long"


def _has_names_of_a_long_table(head: Head) -> bool:
    """A matrix names at most its corner, though one of its many items may be called "Time"."""
    if roles_among([head.corner, *head.labels]) >= RATING_ROLES:
        return True
    return bool(roles_among(head.labels)) and len(head.used) <= _MOST_NAMED_COLUMNS


def _is_labelled_matrix(head: Head, is_broad: bool) -> bool:
    # In a narrow table "u" is likelier an id than the name of a column.
    has_corner = is_corner(head.corner) and (is_broad or len(head.corner) != 1)
    first_column = head.used[0]
    has_names_down = all(row.cells[first_column:] and number_in(row.cells[first_column]) is None for row in head.rest)
    looks_labelled = has_corner or (has_names_down and head.has_labels and is_broad)
    if not (all(head.labels) and looks_labelled):
        return False
    # Numbered rows with no gap in a few columns may as well be a long table that pandas wrote with its index.
    has_gaps = any(is_blank(cell) for row in head.rest for cell in row.cells)
    if not (role_of(head.corner) or has_names_down or has_gaps or len(head.used) > _MOST_NAMED_COLUMNS):
        raise BenchError(f"{head.table.name} has no known column names: {ASK_COLUMNS}, or {ASK_LAYOUT}")
    return True


def _counts_its_ratings(row: Row) -> bool:
    numbers = [number_in(cell) for cell in row.cells if cell]
    if not numbers or None in numbers:
        return False
    count, *ratings = numbers
    return count == sum(rating != float(JESTER_MISSING) for rating in ratings)
