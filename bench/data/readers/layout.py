"""Work out from a table's first rows where its ratings are, or say what is ambiguous."""

import re
from collections import Counter
from dataclasses import dataclass, replace

from bench.core.errors import BenchError, one_line, unknown
from bench.data.options import ReadOptions
from bench.data.readers.cells import is_blank, number_in
from bench.data.readers.table import Row, Table

JESTER_MISSING = "99"
ROLES = ("user", "item", "rating", "timestamp")
# Within a role, earlier names win: movieId over title, rating over score.
_NAMES = {
    "user": "user u uid usr customer cust reviewer rater member person profile reader visitor username",
    "item": "item i iid movie isbn book product joke asin parentasin anime business recipe game beer song track "
    "artist film app article hotel place restaurant title",
    "rating": "rating r ratings bookrating userrating movierating rate score stars star overall reviewscore "
    "reviewoverall grade vote value",
    "timestamp": "timestamp ts time date datetime unixreviewtime ratedat createdat ratingdate reviewtime",
}
_PLACES = {name: (role, rank) for role, names in _NAMES.items() for rank, name in enumerate(names.split())}
_ASK_COLUMNS = "name them with --columns USER,ITEM,RATING[,TIME] (header names, or positions from 1)"
_ASK_LAYOUT = "say --layout wide (user labels down, item labels across), --layout matrix (no user labels)"


@dataclass(frozen=True)
class Layout:
    kind: str  # one of LAYOUTS
    first_line: int
    width: int
    columns: tuple[int, ...]  # long: user, item, rating and maybe time; otherwise the rating columns
    header: list[str] | None = None
    label_column: int | None = None
    transposed: bool = False
    by_position: bool = False  # nothing in the file or the call confirms the column order
    title_lines: int = 0
    last_title_line: int = 0  # or the header's line, where there is one


def _place(name: str) -> tuple[str | None, int]:
    plain = re.sub(r"[^a-z0-9]", "", name.lower().split(":")[0])  # RecBole writes user_id:token
    return _PLACES.get(plain) or _PLACES.get(re.sub(r"^id|(id|idx|index)$", "", plain), (None, 0))


def role_of(name: str) -> str | None:
    return _place(name)[0]


def understand(table: Table, options: ReadOptions) -> Layout:
    rows = table.head if table.has_header else _below_title(table.head)
    if len(rows) < 1 + table.has_header:
        raise BenchError(f"{table.name} holds no ratings")
    layout = _understand(table, rows, options)
    above = [row.line for row in table.head if row.line < layout.first_line]
    return replace(layout, title_lines=len(table.head) - len(rows), last_title_line=max(above, default=0))


def _filled(row: Row) -> int:
    return sum(map(bool, row.cells))


def _below_title(rows: list[Row]) -> list[Row]:
    """Drop leading rows that cannot be data: comments, lone cells, and prose above a known header."""
    width = Counter(len(row.cells) for row in reversed(rows)).most_common(1)[0][0] if rows else 0
    for start, row in enumerate(rows):
        is_header = {"user", "item", "rating"} <= {*map(role_of, row.cells)}
        if is_header and not any(len(above.cells) == width and _is_data(above, row) for above in rows[:start]):
            return rows[start:]
    for start, row in enumerate(rows[:-1]):
        has_numbers = any(number_in(cell) is not None for cell in row.cells)
        is_narrow = len(row.cells) not in (width - 1, width) or _filled(row) < 3
        is_remark = row.cells[0].startswith("#") or (_filled(row) == 1 and number_in(row.cells[0]) is None)
        if not ((is_narrow and not has_numbers) or (is_remark and len(row.cells) != width)):
            return rows[start:]
    return rows


def _is_data(row: Row, header: Row) -> bool:
    cells = {role_of(name): cell for name, cell in zip(header.cells, row.cells, strict=False)}
    return bool(cells.get("user") and cells.get("item")) and number_in(cells.get("rating", "")) is not None


def _understand(table: Table, rows: list[Row], options: ReadOptions) -> Layout:
    first, rest = rows[0], rows[1:]
    # R leaves the corner above its row names out.
    names = [""] * ({len(row.cells) for row in rest} == {len(first.cells) + 1}) + first.cells
    used = [n for n, name in enumerate(names) if name or any(any(row.cells[n : n + 1]) for row in rest)]
    # The two readings of the first row: as a header, and as data.
    below = Layout("long", rest[0].line if rest else first.line + 1, len(names), (), names)
    bare = Layout("long", first.line, len(first.cells), ())
    if options.columns and options.layout in (None, "long"):
        return _named_columns(table, options.columns, below, bare)
    if len(used) < (2 if options.layout in ("wide", "matrix") else 3):
        shown = one_line(" | ".join(first.cells), 60)
        raise BenchError(f"{table.place(first.line)}: ratings need a user, an item and a value, not {shown!r}")
    corner, *labels = (names[column] for column in used)
    has_labels = table.has_header or any(number_in(label) is None and not is_blank(label) for label in labels)
    kind = options.layout or _guess_kind(table, rows, names, used, has_labels)
    if kind == "long":
        has_names = table.has_header or (any(map(role_of, names)) and number_in(labels[1]) is None)
        if has_names:
            return _by_names(table, below, used)
        return _by_position(table, rows, bare, used, sure=bool(options.layout))
    if kind == "wide":
        label = next((column for column in used if role_of(names[column]) == "user"), used[0])
        label = used[0] if _is_corner(corner) else label
        # pandas may name the columns in the corner, and the rows on a line of their own.
        across = role_of(corner) == "item" and not (rest and role_of(rest[0].cells[0]) == "user")
        columns = tuple(column for column in range(len(names)) if column != label)
        return replace(below, kind=kind, columns=columns, label_column=label, transposed=across)
    # Every column is read, as one that is empty in the first rows may not be later.
    columns = tuple(range(used[0] + 1 if kind == "jester" else 0, len(names) if has_labels else bare.width))
    if not columns:
        raise BenchError(f"{table.name} has too few columns for a matrix")
    return replace(below if has_labels else bare, kind=kind, columns=columns)


def _is_corner(name: str) -> bool:
    return name.lower() in ("", "id", "name", "unnamed: 0") or role_of(name) in ("user", "item")


def _guess_kind(table: Table, rows: list[Row], names: list[str], used: list[int], has_labels: bool) -> str:
    corner, *labels = (names[column] for column in used)
    if len(used) > 4 and [role for role in map(role_of, names) if role] == ["user"]:
        return "wide"
    if _has_long_names(corner, labels):
        return "long"
    if len(used) > 4 and rows[has_labels:] and all(map(_counts_its_ratings, rows[has_labels:])):
        return "jester"
    # In a narrow table "u" is likelier an id than the name of a column.
    is_corner = _is_corner(corner) and not (len(used) <= 4 and len(corner) == 1)
    ids_down = all(row.cells[used[0] :] and number_in(row.cells[used[0]]) is None for row in rows[1:])
    if all(labels) and (is_corner or (ids_down and has_labels and len(used) > 4)):
        # Numbered rows with no gap in a few columns may as well be a long table that pandas wrote with its index.
        has_gaps = any(is_blank(cell) for row in rows[1:] for cell in row.cells)
        if not (role_of(corner) or ids_down or has_gaps or len(used) > 12):
            raise BenchError(f"{table.name} has no known column names: {_ASK_COLUMNS}, or {_ASK_LAYOUT}")
        return "wide"
    if len(used) > 4 and not table.has_header:
        raise BenchError(f"{table.name} has {len(used)} columns and no known header: {_ASK_LAYOUT}, or {_ASK_COLUMNS}")
    return "long"


def _has_long_names(corner: str, labels: list[str]) -> bool:
    """A matrix names at most its corner, though one of its many items may be called "Time"."""
    roles = {*map(role_of, labels)} - {None}
    return {"user", "item", "rating"} <= {role_of(corner), *roles} or bool(roles and len(labels) < 12)


def _counts_its_ratings(row: Row) -> bool:
    count, *cells = [number_in(cell) for cell in row.cells if cell] or [None]
    return None not in cells and count == sum(cell != float(JESTER_MISSING) for cell in cells)


def _by_names(table: Table, layout: Layout, used: list[int]) -> Layout:
    names, found = layout.header or [], {}
    for role in ROLES:
        matches = sorted((_place(names[c])[1], c) for c in used if role_of(names[c]) == role)
        if len(matches) > 1 and (matches[0][0] == matches[1][0] or role == "rating" and matches[0][0]):
            both = " and ".join(repr(names[column]) for _, column in matches[:2])
            raise BenchError(f"{table.name}: {both} could each be the {role}; {_ASK_COLUMNS}")
        if matches:
            found[role] = matches[0][1]
    lacking = [role for role in ROLES[:3] if role not in found]
    spare = [column for column in used if column not in found.values() and names[column]]
    if len(lacking) == len(spare) == 1 and lacking != ["rating"]:
        found[lacking.pop()] = spare[0]
    if lacking:
        shown = one_line(", ".join(names), 80)
        raise BenchError(f"{table.name}: no {' or '.join(lacking)} column among {shown}; {_ASK_COLUMNS}")
    return replace(layout, columns=tuple(found[role] for role in ROLES if role in found))


def _by_position(table: Table, rows: list[Row], layout: Layout, used: list[int], sure: bool) -> Layout:
    if used[-1] >= layout.width:
        raise BenchError(f"{table.place(rows[0].line)}: {layout.width} cells, but the rows below have more")
    value = rows[0].cells[used[2]]
    if number_in(value) is None and not is_blank(value):
        cause = f"{value!r} is neither a rating nor a known column name"
        raise BenchError(f"{table.place(rows[0].line)}: {cause}; if this is the header, {_ASK_COLUMNS}")
    cells = [[row.cells[column] for row in rows if column < len(row.cells)] for column in used]
    has_times = len(used) > 3 and all(map(_is_time, filter(None, cells[3])))
    has_fractions = any((number_in(cell) or 0) % 1 for cell in cells[0] + cells[1])
    if not sure and (has_fractions or (len(used) > 3 and not has_times)):
        raise BenchError(f"{table.name} has no header, and its columns are unclear: {_ASK_COLUMNS}, or {_ASK_LAYOUT}")
    return replace(layout, columns=tuple(used[: 3 + has_times]), by_position=True)


def _is_time(cell: str) -> bool:
    return (number_in(cell) or 0) >= 10_000 or bool(re.search(r"\d[-/.: ]\w+[-/.:, ]+\d", cell))


def _named_columns(table: Table, words: tuple[str, ...], below: Layout, bare: Layout) -> Layout:
    """--columns gives header names or positions in role order, or a role (or _) for each column in turn."""
    names, roles = [name.lower() for name in below.header or []], [role_of(word) for word in words]
    if all(word.lower() in names for word in words) and not all(word.isdigit() for word in words):
        columns, layout = [names.index(word.lower()) for word in words], below
        if len(set(roles) - {None}) == len(words):
            columns.sort(key=lambda column: ROLES.index(role_of(names[column]) or ""))
    else:
        if all(word.isdecimal() for word in words):
            columns = [int(word) - 1 for word in words]
        elif {"user", "item", "rating"} <= set(roles):
            columns = [roles.index(role) for role in ROLES if role in roles]
            if any(role_of(names[c]) not in (None, roles[c]) for c in columns if c < len(names)):
                raise BenchError(f"{table.name}: --columns disagrees with the header {one_line(', '.join(names), 80)}")
        else:
            absent = next(word for word in words if word.lower() not in names)
            raise unknown(f"column of {table.name}", absent, below.header or [])
        value = names[columns[2]] if len(columns) > 2 and columns[2] < len(names) else ""
        layout = below if table.has_header or (number_in(value) is None and not is_blank(value)) else bare
    if not (len(set(columns)) == len(columns) in (3, 4) and 0 <= min(columns) <= max(columns) < layout.width):
        raise BenchError(f"--columns takes 3 or 4 different columns of the {layout.width} in {table.name}")
    return replace(layout, columns=tuple(columns))
