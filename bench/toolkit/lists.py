"""A model's lists. A run scores these, validation chooses by them, and `bench recommend` writes them."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bench.core.algorithm import Algorithm
from bench.core.answers import ask_scores
from bench.core.pairs import NO_ITEM
from bench.core.ratings import Ratings
from bench.splits.candidates import Candidates
from bench.toolkit.top import Lists, top_lists

ScoresOf = Callable[[np.ndarray], np.ndarray]  # users -> a score for every item

# A matrix product wants many users at once, whereas `predict` takes tens of bytes for each pair.
# Past 32 MB each block would be mapped afresh, and would not stay in the cache.
CELLS_FOR_SCORES, _CELLS_FOR_PREDICTIONS = 6_000_000, 2**22
FLAT = 1e-12  # scores that differ by less only break ties


def like_counts(ratings: Ratings, weights: np.ndarray | float = 1) -> np.ndarray:
    """For each item, how many users like it, where each row counts for its weight."""
    return np.bincount(ratings.items, (ratings.values >= ratings.least_hit) * weights, ratings.n_items)


@dataclass(frozen=True)
class Lister:
    """Makes lists from candidates. A user for whom the model has nothing gets the shared list, whatever the model."""

    candidates: Candidates
    shared_scores: np.ndarray
    has_rows: np.ndarray  # a mask over the users
    has_likes: np.ndarray
    model_codes: np.ndarray | None = None  # of the users, where the model knows them by others

    @classmethod
    def of(cls, seen: Ratings, candidates: Candidates | None = None, shared: np.ndarray | None = None) -> "Lister":
        """By default the candidates are all that a user has not had, and the shared list is the most liked items."""
        has_likes = np.zeros(seen.n_users, bool)
        has_likes[seen.users[seen.values >= seen.least_hit]] = True
        shared = like_counts(seen) if shared is None else shared
        return cls(candidates or Candidates.other_than(seen), shared, seen.user_counts > 0, has_likes)

    @property
    def n_items(self) -> int:
        return len(self.shared_scores)

    def of_model(self, model: Algorithm, users: np.ndarray, top: int, seed: int) -> tuple[Lists, np.ndarray]:
        has_own_scores = type(model).score_items is not Algorithm.score_items
        cells = CELLS_FOR_SCORES if has_own_scores else _CELLS_FOR_PREDICTIONS
        return self.of_scores(lambda block: ask_scores(model, block, self.n_items), users, top, seed, cells)

    def of_scores(
        self, scores_of: ScoresOf, users: np.ndarray, top: int, seed: int, cells: int = CELLS_FOR_SCORES
    ) -> tuple[Lists, np.ndarray]:
        """The lists, and a mask of the users who got the shared one."""

        def in_own_codes(block: np.ndarray) -> np.ndarray:
            return scores_of(self._for_model(block))

        is_shared = ~self.has_rows[users]
        doubtful = np.flatnonzero(~is_shared & ~self.has_likes[users])
        step = max(1, cells // self.n_items)
        for block in (doubtful[first : first + step] for first in range(0, len(doubtful), step)):
            is_shared[block] = _are_flat(in_own_codes(users[block]))
        known = users[~is_shared]
        own = top_lists(in_own_codes, known, self.candidates, top, seed, cells, salts=self._for_model(known))
        if not is_shared.any():
            return own, is_shared
        lists = Lists(*(np.empty((len(users), *part.shape[1:]), part.dtype) for part in own))
        for whole, own_part, shared_part in zip(lists, own, self.shared(users[is_shared], top), strict=True):
            whole[~is_shared], whole[is_shared] = own_part, shared_part
        return lists, is_shared

    def shared(self, users: np.ndarray, top: int) -> Lists:
        """One order of the items, of which each user gets their candidates."""
        places = self._shared_places
        lists = top_lists(lambda block: np.broadcast_to(places, (len(block), len(places))), users, self.candidates, top)
        return lists._replace(scores=np.where(lists.items == NO_ITEM, np.nan, self.shared_scores[lists.items]))

    @cached_property
    def _shared_places(self) -> np.ndarray:
        """Ties fall at random, the same way for all, and whichever items lie outside the catalogue."""
        ties, catalogue = np.zeros(self.n_items), self.candidates.catalogue
        ties[catalogue] = np.random.default_rng(0).random(catalogue.sum())
        return np.argsort(np.lexsort((ties, self.shared_scores))).astype(np.float64)

    def _for_model(self, users: np.ndarray) -> np.ndarray:
        return users if self.model_codes is None else self.model_codes[users]


def _are_flat(scores: np.ndarray) -> np.ndarray:
    is_scored = np.isfinite(scores)
    highest = np.max(scores.astype(float), axis=1, where=is_scored, initial=-np.inf)
    return highest <= FLAT + np.min(scores.astype(float), axis=1, where=is_scored, initial=np.inf)


def top_items(model: Algorithm, seen: Ratings, users: np.ndarray, top: int, seed: int) -> Lists:
    """Among the items that each user has no rating of in `seen`."""
    return Lister.of(seen).of_model(model, users, top, seed)[0]
