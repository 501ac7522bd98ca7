"""Any other format, gzipped."""

import gzip
import zlib

from bench.data.readers.files import FileFormat, OpenFile
from bench.data.readers.table import Table


def _table(file: OpenFile) -> Table:
    return file.unpacked(gzip.GzipFile(fileobj=file.stream), file.member).table()


GZIP = FileFormat(lambda file: file.starts_with(b"\x1f\x8b"), _table, damage=(EOFError, zlib.error, gzip.BadGzipFile))
