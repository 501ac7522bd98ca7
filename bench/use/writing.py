"""A table that comes in blocks, written whole or not at all."""

import sys
from collections.abc import Iterable
from pathlib import Path
from typing import IO

import pandas as pd

from bench.core.errors import BenchError
from bench.core.storage import atomic
from bench.report.formats import write_csv


def check_free(path: Path, replace: bool) -> None:
    if path.suffix.lower() not in (".csv", ".parquet"):
        raise BenchError(f"--out takes a .csv or a .parquet file, not {path}")
    if path.is_dir() or (path.exists() and not replace):
        raise BenchError(f"{path} exists already; choose another --out{'' if path.is_dir() else ', or say --force'}")
    if not path.absolute().parent.is_dir():
        raise BenchError(f"there is no folder {path.parent} to write to")


def write_blocks(blocks: Iterable[pd.DataFrame], path: Path | None, replace: bool) -> None:
    """Without a path, as CSV on standard output."""
    if path is None:
        _write_csv(blocks, sys.stdout)
        return
    with atomic(path) as partial:
        if path.suffix.lower() == ".parquet":
            _write_parquet(blocks, partial)
        else:
            with partial.open("w", encoding="utf-8", newline="") as stream:
                _write_csv(blocks, stream)
        check_free(path, replace)  # a fit can take minutes


def _write_csv(blocks: Iterable[pd.DataFrame], stream: IO[str]) -> None:
    for number, block in enumerate(blocks):
        write_csv(block, stream, header=number == 0)


def _write_parquet(blocks: Iterable[pd.DataFrame], path: Path) -> None:
    import pyarrow as pa
    from pyarrow.parquet import ParquetWriter

    tables = (pa.Table.from_pandas(block, preserve_index=False) for block in blocks)
    first = next(tables)
    with ParquetWriter(path, first.schema) as writer:
        writer.write_table(first)
        for table in tables:
            writer.write_table(table)
