"""A Table of named columns whose cells have types, as in Parquet or a DataFrame."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import pyarrow as pa

from bench.core.errors import BenchError
from bench.data.readers.limits import check_limit
from bench.data.readers.table import Batch, Row, Table

BATCH_CELLS = 2**22
_HEAD_ROWS = 20
WHOLE_FLOAT = r"^\s*(0|-?[1-9][0-9]*)\.0\s*$"  # how pandas saves a whole number in a column that has a gap


def as_text(cell: Any) -> str:
    """A cell as a spreadsheet shows it: 7, not 7.0. Other text stays as it is, such as 007 and 1.10."""
    if cell is None:
        return ""
    if isinstance(cell, str):
        return re.sub(WHOLE_FLOAT, r"\1", cell) if ".0" in cell else str(cell)
    return str(int(cell)) if isinstance(cell, float) and cell.is_integer() else str(cell)


def typed_table(
    name: str, form: str, names: list[str], batches: Callable[[Sequence[int]], Iterable[list[pa.Array]]], rows: int
) -> Table:
    check_limit("rows", rows, name)
    start = [column[:_HEAD_ROWS].to_pylist() for column in next(iter(batches(range(len(names)))), [])]
    head = [Row(line, [as_text(cell) for cell in cells]) for line, cells in enumerate(zip(*start, strict=True), 1)]

    def body(first_line: int, width: int, wanted: Sequence[int]) -> Iterator[Batch]:
        line = 1
        for columns in batches(wanted):
            yield Batch(columns, line.__add__)
            line += len(columns[0])

    return Table(name, form, [Row(0, [label.strip() for label in names]), *head], body, rows, "row", has_header=True)


def schema_table(
    name: str, form: str, schema: pa.Schema, rows: int, read: Callable[[list[str], int], Iterable[pa.RecordBatch]]
) -> Table:
    """`read` takes the names of columns, and the size of a batch."""
    # pandas stores its index last, and a labelled matrix needs it first.
    index = (schema.pandas_metadata or {}).get("index_columns", [])
    names = sorted(schema.names, key=lambda column: column not in index)
    if not names:
        raise BenchError(f"{name} holds no ratings")

    def batches(wanted: Sequence[int]) -> Iterator[list[pa.Array]]:
        chosen = [names[column] for column in wanted]
        for batch in read(chosen, max(1, BATCH_CELLS // len(names))):
            if batch.num_rows:
                yield [batch.column(column) for column in chosen]

    shown = ["" if column.startswith(("__index_level_", "__null_dask_index")) else column for column in names]
    return typed_table(name, form, shown, batches, rows)


def arrow_column(cells: Any) -> pa.Array:
    """From a list or a pandas column."""
    try:
        array = pa.array(cells, from_pandas=True)
    except (pa.ArrowException, OverflowError, TypeError):  # mixed types
        import pandas as pd

        array = pa.array([as_text(cell) for cell in cells], mask=pd.Series(cells, dtype=object).isna().to_numpy())
    return array.combine_chunks() if isinstance(array, pa.ChunkedArray) else array


def sparse_table(matrix: Any, name: str, form: str, first_id: int = 0) -> Table:
    """A row for each stored cell."""
    if matrix.ndim != 2 or matrix.dtype.kind not in "biuf":
        raise BenchError(f"{name} is not a users x items matrix of real numbers")
    cells = matrix.tocoo()
    if matrix.format == "bsr":  # it pads its blocks with zeros, which nobody gave
        cells = cells.copy()
        cells.eliminate_zeros()
    values = cells.data.astype(float) if matrix.dtype.kind == "b" else cells.data
    table = pa.table({"user": cells.row + first_id, "item": cells.col + first_id, "rating": values})
    stored = schema_table(name, form, table.schema, len(table), lambda names, size: table.to_batches(size))
    stored.has_order = False
    return stored
