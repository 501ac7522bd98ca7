"""The Netflix Prize's blocks: a line `17:` for a film, and then `user,rating,date` for each of its ratings."""

import re
from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bench.core.errors import BenchError, one_line
from bench.data.formats.text import blocks_of_lines, decoded
from bench.data.readers.files import FileFormat, OpenFile
from bench.data.readers.table import Batch, Row, Table

_COLUMNS = ["item", "user", "rating", "timestamp"]


def _table(file: OpenFile) -> Table:
    stream, found = decoded(file)

    def body(first_line: int, width: int, wanted: Sequence[int]) -> Iterator[Batch]:
        film = None
        for line, block in blocks_of_lines(stream):
            texts = pc.utf8_trim_whitespace(pc.split_pattern(pa.array([block]), "\n").flatten())
            is_film = pc.ends_with(texts, ":")
            named = pc.if_else(is_film, pc.utf8_rtrim(texts, ":"), None)
            films = pc.fill_null_forward(pa.concat_arrays([pa.array([film], pa.string()), named]))[1:]
            film = films[-1].as_py()
            rows = np.flatnonzero(pc.and_not(pc.not_equal(texts, ""), is_film))
            cells = pc.split_pattern(texts.take(rows), ",")
            if len(odd := rows[pc.list_value_length(cells).to_numpy() != 3]):
                shown = one_line(texts[odd[0]].as_py(), 60)
                raise BenchError(f"{file.name}, line {line + odd[0]}: {shown!r} is not user,rating,date")
            if len(rows):
                columns = [films.take(rows), *(pc.list_element(cells, place) for place in range(3))]
                yield Batch([columns[column] for column in wanted], (line + rows).item)

    first = next(body(1, len(_COLUMNS), range(len(_COLUMNS))), None)
    head = [] if first is None else [Row(first.line(0), [column[0].as_py() for column in first.columns])]
    return Table(file.name, "Netflix's blocks", [Row(0, _COLUMNS), *head], body, found.lines, has_header=True)


NETFLIX = FileFormat(lambda file: bool(re.match(rb"\d+: *[\r\n]", file.start_as_ascii)), _table)
