"""The gauntlet's synthetic world, and the rows that run in it."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd

from bench import Algorithm, Ratings

USERS, ITEMS, EVENTS, DAYS = 240, 120, 6000, 100
_RARE_ITEMS = 60  # further ones, with an event or two each
_REPEATS = 0.15


@dataclass(frozen=True)
class World:
    """Users come in twins, and so do items: 2n and 2n + 1 are alike in all but their luck."""

    liking: np.ndarray  # users x items
    log: pd.DataFrame


@lru_cache(maxsize=2)
def world(seed: int, has_fashions: bool, has_tastes: bool = True) -> World:
    """Without tastes, every common item is as likely as any other, at any time, and ratings are noise."""
    rng = np.random.default_rng([seed, has_tastes])
    n_items = ITEMS if has_tastes else ITEMS + _RARE_ITEMS

    def twins(count: int, width: int) -> np.ndarray:
        return rng.normal(size=(count // 2, width)).repeat(2, axis=0)

    liking = twins(USERS, 2) @ twins(n_items, 2).T * has_tastes / 1.4
    users = rng.choice(USERS, EVENTS, p=_shares(np.exp(0.5 * twins(USERS, 1)[:, 0])))
    days = rng.uniform(0, DAYS, EVENTS)
    appeal = np.exp(liking + 0.5 * twins(n_items, 1).T * has_tastes)[users]
    appeal[:, ITEMS:] *= 0.02
    if has_fashions and has_tastes:  # each item's luck in each fifth of the time, which all users share
        appeal *= np.exp(rng.normal(size=(5, n_items)))[(days * 5 // DAYS).astype(int)]
    items = (appeal / rng.exponential(size=appeal.shape)).argmax(axis=1)
    order = np.argsort(users, kind="stable")
    is_repeat = (rng.random(EVENTS - 1) < _REPEATS) & (np.diff(users[order]) == 0)
    items[order[1:][is_repeat]] = items[order[:-1][is_repeat]]
    ratings = np.clip(3 + 0.7 * liking[users, items] + rng.normal(0, 0.8, EVENTS), 1, 5)
    return World(liking, pd.DataFrame({"user": users, "item": items, "rating": ratings, "timestamp": days}))


def _shares(weights: np.ndarray) -> np.ndarray:
    return weights / weights.sum()


class _Table(Algorithm):
    """Answers from a users x items table."""

    table: np.ndarray

    def predict(self, users: np.ndarray, items: np.ndarray) -> np.ndarray:
        return self.table[users, items]

    def score_items(self, users: np.ndarray, n_items: int) -> np.ndarray:
        return self.table[users]


@dataclass
class Oracle(_Table):
    """Knows the world's tastes, but overrates one twin of each pair of items, and misreads one of each pair of users.

    Which twins those are is its `side`, so the two sides are equally good. `blur` makes it worse throughout.
    """

    world_seed: int = 0
    has_fashions: bool = False
    side: int = 0
    blur: float = 0.0

    deterministic = True

    def fit(self, train: Ratings) -> None:
        liking = world(self.world_seed, self.has_fashions).liking
        errors = np.random.default_rng([self.world_seed, self.side, 1]).normal(size=liking.shape)
        is_misread, is_overrated = np.arange(USERS) % 2 == self.side, np.arange(ITEMS) % 2 == self.side
        guesses = 3 + 0.7 * liking + 0.6 * is_overrated + errors * (0.4 * is_misread[:, None] + self.blur)
        self.table = guesses[np.ix_(train.user_ids, train.item_ids)]


class _Tasteless(_Table):
    """Orders the items one way for everyone. As a predictor it departs a little from the mean."""

    def order(self, train: Ratings) -> np.ndarray:
        raise NotImplementedError

    def fit(self, train: Ratings) -> None:
        scores = np.asarray(self.order(train), float)
        scores = 0.2 * (scores - scores.mean()) / (scores.std() or 1)
        self.table = np.tile(train.mean + scores, (train.n_users, 1))


class UnseenFirst(_Tasteless):
    deterministic = True

    def order(self, train: Ratings) -> np.ndarray:
        return train.item_counts == 0


class NewestFirst(_Tasteless):
    """By an item's first training row. One that has none is newer still."""

    deterministic = True

    def order(self, train: Ratings) -> np.ndarray:
        assert train.events is not None
        firsts = np.full(train.n_items, float(DAYS))
        np.minimum.at(firsts, train.events.items, train.events.times)
        return firsts


class LastIdFirst(_Tasteless):
    deterministic = True

    def order(self, train: Ratings) -> np.ndarray:
        return np.arange(train.n_items)


class Constant(_Tasteless):
    deterministic = True

    def order(self, train: Ratings) -> np.ndarray:
        return np.zeros(train.n_items)


class CountsEmptyIds(_Tasteless):
    """Backs the items without rows if there are many such ids, and the popular ones if there are few."""

    deterministic = True

    def order(self, train: Ratings) -> np.ndarray:
        empty = np.count_nonzero(train.item_counts == 0) + np.count_nonzero(train.user_counts == 0)
        return np.where(train.item_counts == 0, 20.0 * empty, train.item_counts)


class RemembersQuestions(Constant):
    """Backs every pair that it has been asked to predict."""

    deterministic = True

    def predict(self, users: np.ndarray, items: np.ndarray) -> np.ndarray:
        predictions = super().predict(users, items)
        self.table[users, items] += 1
        return predictions


class Chance(_Table):
    """Lists at random, and predicts the mean."""

    deterministic = True

    def fit(self, train: Ratings) -> None:
        self.table = train.mean + 1e-6 * np.random.default_rng(len(train)).random((train.n_users, train.n_items))


TASTELESS: list[Any] = [UnseenFirst, NewestFirst, LastIdFirst, Constant, CountsEmptyIds, RemembersQuestions]
