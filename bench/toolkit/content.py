"""What the features of the things that someone rated say about the other things: a regression on them.

It is told here with users who rate items. For the users' features, pass ratings that were transposed.
"""

import numpy as np
from scipy.sparse import csr_array

from bench.core.ratings import Ratings
from bench.toolkit.biases import Biases
from bench.toolkit.interpolation import DAMPING
from bench.toolkit.sparse import scaled

_DAMPING = 10.0  # in ratings
_COMMON_DAMPING = 5.0  # in items
_CHUNK = 2**20


class Content:
    """For one block of features: their effect on all users' residuals, and each user's own departure from it."""

    def __init__(self, train: Ratings, biases: Biases, block: csr_array):
        from scipy.sparse.linalg import lsqr

        self.block = block
        self.unknown = DAMPING / (DAMPING + train.item_counts)  # the share of an item's bias that its damping left out
        roots = np.sqrt(1 - self.unknown)
        undamped = biases.item / np.maximum(1 - self.unknown, 1e-9)
        level = np.average(undamped, weights=roots**2)
        effects = lsqr(scaled(block, rows=roots), roots * (undamped - level), damp=_COMMON_DAMPING**0.5)[0]
        self.common = block @ effects
        self.tastes = csr_array((train.n_users, block.shape[1]))
        self.add(train, biases.residuals(train))

    def add(self, ratings: Ratings, residuals: np.ndarray) -> None:
        """Users who are not there yet. Each feature is taken on its own, as its damped mean residual."""
        sums = ratings.matrix(residuals) @ self.block
        shares = ratings.matrix(np.ones(len(ratings))) @ self.block.power(2)
        shares.data = 1 / (shares.data + _DAMPING)
        self.tastes = (self.tastes + sums * shares).tocsr()

    def departures(self, users: np.ndarray, items: np.ndarray) -> list[np.ndarray]:
        """The common effect and the user's taste, where the item is little known; and the taste everywhere."""
        taste = np.zeros(len(users))
        for first in range(0, len(users), _CHUNK):
            part = slice(first, first + _CHUNK)
            entries = self.block[items[part]].tocoo()
            if entries.nnz:
                tastes = self.tastes[users[part][entries.row], entries.col]
                taste[part] = np.bincount(entries.row, entries.data * tastes, entries.shape[0])
        return [(self.unknown * self.common)[items], self.unknown[items] * taste, taste]
