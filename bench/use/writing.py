"""A table that comes in blocks, written whole or not at all."""

import os
import platform
import sys
import time
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import IO

import pandas as pd
import psutil

from bench.core.errors import BenchError
from bench.core.storage import atomic, digest
from bench.core.times import DAY
from bench.report.formats import write_csv

_HOST = digest(platform.node())[:8]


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
    _clear_halves(path.parent)
    with atomic(path, mark=f"bench-{_HOST}-{os.getpid()}-") as partial:
        if path.suffix.lower() == ".parquet":
            _write_parquet(blocks, partial)
        else:
            with partial.open("w", encoding="utf-8", newline="") as stream:
                _write_csv(blocks, stream)
        check_free(path, replace)  # a fit can take minutes


def _clear_halves(folder: Path) -> None:
    """Those that killed commands left. Whether another machine's is still being written, only its age can tell."""
    for half in folder.glob(".bench-*.partial"):
        with suppress(OSError, ValueError):
            _, host, process, _ = half.name.split("-")
            is_old = time.time() - half.stat().st_mtime > DAY
            if is_old or (host == _HOST and not psutil.pid_exists(int(process))):
                half.unlink()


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
