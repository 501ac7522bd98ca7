"""Each user's likes in the order of time. Likes of one moment make a basket, within which order means nothing."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array

from bench import BenchError, Ratings
from bench.toolkit.ranking import Trial


def check_order(train: Ratings, name: str) -> None:
    if train.times is None:
        raise BenchError(f"{name} needs timestamps; if the rows are in the order of time, say --ordered")


def beyond_the_next(trial: Trial) -> float:
    """How many events the question hides of the mean user, apart from their next one."""
    return (len(trial.validation.hidden) - len(trial.users)) / max(1, len(trial.users))


@dataclass(frozen=True)
class Histories:
    """Events by user, and then by time. `users`, `items` and `baskets` have an entry for each."""

    users: np.ndarray
    items: np.ndarray
    baskets: np.ndarray  # numbered through all users
    n_users: int
    n_items: int

    @classmethod
    def of(cls, ratings: Ratings, least: float) -> "Histories":
        """Of the events whose value is at least `least`. Without times, each user has a single basket."""
        if ratings.implicit and least > 0:  # it is a pair's weight that must reach it, and that is the events' sum
            ratings, least = ratings.subset(ratings.values >= least), 0
        rows = ratings if ratings.events is None else ratings.events
        is_liked = rows.values >= least
        users, items = rows.users[is_liked], rows.items[is_liked]
        opens_basket = _changes(users)
        if rows.times is not None:
            opens_basket |= ratings.ordered or _changes(rows.times[is_liked])
        baskets = np.cumsum(opens_basket, dtype=np.int32) - 1
        return cls(users, items, baskets, ratings.n_users, ratings.n_items)

    def __len__(self) -> int:
        return len(self.items)

    @cached_property
    def starts(self) -> np.ndarray:
        """Where each user's events start, and where the last user's end."""
        return np.searchsorted(self.users, np.arange(self.n_users + 1, dtype=np.int32))

    @cached_property
    def basket_sizes(self) -> np.ndarray:
        return np.bincount(self.baskets).astype(np.int32)

    @cached_property
    def steps_back(self) -> np.ndarray:
        """For each event, how many of its user's events came after its basket."""
        basket_ends = np.cumsum(self.basket_sizes, dtype=np.int32)
        return self.starts[1:].astype(np.int32)[self.users] - basket_ends[self.baskets]

    def shuffled(self, rng: np.random.Generator) -> "Histories":
        """With each basket's items in a random order."""
        if len(self.basket_sizes) == len(self):
            return self
        keys = self.baskets.astype(np.int64) << 32
        keys |= rng.integers(2**32, size=len(self), dtype=np.uint32)
        return replace(self, items=self.items[np.argsort(keys, kind="stable")])

    def repeats(self) -> "Repeats":
        keys = self.users.astype(np.int64) * self.n_items + self.items
        order = np.argsort(keys, kind="stable")
        keys = keys[order]
        firsts = np.flatnonzero(_changes(keys))
        del keys
        sizes = np.diff(firsts, append=len(self))
        found = Repeats(np.empty(len(self), np.float32), np.zeros(len(self), bool), np.zeros(len(self), bool))
        found.counts[order] = np.repeat(sizes.astype(np.float32), sizes)
        found.is_first[order[firsts]] = True
        found.is_last[order[firsts + sizes - 1]] = True
        return found

    def decayed(self, weights: np.ndarray, among: np.ndarray | bool = True) -> csr_array:
        """Users x items: the sum of weights[steps back] over the events that a mask keeps. Older ones count nothing.

        A basket's items share the weights of its places evenly, which is their mean over all of its orders.
        """
        recent = np.flatnonzero((self.steps_back < len(weights)) & among)
        nearest, sizes = self.steps_back[recent], self.basket_sizes[self.baskets[recent]]
        totals = np.append(0, np.cumsum(weights, dtype=float))
        shares = totals.take(nearest + sizes, mode="clip")
        shares -= totals[nearest]
        shares /= sizes
        cells = self.users[recent], self.items[recent]
        return csr_array((shares.astype(np.float32), cells), shape=(self.n_users, self.n_items))


@dataclass(frozen=True)
class Repeats:
    """For each event: how often its user had its item, and whether this was the first time, or the last."""

    counts: np.ndarray
    is_first: np.ndarray
    is_last: np.ndarray


def _changes(values: np.ndarray) -> np.ndarray:
    """Whether each value differs from the one before it."""
    changes = np.ones(len(values), bool)
    changes[1:] = values[1:] != values[:-1]
    return changes
