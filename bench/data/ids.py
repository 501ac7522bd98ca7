"""From the user's own ids to codes."""

import os
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from bench.core.errors import BenchError, one_line
from bench.core.question import ItemRule
from bench.core.storage import missing_path
from bench.data.readers.columns import text_columns
from bench.data.readers.files import open_table
from bench.data.readers.names import rank_of, role_of
from bench.data.readers.times import Times
from bench.data.readers.typed import as_text


class Codes:
    """Ids match by their text, so 7 and "7" are one."""

    def __init__(self, ids: np.ndarray):
        self.ids = ids

    @cached_property
    def _by_text(self) -> dict[str, int]:
        return {str(label): code for code, label in enumerate(self.ids.tolist())}

    def of(self, ids: Iterable[Any]) -> np.ndarray:
        """-1 for an unknown one."""
        return self.of_exact(as_text(label).strip() for label in ids)

    def of_exact(self, ids: Iterable[Any]) -> np.ndarray:
        """For ids that have been through a reader already, and are not to be cleaned again."""
        return np.array([self._by_text.get(str(label), -1) for label in ids], np.int32)

    def of_or_all(self, wanted: Any) -> tuple[np.ndarray, np.ndarray]:
        """The distinct ids and their codes, from one id or several; or all of them, from None."""
        if wanted is None:
            return self.ids, np.arange(len(self.ids), dtype=np.int32)
        several = wanted if isinstance(wanted, Iterable) and not isinstance(wanted, str | bytes) else [wanted]
        ids = list({as_text(label): label for label in several}.values())
        codes = self.of(ids)
        return (self.ids[codes] if (codes >= 0).all() else np.array(list(map(as_text, ids)), object)), codes


def as_texts(ids: Any) -> list[str]:
    """A table gives the ids of its item column."""
    if isinstance(ids, pd.DataFrame):
        if (name := column_for("item", ids)) is None:
            raise BenchError(f"the table of items has no item column among {one_line(str(list(ids.columns)), 80)}")
        ids = ids[name]
    if not isinstance(ids, Iterable):
        ids = [ids]
    return [as_text(label).strip() for label in ids]


def item_rule(only: Any, barred: Any, known: Codes) -> ItemRule:
    """From `--items` and `--except-items`. Where none of them is an item, they are likelier wrong than idle."""
    item_ids = known.ids
    sets: list[frozenset[str] | None] = []
    for flag, given in (("--items", only), ("--except-items", barred)):
        if given is None:
            sets.append(None)
            continue
        texts = ids_in(os.fspath(given), "item", known) if isinstance(given, str | os.PathLike) else as_texts(given)
        codes = known.of(texts)
        if (texts or flag == "--items") and not (codes >= 0).any():
            example = f", such as {texts[0]!r}," if texts else ""
            raise BenchError(
                f"none of the ids of {flag}{example} is an item of the data, which has {str(item_ids[0])!r}"
            )
        spelled = (str(item_ids[code]) if code >= 0 else text for text, code in zip(texts, codes, strict=True))
        sets.append(frozenset(spelled))
    return ItemRule(sets[0], sets[1] or frozenset())


def idle_bars(barred: frozenset[str], known: Codes) -> str:
    """Words for the barred ids that are no item, and so may be misspelt; or nothing."""
    idle = [label for label in sorted(barred) if known.of([label])[0] < 0]
    return f"--except-items bars nothing by {one_line(', '.join(idle), 80)}: there is no such item" if idle else ""


def pairs_in(source: Any) -> tuple[pd.DataFrame, pd.Series, pd.Series, np.ndarray | None]:
    """A DataFrame, a file or a list of (user, item): the table, and its users, items and times."""
    if isinstance(source, str | os.PathLike):
        table = table_in(Path(source).expanduser())
    else:
        table = source if isinstance(source, pd.DataFrame) else pd.DataFrame(source, columns=["user", "item"])
    names = {role: column_for(role, table) for role in ("user", "item", "timestamp")}
    if names["user"] is None or names["item"] is None:
        raise BenchError(f"the pairs need a header with user and item, not {one_line(str(list(table.columns)), 80)}")
    times = Times(order=None)
    if names["timestamp"] is not None and len(table):
        times.add(pa.array(table[names["timestamp"]].astype(str).tolist()), lambda row: f"row {row + 1} of the pairs")
    seconds = times.finish()
    if times.problem:
        raise BenchError(times.problem)
    return table, table[names["user"]], table[names["item"]], seconds


def ids_in(typed: str, role: str, known: Codes) -> list[str]:
    """Typed with commas between them, or in a file: one on each line, or a table with a column for the role."""
    path = Path(typed).expanduser()
    if not is_meant_as_file(typed):
        if not typed.strip(", "):
            raise BenchError(f"no {role} is named: give ids with commas between them, or a file")
        return [label.strip() for label in typed.split(",") if label.strip()]
    if not path.exists():
        raise missing_path(f"file of {role}s", path)
    with open_table(path, typed) as opened:
        first = opened.head[0].cells if opened.head else []
        has_header = opened.has_header or any(role_of(cell) == role and known.of([cell])[0] < 0 for cell in first)
        table = text_columns(opened, names=() if has_header else [role])
    if (name := column_for(role, table)) is None:
        raise BenchError(f"{typed} has no {role} column")
    return [label for label in table[name] if label]


def is_meant_as_file(typed: str) -> bool:
    path = Path(typed).expanduser()
    is_file = os.path.isfile(path)  # noqa: PTH113 - Path's own raises where many ids make too long a name
    return is_file or path.suffix in (".csv", ".txt", ".tsv", ".parquet", ".xlsx")


def table_in(path: Path) -> pd.DataFrame:
    if not path.exists():
        raise missing_path("file", path)
    with open_table(path, str(path)) as table:
        return text_columns(table)


def column_for(role: str, table: pd.DataFrame) -> Any:
    named = [name for name in table.columns if role_of(str(name)) == role]
    return min(named, key=lambda name: rank_of(str(name)), default=None)
