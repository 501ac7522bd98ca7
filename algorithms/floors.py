"""The results that any method has to beat."""

import copy
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from scipy.sparse import csr_array

from bench import Algorithm, BenchError, NonNegative, Range, Ratings, Role
from bench.toolkit.biases import Biases
from bench.toolkit.reasons import themselves_where_had
from bench.toolkit.recency import HalfLife, half_lives, histories, own_ages, unit_of
from bench.toolkit.trending import RecentLikes, chosen_half_life
from bench.toolkit.trial import Ladder, Trial, climb


@dataclass
class GlobalMean(Algorithm):
    """The mean training rating, for everyone."""

    role: ClassVar[Role] = "floor"
    family = "floor"
    deterministic = True

    def fit(self, train: Ratings) -> None:
        self.mean = train.mean

    def predict(self, users: np.ndarray, items: np.ndarray) -> np.ndarray:
        return np.full(len(users), self.mean)

    def fold_in(self, given: Ratings) -> None:
        """New users change nothing."""

    def for_new_users(self, given: Ratings) -> Algorithm:
        return self


@dataclass
class Popularity(GlobalMean):
    """Ranks items by their number of ratings; as a predictor it is the global mean."""

    role = "ranking floor"
    ranker = True
    deterministic = True

    def fit(self, train: Ratings) -> None:
        super().fit(train)
        self.counts = train.item_counts.astype(np.float32)

    def score_items(self, users: np.ndarray, n_items: int) -> np.ndarray:
        return np.broadcast_to(self.counts, (len(users), n_items))

    def for_new_users(self, given: Ratings) -> Algorithm:
        return self


@dataclass
class Trending(Algorithm):
    """Ranks items by their recent likes.

    Each of an item's users counts 0.5^(age / half_life). That is in days where the data has dates, and is chosen on
    validation data.
    """

    half_life: HalfLife | None = None

    role = "ranking floor"
    family = "floor"
    needs_order = True
    deterministic = True

    def fit(self, train: Ratings) -> None:
        _check_times(train, self.half_life)
        half_life = self.half_life or chosen_half_life(train)
        if not self.half_life:
            self.record(half_life=half_life)
        self.scores = RecentLikes(train).scores(half_life)

    def score_items(self, users: np.ndarray, n_items: int) -> np.ndarray:
        return np.broadcast_to(self.scores, (len(users), n_items))

    def fold_in(self, given: Ratings) -> None:
        """New users change nothing."""

    def for_new_users(self, given: Ratings) -> Algorithm:
        return self


@dataclass
class History(Algorithm):
    """Buy it again: the user's own items, by how often and how lately they had them, and then what is trending.

    Each event counts 0.5^(age / half_life). Both half-lives are chosen on validation data.
    """

    half_life: HalfLife | None = None
    trend_half_life: HalfLife | None = None

    role = "ranking floor"
    family = "floor"
    needs_repeats = True
    deterministic = True

    def fit(self, train: Ratings) -> None:
        _check_times(train, self.half_life, self.trend_half_life)
        trend_half_life = self.trend_half_life or chosen_half_life(train)
        half_life = self.half_life or _best_history(train, trend_half_life)
        if not (self.half_life and self.trend_half_life):
            self.record(half_life=half_life, trend_half_life=trend_half_life)
        self.terms = train.least_hit, half_life, unit_of(train)
        self.own, self.trending = histories(train, *self.terms), RecentLikes(train).scores(trend_half_life)

    def score_items(self, users: np.ndarray, n_items: int) -> np.ndarray:
        return _own_first(self.own[users], self.trending)

    def fold_in(self, given: Ratings) -> None:
        self.own = self.own + histories(given, *self.terms)

    def for_new_users(self, given: Ratings) -> Algorithm:
        twin = copy.copy(self)
        twin.own = histories(given, *self.terms)
        return twin

    def reasons_for(self, users: np.ndarray, items: np.ndarray) -> np.ndarray:
        return themselves_where_had(self.own[users], items)


def _check_times(train: Ratings, *typed: HalfLife | None) -> None:
    if train.times is None and set(typed) - {None, "never"}:
        raise BenchError("a half-life needs times; if the rows are in the order of time, say --ordered")


def _best_history(train: Ratings, trend_half_life: HalfLife) -> HalfLife:
    if not train.question.has_repeats or train.times is None:
        return "never"
    trial, unit = Trial(train, seed=0), unit_of(train)
    trending = RecentLikes(trial.rest).scores(trend_half_life)

    def score(half_life: HalfLife) -> float:
        own = histories(trial.rest, train.least_hit, half_life, unit)
        return trial.score_users(lambda users: _own_first(own[users], trending))

    lives = half_lives(own_ages(trial.rest, unit))
    return climb(score, {"half_life": Ladder(lives, lives[max(0, len(lives) - 3)], patience=2)})["half_life"]


def _own_first(own: csr_array, trending: np.ndarray) -> np.ndarray:
    """Own items score above 0 and the others below. A user with none gets flat scores, and so the shared list."""
    shares = trending / (trending.max() or 1)
    scores = np.outer(np.diff(own.indptr) > 0, shares - 2)
    entries = own.tocoo()
    scores[entries.row, entries.col] = entries.data * (1 + 1e-9 * shares[entries.col])  # the trend breaks ties
    return scores


@dataclass
class Baseline(Algorithm):
    """The mean plus a damped bias for the user and one for the item.

    m + b_u + b_i, minimising the squared error plus damping x the squared biases.
    """

    user_damping: NonNegative = 3.0
    item_damping: NonNegative = 3.0

    family = "floor"
    deterministic = True
    space = {"user_damping": Range(0.3, 50, log=True), "item_damping": Range(0.3, 50, log=True)}

    def fit(self, train: Ratings) -> None:
        self.biases = Biases.fit(train, self.user_damping, self.item_damping)

    def predict(self, users: np.ndarray, items: np.ndarray) -> np.ndarray:
        return self.biases.predict(users, items)

    def fold_in(self, given: Ratings) -> None:
        self.biases.fold_in(given)
