"""Weights between items, from the users whom they share. Cosine and RP3beta are two choices of the exponents."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import csr_array

from bench.toolkit.likes import degrees, tie_breaker, with_most_liked
from bench.toolkit.pruned import pruned_product
from bench.toolkit.sparse import rows_of, scaled, times_sparse
from bench.toolkit.trial import Ladder, Trial, climb

_LADDERS = {
    "activity": Ladder([0, 0.25, 0.5, 0.75, 1, 1.25], 0.5),
    "popularity": Ladder([0, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7], 0.2),
    "rarity": Ladder([-0.5, -0.3, -0.1, 0.1, 0.3, 0.5, 0.7], 0.1),
    "k": Ladder([12, 25, 50, 100, 200, 400, 800, 1600], 400),
}
_MOST_WEIGHTS = 10**8
_MOST_OF_A_USER = 2000  # likes that tie items together; the work grows with the square of their number


class GraphSettings(NamedTuple):
    """The weight of item i for a user who has j is d_j^-(1/2 + rarity) d_i^(popularity - 1/2) sum d_u^-activity.

    The sum is over the users of both, d is a count of likes, and each j keeps its k largest weights.
    """

    k: int
    popularity: float
    rarity: float
    activity: float

    @classmethod
    def if_typed(cls, typed: Mapping[str, Any]) -> "GraphSettings | None":
        return None if typed["k"] is None or typed["popularity"] is None else cls.of(typed)

    @classmethod
    def of(cls, typed: Mapping[str, Any]) -> "GraphSettings":
        """With k and the popularity, the other two default to the symmetric normalisation."""
        defaults = {"rarity": typed["popularity"], "activity": 1.0}
        return cls(**{name: defaults[name] if typed[name] is None else typed[name] for name in cls._fields})

    @classmethod
    def chosen(cls, trial: Trial, typed: Mapping[str, Any]) -> "GraphSettings":
        sizes = [k for k in _LADDERS["k"].values if k * trial.rest.n_items <= _MOST_WEIGHTS] or [12]
        ladders = _LADDERS | {"k": Ladder(sizes, min(sizes[-1], _LADDERS["k"].start))}

        def score(**settings: Any) -> float:
            return trial.score(ItemGraph(trial.likes, cls(**settings)))

        return cls(**climb(score, ladders, typed, standard_errors=0))


class ItemGraph:
    """A scorer. Its weights are scaled to the size that they have where `activity` is 1."""

    def __init__(self, likes: csr_array, settings: GraphSettings):
        users, items = degrees(likes)
        self.least = tie_breaker(likes)
        likes = with_most_liked(likes, _MOST_OF_A_USER)
        votes = users**-settings.activity
        counts = np.diff(likes.indptr).astype(float)
        votes *= counts.sum() / (counts**2 @ votes or 1)
        sources = scaled(likes.T.tocsr(), items ** -(0.5 + settings.rarity), votes)
        targets = scaled(likes, columns=items ** (settings.popularity - 0.5))
        self.weights = pruned_product(rows_of(sources), rows_of(targets), settings.k)

    def __call__(self, profiles: csr_array, onto: np.ndarray | None = None) -> np.ndarray:
        return times_sparse(rows_of(profiles), self.weights, self.least if onto is None else onto)
