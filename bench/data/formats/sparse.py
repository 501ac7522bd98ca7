"""Sparse matrices whose rows are users: SciPy's .npz, which counts from 0, and Matrix Market, which counts from 1."""

import zipfile
from io import BytesIO

from bench.core.errors import BenchError, one_line
from bench.data.formats.zipped import is_zip
from bench.data.readers.files import FileFormat, OpenFile
from bench.data.readers.limits import LIMITS, check_limit
from bench.data.readers.table import Table
from bench.data.readers.typed import sparse_table


def _is_npz(file: OpenFile) -> bool:
    names = zipfile.ZipFile(file.stream).namelist() if is_zip(file) else []
    return bool(names) and all(name.endswith(".npy") for name in names)


def _npz(file: OpenFile) -> Table:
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


def _matrix_market(file: OpenFile) -> Table:
    from scipy.io import mminfo, mmread

    content = file.stream.read(LIMITS["unpacked bytes"] + 1)
    check_limit("unpacked bytes", len(content), file.name)
    try:
        _, _, entries, layout, _, _ = mminfo(BytesIO(content))
        check_limit("rows", entries, file.name)
        if layout != "coordinate":
            raise BenchError(
                f"{file.name} is a dense Matrix Market file, which cannot say what is not rated; save it sparse"
            )
        return sparse_table(mmread(BytesIO(content)), file.name, "Matrix Market", first_id=1)
    except BenchError:
        raise
    except (ValueError, OverflowError) as error:
        raise BenchError(f"{file.name} is damaged: {one_line(str(error))}") from None


NPZ = FileFormat(_is_npz, _npz)
MATRIX_MARKET = FileFormat(lambda file: file.start[:14].lower() == b"%%matrixmarket", _matrix_market)
