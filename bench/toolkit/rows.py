"""Sparse matrices and codes in the form that kernels take."""

from typing import NamedTuple

import numpy as np

from bench.core.arrays import offsets, stable_order
from bench.core.ratings import Ratings


class Rows(NamedTuple):
    """A sparse matrix as kernels take it: row r is entries starts[r] to starts[r + 1]."""

    starts: np.ndarray
    columns: np.ndarray
    values: np.ndarray

    @classmethod
    def of(cls, ratings: Ratings, values: np.ndarray, by_item: bool = False) -> "Rows":
        if not by_item:
            return cls(offsets(ratings.user_counts), ratings.items.astype(np.uint32), values)
        matrix = ratings.matrix(values).tocsc()
        return cls(matrix.indptr.astype(np.int64), matrix.indices.astype(np.uint32), matrix.data)

    @property
    def counts(self) -> np.ndarray:
        return np.diff(self.starts)

    def transposed(self, n_columns: int) -> "Rows":
        order = stable_order(self.columns)
        starts = offsets(np.bincount(self.columns, minlength=n_columns))
        return Rows(starts, self.entry_rows()[order], self.values[order])

    def entries_of(self, rows: np.ndarray, most: int) -> tuple[np.ndarray, np.ndarray]:
        """The first entries of each of these rows: where each row's start among them, and their places here."""
        counts = np.minimum(self.starts[rows + 1] - self.starts[rows], most)
        starts = offsets(counts)
        return starts, np.repeat(self.starts[rows] - starts[:-1], counts) + np.arange(starts[-1])

    def without_empty(self) -> "Rows":
        return self._replace(starts=np.unique(self.starts))

    def entry_rows(self) -> np.ndarray:
        return np.repeat(np.arange(len(self.counts), dtype=np.uint32), self.counts)

    def joined(self, other: "Rows") -> "Rows":
        """With a matrix of the same shape whose entries lie in other rows."""
        at = np.repeat(self.starts[1:], other.counts)
        columns = np.insert(self.columns, at, other.columns)
        values = np.insert(self.values, at, other.values)
        return Rows(self.starts + other.starts, columns, values)


def checked_codes(codes: np.ndarray, count: int) -> np.ndarray:
    """Codes that a kernel may use as indices without looking."""
    if len(codes) and not 0 <= np.min(codes) <= np.max(codes) < count:
        raise IndexError(f"codes must lie between 0 and {count - 1}")
    return np.array(codes, np.uint32)
