"""What a metric is, and what it is computed from."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import Any, Literal

import numpy as np

from bench.core.errors import unknown
from bench.core.parts import parts_in
from bench.core.ratings import Ratings


@dataclass(frozen=True)
class Truth:
    """A split's hidden ratings, sorted by user and then by item. Users and items are codes."""

    users: np.ndarray
    items: np.ndarray
    values: np.ndarray
    scale: tuple[float, float]  # of the training ratings
    good: float = np.nan  # the lowest rating that is a hit
    top: int = 0  # the main cut-off of the lists
    item_counts: np.ndarray | None = None  # each item's training ratings
    catalogue_size: int | None = None  # the items that a list could hold, where those are not all
    training_users: int | None = None
    item_vectors: Any = None  # sparse rows of the items' features, each of length 1 or 0

    @classmethod
    def of(cls, train: Ratings, test: Ratings, top: int = 0) -> "Truth":
        return cls(test.users, test.items, test.values, train.scale, train.least_hit, top, train.item_counts)

    @cached_property
    def user_rows(self) -> np.ndarray:
        """For each rating, its user's place among the scored users."""
        return np.cumsum(np.diff(self.users, prepend=self.users[:1]) != 0)

    @cached_property
    def counts(self) -> np.ndarray:
        return np.bincount(self.user_rows)

    def sum_by_user(self, values: np.ndarray) -> np.ndarray:
        return np.bincount(self.user_rows, values)


@dataclass(frozen=True)
class Answer:
    """What one fit said of a split."""

    predictions: np.ndarray | None = None  # one for each hidden rating
    lists: np.ndarray | None = None  # scored users x top, of items


@dataclass(frozen=True)
class UserSums:
    """For each scored user, a total and how many things it is over. A user with a count of 0 is left out."""

    totals: np.ndarray
    counts: np.ndarray


@dataclass(frozen=True)
class Metric:
    """A score is `finish(total / count)`, with both summed over all users.

    Each file of this folder that defines a Metric adds it to the tables, and to the choices of `--metric`.
    """

    name: str
    label: str
    needs: Literal["predictions", "lists"]
    lower_is_better: bool
    user_sums: Callable[[Truth, Any], UserSums]  # of the predictions or the lists
    finish: Callable[[Any], Any] = lambda mean: mean
    most: float = np.inf  # the highest score that there can be
    place: int = 100  # its column's place among those with the same needs
    judges: bool = True  # otherwise it only describes the answers, and has no intervals
    cut: int = 0  # where it is not the main cut-off
    meaning: str = ""  # in plain words, with {user}, {item} and {did} as in core/words.py

    def at(self, cut: int) -> "Metric":
        return replace(self, name=f"{self.name}@{cut}", cut=cut)

    def sums(self, truth: Truth, answer: Answer) -> UserSums:
        if self.needs == "predictions":
            return self.user_sums(truth, answer.predictions)
        assert answer.lists is not None
        truth = replace(truth, top=self.cut) if self.cut else truth
        return self.user_sums(truth, answer.lists[:, : truth.top])

    def score(self, truth: Truth, answer: Answer) -> float:
        sums = self.sums(truth, answer)
        return self.pooled(sums.totals.sum(), sums.counts.sum())

    def pooled(self, total: float, count: float) -> float:
        return float(self.finish(total / count)) if count else np.nan

    def loss(self, score: Any) -> Any:
        """The score, or a difference of scores, with its sign such that lower is better."""
        return score if self.lower_is_better else -score


@cache
def metrics() -> dict[str, Metric]:
    found = sorted(parts_in("bench.metrics", Metric), key=lambda metric: (metric.needs == "lists", metric.place))
    return {metric.name: metric for metric in found}


def metric_named(name: str) -> Metric:
    name = name.lower().replace("-", "_")
    if name not in metrics():
        raise unknown("metric", name, metrics())
    return metrics()[name]
