"""A base for rankers that score a user's row of interactions, and a way for them to choose their settings."""

from abc import abstractmethod
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from typing import Any, ClassVar, NamedTuple

import numpy as np
from scipy.sparse import csr_array

from bench.core.algorithm import Algorithm
from bench.core.pairs import NO_ITEM
from bench.core.ratings import Ratings
from bench.metrics.metric import Answer
from bench.toolkit.lists import ScoresOf
from bench.toolkit.rows import checked_codes
from bench.toolkit.top import Lists
from bench.toolkit.validation import Validation

Scorer = Callable[[csr_array], np.ndarray]  # rows of likes -> a score for every item
_MOST_RATINGS, _MOST_PAIRS = 3e6, 1e9  # in a trial; the pairs are those within a user's ratings
_FEWEST_USERS = 1000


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
    #: Then a fit that drew no trial needs no other seed.
    only_its_trial_is_random: ClassVar[bool] = False

    @abstractmethod
    def scorer(self, train: Ratings) -> Scorer:
        """Learn that function."""

    def fit(self, train: Ratings) -> None:
        self.least_hit = train.least_hit
        self.profiles = likes(train)
        self.deterministic = self.only_its_trial_is_random
        self.scores_of = self.scorer(train)

    def trial(self, train: Ratings) -> "Trial":
        """Its draw follows the seed."""
        trial = Trial(train, self.seed)
        self.deterministic &= not trial.is_drawn
        return trial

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
    """Validation lists under the run's question, for a search that scores many settings. Higher scores are better.

    Of very large data only a sample of the users takes part.
    """

    def __init__(self, train: Ratings, seed: int = 0):
        share = min(_MOST_RATINGS / len(train), _MOST_PAIRS / np.square(train.user_counts, dtype=float).sum())
        share = max(share, _FEWEST_USERS / train.n_users)
        if share < 1:
            train = train.subset((np.random.default_rng(seed).random(train.n_users) < share)[train.users])
        self.validation = Validation.of(train, seed, needs="lists")
        self.is_drawn = share < 1 or self.validation.is_drawn
        self.rest, self.users = self.validation.train, self.validation.users
        self.likes = likes(self.rest)
        self.profiles = self.likes[self.users]

    def lists(self, scores_of_users: ScoresOf, top: int | None = None) -> Lists:
        return self.validation.lists(scores_of_users, top)

    def score(self, scorer: Scorer) -> float:
        return self.score_lists(self.lists(lambda users: scorer(self.likes[users])).items)

    def score_lists(self, lists: np.ndarray) -> float:
        """Of a list for each of `users`."""
        return -self.validation.metric.loss(self.validation.score_of(Answer(lists=lists)))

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
        order = np.argsort(np.where(shortlists == NO_ITEM, np.inf, -scores), axis=1)[:, : self.validation.truth.top]
        return self.score_lists(np.take_along_axis(shortlists, order, axis=1))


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
