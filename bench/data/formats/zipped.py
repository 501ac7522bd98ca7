"""Files of any other format, in a zip archive."""

import zipfile
import zlib
from functools import partial
from pathlib import PurePosixPath
from typing import IO

from bench.core.errors import BenchError
from bench.data.readers.files import Entry, FileFormat, OpenFile, table_of_entries
from bench.data.readers.table import Table


def is_zip(file: OpenFile) -> bool:
    return file.starts_with(b"PK\x03\x04")


def holds_any(file: OpenFile, *entries: str) -> bool:
    """Whether it is a zip archive with one of these. Several formats are."""
    return is_zip(file) and not set(entries).isdisjoint(zipfile.ZipFile(file.stream).namelist())


def _table(file: OpenFile) -> Table:
    archive = file.closer.enter_context(zipfile.ZipFile(file.stream))

    def opened(entry: zipfile.ZipInfo) -> IO[bytes]:
        if entry.flag_bits & 1:
            raise BenchError(f"{file.name} needs a password; unpack it first")
        return archive.open(entry)

    entries = {
        PurePosixPath(entry.filename.replace("\\", "/")): Entry(entry.file_size, partial(opened, entry))
        for entry in archive.infolist()
        if not entry.filename.endswith(("/", "\\"))  # some Windows tools write backslashes
    }
    return table_of_entries(entries, file.name, file.member, file.closer, file.depth + 1)


ZIP = FileFormat(is_zip, _table, damage=(EOFError, zlib.error, zipfile.BadZipFile, NotImplementedError), turn=1)
