"""A base for rankers that score a user's row of interactions, and a way for them to choose their settings."""

from abc import abstractmethod
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import csr_array

from bench.core.algorithm import Algorithm
from bench.core.arrays import random_turns
from bench.core.pairs import NO_ITEM, pair_keys
from bench.core.ratings import Ratings
from bench.toolkit.rows import Rows, checked_codes
from bench.toolkit.top import Lists, top_lists

Scorer = Callable[[csr_array], np.ndarray]  # rows of likes -> a score for every item
_TRIAL_USERS, _HIDDEN_SHARE, _TRIAL_TOP = 6000, 0.2, 20
_MOST_RATINGS, _MOST_PAIRS = 3e6, 1e9  # in a trial; the pairs are those within a user's ratings


def likes(ratings: Ratings, least: float | None = None) -> csr_array:
    """Users x items, with a 1 for each interaction, or for each rating that a list is to find."""
    liked = ratings.subset(ratings.values >= (ratings.least_hit if least is None else least))
    return liked.matrix(np.ones(len(liked), np.float32))


def degrees(matrix: csr_array) -> tuple[np.ndarray, np.ndarray]:
    """Each row's and each column's number of entries, or 1 where there is none."""
    counts = np.diff(matrix.indptr), np.bincount(matrix.indices, minlength=matrix.shape[1])
    return np.maximum(counts[0], 1).astype(np.float32), np.maximum(counts[1], 1).astype(np.float32)


def tie_breaker(matrix: csr_array) -> np.ndarray:
    """Far below any real score. Added to the scores, it ends a list that has run out with the popular items."""
    return 1e-20 * degrees(matrix)[1]


class ProfileRanker(Algorithm):
    """Scores are a function of the user's own likes, so a new user needs no fit."""

    profiles: csr_array

    @abstractmethod
    def scorer(self, train: Ratings) -> Scorer:
        """Learn that function."""

    def fit(self, train: Ratings) -> None:
        self.least_hit = train.least_hit
        self.profiles = likes(train)
        self.scores_of = self.scorer(train)

    def fold_in(self, given: Ratings) -> None:
        self.profiles = self.profiles + likes(given, self.least_hit)

    def score_items(self, users: np.ndarray, n_items: int) -> np.ndarray:
        return self.scores_of(self.profiles[checked_codes(users, self.profiles.shape[0])])

    def item_similarities(self, items: np.ndarray, n_items: int) -> np.ndarray:
        """The scores of a user who has that item alone."""
        starts = np.arange(len(items) + 1)
        return self.scores_of(csr_array((np.ones(len(items), np.float32), items, starts), shape=(len(items), n_items)))

    def score_strangers(self, given: Ratings) -> Callable[[np.ndarray], np.ndarray]:
        """Like `score_items`, for users under codes of their own. The model stays as it is."""
        profiles = likes(given, self.least_hit)
        return lambda users: self.scores_of(profiles[users])


class Trial:
    """Hides a fifth of the training ratings of up to 6,000 users, and scores lists by how they find those.

    The other users keep all of theirs, so that what suits `rest` suits the whole; of very large data only a sample of
    the users takes part. The draw is fixed: the settings that it leads to depend on the training ratings alone.
    """

    def __init__(self, train: Ratings):
        rng = np.random.default_rng(0)
        share = min(_MOST_RATINGS / len(train), _MOST_PAIRS / np.square(train.user_counts, dtype=float).sum())
        if share < 1:
            train = train.subset((rng.random(train.n_users) < max(share, 1000 / train.n_users))[train.users])
        counts = train.user_counts
        chosen = rng.permutation(np.flatnonzero(counts > 1))[:_TRIAL_USERS]
        hidden_counts = np.zeros(len(counts))
        hidden_counts[chosen] = np.maximum(1, np.round(_HIDDEN_SHARE * counts[chosen]))
        rows = np.flatnonzero(hidden_counts[train.users])
        hidden = np.zeros(len(train), bool)
        hidden[rows] = random_turns(counts[np.sort(chosen)], rng) < hidden_counts[train.users[rows]]

        self.rest = train.subset(~hidden)
        self.likes = likes(self.rest)
        wanted = train.subset(hidden & (train.values >= train.least_hit))
        self.users = np.flatnonzero(wanted.user_counts)
        self.profiles = self.likes[self.users]
        self._seen = Rows.of(self.rest, self.rest.values)
        self._wanted = np.append(pair_keys(wanted.users, wanted.items, train.n_items), np.iinfo(np.int64).max)
        self._gains = 1 / np.log2(np.arange(_TRIAL_TOP) + 2)
        self._ideals = self._gains.cumsum()[np.minimum(wanted.user_counts[self.users], _TRIAL_TOP) - 1]

    def lists(self, scores_of_users: Callable[[np.ndarray], np.ndarray], top: int = _TRIAL_TOP) -> Lists:
        return top_lists(scores_of_users, self.users, self._seen, self.rest.n_items, top, block_cells=6_000_000)

    def score(self, scorer: Scorer) -> float:
        return self.ndcg(self.lists(lambda users: scorer(self.likes[users])).items)

    def scores_at(self, scores_of_users: Callable[[np.ndarray], np.ndarray], candidates: np.ndarray) -> np.ndarray:
        """Only those of each user's candidates."""
        scores = np.empty(candidates.shape, np.float32)
        step = max(1, 2**22 // self.rest.n_items)
        for first in range(0, len(scores), step):
            block = slice(first, first + step)
            scores[block] = np.take_along_axis(scores_of_users(self.users[block]), candidates[block], axis=1)
        return scores

    def reranked(self, candidates: np.ndarray, scores: np.ndarray) -> float:
        """The score of the lists that these scores make of each user's candidates. It is far quicker than `score`."""
        order = np.argsort(np.where(candidates == NO_ITEM, np.inf, -scores), axis=1)[:, :_TRIAL_TOP]
        return self.ndcg(np.take_along_axis(candidates, order, axis=1))

    def ndcg(self, lists: np.ndarray) -> float:
        """Of a list for each of `users`."""
        lists = lists[:, :_TRIAL_TOP]
        keys = self.users[:, None] * self.rest.n_items + lists
        hits = (self._wanted[np.searchsorted(self._wanted, keys)] == keys) & (lists != NO_ITEM)
        return float((hits @ self._gains[: lists.shape[1]] / self._ideals).sum() / max(1, len(lists)))


class Ladder(NamedTuple):
    values: Sequence[Any]
    start: Any


def climb(
    score: Callable[..., float], ladders: Mapping[str, Ladder], typed: Mapping[str, Any] | None = None
) -> dict[str, Any]:
    """Move one setting at a time along its ladder for as long as the score rises. `score` takes them as keywords.

    A setting that has a value in `typed`, other than None, keeps it.
    """
    known = cache(score)
    fixed = {name: value for name, value in (typed or {}).items() if name in ladders and value is not None}
    best = {name: ladder.start for name, ladder in ladders.items()} | fixed
    free = {name: ladder.values for name, ladder in ladders.items() if name not in fixed}
    for _ in range(3):
        before = dict(best)
        for name, ladder in free.items():
            for step in (1, -1):
                place = ladder.index(best[name]) + step
                while 0 <= place < len(ladder) and known(**best | {name: ladder[place]}) > known(**best) * (1 + 1e-4):
                    best[name] = ladder[place]
                    place += step
        if best == before:
            break
    return best
