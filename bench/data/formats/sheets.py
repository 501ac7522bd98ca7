"""Excel workbooks."""

import io
import re
import zipfile
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any

import pyarrow as pa
from python_calamine import CalamineError, CalamineWorkbook

from bench.core.errors import BenchError, unknown
from bench.data.formats.zipped import holds_any, is_zip
from bench.data.readers.files import FileFormat, OpenFile
from bench.data.readers.limits import check_limit
from bench.data.readers.table import HEAD_ROWS, Batch, Row, Table
from bench.data.readers.typed import as_text


def _is_workbook(file: OpenFile) -> bool:
    if holds_any(file, "xl/workbook.bin", "content.xml"):
        raise BenchError(f"{file.name} is an .ods or .xlsb workbook; save it as .xlsx or CSV")
    return file.starts_with(b"\xd0\xcf\x11\xe0") or holds_any(file, "xl/workbook.xml")


def _table(file: OpenFile) -> Table:
    stream, name = file.stream, file.name
    if is_zip(file):
        _check_extent(zipfile.ZipFile(stream), name)
    content = file.content("unpacked workbook bytes")
    try:
        workbook = CalamineWorkbook.from_filelike(io.BytesIO(content))
        title = _choose_sheet(workbook, name, file.member)
        sheet = workbook.get_sheet_by_name(title, load_merged_cells=False)
        check_limit("workbook cells", sheet.total_height * sheet.total_width, name)
        rows: list[Any] = sheet.to_python(skip_empty_area=False, preserve_errors=True)
    except BaseException as error:
        if type(error).__name__ != "PanicException":  # how Rust code reports some damage; it cannot be imported
            raise
        raise BenchError(f"{name} is damaged or cut short") from None
    texts = (Row(line, [as_text(cell).strip() for cell in cells]) for line, cells in enumerate(rows, 1))
    head = list(islice((row for row in texts if any(row.cells)), HEAD_ROWS))

    def body(first_line: int, width: int, wanted: Sequence[int]) -> Iterator[Batch]:
        columns = list(zip(*rows[first_line - 1 :], strict=True))
        if columns:
            yield Batch([_column(columns[column]) for column in wanted], lambda index: first_line + index)

    return Table(name, f"sheet {title}", head, body, len(rows), unit="row")


def _check_extent(archive: zipfile.ZipFile, name: str) -> None:
    """calamine allocates the whole rectangle around a sheet's cells, however few they are."""
    check_limit("unpacked workbook bytes", sum(entry.file_size for entry in archive.infolist()), name)
    for entry in archive.namelist():
        if entry.startswith("xl/worksheets/") and entry.endswith(".xml"):
            rows = columns = 0
            with archive.open(entry) as stream:
                while block := stream.read(2**22):
                    cells = re.findall(rb'<c r="([A-Z]{1,3})(\d{1,9})"[^>]*[^/]>', block)
                    letters = max({c for c, _ in cells}, key=lambda c: (len(c), c), default=b"")
                    columns = max(columns, sum((code - 64) * 26**n for n, code in enumerate(reversed(letters))))
                    rows = max(rows, int(cells[-1][1]) if cells else 0)
                    check_limit("workbook cells", rows * columns, name)


def _choose_sheet(workbook: CalamineWorkbook, name: str, member: str | None) -> str:
    titles = workbook.sheet_names
    if member in titles:
        return str(member)
    if member and not member.lower().endswith((".xls", ".xlsx")):  # a card names the workbook inside its archive
        raise unknown(f"sheet of {name}", member, titles)
    if len(titles) > 1:
        titles = [title for title in titles if workbook.get_sheet_by_name(title, load_merged_cells=False).width > 1]
    if len(titles) != 1:
        raise BenchError(f"{name} has tables in {', '.join(titles) or 'no sheet'}; choose a sheet with --member")
    return titles[0]


def _column(cells: Sequence[Any]) -> pa.Array:
    if {*map(type, cells)} == {float}:
        return pa.array(cells, pa.float64())
    return pa.array([as_text(cell) for cell in cells], pa.string())


WORKBOOK = FileFormat(_is_workbook, _table, damage=(CalamineError,))
