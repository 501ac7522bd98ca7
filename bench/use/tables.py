"""Lists as tables in the user's own ids."""

from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from bench.core.pairs import NO_ITEM
from bench.toolkit.top import Lists

_ROWS_PER_BLOCK = 2**18


class Tables:
    def __init__(self, item_ids: np.ndarray, names: dict[str, str] | None):
        self.item_ids, self.names = item_ids, names

    def of_users(self, ids: np.ndarray, lists: Lists, is_shared: np.ndarray, why: np.ndarray | None) -> pd.DataFrame:
        rows, places = entries = np.nonzero(lists.items != NO_ITEM)
        columns = {"user": ids[rows], "rank": places + 1, **self._items("item", lists.items[entries])}
        columns |= {"score": _finite(lists.scores[entries]), "fallback": is_shared[rows]}
        if why is not None:
            columns |= self._items("why", why[entries])
            columns["why"] = self._ids_or_none.take(why[entries], allow_fill=True)
        return pd.DataFrame(columns, copy=False)

    def of_items(self, items: np.ndarray, lists: Lists) -> pd.DataFrame:
        rows, places = entries = np.nonzero(lists.items != NO_ITEM)
        columns = {**self._items("item", items[rows]), "rank": places + 1}
        columns |= self._items("similar", lists.items[entries])
        return pd.DataFrame(columns | {"score": _finite(lists.scores[entries])}, copy=False)

    def names_of(self, codes: np.ndarray) -> dict[str, Any]:
        return {} if self.names is None else {"name": self._names.take(codes, allow_fill=True)}

    def _items(self, column: str, codes: np.ndarray) -> dict[str, Any]:
        prefix = "" if column == "item" else f"{column}_"
        return {column: self.item_ids[codes]} | {prefix + key: names for key, names in self.names_of(codes).items()}

    @cached_property
    def _names(self) -> Any:
        assert self.names is not None
        return pd.array([self.names.get(str(label)) for label in self.item_ids.tolist()], "string")

    @cached_property
    def _ids_or_none(self) -> Any:
        return pd.array(self.item_ids, "Int64" if self.item_ids.dtype.kind == "i" else "string")


def _finite(scores: np.ndarray) -> np.ndarray:
    return np.where(np.isfinite(scores), scores, np.nan)


def blocks(count: int, rows_each: int, most: int | None = None) -> Iterator[slice]:
    """At least one, so that an empty table has its columns."""
    step = max(1, min(_ROWS_PER_BLOCK // rows_each, most or _ROWS_PER_BLOCK))
    return (slice(first, first + step) for first in range(0, max(count, 1), step))


def whole(parts: Iterable[pd.DataFrame], keep_index: bool = False) -> pd.DataFrame:
    first, *rest = parts
    return pd.concat([first, *rest], ignore_index=not keep_index) if rest else first
