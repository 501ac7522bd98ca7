"""The damped baseline m + b_u + b_i that several methods start from."""

from dataclasses import dataclass

import numpy as np

from bench.core.ratings import Ratings


def damped_mean(codes: np.ndarray, values: np.ndarray, counts: np.ndarray, damping: float = 0) -> np.ndarray:
    """Each code's sum of values over its count plus the damping; 0 where there are none."""
    return np.bincount(codes, values, len(counts)) / np.maximum(counts + damping, 1e-12)


@dataclass
class Biases:
    mean: float
    user: np.ndarray
    item: np.ndarray
    user_damping: float = 0.0

    @classmethod
    def fit(cls, train: Ratings, user_damping: float, item_damping: float, sweeps: int = 10) -> "Biases":
        """Alternating least squares, items first."""
        rated, centred = train.matrix(np.ones(len(train))), train.values - train.mean
        user_sums = np.bincount(train.users, centred, train.n_users)
        item_sums = np.bincount(train.items, centred, train.n_items)
        user, raters = np.zeros(train.n_users), rated.T
        for _ in range(sweeps):
            item = (item_sums - raters @ user) / np.maximum(train.item_counts + item_damping, 1e-12)
            user = (user_sums - rated @ item) / np.maximum(train.user_counts + user_damping, 1e-12)
        return cls(train.mean, user, item, user_damping)

    def predict(self, users: np.ndarray, items: np.ndarray) -> np.ndarray:
        return self.mean + self.user[users] + self.item[items]

    def residuals(self, ratings: Ratings) -> np.ndarray:
        return ratings.values - self.predict(ratings.users, ratings.items)

    def transposed(self) -> "Biases":
        return Biases(self.mean, self.item, self.user)

    def fold_in(self, given: Ratings) -> None:
        offsets = given.values - self.mean - self.item[given.items]
        solved = damped_mean(given.users, offsets, given.user_counts, self.user_damping)
        self.user = np.where(given.user_counts > 0, solved, self.user)
