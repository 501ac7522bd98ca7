"""Validation lists for a search that scores many settings, and the search."""

import copy
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from bench.core.pairs import NO_ITEM
from bench.core.ratings import Ratings
from bench.metrics.hits import Hits
from bench.metrics.metric import Answer
from bench.splits.candidates import known_ids
from bench.toolkit.likes import Scorer, likes, times_positive
from bench.toolkit.lists import ScoresOf
from bench.toolkit.top import Lists
from bench.toolkit.validation import Validation

_MOST_RATINGS, _MOST_PAIRS = 3e6, 1e9  # in a trial; the pairs are those within a user's ratings
_FEWEST_USERS, _MANY_USERS = 1000, 8000
_REACH = 20  # times the length of a list


class Score(float):
    """A trial's score. It keeps each user's part, from which the noise in a difference of two is known."""

    by_user: np.ndarray


def is_clear_gain(score: float, before: float, standard_errors: float = 1) -> bool:
    """Whether it is higher by more than so many standard errors of the difference, where that is known."""
    noise = 0.0
    if isinstance(score, Score) and isinstance(before, Score):
        gains = score.by_user - before.by_user
        noise = gains.std() / np.sqrt(len(gains))
    return bool(score - before > max(standard_errors * noise, 1e-4 * abs(before)))


class Trial:
    """Validation lists under the run's question. Higher scores are better.

    It has codes of its own, without the ids of which nothing is known. Of very large data only some users take part.
    """

    def __init__(self, train: Ratings, seed: int = 0):
        has_user, has_item = train.user_counts > 0, known_ids(train)[1]
        if not (has_user.all() and has_item.all()):
            train = train.with_only_ids(has_user, has_item)
        share = min(_MOST_RATINGS / len(train), _MOST_PAIRS / np.square(train.user_counts, dtype=float).sum())
        share = max(share, _FEWEST_USERS / train.n_users)
        if share < 1:
            train = train.subset((np.random.default_rng(seed).random(train.n_users) < share)[train.users])
        self.validation = Validation.of(train, seed, needs="lists")
        self.is_drawn = share < 1 or self.validation.is_drawn
        self.rest, self.users = self.validation.train, self.validation.users
        self.likes = likes(self.rest)
        self.profiles = self.likes[self.users]
        self.factors: np.ndarray | None = None
        self._near: Trial | None = None

    def scaled_by(self, factors: np.ndarray) -> "Trial":
        """The same trial, in which each item's positive scores are ranked as if multiplied by its factor."""
        scaled = copy.copy(self)
        scaled.factors, scaled._near = factors, None
        return scaled

    def of_at_most(self, count: int) -> "Trial":
        """The same trial, in which only so many of the users are scored."""
        if len(self.users) <= count:
            return self
        return self._of_users(self.users[np.arange(count) * len(self.users) // count])

    @property
    def has_many_users(self) -> bool:
        return len(self.users) > _MANY_USERS

    def within_reach(self, scores_of_users: ScoresOf) -> "Trial":
        """Of many users, only those with a hit far down this scorer's list. Settings near its own find no other."""
        if not self.has_many_users:
            return self
        truth = self.validation.truth
        has_hit = Hits.of(truth, self.lists(scores_of_users, _REACH * truth.top).items).found.any(axis=1)
        return self._of_users(self.users[has_hit]) if has_hit.any() else self

    def _of_users(self, users: np.ndarray) -> "Trial":
        fewer, split = copy.copy(self), self.validation.split
        fewer.users, fewer._near = users, None
        fewer.profiles = self.likes[fewer.users]
        hidden = split.test.subset(np.isin(split.test.users, fewer.users))
        fewer.validation = replace(self.validation, split=replace(split, test=hidden))
        return fewer

    def lists(self, scores_of_users: ScoresOf, top: int | None = None) -> Lists:
        """With the scores as they were given."""
        if (factors := self.factors) is None:
            return self.validation.lists(scores_of_users, top)
        lists = self.validation.lists(lambda users: times_positive(scores_of_users(users), factors), top)
        return lists._replace(scores=np.where(lists.scores > 0, lists.scores / factors[lists.items], lists.scores))

    def score(self, scorer: Scorer) -> float:
        """For a search. Of many users, only those within reach of the first scorer that it tries are counted."""

        def scores_of(users: np.ndarray) -> np.ndarray:
            return scorer(self.likes[users])

        if not self.has_many_users:
            return self.score_users(scores_of)
        self._near = self._near or self.within_reach(scores_of)
        return self._near.score_users(scores_of)

    def score_users(self, scores_of_users: ScoresOf) -> float:
        return self.score_lists(self.lists(scores_of_users).items)

    def score_lists(self, lists: np.ndarray) -> float:
        """Of a list for each of `users`."""
        if not len(self.users):
            return 0.0
        metric = self.validation.metric
        sums = metric.sums(self.validation.truth, Answer(lists=lists))
        score = Score(-metric.loss(metric.pooled(sums.totals.sum(), sums.counts.sum())))
        score.by_user = sums.totals / (sums.counts.mean() or 1)
        return score

    def scores_at(self, scores_of_users: ScoresOf, shortlists: np.ndarray) -> np.ndarray:
        """Only those of the items on each user's shortlist."""
        scores = np.empty(shortlists.shape, np.float32)
        step = max(1, 2**22 // self.rest.n_items)
        for first in range(0, len(scores), step):
            block = slice(first, first + step)
            scores[block] = np.take_along_axis(scores_of_users(self.users[block]), shortlists[block], axis=1)
        return scores

    def reranked(self, shortlists: np.ndarray, scores: np.ndarray) -> float:
        """The score of the lists that these scores make of each user's shortlist. It is far quicker than `score`."""
        if self.factors is not None:
            scores = np.where(scores > 0, scores * self.factors[shortlists], scores)
        order = np.argsort(np.where(shortlists == NO_ITEM, np.inf, -scores), axis=1)[:, : self.validation.truth.top]
        return self.score_lists(np.take_along_axis(shortlists, order, axis=1))


class Ladder(NamedTuple):
    values: Sequence[Any]
    start: Any
    patience: int = 0  # steps that may bring no rise before a walk ends


def climb(
    score: Callable[..., float],
    ladders: Mapping[str, Ladder],
    typed: Mapping[str, Any] | None = None,
    standard_errors: float = 1,
) -> dict[str, Any]:
    """Walk one setting at a time along its ladder while the score rises, and move there if the gain is a clear one.

    `score` takes the settings as keywords. One that has a value in `typed`, other than None, keeps it.
    A gain has to reach `standard_errors`. 0 suits ladders whose start is only a guess, and no safer than the rest.
    """
    known = cache(score)
    fixed = {name: value for name, value in (typed or {}).items() if name in ladders and value is not None}
    best = {name: ladder.start for name, ladder in ladders.items()} | fixed
    free = {name: ladder for name, ladder in ladders.items() if name not in fixed and len(ladder.values) > 1}
    for _ in range(3):
        before = best
        for name, ladder in free.items():
            for step in (1, -1):
                peak = _walk(known, best, name, ladder, step)
                if is_clear_gain(known(**peak), known(**best), standard_errors):
                    best = peak
                    break
        if best == before:
            break
    return best


def _walk(score: Callable[..., float], start: dict[str, Any], name: str, ladder: Ladder, step: int) -> dict[str, Any]:
    """The best settings that lie in one direction."""
    peak, misses = start, 0
    place = ladder.values.index(start[name]) + step
    while 0 <= place < len(ladder.values) and misses <= ladder.patience:
        tried = start | {name: ladder.values[place]}
        peak, misses = (tried, 0) if score(**tried) > score(**peak) else (peak, misses + 1)
        place += step
    return peak
