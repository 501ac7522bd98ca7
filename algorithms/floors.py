"""The results that any method has to beat."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from bench import Algorithm, NonNegative, Range, Ratings, Role
from bench.toolkit.biases import Biases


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
