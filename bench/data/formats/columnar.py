"""Parquet and Feather."""

from json import JSONDecodeError

import pyarrow as pa

from bench.data.readers.files import FileFormat, OpenFile
from bench.data.readers.limits import check_limit
from bench.data.readers.table import Table
from bench.data.readers.typed import schema_table


def _parquet(file: OpenFile) -> Table:
    from pyarrow.parquet import ParquetFile

    parquet = ParquetFile(file.stream)
    facts = parquet.metadata
    check_limit(
        "unpacked bytes", sum(facts.row_group(n).total_byte_size for n in range(facts.num_row_groups)), file.name
    )
    return schema_table(
        file.name,
        "Parquet",
        parquet.schema_arrow,
        facts.num_rows,
        lambda names, size: parquet.iter_batches(size, columns=names),
    )


def _feather(file: OpenFile) -> Table:
    from pyarrow.dataset import IpcFileFormat

    whole = IpcFileFormat().make_fragment(pa.BufferReader(file.content("unpacked bytes")))
    return schema_table(
        file.name,
        "Feather",
        whole.physical_schema,
        whole.count_rows(),
        lambda names, size: whole.to_batches(columns=names, batch_size=size),
    )


PARQUET = FileFormat(lambda file: file.starts_with(b"PAR1"), _parquet, damage=(JSONDecodeError,))
FEATHER = FileFormat(lambda file: file.starts_with(b"ARROW1"), _feather)
