"""Truncated SVDs of matrices that are never built."""

import numpy as np
from scipy.sparse.linalg import LinearOperator, aslinearoperator, eigsh

from bench.core.ratings import Ratings

_EXACT_SIDE = 300
_BLOCK_CELLS = 2**22


def is_cheap_in_full(shape: tuple[int, int], rank: int) -> bool:
    return min(shape) <= max(_EXACT_SIDE, 4 * rank)


def leading_singular(matrix: LinearOperator, rank: int) -> tuple[np.ndarray, np.ndarray]:
    """The `rank` largest singular values, falling, and their right vectors as columns."""
    matrix = aslinearoperator(matrix)
    is_wide = matrix.shape[1] > matrix.shape[0]
    tall = matrix.H if is_wide else matrix
    gram, side = tall.H @ tall, tall.shape[1]
    if is_cheap_in_full(matrix.shape, rank):
        step = max(1, _BLOCK_CELLS // tall.shape[0])
        blocks = [gram @ np.eye(side, min(step, side - first), -first) for first in range(0, side, step)]
        squares, vectors = np.linalg.eigh(np.hstack(blocks))
    else:
        start = np.random.default_rng(0).standard_normal(side)
        if not (gram @ start).any():  # ARPACK refuses a zero matrix
            return np.zeros(rank), np.zeros((matrix.shape[1], rank))
        squares, vectors = eigsh(gram, rank, v0=start, tol=1e-7)
    squares, vectors = squares[::-1][:rank], vectors[:, ::-1][:, :rank]
    singular = np.sqrt(np.where(squares > 1e-13 * squares[0], squares, 0))
    if is_wide:
        vectors = tall @ vectors / np.where(singular > 0, singular, np.inf)
    return singular, vectors * (singular > 0)


class Filled(LinearOperator):
    """The users x items matrix of ratings, with clip(row[u] + column[i]) in each missing cell."""

    def __init__(self, ratings: Ratings, row: np.ndarray, column: np.ndarray, limits: tuple[float, float]):
        super().__init__(np.float64, (len(row), len(column)))
        self.forward, self.backward = _ClippedSum(row, column, *limits), _ClippedSum(column, row, *limits)
        covered = np.clip(row[ratings.users] + column[ratings.items], *limits)
        self.corrections = ratings.matrix(ratings.values - covered)
        self.energy = self.forward.energy() + ratings.values @ ratings.values - covered @ covered

    def _matmat(self, vectors: np.ndarray) -> np.ndarray:
        return self.forward.times(vectors) + self.corrections @ vectors

    def _rmatmat(self, vectors: np.ndarray) -> np.ndarray:
        return self.backward.times(vectors) + self.corrections.T @ vectors

    def _rmatvec(self, vector: np.ndarray) -> np.ndarray:
        return self._rmatmat(vector.reshape(-1, 1))


class _ClippedSum:
    """The matrix clip(row[u] + column[i], low, high).

    With the columns sorted, each row is a run of `low`, a linear run and a run of `high`. So a
    product needs only running sums, and rows that are never clipped need only the totals.
    """

    def __init__(self, row: np.ndarray, column: np.ndarray, low: float, high: float):
        self.row, self.column, self.low, self.high = row[:, None], column[:, None], low, high
        self.order = np.argsort(column)
        first, last = (np.searchsorted(column[self.order], limit - row) for limit in (low, high))
        self.clipped = np.flatnonzero((first > 0) | (last < len(column)))
        self.first, self.last = first[self.clipped], last[self.clipped]

    def _runs(self, vectors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For each clipped row, the sums of `vectors` over its low run and over its high run."""
        running = np.zeros((len(vectors) + 1, vectors.shape[1]))
        np.cumsum(vectors[self.order], axis=0, out=running[1:])
        return running[self.first], running[-1] - running[self.last]

    def times(self, vectors: np.ndarray) -> np.ndarray:
        product = self.row * vectors.sum(axis=0) + self.column.T @ vectors
        if len(self.clipped):
            row, (below, above) = self.row[self.clipped], self._runs(vectors)
            unclipped = sum(self._runs(self.column * vectors))
            product[self.clipped] += (self.low - row) * below + (self.high - row) * above - unclipped
        return product

    def energy(self) -> float:
        """The sum of the squared cells."""
        powers = self.column ** np.arange(3)
        weights = np.hstack([self.row**2, 2 * self.row, np.ones_like(self.row)])  # of (row + column)^2
        energy = (weights @ powers.sum(axis=0)).sum()
        for limit, run in zip((self.low, self.high), self._runs(powers), strict=True):
            energy += limit**2 * run[:, 0].sum() - (weights[self.clipped] * run).sum()
        return float(energy)
