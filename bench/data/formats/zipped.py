"""Any other format, in a zip archive."""

import zipfile
import zlib
from pathlib import PurePosixPath

from bench.core.errors import BenchError, unknown
from bench.data.readers.files import FileFormat, OpenFile
from bench.data.readers.limits import check_limit
from bench.data.readers.table import Table

_RATINGS_FILES = {"ratings.csv", "ratings.dat", "u.data"}


def is_zip(file: OpenFile) -> bool:
    return file.starts_with(b"PK\x03\x04")


def holds_any(file: OpenFile, *entries: str) -> bool:
    """Whether it is a zip archive with one of these. Several formats are."""
    return is_zip(file) and not set(entries).isdisjoint(zipfile.ZipFile(file.stream).namelist())


def _table(file: OpenFile) -> Table:
    archive = file.closer.enter_context(zipfile.ZipFile(file.stream))
    entry = _choose_entry(archive, file.name, file.member)
    check_limit("unpacked bytes", entry.file_size, file.name)
    if entry.flag_bits & 1:
        raise BenchError(f"{file.name} needs a password; unpack it first")
    table = file.unpacked(archive.open(entry), member=None).table()
    table.form = f"{entry.filename}, {table.form}"
    return table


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


ZIP = FileFormat(is_zip, _table, damage=(EOFError, zlib.error, zipfile.BadZipFile, NotImplementedError), turn=1)
