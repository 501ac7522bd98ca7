"""A log keeps every row with its time and order. The rows of one pair add up to its rating or weight."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from bench.core.arrays import sort_keeping_order, stable_order
from bench.core.pairs import are_in_order, pair_keys

_MOST_TICKS = 2**36  # whole numbers up to this sort quickly


@dataclass(frozen=True)
class Events:
    """Rows sorted by user and then by time, with repeats kept. `users` and `items` are codes."""

    users: np.ndarray
    items: np.ndarray
    values: np.ndarray
    times: np.ndarray

    def __post_init__(self) -> None:
        for column in vars(self).values():
            column.setflags(write=False)

    def __len__(self) -> int:
        return len(self.values)


@dataclass(frozen=True)
class Log:
    """Events as Ratings keep them: in place of its user and item, each has the place of its pair."""

    pairs: np.ndarray
    values: np.ndarray
    times: np.ndarray

    def __len__(self) -> int:
        return len(self.values)

    def says_more_than(self, n_pairs: int) -> bool:
        """Whether it has a repeat, or a tie in another order than the items'. Otherwise the pairs give it back."""
        if len(self) > n_pairs:
            return True
        return bool(((self.times[1:] == self.times[:-1]) & (self.pairs[1:] < self.pairs[:-1])).any())

    def subset(self, keep: np.ndarray, has_pair: np.ndarray) -> "Log":
        """The events where `keep` is true, given the pairs that still have one."""
        places = np.cumsum(has_pair, dtype=np.int32) - 1
        return Log(places[self.pairs[keep]], self.values[keep], self.times[keep])

    def added_up(self, n_pairs: int, implicit: bool) -> dict[str, Any]:
        """Each pair has the time of its last event, and that one's rating or the sum of all their weights."""
        last = np.empty(n_pairs, np.int32)
        last[self.pairs] = np.arange(len(self), dtype=np.int32)
        values = np.bincount(self.pairs, self.values, n_pairs) if implicit else self.values[last]
        return {"values": values, "times": self.times[last], "log": self}


def by_user_and_time(users: np.ndarray, times: np.ndarray) -> np.ndarray:
    """The order of the rows. Ties keep theirs."""
    if (times[1:] >= times[:-1]).all():
        return stable_order(users)
    ticks = times - times.min()
    are_whole = ticks.max() < _MOST_TICKS and (ticks == np.floor(ticks)).all()
    order = stable_order(ticks) if are_whole else np.argsort(times, kind="stable")
    del ticks
    return order[stable_order(users[order])]


def gathered(
    users: np.ndarray, items: np.ndarray, values: np.ndarray, times: np.ndarray | None, implicit: bool, ordered: bool
) -> dict[str, Any]:
    """Rows in any order and with any repeats, as the columns of Ratings.

    Only if they are `ordered` does their order matter, apart from which of two ratings of one moment is the later.
    """
    if are_in_order(users, items):
        return {"users": users, "items": items, "values": values, "times": times, "log": None}
    keys = pair_keys(users, items, int(items.max()) + 1)
    rows = sort_keeping_order(keys).astype(np.int32)
    is_last = np.append(keys[1:] != keys[:-1], True)
    del keys
    last_rows = rows[is_last]
    pairs = {"users": users[last_rows], "items": items[last_rows]}
    has_repeats = len(last_rows) < len(rows)
    if not has_repeats and (times is None or not ordered):
        return pairs | {"values": values[rows], "times": None if times is None else times[rows], "log": None}
    pair_of_row = np.empty(len(rows), np.int32)
    pair_of_row[rows] = np.cumsum(is_last, dtype=np.int32) - is_last
    if times is None:
        sums = np.bincount(pair_of_row, values) if implicit else values[last_rows]
        return pairs | {"values": sums, "times": None, "log": None}
    order = by_user_and_time(users, times) if ordered else rows[by_user_and_time(users[rows], times[rows])]
    log = Log(pair_of_row[order], values[order], times[order])
    del order, rows, pair_of_row
    if implicit and not ordered:
        _sort_twins(log)
    return pairs | log.added_up(len(last_rows), implicit)


def _sort_twins(log: Log) -> None:
    """Events of one pair and one moment go by weight, so that nothing depends on the order of a file's rows."""
    is_twin = (log.pairs[1:] == log.pairs[:-1]) & (log.times[1:] == log.times[:-1])
    twins = np.flatnonzero(np.append(is_twin, False) | np.append(False, is_twin))
    groups = np.cumsum(~np.append(False, is_twin)[twins])
    weights = log.values[twins]
    log.values[twins] = weights[np.lexsort((weights, groups))]
