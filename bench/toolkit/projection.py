"""Scores from projecting a user's row on the leading singular vectors of all the likes."""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from bench.toolkit.factors import as_table, products
from bench.toolkit.likes import Scorer, degrees, without_empty
from bench.toolkit.sparse import rows_of, scaled, times_dense
from bench.toolkit.subspace import leading_vectors


class Spectrum(NamedTuple):
    squares: np.ndarray  # of the singular values, as shares of the first
    vectors: np.ndarray
    counts: np.ndarray  # each item's likes
    largest: float = 1.0  # the first singular value

    @classmethod
    def of(cls, likes: csr_array, rank: int, normalisation: float) -> "Spectrum":
        """Of the likes divided by this power of their user's and their item's counts."""
        users, items = degrees(likes)
        normalised, liked = without_empty(scaled(likes, users**-normalisation, items**-normalisation))
        squares, found = leading_vectors(normalised, rank)
        vectors = np.zeros((len(items), len(squares)), np.float32)
        vectors[liked] = found
        return cls(squares / (squares[0] or 1), vectors, items, float(squares[0]) ** 0.5)

    def first(self, rank: int) -> "Spectrum":
        return self._replace(squares=self.squares[:rank], vectors=self.vectors[:, :rank])

    def ends(self, popularity: float) -> tuple[np.ndarray, np.ndarray]:
        """d^-popularity V, which takes a row in, and d^popularity V, which takes it out again as scores."""
        scales = self.counts[:, None] ** popularity
        return self.vectors / scales, self.vectors * scales

    def scorer(self, popularity: float, gains: np.ndarray | float = 1.0) -> Scorer:
        """x d^-popularity V diag(gains) V' d^popularity"""
        inward, outward = self.ends(popularity)
        return Projection(as_table(inward * gains), outward)


class OnShortlists:
    """A spectrum's scores for only some items of each profile. A search asks for them under many settings."""

    def __init__(self, spectrum: Spectrum, profiles: csr_array, shortlists: np.ndarray):
        self.spectrum, self.profiles, self.items = spectrum, profiles, shortlists.clip(0)
        self.vectors = as_table(spectrum.vectors)
        self.users = np.repeat(np.arange(len(shortlists)), shortlists.shape[1])

    def scores(self, popularity: float, gains: np.ndarray | float = 1.0) -> np.ndarray:
        """As `Spectrum.scorer` would give them."""
        scales = self.spectrum.counts**popularity
        coordinates = times_dense(rows_of(scaled(self.profiles, columns=1 / scales)), self.vectors)
        coordinates[:, : len(self.spectrum.squares)] *= gains
        scores = products(coordinates, self.users, self.vectors, self.items.ravel())
        return scores.reshape(self.items.shape) * scales[self.items]


class Projection:
    """A scorer."""

    def __init__(self, inward: np.ndarray, outward: np.ndarray):
        self.inward, self.outward = inward, outward

    def __call__(self, profiles: csr_array) -> np.ndarray:
        return times_dense(rows_of(profiles), self.inward)[:, : self.outward.shape[1]] @ self.outward.T
