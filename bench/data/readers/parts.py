"""Several files as one table, such as a log with a file for each day. One part is open at a time."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack
from dataclasses import replace
from pathlib import PurePosixPath
from urllib.parse import unquote

import pyarrow as pa

from bench.core.errors import BenchError, one_line
from bench.data.readers.head import Head, rows_below_title
from bench.data.readers.limits import check_limit
from bench.data.readers.names import ID_ROLES, is_weight, role_of, roles_among
from bench.data.readers.table import Batch, Row, Table, read_ahead

OpenPart = Callable[[PurePosixPath], AbstractContextManager[Table]]
_WAY_OUT = "choose the files with --member, which may be a glob"


def joined_table(name: str, paths: list[PurePosixPath], open_part: OpenPart, closer: ExitStack) -> Table:
    """Its layout is worked out from one part, the model, and the others are matched to that."""
    model_path, model = _model(paths, open_part, closer)

    def parts() -> Iterator[Table]:
        rows = 0
        for path in paths:
            with ExitStack() as part_closer:
                is_open = path == model_path
                opened = model if is_open else _with_folder_columns(part_closer.enter_context(open_part(path)), path)
                rows += opened.rows
                check_limit("rows", rows, name)
                yield opened

    def batches(first_line: int, width: int, wanted: Sequence[int]) -> Iterator[Batch]:
        model_head = Head(model)
        has_header = first_line > model_head.first.line
        for part in parts():
            if part is model:
                own_batches = part.body(first_line, width, wanted)
            elif len(rows_below_title(part)) > part.has_header:
                own_batches = _body_like(model_head, has_header, Head(part), wanted)
            else:
                continue
            for batch in own_batches:
                yield batch._replace(part=batch.part or part)

    if len(paths) == 1:
        return replace(model, form=f"{model_path}, {model.form}", whole=name)
    return replace(
        model,
        form=f"{len(paths):,} files from {paths[0]} to {paths[-1]}, {model.form}",
        body=lambda *layout: read_ahead(batches(*layout)),
        whole=name,
        parts=parts,
    )


def _model(paths: list[PurePosixPath], open_part: OpenPart, closer: ExitStack) -> tuple[PurePosixPath, Table]:
    """The first part with several rows, since a day may be empty; or else any with a row."""
    with_a_row = []
    for path in paths:
        with ExitStack() as part_closer:
            table = part_closer.enter_context(open_part(path))
            rows = rows_below_title(table)
            if len(rows) > 1 or len(paths) == 1:
                closer.push(part_closer.pop_all())
                return path, _with_folder_columns(table, path)
            if rows and not table.has_header:
                with_a_row.append(path)
    chosen = (with_a_row or paths)[0]
    return chosen, _with_folder_columns(closer.enter_context(open_part(chosen)), chosen)


def _body_like(model: Head, has_header: bool, part: Head, wanted: Sequence[int]) -> Iterator[Batch]:
    """The part's rows, in the columns that are wanted of the model."""
    if has_header:
        columns = _columns_by_name(model, part, wanted)
    elif _names_a_role(part.table) and not _names_a_role(model.table):
        raise _differs(model, part, "it has a header")
    elif len(part.first.cells) != len(model.first.cells):
        raise _differs(model, part, f"it has {len(part.first.cells)} columns, and not {len(model.first.cells)}")
    else:
        columns = list(wanted)
    layout = part.layout("long", columns, has_header)
    return part.table.body(layout.first_line, layout.width, columns)


def _columns_by_name(model: Head, part: Head, wanted: Sequence[int]) -> list[int]:
    if part.names == model.names:
        return list(wanted)
    columns = []
    exact, loose = _places(part.names), _places(list(map(_loosely, part.names)))
    for name in (model.names[column] for column in wanted):
        places = exact.get(name) or loose.get(_loosely(name), [])
        if len(places) != 1:
            shown = one_line(", ".join(part.names), 80)
            raise _differs(model, part, f"it has {'more than one' if places else 'no'} column {name!r} among {shown}")
        columns.append(places[0])
    # A log may gain a column over the years. But every column of a matrix is data, and so is a log's new rating.
    known, roles = set(map(_loosely, model.names)), set(map(_use_of, model.names))
    for name in part.names:
        if name and _loosely(name) not in known and not (roles >= ID_ROLES and _use_of(name) in {*roles, None}):
            raise _differs(model, part, f"only it has the column {name!r}")
    return columns


def _places(names: list[str]) -> dict[str, list[int]]:
    places: dict[str, list[int]] = {}
    for column, name in enumerate(names):
        places.setdefault(name, []).append(column)
    return places


def _loosely(name: str) -> str:
    """`Customer ID` is `customer_id`."""
    return re.sub(r"[ _-]", "", name.casefold())


def _use_of(name: str) -> str | None:
    return "rating" if is_weight(name) else role_of(name)


def _names_a_role(table: Table) -> bool:
    names = [cell for row in rows_below_title(table)[:1] for cell in row.cells if len(cell) > 1]
    return table.has_header or bool(roles_among(names))


def _differs(model: Head, part: Head, cause: str) -> BenchError:
    return BenchError(f"{part.table.name} is not the same table as {model.table.name}: {cause}; {_WAY_OUT}")


def _with_folder_columns(table: Table, path: PurePosixPath) -> Table:
    """Spark and Dask leave a column out of the parts, and name their folders `column=value`."""
    pairs = [unquote(folder).split("=", 1) for folder in path.parent.parts if "=" in folder]
    if not (pairs and _names_a_role(table)):
        return table
    rows = rows_below_title(table)
    header = rows[0]
    added = {key: value.replace("__HIVE_DEFAULT_PARTITION__", "") for key, value in pairs if key not in header.cells}
    values, own_width = list(added.values()), len(header.cells)

    def body(first_line: int, width: int, wanted: Sequence[int]) -> Iterator[Batch]:
        own = [column for column in wanted if column < own_width] or [0]
        for batch in table.body(first_line, own_width, own):
            columns = dict(zip(own, batch.columns, strict=True))
            columns |= {
                column: pa.repeat(value, len(batch.columns[0])) for column, value in enumerate(values, own_width)
            }
            yield batch._replace(columns=[columns[column] for column in wanted])

    titles = table.head[: -len(rows)]
    widened = [Row(row.line, [*row.cells, *(added if row is header else values)]) for row in rows]
    return replace(table, head=[*titles, *widened], body=body)
