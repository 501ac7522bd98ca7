"""A table's first rows, from which its layout is worked out."""

from collections import Counter
from dataclasses import dataclass, replace
from functools import cached_property

from bench.core.errors import BenchError
from bench.data.readers.cells import is_word, number_in
from bench.data.readers.names import ID_ROLES, RATING_ROLES, ROLES, role_of, roles_among
from bench.data.readers.table import Row, Table

ASK_COLUMNS = "name them with --columns USER,ITEM,RATING[,TIME] (header names, or positions from 1)"
ASK_LAYOUT = "say --layout wide (user labels down, item labels across), --layout matrix (no user labels)"


@dataclass(frozen=True)
class Layout:
    kind: str  # a value of --layout
    first_line: int
    width: int
    columns: tuple[int, ...]  # of a matrix, its rating columns
    header: list[str] | None = None
    roles: tuple[str, ...] = ()  # of a long table's columns: user, item, and maybe rating and timestamp
    label_column: int | None = None
    transposed: bool = False
    by_position: bool = False  # nothing in the file or the call confirms the column order
    title_lines: int = 0
    last_title_line: int = 0  # or the header's line, where there is one


class Head:
    """The rows below any title. The first may be a header, or may be data."""

    def __init__(self, table: Table):
        self.table = table
        self.rows = rows_below_title(table)
        if len(self.rows) < (2 if table.has_header else 1):
            raise BenchError(f"{table.whole_name} holds no ratings")
        self.first, *self.rest = self.rows

    @cached_property
    def names(self) -> list[str]:
        """The first row, taken for a header."""
        lacks_corner = {len(row.cells) for row in self.rest} == {len(self.first.cells) + 1}  # as R writes it
        return ["", *self.first.cells] if lacks_corner else self.first.cells

    @cached_property
    def used(self) -> list[int]:
        """The columns that are not empty."""
        return [column for column, name in enumerate(self.names) if name or any(_cells(self.rest, column))]

    @property
    def corner(self) -> str:
        return self.names[self.used[0]]

    @cached_property
    def labels(self) -> list[str]:
        """The names to the right of the corner."""
        return [self.names[column] for column in self.used[1:]]

    @cached_property
    def has_labels(self) -> bool:
        return self.table.has_header or any(map(is_word, self.labels))

    def cells(self, column: int) -> list[str]:
        return _cells(self.rows, column)

    def long_layout(self, columns: dict[str, int], has_header: bool) -> Layout:
        """From the column of each role."""
        roles = tuple(role for role in ROLES if role in columns)
        return replace(self.layout("long", [columns[role] for role in roles], has_header), roles=roles)

    def layout(self, kind: str, columns: list[int], has_header: bool) -> Layout:
        if has_header:
            first_line = self.rest[0].line if self.rest else self.first.line + 1
            width, header = len(self.names), self.names
        else:
            first_line = self.first.line
            width, header = len(self.first.cells), None
        lines_above = [row.line for row in self.table.head if row.line < first_line]
        return Layout(
            kind,
            first_line,
            width,
            tuple(columns),
            header,
            title_lines=len(self.table.head) - len(self.rows),
            last_title_line=max(lines_above, default=0),
        )


def _cells(rows: list[Row], column: int) -> list[str]:
    return [row.cells[column] for row in rows if column < len(row.cells)]


def rows_below_title(table: Table) -> list[Row]:
    """Drop leading rows that cannot be data: comments, lone cells, and prose above a known header."""
    rows = table.head
    if table.has_header or not rows:
        return rows
    width = Counter(len(row.cells) for row in reversed(rows)).most_common(1)[0][0]
    if width == 1:
        return rows
    for start, row in enumerate(rows):
        is_whole_header = (
            roles_among(row.cells) >= ID_ROLES and len(row.cells) == width and min(map(len, row.cells)) > 1
        )
        if roles_among(row.cells) >= RATING_ROLES or is_whole_header:
            has_data_above = any(len(above.cells) == width and _is_rating(above, row) for above in rows[:start])
            if not has_data_above:
                return rows[start:]
    for start, row in enumerate(rows[:-1]):
        if not _is_title(row, width):
            return rows[start:]
    return rows


def _is_title(row: Row, width: int) -> bool:
    filled = sum(map(bool, row.cells))
    has_numbers = any(number_in(cell) is not None for cell in row.cells)
    is_narrow = len(row.cells) not in (width - 1, width) or filled < min(3, max(2, width))
    if is_narrow and not has_numbers:
        return True
    is_remark = row.cells[0].startswith("#") or (filled == 1 and number_in(row.cells[0]) is None)
    return is_remark and len(row.cells) != width


def _is_rating(row: Row, header: Row) -> bool:
    cells = {role_of(name): cell for name, cell in zip(header.cells, row.cells, strict=False)}
    return bool(cells.get("user") and cells.get("item")) and number_in(cells.get("rating", "1")) is not None
