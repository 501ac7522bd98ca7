"""A log keeps every row with its time and order. The rows of one pair add up to its rating or weight."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

import numpy as np

from bench.core.arrays import offsets, sort_keeping_order, stable_order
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
    """The order of rows that are sorted by user already. Ties keep theirs."""
    if not len(users):
        return np.empty(0, np.int32)
    ticks = times - times.min()
    if ticks.max() >= _MOST_TICKS or (ticks != np.floor(ticks)).any():
        ticks = np.unique(ticks, return_inverse=True)[1]
    keys = ticks.astype(np.int64)
    del ticks
    counts = np.bincount(users)
    time_bits, place_bits = int(keys.max()).bit_length(), int(counts.max()).bit_length()
    if len(counts).bit_length() + time_bits + place_bits > 63:
        order = sort_keeping_order(keys)
        return order[stable_order(users[order])].astype(np.int32)
    # One plain sort does it, where the user, the time and the row's place among its user's fit in one number.
    starts = offsets(counts).astype(np.int32)[users]
    keys |= users.astype(np.int64) << time_bits
    keys <<= place_bits
    keys |= np.arange(len(keys), dtype=np.int32) - starts
    keys.sort()
    keys &= (1 << place_bits) - 1
    return keys.astype(np.int32) + starts


def gathered(
    users: np.ndarray, items: np.ndarray, values: np.ndarray, times: np.ndarray | None, implicit: bool, ordered: bool
) -> dict[str, Any]:
    """Rows in any order and with any repeats, as the columns of Ratings.

    Only if they are `ordered` does their order matter, apart from which of two ratings of one moment is the later.
    """
    if are_in_order(users, items):
        return {"users": users, "items": items, "values": values, "times": times, "log": None}
    n_items = int(items.max()) + 1
    keys = pair_keys(users, items, n_items)
    rows = sort_keeping_order(keys).astype(np.int32)
    with ThreadPoolExecutor(1) as pool:  # each waits on memory, so two take no longer than one
        sorted_values = pool.submit(values.take, rows)
        times = None if times is None else times.take(rows)
        values = sorted_values.result()
    is_last = np.append(keys[1:] != keys[:-1], True)
    users, items = (codes.astype(np.int32) for codes in np.divmod(keys, n_items))
    del keys
    if is_last.all() and (times is None or not ordered):
        return {"users": users, "items": items, "values": values, "times": times, "log": None}
    pairs = {"users": users[is_last], "items": items[is_last]}
    pair_of_row = np.cumsum(is_last, dtype=np.int32) - is_last
    if times is None:
        sums = np.bincount(pair_of_row, values) if implicit else values[is_last]
        return pairs | {"values": sums, "times": None, "log": None}
    if ordered:
        as_in_file = by_user_and_time(users, rows)
        order = as_in_file[by_user_and_time(users, times[as_in_file])]
    else:
        order = by_user_and_time(users, times)
    log = Log(pair_of_row[order], values[order], times[order])
    del order, rows, pair_of_row, values, times
    if implicit and not ordered:
        _sort_twins(log)
    return pairs | log.added_up(len(pairs["users"]), implicit)


def _sort_twins(log: Log) -> None:
    """Events of one pair and one moment go by weight, so that nothing depends on the order of a file's rows."""
    is_twin = (log.pairs[1:] == log.pairs[:-1]) & (log.times[1:] == log.times[:-1])
    twins = np.flatnonzero(np.append(is_twin, False) | np.append(False, is_twin))
    groups = np.cumsum(~np.append(False, is_twin)[twins])
    weights = log.values[twins]
    log.values[twins] = weights[np.lexsort((weights, groups))]
