"""Biases that are pulled toward those of neighbours, and not toward zero.

An item's bias is its own part, plus a multiple of the logarithm of its count, plus a sum over its raters. So items that
the same users rated have like biases. A user's is made in the same way. All parts are one ridge regression.
"""

import numpy as np
from scipy.sparse.linalg import LinearOperator, cg

from bench.core.ratings import Ratings
from bench.toolkit.biases import Biases

# Prior variances, as shares of the noise's.
_OWN_VARIANCE, _SHARED_VARIANCE, _SLOPE_VARIANCE = 0.2, 0.04, 0.1
_MOST_STEPS = 40


def pooled_biases(train: Ratings) -> Biases:
    rated = train.matrix(np.ones(len(train)))
    users = _Parts(rated, train.user_counts, train.item_counts)
    items = _Parts(rated.T, train.item_counts, train.user_counts)
    size = len(users.diagonal)

    def normal_equations(parts: np.ndarray) -> np.ndarray:
        user, item = users.biases(parts[:size]), items.biases(parts[size:])
        user_sums = train.user_counts * user + rated @ item
        item_sums = train.item_counts * item + rated.T @ user
        return parts + np.concatenate([users.slopes(user_sums), items.slopes(item_sums)])

    centred = train.values - train.mean
    user_sums = np.bincount(train.users, centred, train.n_users)
    item_sums = np.bincount(train.items, centred, train.n_items)
    right = np.concatenate([users.slopes(user_sums), items.slopes(item_sums)])
    diagonal = np.concatenate([users.diagonal, items.diagonal])
    system = LinearOperator((2 * size, 2 * size), normal_equations, dtype=float)
    preconditioner = LinearOperator(system.shape, lambda vector: vector / diagonal, dtype=float)
    parts = cg(system, right, rtol=1e-6, maxiter=_MOST_STEPS, M=preconditioner)[0]
    return Biases(train.mean, users.biases(parts[:size]), items.biases(parts[size:]))


class _Parts:
    """One side's biases as a linear map of standard normal parts: own ones, shared ones, a slope and a level."""

    def __init__(self, rated: LinearOperator, counts: np.ndarray, other_counts: np.ndarray):
        self.rated, self.count = rated, len(counts)
        self.shares = np.sqrt(_SHARED_VARIANCE / np.maximum(counts, 1))
        logarithms = np.log1p(counts)
        trend = np.sqrt(_SLOPE_VARIANCE) * (logarithms - np.average(logarithms, weights=counts))
        self.common = np.column_stack([trend, np.ones(len(counts))])
        squares = [_OWN_VARIANCE * counts, _SHARED_VARIANCE * other_counts, counts @ self.common**2]
        self.diagonal = 1 + np.concatenate(squares)

    def biases(self, parts: np.ndarray) -> np.ndarray:
        own, shared, common = np.split(parts, [self.count, -2])
        return np.sqrt(_OWN_VARIANCE) * own + self.shares * (self.rated @ shared) + self.common @ common

    def slopes(self, by_bias: np.ndarray) -> np.ndarray:
        """The transpose of `biases`."""
        shared = self.rated.T @ (self.shares * by_bias)
        return np.concatenate([np.sqrt(_OWN_VARIANCE) * by_bias, shared, by_bias @ self.common])
