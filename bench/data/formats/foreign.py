"""Files that are none of ours, named for what they are."""

import re

from bench.core.errors import BenchError
from bench.data.readers.files import FileFormat, OpenFile
from bench.data.readers.table import Table

_KINDS = {
    rb"%PDF-": "a PDF document",
    rb"\x89PNG|\xff\xd8\xff|GIF8[79]a": "an image",
    rb"SQLite format 3": "an SQLite database",
    rb".{8}DUCK.\0": "a DuckDB database",
    rb"\x89HDF": "an HDF5 file",
    rb"MATLAB \d\.\d MAT-file": "a MATLAB file",
    rb"\x93NUMPY": "a NumPy array, which bench.load takes from Python",
    rb"\x80[\x02-\x05]": "a Python pickle, which is not safe to open",
    rb"RDX[23]\n|X\n\0\0\0[\x02\x03]": "an R data file",
    rb"FEA1": "a Feather file of version 1",
    rb"Obj\x01": "an Avro file",
    rb"7z\xbc\xaf|Rar!\x1a|.{257}ustar[\0 ]": "a tar, 7z or RAR archive; unpack it first",
    rb"version https://git-lfs": "a Git LFS pointer, and not the file itself; run git lfs pull",
    rb"(?i)(\xef\xbb\xbf)?\s*<(!doctype html|html)": "a web page, as a failed download leaves",
    rb"(\xef\xbb\xbf)?\s*<\?xml": "an XML document",
    rb"\{'\w+': ": "lines of Python dictionaries, which are not JSON",
}


def _kind(file: OpenFile) -> str | None:
    return next((kind for pattern, kind in _KINDS.items() if re.match(pattern, file.start, re.DOTALL)), None)


def _refuse(file: OpenFile) -> Table:
    raise BenchError(f"{file.name} is not text, JSON, Excel, Parquet or a sparse matrix: it is {_kind(file)}")


FOREIGN = FileFormat(lambda file: _kind(file) is not None, _refuse, turn=1)
