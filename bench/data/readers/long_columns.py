"""Which columns of a long table hold the user, the item, the rating and the time."""

import re
from dataclasses import replace

from bench.core.errors import BenchError, one_line, unknown
from bench.data.readers.cells import is_word, number_in
from bench.data.readers.head import ASK_COLUMNS, ASK_LAYOUT, Head, Layout
from bench.data.readers.names import ID_ROLES, RATING_ROLES, ROLES, is_weight, rank_of, role_of, roles_among
from bench.data.readers.times import is_time_of_day


def guessed_columns(head: Head, is_surely_long: bool, implicit: bool) -> Layout:
    is_named = any(role_of(name) for name in head.names) and number_in(head.labels[:2][-1]) is None
    if len(head.used) == 2 and not head.table.has_header:  # "u" and "i" are as likely ids
        is_named = any(role_of(name) and len(name) > 1 for name in head.names)
    return (
        _by_names(head, implicit) if head.table.has_header or is_named else _by_position(head, is_surely_long, implicit)
    )


def _by_names(head: Head, implicit: bool) -> Layout:
    found = {role: column for role in ROLES if (column := _column_named_for(role, head)) is not None}
    weights = [column for column in head.used if is_weight(head.names[column])]
    if len(weights) > 1:  # beside a quantity, an amount is money
        weights = [column for column in weights if head.names[column].lower() != "amount"] or weights
    if weights and "rating" not in found:
        if not implicit:
            raise BenchError(
                f"{head.table.name}: {head.names[weights[0]]!r} counts events and rates nothing; say --implicit, "
                f"or to score it as a rating {ASK_COLUMNS}"
            )
        if len(weights) > 1:
            first, second = (head.names[column] for column in weights[:2])
            raise BenchError(f"{head.table.name}: {first!r} and {second!r} could each be the weight; {ASK_COLUMNS}")
        found["rating"] = weights[0]
    spare = [column for column in head.used if head.names[column] and column not in found.values()]
    if len(ID_ROLES - found.keys()) == 1 and len(spare) == 1:
        found["item" if "user" in found else "user"] = spare.pop()
    needed = RATING_ROLES if spare and not implicit else ID_ROLES
    if lacking := [role for role in ROLES if role in needed and role not in found]:
        shown = one_line(", ".join(head.names), 80)
        way_out = ", or say --implicit if each row is an event" if lacking == ["rating"] else ""
        raise BenchError(f"{head.table.name}: no {' or '.join(lacking)} column among {shown}; {ASK_COLUMNS}{way_out}")
    return head.long_layout(found, has_header=True)


def _column_named_for(role: str, head: Head) -> int | None:
    columns = [column for column in head.used if role_of(head.names[column]) == role]
    if role == "timestamp":  # a till may write the date in one column and the time of day in another
        columns = [column for column in columns if not any(map(is_time_of_day, head.cells(column)))] or columns
    columns.sort(key=lambda column: rank_of(head.names[column]))
    if len(columns) > 1:
        first, second = head.names[columns[0]], head.names[columns[1]]
        # Of "score" and "stars", neither is surely the rating.
        if rank_of(first) == rank_of(second) or (role == "rating" and rank_of(first) > 0 and second.lower() != "vote"):
            raise BenchError(f"{head.table.name}: {first!r} and {second!r} could each be the {role}; {ASK_COLUMNS}")
    return columns[0] if columns else None


def _by_position(head: Head, is_surely_long: bool, implicit: bool) -> Layout:
    place, used = head.table.place(head.first.line), head.used
    if used[-1] >= len(head.first.cells):
        raise BenchError(f"{place}: {len(head.first.cells)} cells, but the rows below have more")
    if len(used) == 2:
        return _two_columns(head)
    if implicit and len(used) == 3 and all(map(_is_surely_time, head.cells(used[2]))):
        return head.long_layout(dict(zip(("user", "item", "timestamp"), used, strict=True)), has_header=False)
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
    layout = head.long_layout(dict(zip(ROLES, used[:4] if has_times else used[:3], strict=False)), has_header=False)
    return replace(layout, by_position=not implicit)


def _two_columns(head: Head) -> Layout:
    first, *rest = zip(*map(head.cells, head.used), strict=False)
    if any((number_in(cell) or 0) % 1 for row in (first, *rest) for cell in row):
        raise BenchError(
            f"{head.table.name} has two columns, one with fractions: ratings need a user, an item and a value"
        )
    has_header = all(map(is_word, first)) and any(not any(map(is_word, column)) for column in zip(*rest, strict=True))
    return head.long_layout(dict(zip(ROLES, head.used, strict=False)), has_header)


def _is_surely_time(cell: str) -> bool:
    """A count may be large too, but not as large as seconds since 1970."""
    return _is_time(cell) and (number_in(cell) or 1e9) >= 1e8


def _is_time(cell: str) -> bool:
    return (number_in(cell) or 0) >= 10_000 or bool(re.search(r"\d[-/.: ]\w+[-/.:, ]+\d", cell))


def typed_columns(head: Head, words: list[str]) -> Layout:
    """--columns gives header names or positions in role order, or a role for each column in turn. _ skips one."""
    names = [name.lower() for name in head.names]
    typed = {role: word for role, word in zip(ROLES, words, strict=False) if word != "_"}
    are_positions = all(word.isdecimal() or word == "_" for word in words)
    unknowns = [word for word in words if word.lower() not in (*names, "_")]
    if are_positions:
        columns = {role: int(word) - 1 for role, word in typed.items()}
    elif not unknowns:
        columns = {role: names.index(word.lower()) for role, word in _by_own_roles(typed).items()}
    elif roles_among(words) >= ID_ROLES and all(
        role_of(word) or word == "_" or "rating" in roles_among(words) for word in words
    ):
        columns = _columns_of_roles(head, words)
    else:
        raise unknown(f"column of {head.table.name}", unknowns[0], head.names)
    are_names = not (are_positions or unknowns)
    if 0 <= columns.get("rating", -1) < len(names):
        is_headed = is_word(names[columns["rating"]])
    else:
        is_headed = any(role_of(name) and len(name) > 1 for name in names)
    layout = head.long_layout(columns, has_header=head.table.has_header or are_names or is_headed)
    are_different = len(set(layout.columns)) == len(columns) and (len(words) <= len(ROLES) or bool(unknowns))
    if not (are_different and columns.keys() >= ID_ROLES and all(0 <= c < layout.width for c in layout.columns)):
        raise BenchError(f"--columns takes 2 to 4 different columns of the {layout.width} in {head.table.name}")
    return layout


def _by_own_roles(typed: dict[str, str]) -> dict[str, str]:
    """Names that each say their own role may be typed in any order."""
    roles = roles_among(list(typed.values()))
    if len(roles) < len(typed) or not roles >= ID_ROLES:
        return typed
    return {role_of(name) or "": name for name in typed.values()}


def _columns_of_roles(head: Head, words: list[str]) -> dict[str, int]:
    roles = [role_of(word) for word in words]
    columns = {role: roles.index(role) for role in ROLES if role in roles}
    for role, column in columns.items():
        if column < len(head.names) and role_of(head.names[column]) not in (None, role):
            shown = one_line(", ".join(head.names).lower(), 80)
            raise BenchError(f"{head.table.name}: --columns disagrees with the header {shown}")
    return columns
