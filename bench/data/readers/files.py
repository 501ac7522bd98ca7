"""Open a file: unpack it, and hand it to the reader for its format."""

import gzip
import zipfile
import zlib
from collections.abc import Callable
from contextlib import ExitStack
from json import JSONDecodeError
from pathlib import Path, PurePosixPath
from typing import IO, cast

import pyarrow as pa
from python_calamine import CalamineError

from bench.core.errors import BenchError, one_line, unknown
from bench.core.ratings import Ratings
from bench.data.options import ReadOptions
from bench.data.readers.limits import check_limit
from bench.data.readers.objects import parquet_table
from bench.data.readers.read import read_table
from bench.data.readers.sheets import sheet_table
from bench.data.readers.table import Table
from bench.data.readers.text import text_table

_GZIP, _ZIP, _XLS, _PARQUET = b"\x1f\x8b", b"PK\x03\x04", b"\xd0\xcf\x11\xe0", b"PAR1"
_RATINGS_FILES = {"ratings.csv", "ratings.dat", "u.data"}
_DAMAGE = (EOFError, zlib.error, gzip.BadGzipFile, zipfile.BadZipFile, pa.ArrowException, CalamineError)


def read_file(path: Path, name: str, options: ReadOptions) -> Ratings:
    if not path.is_file():
        raise BenchError(f"{name} is not a file; name the ratings file itself")
    check_limit("unpacked bytes", path.stat().st_size, name)
    try:
        with ExitStack() as stack:
            stream = stack.enter_context(path.open("rb"))
            return read_table(_table(stream, name, options.member, stack.enter_context), options)
    except (*_DAMAGE, UnicodeError, JSONDecodeError, NotImplementedError) as error:
        raise BenchError(f"{name} is damaged or cut short: {one_line(str(error))}") from None
    except OSError as error:
        raise BenchError(f"cannot read {name}: {error.strerror or one_line(str(error))}") from None


def _table(stream: IO[bytes], name: str, member: str | None, keep: Callable, depth: int = 0) -> Table:
    magic = stream.read(4)
    stream.seek(0)
    if depth > 2:
        raise BenchError(f"{name} holds archives within archives; unpack it first")
    if magic.startswith(_GZIP):
        return _table(cast(IO[bytes], keep(gzip.GzipFile(fileobj=stream))), name, member, keep, depth + 1)
    if magic == _ZIP:
        archive = keep(zipfile.ZipFile(stream))
        if {"xl/workbook.bin", "content.xml"} & set(archive.namelist()):
            raise BenchError(f"{name} is an .ods or .xlsb workbook; save it as .xlsx or CSV")
        if "xl/workbook.xml" in archive.namelist():
            return sheet_table(stream, name, member, archive)
        entry = _choose_entry(archive, name, member)
        check_limit("unpacked bytes", entry.file_size, name)
        if entry.flag_bits & 1:
            raise BenchError(f"{name} needs a password; unpack it first")
        table = _table(keep(archive.open(entry)), name, None, keep, depth + 1)
        table.form = f"{entry.filename}, {table.form}"
        return table
    if magic == _XLS:
        return sheet_table(stream, name, member)
    return parquet_table(stream, name) if magic == _PARQUET else text_table(stream, name)


def _choose_entry(archive: zipfile.ZipFile, name: str, member: str | None) -> zipfile.ZipInfo:
    entries = {PurePosixPath(entry.filename): entry for entry in archive.infolist() if entry.filename[-1:] != "/"}
    paths = [path for path in entries if "__MACOSX" not in path.parts and not path.name.startswith(".")]
    if member:
        chosen = [path for path in paths if member in (str(path), path.name)]
        if not chosen:
            raise unknown(f"member of {name}", member, map(str, paths))
    else:
        paths = [path for path in paths if not path.name.lower().startswith(("readme", "licen"))]
        chosen = [path for path in paths if path.name.lower() in _RATINGS_FILES] or paths
    if len(chosen) != 1:
        listed = ", ".join(map(str, chosen[:8])) or "no file"
        raise BenchError(f"{name} holds {listed}; choose the ratings with --member")
    return entries[chosen[0]]
