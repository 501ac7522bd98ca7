"""Table -> Ratings."""

from dataclasses import replace

import pyarrow as pa

from bench.core.errors import counted
from bench.core.ratings import Ratings
from bench.data.filters import prepared
from bench.data.options import ReadOptions
from bench.data.readers.layout import understand
from bench.data.readers.lists import read_lists
from bench.data.readers.long import read_long
from bench.data.readers.table import Table
from bench.data.readers.wide import read_wide


def read_table(table: Table, options: ReadOptions) -> Ratings:
    layout = understand(table, options)
    raw = {"long": read_long, "lists": read_lists}.get(layout.kind, read_wide)(table, layout, options)
    pa.default_memory_pool().release_unused()
    titles = (counted(layout.title_lines, f"title {table.unit}(s)"),) if layout.title_lines else ()
    origin = replace(
        raw.origin,
        layout=f"{table.form}, {raw.origin.layout}",
        set_aside=(*titles, *raw.origin.set_aside),
        scale_declared=options.scale is not None,
    )
    return prepared(replace(raw, scale=options.scale or raw.scale, origin=origin), options)
