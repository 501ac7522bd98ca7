"""The items' titles, from a table of items or from a column of the ratings' own file."""

import os
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa

from bench.core.errors import BenchError, one_line, unknown
from bench.core.storage import missing_path
from bench.data.download import locate
from bench.data.ids import Codes, column_for, is_meant_as_file
from bench.data.load import card_of
from bench.data.read_options import ReadOptions
from bench.data.readers.columns import text_columns
from bench.data.readers.files import open_table
from bench.data.readers.layout import understand
from bench.data.readers.objects import frame_table
from bench.data.readers.table import Table
from bench.data.readers.typed import as_text

_TITLE_WORDS = ("title", "name", "description", "label")  # the earlier, the surer


def is_column(names: Any) -> bool:
    return isinstance(names, str) and not is_meant_as_file(names)


def titles_from(names: Any, source: Any, options: ReadOptions, known: Codes) -> dict[str, str]:
    """`names` is a table of items, or a column of the ratings in `source`."""
    return titles_in_log(names, source, options, known) if is_column(names) else titles_in(names, known)


def titles_in(names: Any, known: Codes) -> dict[str, str]:
    """From a file, a DataFrame, a Series or a dictionary. By each id's text."""
    if isinstance(names, Mapping | pd.Series):
        pairs: Iterable[tuple[Any, Any]] = names.items()
    else:
        table = names if isinstance(names, pd.DataFrame) else _table_of_items(names, known)
        ids, titles = _columns(table)
        pairs = zip(table.index if ids is None else table[ids], table[titles], strict=True)
    return _commonest(((label, title, 1) for label, title in pairs if not pd.isna(title)), known)


def titles_in_log(column: str, source: Any, options: ReadOptions, known: Codes) -> dict[str, str]:
    card = card_of(source)
    options = options.over(card.options) if card else options
    with _opened(source, options) as table:
        layout = understand(table, options)
        header = [name.lower() for name in layout.header or ()]
        if layout.kind != "long" or not header:
            raise BenchError(f"{table.whole_name} has no named columns, so --names needs a file of items")
        if column.lower() not in header:
            raise unknown("file or column for --names", column, layout.header or ())
        rows: list[tuple[str, str, int]] = []
        for batch in table.body(layout.first_line, layout.width, [layout.columns[1], header.index(column.lower())]):
            counts = (
                pa.table(batch.columns, ["item", "title"]).group_by(["item", "title"]).aggregate([([], "count_all")])
            )
            rows += zip(*(counts[name].to_pylist() for name in ("item", "title", "count_all")), strict=True)
    return _commonest(rows, known)


@contextmanager
def _opened(source: Any, options: ReadOptions) -> Iterator[Table]:
    card = card_of(source)
    if isinstance(source, pd.DataFrame):
        yield frame_table(source, "DataFrame", labelled=any(source.index.names))
    elif not isinstance(source, str | os.PathLike) or (card and not card.file):
        raise BenchError("this data has no columns to take names from, so --names needs a file of items")
    else:
        path = locate(card) if card else Path(source).expanduser()
        with open_table(path, str(source), options.member) as table:
            yield table


def _table_of_items(names: Any, known: Codes) -> pd.DataFrame:
    if is_column(names):
        raise BenchError(f"there is no file {names!r}; a column of the ratings is named to bench.fit, as names=")
    if not isinstance(names, str | os.PathLike):
        raise BenchError(f"names takes a file, a DataFrame or a dictionary, not a {type(names).__name__}")
    if not (path := Path(names).expanduser()).exists():
        raise missing_path("file of names", path)
    with open_table(path, str(names)) as table:
        return text_columns(table, ids=set(map(str, known.ids.tolist())))


def _columns(table: pd.DataFrame) -> tuple[Any, Any]:
    """Of the ids, or None for the index; and of the titles."""
    columns = list(table.columns)
    if columns[:2] == ["column 1", "column 2"]:
        return columns[0], columns[1]
    titles = next((name for word in _TITLE_WORDS for name in columns if word in str(name).lower()), None)
    others = [name for name in columns if name != titles]
    ids = column_for("item", table[others])
    if ids is None and others and not table.index.name:
        ids = others[0]
    if titles is None and len(rest := [name for name in others if name != ids]) == 1:
        titles = rest[0]
    if titles is None:
        shown = one_line(", ".join(map(str, columns)), 80)
        raise BenchError(f"the table of names needs a column called title, name or description, and has {shown}")
    return ids, titles


def _commonest(rows: Iterable[tuple[Any, Any, int]], known: Codes) -> dict[str, str]:
    """A log may spell a title in several ways, or hold a note such as "damaged" in its place."""
    counts: Counter[tuple[Any, Any]] = Counter()
    for label, title, count in rows:
        counts[label, title] += count
    pairs = [pair for pair, _ in counts.most_common()]
    titles: dict[str, str] = {}
    for code, (_, title) in zip(known.of(label for label, _ in pairs).tolist(), pairs, strict=True):
        if code >= 0 and (text := as_text(title).strip()):
            titles.setdefault(str(known.ids[code]), text)
    if not titles:
        raise BenchError(f"--names has a title for none of the data's items, such as {str(known.ids[0])!r}")
    return titles
