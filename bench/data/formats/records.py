"""JSON lines, such as Amazon's and Yelp's reviews, and whole JSON documents."""

import json
import re
from collections.abc import Iterator, Sequence
from operator import attrgetter
from typing import IO, Any

import msgspec

from bench.core.errors import BenchError, one_line
from bench.data.formats.text import blocks_of_lines, decoded
from bench.data.readers.files import FileFormat, OpenFile
from bench.data.readers.limits import LIMITS, check_limit
from bench.data.readers.names import ID_ROLES, roles_among
from bench.data.readers.objects import frame_table
from bench.data.readers.table import HEAD_ROWS, Batch, Row, Table
from bench.data.readers.typed import arrow_column, as_text


def _is_json(file: OpenFile) -> bool:
    """Records below a line of something else are damaged JSON, and not a table with commas."""
    start = file.start_as_ascii
    return bool(re.match(rb'\{\s*["}]|\[\s*[\[\]{]', start) or re.match(rb'[ -~\t\r]*\n\{"\w+": ?', start))


def _table(file: OpenFile) -> Table:
    stream, found = decoded(file, is_by_line=False)
    first = stream.readline(LIMITS["bytes in one line"])
    while first.isspace():
        first = stream.readline(LIMITS["bytes in one line"])
    if _is_a_record(first):
        check_limit("bytes in one line", found.longest_line, file.name)
        return _lines_table(stream, found.lines, file.name)
    check_limit("bytes of one JSON document", found.size, file.name)
    return _document_table(stream, file.name)


def _is_a_record(line: str) -> bool:
    try:
        record = json.loads(line)
    except (ValueError, RecursionError):
        return False
    if not isinstance(record, dict) or any(isinstance(record.get(key), list) for key in ("data", "ratings", "reviews")):
        return False
    return sum(not isinstance(value, list | dict) for value in record.values()) >= 2


def _lines_table(stream: IO[str], lines: int, name: str) -> Table:
    start = _records(*next(blocks_of_lines(stream, 2**20)), name)
    keys = list(dict.fromkeys(key for _, record in start for key in record))
    head = [Row(line, [as_text(record.get(key)).strip() for key in keys]) for line, record in start[:HEAD_ROWS]]

    def body(first_line: int, width: int, wanted: Sequence[int]) -> Iterator[Batch]:
        fields = {f"field{column}": keys[column] for column in wanted}
        kind = msgspec.defstruct("Record", [(field, Any, None) for field in fields], rename=fields, gc=False)
        decoder = msgspec.json.Decoder(kind)
        for line, block in blocks_of_lines(stream):
            try:
                records = decoder.decode_lines(block)
            except (msgspec.DecodeError, RecursionError):  # Python's parser takes NaN, and finds the line
                records = [msgspec.convert(record, kind) for _, record in _records(line, block, name)]
            if records:
                columns = [arrow_column(list(map(attrgetter(field), records))) for field in fields]
                yield Batch(columns, lambda index, line=line, block=block: _filled_lines(line, block)[index][0])  # type: ignore[misc]

    return Table(name, "JSON lines", [Row(0, [key.strip() for key in keys]), *head], body, lines, has_header=True)


def _filled_lines(first_line: int, block: str) -> list[tuple[int, str]]:
    return [(line, text) for line, text in enumerate(block.split("\n"), first_line) if text.strip()]


def _records(first_line: int, block: str, name: str) -> list[tuple[int, dict]]:
    records = []
    for line, text in _filled_lines(first_line, block):
        try:
            record = json.loads(text)
        except (ValueError, RecursionError):
            record = None
        if not isinstance(record, dict):
            raise BenchError(f"{name}, line {line}: not a whole JSON object: {one_line(text, 60)!r}")
        records.append((line, record))
    return records


def _document_table(stream: IO[str], name: str) -> Table:
    stream.seek(0)
    text = stream.read()
    try:
        frame = _as_frame(json.loads(text))
    except json.JSONDecodeError as error:
        raise BenchError(f"{name}, line {error.lineno}: not valid JSON: {error.msg}") from None
    except (ValueError, TypeError, RecursionError) as error:
        raise BenchError(f"{name} is JSON, but not a table: {one_line(str(error), 80)}") from None
    table = frame_table(frame, name)
    table.form = "JSON"
    return table


def _as_frame(document: Any) -> Any:
    """Records, perhaps under one key; or named columns, as pandas writes them."""
    import pandas as pd

    if isinstance(document, list):
        return pd.DataFrame(document, dtype=object)
    if {"columns", "data"} <= document.keys():
        return pd.DataFrame(document["data"], columns=document["columns"], dtype=object)
    if roles_among(list(document)) >= ID_ROLES and not any(map(_holds_records, document.values())):
        return pd.DataFrame(document, dtype=object)
    if len(lists := [value for value in document.values() if _holds_records(value)]) == 1:
        return _as_frame(lists[0])
    raise ValueError("it needs one list of records, each with a user and an item")


def _holds_records(value: Any) -> bool:
    return isinstance(value, list) and bool(value) and isinstance(value[0], dict)


JSON = FileFormat(_is_json, _table)
