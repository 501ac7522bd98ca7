"""Any other format, under gzip, bzip2, xz or zstd."""

import bz2
import gzip
import lzma
import sys
import zlib
from collections.abc import Callable
from typing import Any

from bench.data.readers.files import FileFormat

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd


def _format(magics: list[bytes], opener: Callable[[Any], Any], *damage: type[Exception]) -> FileFormat:
    return FileFormat(
        recognises=lambda file: any(map(file.starts_with, magics)),
        table=lambda file: file.unpacked(opener(file.stream), file.member).table(),
        damage=(EOFError, *damage),
    )


GZIP = _format([b"\x1f\x8b"], gzip.open, zlib.error, gzip.BadGzipFile)
BZIP2 = _format([b"BZh%d1AY&SY" % level for level in range(1, 10)], bz2.open)
XZ = _format([b"\xfd7zXZ\x00"], lzma.open, lzma.LZMAError)
ZSTD = _format([b"\x28\xb5\x2f\xfd"], zstd.open, zstd.ZstdError)
