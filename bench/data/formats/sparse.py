"""SciPy's sparse matrices, as `scipy.sparse.save_npz` writes them. Rows are users, and both are numbered from 0."""

import zipfile

from bench.core.errors import BenchError, one_line
from bench.data.formats.zipped import is_zip
from bench.data.readers.files import FileFormat, OpenFile
from bench.data.readers.limits import check_limit
from bench.data.readers.table import Table
from bench.data.readers.typed import sparse_table


def _is_npz(file: OpenFile) -> bool:
    names = zipfile.ZipFile(file.stream).namelist() if is_zip(file) else []
    return bool(names) and all(name.endswith(".npy") for name in names)


def _table(file: OpenFile) -> Table:
    from scipy.sparse import load_npz

    archive = zipfile.ZipFile(file.stream)
    if "format.npy" not in archive.namelist():
        raise BenchError(f"{file.name} holds NumPy arrays, and not a matrix from scipy.sparse.save_npz")
    check_limit("unpacked bytes", sum(entry.file_size for entry in archive.infolist()), file.name)
    file.stream.seek(0)
    try:
        matrix = load_npz(file.stream)
        if hasattr(matrix, "check_format"):
            matrix.check_format()
    except (ValueError, KeyError, TypeError) as error:
        raise BenchError(f"{file.name} is damaged: {one_line(str(error))}") from None
    return sparse_table(matrix, file.name, "SciPy matrix")


NPZ = FileFormat(_is_npz, _table)
