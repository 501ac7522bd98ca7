"""A Table of named columns whose cells have types, as in Parquet or a DataFrame."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import pyarrow as pa

from bench.core.errors import BenchError
from bench.data.readers.limits import check_limit
from bench.data.readers.table import Batch, Row, Table

BATCH_CELLS = 2**22
_HEAD_ROWS = 20


def as_text(cell: Any) -> str:
    """A typed cell as a spreadsheet shows it: 7, not 7.0."""
    if cell is None:
        return ""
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


def arrow_table(name: str, form: str, columns: pa.Table) -> Table:
    def batches(wanted: Sequence[int]) -> Iterator[list[pa.Array]]:
        for batch in columns.select(list(wanted)).to_batches(max(1, BATCH_CELLS // columns.num_columns)):
            yield batch.columns

    return typed_table(name, form, columns.column_names, batches, columns.num_rows)


def sparse_table(matrix: Any, name: str, form: str, first_id: int = 0) -> Table:
    """A row for each stored cell."""
    if matrix.ndim != 2 or matrix.dtype.kind not in "biuf":
        raise BenchError(f"{name} is not a users x items matrix of real numbers")
    cells = matrix.tocoo()
    values = cells.data.astype(float) if matrix.dtype.kind == "b" else cells.data
    return arrow_table(
        name, form, pa.table({"user": cells.row + first_id, "item": cells.col + first_id, "rating": values})
    )
