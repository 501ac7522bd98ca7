"""Which columns of a long table hold the user, the item, the rating and the time."""

import re
from dataclasses import replace

from bench.core.errors import BenchError, one_line, unknown
from bench.data.readers.cells import is_word, number_in
from bench.data.readers.head import ASK_COLUMNS, ASK_LAYOUT, Head, Layout
from bench.data.readers.names import NEEDED_ROLES, ROLES, rank_of, role_of, roles_among


def guessed_columns(head: Head, is_surely_long: bool) -> Layout:
    third_name = head.labels[1]
    if head.table.has_header or (roles_among(head.names) and number_in(third_name) is None):
        return _by_names(head)
    return _by_position(head, is_surely_long)


def _by_names(head: Head) -> Layout:
    found = {role: column for role in ROLES if (column := _column_named_for(role, head)) is not None}
    lacking = [role for role in ROLES if role in NEEDED_ROLES and role not in found]
    spare = [column for column in head.used if head.names[column] and column not in found.values()]
    if lacking in (["user"], ["item"]) and len(spare) == 1:
        found[lacking.pop()] = spare[0]
    if lacking:
        shown = one_line(", ".join(head.names), 80)
        raise BenchError(f"{head.table.name}: no {' or '.join(lacking)} column among {shown}; {ASK_COLUMNS}")
    return head.layout("long", [found[role] for role in ROLES if role in found], has_header=True)


def _column_named_for(role: str, head: Head) -> int | None:
    columns = [column for column in head.used if role_of(head.names[column]) == role]
    columns.sort(key=lambda column: rank_of(head.names[column]))
    if len(columns) > 1:
        first, second = head.names[columns[0]], head.names[columns[1]]
        # Of "score" and "stars", neither is surely the rating.
        if rank_of(first) == rank_of(second) or (role == "rating" and rank_of(first) > 0):
            raise BenchError(f"{head.table.name}: {first!r} and {second!r} could each be the {role}; {ASK_COLUMNS}")
    return columns[0] if columns else None


def _by_position(head: Head, is_surely_long: bool) -> Layout:
    place, used = head.table.place(head.first.line), head.used
    if used[-1] >= len(head.first.cells):
        raise BenchError(f"{place}: {len(head.first.cells)} cells, but the rows below have more")
    if is_word(value := head.first.cells[used[2]]):
        cause = f"{value!r} is neither a rating nor a known column name"
        raise BenchError(f"{place}: {cause}; if this is the header, {ASK_COLUMNS}")
    has_fourth = len(used) > 3
    has_times = has_fourth and all(_is_time(cell) for cell in head.cells(used[3]) if cell)
    ids_have_fractions = any((number_in(cell) or 0) % 1 for cell in head.cells(used[0]) + head.cells(used[1]))
    if not is_surely_long and (ids_have_fractions or (has_fourth and not has_times)):
        raise BenchError(
            f"{head.table.name} has no header, and its columns are unclear: {ASK_COLUMNS}, or {ASK_LAYOUT}"
        )
    layout = head.layout("long", used[:4] if has_times else used[:3], has_header=False)
    return replace(layout, by_position=True)


def _is_time(cell: str) -> bool:
    return (number_in(cell) or 0) >= 10_000 or bool(re.search(r"\d[-/.: ]\w+[-/.:, ]+\d", cell))


def typed_columns(head: Head, words: list[str]) -> Layout:
    """--columns gives header names or positions in role order, or a role (or _) for each column in turn."""
    names = [name.lower() for name in head.names]
    are_positions = all(word.isdecimal() for word in words)
    strangers = [word for word in words if word.lower() not in names]
    if are_positions:
        columns = [int(word) - 1 for word in words]
    elif not strangers:
        columns = [names.index(word.lower()) for word in _in_role_order(words)]
    elif roles_among(words) >= NEEDED_ROLES:
        columns = _columns_of_roles(head, words)
    else:
        raise unknown(f"column of {head.table.name}", strangers[0], head.names)
    are_names = not (are_positions or strangers)
    heads_the_ratings = any(is_word(names[column]) for column in columns[2:3] if column < len(names))
    layout = head.layout("long", columns, has_header=head.table.has_header or are_names or heads_the_ratings)
    are_different = len(set(columns)) == len(columns)
    if not (are_different and len(columns) in (3, 4) and all(0 <= column < layout.width for column in columns)):
        raise BenchError(f"--columns takes 3 or 4 different columns of the {layout.width} in {head.table.name}")
    return layout


def _in_role_order(names: list[str]) -> list[str]:
    """Names that each say their own role may be typed in any order."""
    if len(roles_among(names)) < len(names):
        return names
    return sorted(names, key=lambda name: ROLES.index(role_of(name) or ""))


def _columns_of_roles(head: Head, words: list[str]) -> list[int]:
    roles = [role_of(word) for word in words]
    columns = [roles.index(role) for role in ROLES if role in roles]
    for column in columns:
        if column < len(head.names) and role_of(head.names[column]) not in (None, roles[column]):
            shown = one_line(", ".join(head.names).lower(), 80)
            raise BenchError(f"{head.table.name}: --columns disagrees with the header {shown}")
    return columns
