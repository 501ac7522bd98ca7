"""A table with a row for each user or item -> a DataFrame with a row for each code."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from bench.core.errors import BenchError, counted, one_line
from bench.data.readers.amounts import amounts_in
from bench.data.readers.cells import is_blank
from bench.data.readers.columns import text_columns
from bench.data.readers.names import role_of
from bench.data.readers.table import Table

# Such a figure was made from all the ratings, the hidden ones too.
_FROM_RATINGS = re.compile(r"rating|review|vote|stars|^score$|(avg|average|mean|user).?score|popularity|^members$")
_NOT_FROM_RATINGS = re.compile(r"(?<![a-z])((content|age|maturity|mpaa|esrb|pegi).?rating|operating|preview)")
_DECLARED_TYPE = r":(token|token_seq|float)$"  # as RecBole writes it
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
    rows = cells.set_index(key).reindex(labels, fill_value="")
    leaks = [name for name in rows if _is_from_ratings(name)]
    columns: dict[str, pd.Series] = {}
    unread = []
    for header in rows.columns.drop(leaks):
        name, declared = _name_and_type(header, taken=[*rows.columns, *columns])
        texts = rows[header].str.split().str.join("|") if declared == "token_seq" else rows[header]
        is_category = declared in ("token", "token_seq") or header in categories
        columns[name], words = _typed(texts, is_category, f"{table.whole_name}, column {header!r}, {role}")
        unread += [f"{word!r} in {name}" for word in words]
    frame = _with_years(pd.DataFrame(columns, index=rows.index).reset_index(drop=True))
    if not len(frame.columns):
        raise BenchError(
            f"{table.name} has no feature beside its ids{' and figures made from the ratings' if leaks else ''}"
        )
    summary = f"features of {matched:,} of {counted(len(ids), f'{role}(s)')} ({one_line(', '.join(frame.columns), 80)})"
    if leaks:
        summary += f", without {', '.join(leaks)}, which may hold hidden ratings"
    if unread:
        summary += f", with {one_line(', '.join(unread), 80)} taken for no value"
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


def _is_from_ratings(header: str) -> bool:
    """By its name alone, since its cells may be written in any way: 4.5/5, ★★★, Very positive."""
    name = re.sub(_DECLARED_TYPE, "", header).lower()
    return bool(_FROM_RATINGS.search(_NOT_FROM_RATINGS.sub("", name)))


def _name_and_type(header: str, taken: list[str]) -> tuple[str, str]:
    if not (declared := re.search(_DECLARED_TYPE, header)):
        return header, ""
    name = header[: declared.start()]
    return header if name in taken else name, declared[1]


def _typed(texts: pd.Series, is_category: bool, place: str) -> tuple[pd.Series, list[str]]:
    """Also the words that were taken for blanks, in a column of numbers. `texts` is indexed by id."""
    present = [text for text in texts.unique() if not is_blank(text)]
    amounts = (
        None if is_category else amounts_in(present, lambda text: f"{place} {(texts == text).idxmax()!r}: {text!r}")
    )
    if amounts is None:
        return texts.where(texts != "", None).astype(object), []
    return texts.map(amounts).astype(float), [text for text in present if text not in amounts]


def _with_years(frame: pd.DataFrame) -> pd.DataFrame:
    """MovieLens writes the year in the title."""
    if "year" not in map(str.lower, frame.columns):
        for name in frame.columns[frame.dtypes == np.dtype(object)]:
            years = frame[name].dropna().str.extract(_YEAR_IN_TITLE)[0].astype(float)
            if years.notna().mean() > 0.5:
                return frame.assign(year=years)
    return frame
