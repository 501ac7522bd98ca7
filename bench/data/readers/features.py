"""A table with a row for each user or item -> a DataFrame with a row for each code."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from bench.core.errors import BenchError, counted, one_line
from bench.data.readers.cells import is_blank, number_in
from bench.data.readers.head import Head
from bench.data.readers.names import role_of
from bench.data.readers.table import Table
from bench.data.readers.typed import as_text

# Such a number was made from all the ratings, the hidden ones too.
_FROM_RATINGS = re.compile(r"rating|review|vote|stars|^score$|(avg|average|mean).?score|popularity|^members$")
_YEAR_IN_TITLE = r"\((\d{4})\)\s*$"


class Features(NamedTuple):
    frame: pd.DataFrame
    summary: str


def read_features(
    table: Table, role: str, ids: np.ndarray, names: Sequence[str] = (), categories: Sequence[str] = ()
) -> Features:
    """Numbers become floats and all else text. A code that the table lacks gets a row of blanks."""
    cells = _cells(table, names, wanted=set(map(str, ids.tolist())))
    labels = pd.Index([str(label) for label in ids.tolist()], dtype=object)
    key = _id_column(cells, labels, role, table.name)
    cells = cells[cells[key].isin(labels)].drop_duplicates()
    if (repeated := cells[key].duplicated()).any():
        raise BenchError(
            f"{table.name} has different rows for {role} {cells[key][repeated].iloc[0]!r}; features need one for each"
        )
    rows = cells.set_index(key).reindex(labels, fill_value="").reset_index(drop=True)
    frame = pd.DataFrame({name: _typed(rows[name], name in categories) for name in rows}, index=rows.index)
    leaks = [name for name in frame if frame[name].dtype == float and _FROM_RATINGS.search(name.lower())]
    frame = _with_years(frame.drop(columns=leaks))
    if not len(frame.columns):
        raise BenchError(
            f"{table.name} has no feature beside its ids{' and figures made from the ratings' if leaks else ''}"
        )
    summary = (
        f"features of {len(cells):,} of {counted(len(ids), f'{role}(s)')} ({one_line(', '.join(frame.columns), 80)})"
    )
    if leaks:
        summary += f", without {', '.join(leaks)}, which may hold hidden ratings"
    return Features(frame, summary)


def _cells(table: Table, names: Sequence[str], wanted: set[str]) -> pd.DataFrame:
    """As trimmed text. A table whose first row holds a known id has no header."""
    head = Head(table)
    has_header = not names and (table.has_header or head.first.cells[0] not in wanted)
    if not has_header:
        names = names or [f"column {number + 1}" for number in range(len(head.first.cells))]
        layout = head.layout("long", [n for n, name in enumerate(names) if name != "_"], has_header=False)
    else:
        names = [name or f"column {number + 1}" for number, name in enumerate(head.names)]
        layout = head.layout("long", list(range(len(names))), has_header=True)
    kept = [names[column] for column in layout.columns]
    if len(names) > layout.width or len(set(kept)) < len(kept):
        raise BenchError(f"{table.name} needs one name for each of its {layout.width} columns, and no name twice")
    parts = [
        pd.DataFrame(dict(zip(kept, map(_texts, batch.columns), strict=True)), dtype=object)
        for batch in table.body(layout.first_line, layout.width, layout.columns)
    ]
    if not parts:
        raise BenchError(f"{table.name} has no rows")
    cells = pd.concat(parts, ignore_index=True)
    return cells.drop(columns=[name for name in cells if name.startswith("column ") and not cells[name].any()])


def _texts(column: pa.Array) -> list[str]:
    cells = column.to_pylist()
    return ["|".join(map(as_text, cell)) if isinstance(cell, list) else as_text(cell).strip() for cell in cells]


def _id_column(cells: pd.DataFrame, labels: pd.Index, role: str, name: str) -> str:
    """Among those that are named for the role, or else the first two, the one that matches most ids."""
    named = [column for column in cells if role_of(column) == role or column.lower() == "id"]
    other_roles = [column for column in cells if role_of(column) in ("user", "item")]
    candidates = named or [column for column in cells.columns[:2] if column not in other_roles]
    matches = {column: labels.isin(cells[column]).sum() for column in candidates}
    if not candidates:
        raise BenchError(f"{name} has no {role} column among {one_line(', '.join(cells.columns), 80)}")
    best = max(matches, key=matches.__getitem__)
    if not matches[best]:
        examples = f"it has {cells[best].iloc[0]!r} under {best!r}, and they have {labels[0]!r}"
        raise BenchError(f"no id in {name} matches any {role} of the ratings: {examples}")
    return best


def _typed(texts: pd.Series, is_category: bool) -> pd.Series:
    present = [text for text in texts.unique() if not is_blank(text)]
    numbers = {text: number_in(text) for text in present}
    has_codes = any(re.match(r"0\d", text) for text in present)  # a postcode is no amount
    if is_category or has_codes or None in numbers.values():
        return texts.where(texts != "", None).astype(object)
    return texts.map(numbers).astype(float)


def _with_years(frame: pd.DataFrame) -> pd.DataFrame:
    """MovieLens writes the year in the title."""
    if "year" not in map(str.lower, frame.columns):
        for name in frame.columns[frame.dtypes == np.dtype(object)]:
            years = frame[name].dropna().str.extract(_YEAR_IN_TITLE)[0].astype(float)
            if years.notna().mean() > 0.5:
                return frame.assign(year=years)
    return frame
