"""What another library's model is fitted on: the values that suit it, and no id without a training row."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from bench.core.algorithm import Algorithm
from bench.core.ratings import Ratings

Values = Literal["auto", "ones", "log", "raw"]
VALUES_SPACE = {"values": ["ones", "log", "raw"]}


@dataclass(frozen=True)
class Weighting:
    """`raw` is every row as it stands. The others keep the rows that a list is to find, as 1 or as a logarithm."""

    values: Values
    least_hit: float
    zero: float  # of the values, so that no weight is negative
    median: float

    @classmethod
    def of(cls, train: Ratings, values: Values) -> "Weighting":
        zero = min(0.0, train.scale[0])
        return cls(values, train.least_hit, zero, float(np.median(train.values) - zero) or 1.0)

    def applied_to(self, ratings: Ratings) -> Ratings:
        if self.values == "raw":
            return ratings
        hits = ratings.subset(ratings.values >= self.least_hit)
        if self.values == "ones":
            return replace(hits, values=np.ones(len(hits)))
        return replace(hits, values=np.log2(1 + (hits.values - self.zero) / self.median))


class Fed(Algorithm):
    """The library's codes count only the ids that it is given, so the others change neither its draws nor its sums."""

    values: Values = "auto"
    #: What `auto` is on interactions. On ratings it is `raw` for a predictor and `ones` for a ranker.
    suited: Values = "ones"

    def feed(self, train: Ratings) -> Ratings:
        """The training rows, in the library's codes."""
        self._weighting = Weighting.of(train, self.values_for(train))
        if self.values == "auto" and train.implicit and np.ptp(train.values):
            self.record(values=self._weighting.values)
        rows = self._weighting.applied_to(train)
        self.their_users, self.their_items = _codes(rows.user_counts), _codes(rows.item_counts)
        return rows.compact()

    def values_for(self, train: Ratings) -> Values:
        if self.values != "auto":
            return self.values
        if train.implicit:
            return self.suited
        return "ones" if type(self).predict is Algorithm.predict else "raw"

    def scores_from(self, theirs: Callable[[np.ndarray], np.ndarray], users: np.ndarray) -> np.ndarray:
        """`theirs` scores the library's items for its users. For any other user, all items tie."""
        is_known = self.their_users[users] >= 0
        if is_known.all():
            return self.over_all_items(theirs(self.their_users[users]))
        scores = np.zeros((len(users), len(self.their_items)))
        if is_known.any():
            scores[is_known] = self.scores_from(theirs, users[is_known])
        return scores

    def over_all_items(self, scores: np.ndarray) -> np.ndarray:
        """An item that the library has not met, or has no vote for, ranks last: just, or it would swamp a blend."""
        lowest = np.fmin.reduce(scores, axis=1, keepdims=True)
        last = lowest - 1e-3 * (1 + np.abs(lowest))
        scores = np.take(np.hstack([scores, last]), self.their_items, axis=1)
        np.copyto(scores, last, where=np.isnan(scores))
        return scores


def _codes(counts: np.ndarray) -> np.ndarray:
    """Each id's place among those that have a row, or -1."""
    return np.where(counts > 0, np.cumsum(counts > 0) - 1, -1).astype(np.int32)
