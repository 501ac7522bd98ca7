"""Sparse matrices whose rows are users: SciPy's .npz, which counts from 0, and Matrix Market, which counts from 1."""

import zipfile
from io import BytesIO
from itertools import islice
from math import prod

from numpy.lib import format as npy

from bench.core.errors import BenchError, one_line
from bench.data.formats.text import survey
from bench.data.formats.zipped import is_zip
from bench.data.readers.files import FileFormat, OpenFile
from bench.data.readers.limits import LIMITS, check_limit
from bench.data.readers.table import Table
from bench.data.readers.typed import sparse_table

_MOST_COMMENTS = 100_000


def _is_npz(file: OpenFile) -> bool:
    names = zipfile.ZipFile(file.stream).namelist() if is_zip(file) else []
    return bool(names) and all(name.endswith(".npy") for name in names)


def _npz(file: OpenFile) -> Table:
    from scipy.sparse import load_npz

    archive = zipfile.ZipFile(file.stream)
    if "format.npy" not in archive.namelist():
        raise BenchError(f"{file.name} holds NumPy arrays, and not a matrix from scipy.sparse.save_npz")
    check_limit("unpacked bytes", sum(entry.file_size for entry in archive.infolist()), file.name)
    try:
        check_limit("rows", _stored_cells(archive), file.name)
        file.stream.seek(0)
        matrix = load_npz(file.stream)
        if hasattr(matrix, "check_format"):
            matrix.check_format()
    except BenchError:
        raise
    except (ValueError, KeyError, TypeError) as error:
        raise BenchError(f"{file.name} is damaged: {one_line(str(error))}") from None
    return sparse_table(matrix, file.name, "SciPy matrix")


def _stored_cells(archive: zipfile.ZipFile) -> int:
    with archive.open("data.npy") as stream:
        read_header = npy.read_array_header_1_0 if npy.read_magic(stream) == (1, 0) else npy.read_array_header_2_0
        return prod(read_header(stream)[0])


def _matrix_market(file: OpenFile) -> Table:
    from scipy.io import mminfo, mmread

    try:
        _, _, entries, layout, _, _ = mminfo(BytesIO(_banner_and_sizes(file)))
        check_limit("rows", entries, file.name)
        if layout != "coordinate":
            raise BenchError(
                f"{file.name} is a dense Matrix Market file, which cannot say what is not rated; save it sparse"
            )
        if entries > survey(file).lines:
            raise BenchError(f"{file.name} is cut short: it has fewer than the {entries:,} entries that it declares")
        file.stream.seek(0)
        return sparse_table(mmread(BytesIO(file.stream.read())), file.name, "Matrix Market", first_id=1)
    except BenchError:
        raise
    except (ValueError, OverflowError) as error:
        raise BenchError(f"{file.name} is damaged: {one_line(str(error))}") from None


def _banner_and_sizes(file: OpenFile) -> bytes:
    """The two lines that say how large the matrix is, without the comments between them."""
    lines = iter(lambda: file.stream.readline(LIMITS["bytes in one line"]), b"")
    banner = next(lines)
    sizes = (line for line in islice(lines, _MOST_COMMENTS) if line.strip() and not line.lstrip().startswith(b"%"))
    return banner + next(sizes, b"")


NPZ = FileFormat(_is_npz, _npz)
MATRIX_MARKET = FileFormat(lambda file: file.start[:14].lower() == b"%%matrixmarket", _matrix_market)
