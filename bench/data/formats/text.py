"""Delimited text, read a block at a time."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import IO, NamedTuple

import chardet
import numpy as np
import pyarrow as pa
from pyarrow import csv as arrow_csv

from bench.core.errors import BenchError, one_line
from bench.data.readers.files import FileFormat, OpenFile
from bench.data.readers.limits import check_limit
from bench.data.readers.table import HEAD_ROWS, Batch, Row, Table, read_ahead

_BLOCK = 2**23
_HEAD_LINES = 10 * HEAD_ROWS  # some are empty, and a cell may span several
_ENCODINGS = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252")
_SHOWS_ENCODING = 2**26  # bytes
_UNIT_SEPARATOR = "\x1f"  # stands in for "::", as parsers take a single character
_FORMS = {",": "commas", ";": "semicolons", "\t": "tabs", "|": "bars", _UNIT_SEPARATOR: "::", " ": "spaces"}
_RAREST_IN_CELLS = _UNIT_SEPARATOR + "\t;,|"


def _table(file: OpenFile) -> Table:
    stream, found = decoded(file)
    name = file.name
    text = _Text(stream, name)
    start = next(text.blocks(1, 2**20), (1, ""))[1]
    start = "\n".join(start.split("\n", _HEAD_LINES)[:_HEAD_LINES])
    text.delimiter = _delimiter(start)
    head = [Row(row.line, list(map(str.strip, row.cells))) for row in islice(text.rows(start, 1), HEAD_ROWS)]
    return Table(name, _FORMS[text.delimiter], head, text.batches, found.lines, lines=text.rows_from)


class Survey(NamedTuple):
    size: int
    lines: int
    longest_line: int  # to within a megabyte


def decoded(file: OpenFile, is_by_line: bool = True) -> tuple[IO[str], Survey]:
    """The file as text."""
    found = survey(file, is_by_line)
    file.stream.seek(0)
    start = file.stream.read(_SHOWS_ENCODING)
    encoding = chardet.detect(start, include_encodings=_ENCODINGS, max_bytes=_SHOWS_ENCODING)["encoding"]
    if encoding is None:
        raise BenchError(f"{file.name} is not text, JSON, Excel, Parquet or a sparse matrix")
    if encoding == "ascii":  # accents may come later, and UTF-8 refuses those that it would misread
        encoding = "utf-8"
    file.stream.seek(0)
    return file.closer.enter_context(io.TextIOWrapper(file.stream, encoding)), found


def blocks_of_lines(stream: IO[str], size: int = _BLOCK) -> Iterator[tuple[int, str]]:
    """From the start, each with the number of its first line."""
    stream.seek(0)
    line = 1
    while block := stream.read(size) + stream.readline():
        yield line, block
        line += block.count("\n")


def survey(file: OpenFile, is_by_line: bool = True) -> Survey:
    """Hold the limits before anything is parsed."""
    stream, name = file.stream, file.name
    stream.seek(0)
    size = feeds = returns = unbroken = longest = 0
    while block := stream.read(2**20):
        codes = np.frombuffer(block, np.uint8)
        feeds += int(np.count_nonzero(codes == 10))
        returns += int(np.count_nonzero(codes == 13)) if b"\r" in block else 0
        size += len(block)
        unbroken = 0 if b"\n" in block or b"\r" in block else unbroken + len(block)
        longest = max(longest, unbroken)
        check_limit("unpacked bytes", size, name)
        check_limit("rows", max(feeds, returns), name)
        check_limit("bytes in one line", unbroken if is_by_line else 0, name)
    return Survey(size, max(feeds, returns), longest)


def _delimiter(start: str) -> str:
    # The later lines, since a title may stand above the table; and without what quotes protect.
    lines = re.sub(r'"[^"]*"', "x", start).replace("::", _UNIT_SEPARATOR).split("\n", HEAD_ROWS)[:HEAD_ROWS]
    lines = [line.strip(" ")[:2000] for line in lines if line.strip()][-20:]
    # A space also pads cells and splits dates, so it counts only where nothing else makes a table.
    marks = [mark for mark in _FORMS if mark != " " and 2 * sum(line.count(mark) >= 2 for line in lines) >= len(lines)]
    if _UNIT_SEPARATOR in marks:
        return _UNIT_SEPARATOR
    if not marks:  # two columns, whose ids may hold spaces
        marks = [mark for mark in _FORMS if mark != " " and all(line.count(mark) == 1 for line in lines[-3:])]
        if any(re.search(r"\s\d+,\d+(\s|$)", line) for line in lines):  # a decimal comma after a space
            marks = [mark for mark in marks if mark != ","]
    if not marks and any(len(line.split()) >= 3 for line in lines[-2:]):
        return " "
    if not marks or not lines:
        return max(_FORMS, key="".join(lines).count)
    return max(sorted(marks, key=_RAREST_IN_CELLS.index), key=lambda mark: _steady_lines(mark, lines))


def _steady_lines(mark: str, lines: list[str]) -> int:
    """How many have it equally often. One that lies within cells, as bars do in a list of genres, varies."""
    return max(Counter(line.count(mark) for line in lines).values())


@dataclass
class _Text:
    stream: IO[str]
    name: str
    delimiter: str = ","

    def blocks(self, first_line: int, size: int = _BLOCK) -> Iterator[tuple[int, str]]:
        """Whole records from a line on, each block with the number of its first line."""
        self.stream.seek(0)
        for _ in range(first_line - 1):
            self.stream.readline()
        while block := self.stream.read(size) + self.stream.readline():
            if '"' in block and block.count('"') % 2:  # the cut fell inside a quoted cell
                for line in islice(iter(self.stream.readline, ""), 10_000):
                    block += line
                    if line.count('"') % 2:
                        break
            if "\0" in block:
                line_number = first_line + block.count("\n", 0, block.index("\0"))
                raise BenchError(f"{self.name}, line {line_number}: a NUL byte; the file is damaged, or not text")
            yield first_line, block
            first_line += block.count("\n")

    def _regular(self, block: str) -> str:
        if self.delimiter == _UNIT_SEPARATOR:
            return block.replace("::", _UNIT_SEPARATOR)
        if self.delimiter == " " and any(run in block for run in ("  ", "\t", " \n", "\n ")) | block.startswith(" "):
            return re.sub(r'(?m)("[^"]*")|^[ \t]+|[ \t]+$|([ \t])[ \t]*', lambda m: m[1] or " " * bool(m[2]), block)
        return block

    def rows(self, block: str, first_line: int) -> Iterator[Row]:
        """The rows that are not empty, by the slow and forgiving parser."""
        source = io.StringIO(self._regular(block))
        reader, line = csv.reader(source, delimiter=self.delimiter, skipinitialspace=True), first_line
        try:
            for cells in reader:
                if "".join(cells).strip():
                    yield Row(line, cells)
                line = first_line + reader.line_num
        except csv.Error as error:
            raise BenchError(f"{self.name}, line {line}: {error}; is a quote left open?") from None

    def rows_from(self, first_line: int) -> Iterator[Row]:
        for line, block in self.blocks(first_line):
            yield from self.rows(block, line)

    def batches(self, first_line: int, width: int, wanted: Sequence[int]) -> Iterator[Batch]:
        return read_ahead(self._parse_blocks(first_line, width, wanted))

    def _parse_blocks(self, first_line: int, width: int, wanted: Sequence[int]) -> Iterator[Batch]:
        for line, block in self.blocks(first_line):
            if '"' in block:
                self._check_quotes(block, line)
            yield self._parse_quickly(block, line, width, wanted) or self._parse_slowly(block, line, width, wanted)

    def _check_quotes(self, block: str, line: int) -> None:
        """Parsers let a quote that never closes swallow the rest of the file."""
        if block.count('"') % 2:
            for row in self.rows(block + "\n\n", line):
                if row.cells[-1].endswith("\n\n"):
                    raise BenchError(f"{self.name}, line {row.line}: a quote is opened and never closed")

    def _may_pad_a_quote(self, content: bytes) -> bool:
        """Arrow takes a quote after padding for part of the cell. A space before a closing quote does no harm."""
        if self.delimiter == " " or b' "' not in content:
            return False
        codes = np.frombuffer(content, np.uint8)
        opening = np.flatnonzero(codes == ord('"'))[::2]
        before = codes[opening[opening > 0] - 1]
        return not np.isin(before, [ord(self.delimiter), ord("\n"), ord('"')]).all()

    def _parse_quickly(self, block: str, line: int, width: int, wanted: Sequence[int]) -> Batch | None:
        quoted, names = '"' in block, [str(column) for column in range(width)]
        content = self._regular(block).encode()
        if quoted and self._may_pad_a_quote(content):
            return None
        try:
            parsed = arrow_csv.read_csv(
                pa.BufferReader(content),
                arrow_csv.ReadOptions(column_names=names, block_size=_BLOCK // 4),
                arrow_csv.ParseOptions(delimiter=self.delimiter, newlines_in_values=quoted, ignore_empty_lines=False),
                arrow_csv.ConvertOptions(
                    column_types=dict.fromkeys(names, pa.string()), include_columns=[names[c] for c in wanted]
                ),
            )
        except pa.ArrowInvalid:  # rows of uneven length
            return None

        def line_of(index: int) -> int:
            if parsed.num_rows == block.count("\n") + (not block.endswith("\n")):  # no cell spans lines
                return line + index
            reader = csv.reader(io.StringIO(self._regular(block)), delimiter=self.delimiter)
            sum(1 for _ in islice(reader, index))
            return line + reader.line_num

        return Batch([column.combine_chunks() for column in parsed.columns], line_of)

    def _parse_slowly(self, block: str, line: int, width: int, wanted: Sequence[int]) -> Batch:
        rows = list(self.rows(block, line))
        for number, cells in rows:
            if len(cells) <= max(wanted) or any(cell.strip() for cell in cells[width:]):
                shown = one_line(self.delimiter.replace(_UNIT_SEPARATOR, "::").join(cells), 60)
                raise BenchError(f"{self.name}, line {number}: {len(cells)} cells where {width} belong: {shown!r}")
        columns = [pa.array([row.cells[column] for row in rows], pa.string()) for column in wanted]
        return Batch(columns, lambda index: rows[index].line)


TEXT = FileFormat(lambda file: True, _table, turn=2)
