"""A whole table as text, for those that hold something other than ratings."""

from collections.abc import Container, Sequence

import pandas as pd
import pyarrow as pa

from bench.core.errors import BenchError
from bench.data.readers.head import Head
from bench.data.readers.table import Table
from bench.data.readers.typed import as_text


def text_columns(table: Table, names: Sequence[str] = (), ids: Container[str] = ()) -> pd.DataFrame:
    """Trimmed. It has no header if `names` are given, or if its first cell is one of the `ids`."""
    if len(table.head) <= table.has_header:
        raise BenchError(f"{table.whole_name} has no rows")
    head = Head(table)
    has_header = not names and (table.has_header or head.first.cells[0] not in ids)
    if not has_header:
        names = names or [f"column {number + 1}" for number in range(len(head.first.cells))]
        layout = head.layout("long", [n for n, name in enumerate(names) if name != "_"], has_header=False)
    else:
        names = [name or f"column {number + 1}" for number, name in enumerate(head.names)]
        layout = head.layout("long", list(range(len(names))), has_header=True)
    kept = [names[column] for column in layout.columns]
    if len(names) > layout.width or len(set(kept)) < len(kept):
        raise BenchError(f"{table.name} needs one name for each of its {layout.width} columns, and no name twice")
    parts = [
        pd.DataFrame(dict(zip(kept, map(_texts, batch.columns), strict=True)), dtype=object)
        for batch in table.body(layout.first_line, layout.width, layout.columns)
    ]
    if not parts:
        raise BenchError(f"{table.whole_name} has no rows")
    cells = pd.concat(parts, ignore_index=True)
    return cells.drop(columns=[name for name in cells if name.startswith("column ") and not cells[name].any()])


def _texts(column: pa.Array) -> list[str]:
    cells = column.to_pylist()
    return ["|".join(map(as_text, cell)) if isinstance(cell, list) else as_text(cell).strip() for cell in cells]
