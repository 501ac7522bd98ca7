"""A table with a row for each user or item -> a DataFrame with a row for each code."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from bench.core.errors import BenchError, counted, one_line
from bench.data.readers.cells import is_blank, number_in
from bench.data.readers.columns import text_columns
from bench.data.readers.names import role_of
from bench.data.readers.table import Table

# Such a number was made from all the ratings, the hidden ones too.
_FROM_RATINGS = re.compile(r"rating|review|vote|stars|^score$|(avg|average|mean).?score|popularity|^members$")
_YEAR_IN_TITLE = r"\((\d{4})\)\s*$"


class Features(NamedTuple):
    frame: pd.DataFrame
    summary: str
    labels: pd.Index  # each row's id, as text


def read_features(
    table: Table,
    role: str,
    ids: np.ndarray,
    names: Sequence[str] = (),
    categories: Sequence[str] = (),
    named_ids: bool = False,
) -> Features:
    """Numbers become floats and all else text. A code that the table lacks gets a row of blanks.

    With `named_ids`, the rows of the table's other ids follow those of the codes.
    """
    cells = text_columns(table, names, ids=set(map(str, ids.tolist())))
    labels = pd.Index([str(label) for label in ids.tolist()], dtype=object)
    key = _id_column(cells, labels, role, table.name)
    matched = labels.isin(cells[key]).sum()
    if named_ids:
        labels = labels.append(pd.Index(cells[key].unique(), dtype=object).difference([*labels, ""], sort=False))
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
    summary = f"features of {matched:,} of {counted(len(ids), f'{role}(s)')} ({one_line(', '.join(frame.columns), 80)})"
    if leaks:
        summary += f", without {', '.join(leaks)}, which may hold hidden ratings"
    return Features(frame, summary, labels)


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
