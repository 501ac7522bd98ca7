"""EASE, a linear autoencoder for top-N lists (Steck, 2019)."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Annotated, Any, NamedTuple

import numpy as np
from scipy.sparse import csr_array

from bench import Count, NonNegative, Range, Ratings
from bench.toolkit.autoencoder import Blocks, exact_scorer
from bench.toolkit.likes import OnColumns, degrees, without_empty
from bench.toolkit.ranking import Ladder, ProfileRanker, Scorer, climb
from bench.toolkit.sparse import scaled

_LADDERS = {
    "regularisation": Ladder([1, 3, 10, 30, 100, 300, 1000, 3000, 10_000], 100),
    "dropout": Ladder([0, 0.3, 1, 3, 10, 30], 1),
}
_EXACT_IN_TRIAL, _ITEMS_IN_TRIAL = 4000, 50_000


class _Budget(NamedTuple):
    """For the size of a block."""

    most_items: int
    most_cells: int  # its size times all the items

    def size(self, n_items: int) -> int:
        return min(self.most_items, max(256, self.most_cells // n_items))


_IN_FIT, _IN_TRIAL = _Budget(4608, 2**28), _Budget(1536, 2**25)


@dataclass
class EASE(ProfileRanker):
    """Each item is regressed on all the others: neighbours whose weights are solved for jointly.

    x B, where P = (X'X + diag(regularisation + dropout x d))^-1, B = I - P / diag(P), and d counts an item's likes.
    Both are chosen on validation data; but with `regularisation` typed, `dropout` (Steck, 2020) is 0.
    With more than `exact_up_to` of both users and items, related items are solved in blocks.
    """

    regularisation: Annotated[float, Range(0.001)] | None = None
    dropout: NonNegative | None = None
    exact_up_to: Count = 16_000

    family = "neighbours"
    only_its_trial_is_random = True
    space = {"regularisation": Range(3, 5000, log=True), "dropout": Range(0, 10)}

    def choose(self, train: Ratings) -> dict[str, Any]:
        if self.regularisation is not None:
            return {}
        trial = self.trial(train)
        solver = self._quick_solver(trial.likes)
        return climb(lambda **tried: trial.score(solver.scorer(**tried)), _LADDERS, self.chosen, standard_errors=0)

    def scorer(self, train: Ratings) -> Scorer:
        solver = Solver(self.profiles, self.exact_up_to, _IN_FIT)
        if solver.block_size:
            self.record(approximate=f"in blocks of {solver.block_size:,} items")
        return solver.scorer(self.chosen["regularisation"], self.chosen["dropout"] or 0)

    def trial_scorer(self, rest: Ratings) -> Scorer:
        return self._quick_solver(self.profiles).scorer(self.chosen["regularisation"], self.chosen["dropout"] or 0)

    def _quick_solver(self, likes: csr_array) -> "Solver":
        """For only the most liked items, where there are very many."""
        is_kept = np.zeros(likes.shape[1], np.float32)
        is_kept[np.argsort(-degrees(likes)[1], kind="stable")[:_ITEMS_IN_TRIAL]] = 1
        likes = scaled(likes, columns=is_kept).copy()
        likes.eliminate_zeros()
        return Solver(likes, min(self.exact_up_to, _EXACT_IN_TRIAL), _IN_TRIAL)

    def memory(self, train: Ratings) -> float:
        side = min(train.n_users, train.n_items)
        if side <= self.exact_up_to:
            return 40 * len(train) + 4 * side**2
        return 60 * len(train) + 12 * min(_IN_FIT.most_items, self.exact_up_to) ** 2 + 12_000 * train.n_items


class Solver:
    """For the items that anyone likes."""

    def __init__(self, likes: csr_array, exact_up_to: int, budget: _Budget):
        likes, self.items = without_empty(likes)
        self.counts, self.block_size = degrees(likes)[1], 0
        self.solve: Callable[[np.ndarray], Scorer] = partial(exact_scorer, likes)
        if min(likes.shape) > exact_up_to:
            self.block_size = size = min(exact_up_to, budget.size(likes.shape[1]))
            self.solve = Blocks(likes, core=max(1, size // 3), halo=size - size // 3).scorer

    def scorer(self, regularisation: float, dropout: float) -> Scorer:
        return OnColumns(self.solve(regularisation + dropout * self.counts), self.items)
