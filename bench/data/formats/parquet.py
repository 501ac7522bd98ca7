"""Parquet."""

from collections.abc import Iterator, Sequence
from json import JSONDecodeError

import pyarrow as pa

from bench.data.readers.files import FileFormat, OpenFile
from bench.data.readers.limits import check_limit
from bench.data.readers.table import Table
from bench.data.readers.typed import BATCH_CELLS, typed_table


def _table(file: OpenFile) -> Table:
    from pyarrow.parquet import ParquetFile

    parquet = ParquetFile(file.stream)
    groups = range(parquet.num_row_groups)
    check_limit("rows", parquet.metadata.num_rows, file.name)
    check_limit("unpacked bytes", sum(parquet.metadata.row_group(n).total_byte_size for n in groups), file.name)
    # pandas stores its index last, and a labelled matrix needs it first.
    index = (parquet.schema_arrow.pandas_metadata or {}).get("index_columns", [])
    names = sorted(parquet.schema_arrow.names, key=lambda column: column not in index)

    def batches(wanted: Sequence[int]) -> Iterator[list[pa.Array]]:
        chosen = [names[column] for column in wanted]
        for batch in parquet.iter_batches(max(1, BATCH_CELLS // len(names)), columns=chosen):
            yield [batch.column(column) for column in chosen]

    shown = ["" if column.startswith("__index_level_") else column for column in names]
    return typed_table(file.name, "Parquet", shown, batches, parquet.metadata.num_rows)


PARQUET = FileFormat(lambda file: file.starts_with(b"PAR1"), _table, damage=(JSONDecodeError,))
