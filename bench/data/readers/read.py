"""Table -> Ratings."""

from dataclasses import replace

import pyarrow as pa

from bench.core.errors import BenchError, counted
from bench.core.ratings import Ratings
from bench.data.filters import prepared
from bench.data.read_options import ReadOptions
from bench.data.readers.cells import CellError
from bench.data.readers.head import ASK_COLUMNS, Layout
from bench.data.readers.layout import understand
from bench.data.readers.lists import read_lists
from bench.data.readers.long import described_columns, read_long
from bench.data.readers.table import Table
from bench.data.readers.wide import read_wide


def read_table(table: Table, options: ReadOptions) -> Ratings:
    layout = understand(table, options)
    if options.ordered and not (table.has_order and layout.kind in ("long", "lists")):
        raise BenchError(f"--ordered needs a row for each event, and {table.whole_name} is a matrix")
    try:
        raw = {"long": read_long, "lists": read_lists}.get(layout.kind, read_wide)(table, layout, options)
    except CellError as error:
        raise BenchError(f"{error}{_guess(layout, options)}") from None
    pa.default_memory_pool().release_unused()
    titles = (counted(layout.title_lines, f"title {table.unit}(s)"),) if layout.title_lines else ()
    origin = replace(
        raw.origin,
        layout=f"{table.form}, {raw.origin.layout}",
        set_aside=(*titles, *raw.origin.set_aside),
        scale_declared=options.scale is not None,
    )
    return prepared(replace(raw, scale=options.scale or raw.scale, origin=origin), options)


def _guess(layout: Layout, options: ReadOptions) -> str:
    """What was taken for what, since a cell may fail only because that was wrong."""
    if layout.kind == "long":
        taken = described_columns(layout)
        is_guessed = not options.columns and taken != ", ".join(layout.roles)
        return f". The columns were taken as {taken}; --columns names others" if is_guessed else ""
    if options.layout or layout.header is None or layout.label_column is None:
        return ""
    labels = layout.header[layout.label_column] or f"column {layout.label_column + 1}"
    return (
        f". It was taken for a matrix, with labels under {labels!r} and ratings in every other column; "
        f"if only some columns matter, {ASK_COLUMNS}"
    )
