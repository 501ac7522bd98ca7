"""Rows that come after the fit, by new users or known ones, as ratings of the model's items."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from bench.core.errors import BenchError
from bench.core.ratings import Origin, Ratings
from bench.data.filters import EVERY_ROW, NothingLeft
from bench.data.ids import Codes, as_texts
from bench.data.load import read
from bench.data.read_options import ReadOptions
from bench.use.setup import Setup

GUEST = "guest"  # the user of a basket
_BEYOND_OBSERVED = 1 / 8  # of a scale that was only observed: half a star, on 1 to 5


@dataclass(frozen=True)
class NewRows:
    """Under codes of their own for the users, and the model's for the items."""

    given: Ratings  # to score them by
    had: Ratings  # with the rows that the filters set aside
    unknown_items: int  # rows that were left out


class NewRowReader:
    def __init__(self, setup: Setup, users: Codes, items: Codes):
        self.setup, self.train, self.users, self.items = setup, setup.ratings, users, items

    def read(self, source: Any, options: dict[str, Any]) -> NewRows:
        """A known user's rows join those that the model has of them."""
        if _is_basket(source):
            if options:
                raise BenchError(f"{min(options)} would do nothing, as a basket is only its items")
            every = kept = self._basket(source)
            known = np.array([-1])
        else:
            every, kept = self._tables(source, ReadOptions.of(options).over(self.setup.reading))
            known = self.users.of(every.user_ids)
        item_codes = self.items.of(every.item_ids)
        given = self._given(kept, every, known)
        pairs = [(given.users, given.items)]
        if kept is not every:
            pairs.append((every.users, item_codes[every.items]))
        if self.setup.filtered:
            pairs.append(_rows_of(self.setup.filtered, known)[:2])
        had = given if len(pairs) == 1 else of_pairs(pairs, given.user_ids, given.item_ids)
        return NewRows(given, had, int((item_codes[every.items] < 0).sum()))

    def _basket(self, items: Iterable[Any]) -> Ratings:
        """In the order in which they were put in."""
        ids, codes = np.unique(np.array(as_texts(items), object), return_inverse=True)
        count = len(codes)
        rows = np.zeros(count, np.int32), codes, np.ones(count)
        flags: dict[str, Any] = {"implicit": True, "ordered": True, "times_are_places": True}
        return Ratings(*rows, np.array([GUEST], object), ids, (1, 1), np.arange(1.0, count + 1), Origin(), **flags)

    def _tables(self, source: Any, options: ReadOptions) -> tuple[Ratings, Ratings]:
        """Every row, and those that are high enough. Bare pairs have no value to fall short."""
        if options.min_rating is None:
            every = read(source, options)
            return every, every
        every = read(source, replace(options, min_rating=EVERY_ROW))
        try:
            return every, every if every.implicit else read(source, options)
        except NothingLeft:
            return every, every.subset(np.zeros(len(every), bool))

    def _given(self, new: Ratings, every: Ratings, known: np.ndarray) -> Ratings:
        """Bare pairs, given to a model of ratings, name favourites."""
        train = self.train
        users, items, values, times = new.rows()
        if new is not every:
            users = Codes(every.user_ids).of(new.user_ids)[users]
        items = self.items.of(new.item_ids)[items]
        if new.implicit and not train.implicit:
            values = np.full(len(values), train.scale[1])
        if not train.implicit:
            self._check_scale(values, new.origin.name)
        parts = [_rows_of(train, known)] if (known >= 0).any() else []
        parts.append((users, items, values, self._times(new, times)))
        columns = [None if column[0] is None else np.concatenate(column) for column in zip(*parts, strict=True)]
        is_known = np.concatenate([part[1] for part in parts]) >= 0
        rows = {
            name: None if column is None else column[is_known]
            for name, column in zip(("users", "items", "values", "times"), columns, strict=True)
        }
        others: dict[str, Any] = {"user_ids": every.user_ids, "user_features": None, "log": None}
        return replace(train, **rows, **others, good=train.least_hit)  # type: ignore[arg-type]

    def _check_scale(self, values: np.ndarray, name: str) -> None:
        low, high = self.train.scale
        is_declared = self.train.origin.scale_declared
        slack = 0 if is_declared else _BEYOND_OBSERVED * (high - low)
        if len(outside := values[(values < low - slack) | (values > high + slack)]):
            advice = "" if is_declared else "; if their scale is wider, say --scale"
            raise BenchError(
                f"{name} has a rating of {outside[0]:g}, and the model's run from {low:g} to {high:g}{advice}"
            )

    def _times(self, new: Ratings, times: np.ndarray | None) -> np.ndarray | None:
        """Rows that are not on the fit's clock follow all of its rows."""
        if self.train.times is None:
            return None
        if times is not None and self.train.times_are_places:
            return self._latest_time + 1 + np.unique(times, return_inverse=True)[1]
        if times is None or new.times_are_places:
            return np.full(new.n_events, self._latest_time + 1)
        return times

    @cached_property
    def _latest_time(self) -> float:
        return float(self.train.event_times.max())


def of_pairs(pairs: list[tuple[np.ndarray, np.ndarray]], user_ids: np.ndarray, item_ids: np.ndarray) -> Ratings:
    """Who has had what. A pair with a negative item is left out."""
    users, items = (np.concatenate(side) for side in zip(*pairs, strict=True))
    users, items = users[items >= 0], items[items >= 0]
    return Ratings(users, items, np.ones(len(users)), user_ids, item_ids, (1, 1), implicit=True)


def _rows_of(ratings: Ratings, codes: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray | None]:
    """Of the users with these codes, each under their place among the codes. The others' rows are not looked at."""
    users, items, values, times = ratings.rows()
    codes = codes.astype(users.dtype)
    starts, ends = (np.searchsorted(users, codes, side) for side in ("left", "right"))
    counts = ends - starts
    rows = np.arange(counts.sum()) + np.repeat(ends - np.cumsum(counts), counts)
    return np.repeat(np.arange(len(codes)), counts), items[rows], values[rows], None if times is None else times[rows]


def _is_basket(source: Any) -> bool:
    return isinstance(source, list | tuple | set) and all(map(np.isscalar, source))
