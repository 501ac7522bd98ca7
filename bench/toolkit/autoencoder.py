"""Steck's B = I - P / diag(P), for P = (X'X + diag(penalties))^-1: exactly, or a block of items at a time."""

from collections.abc import Iterator

import numpy as np
from scipy.sparse import csr_array

from bench.core.errors import BenchError
from bench.toolkit.lanes import LANES, table
from bench.toolkit.likes import Scorer, degrees
from bench.toolkit.sparse import gram, rows_of, scaled, times_dense, times_sparse

_GROWTH_STEPS = 8
_CHUNK = 1024


def exact_scorer(likes: csr_array, penalties: np.ndarray) -> Scorer:
    """It inverts a matrix whose side is the number of items or of users, whichever is less."""
    if likes.shape[0] < likes.shape[1]:
        return _ThroughUsers(likes, penalties)
    return _ByWeights(_weights(likes, penalties, likes.shape[1]))


class _ByWeights:
    def __init__(self, weights: np.ndarray):
        self.weights, self.width = weights, weights.shape[1]
        if self.width % LANES:  # padded once, and not for each block of users
            self.weights = table(*weights.shape)
            self.weights[:, : self.width] = weights

    def __call__(self, profiles: csr_array) -> np.ndarray:
        return times_dense(rows_of(profiles), self.weights)[:, : self.width]


def _weights(likes: csr_array, penalties: np.ndarray, columns: int) -> np.ndarray:
    """B's first columns."""
    weights = np.ascontiguousarray(_inverse(gram(likes), penalties)[:, :columns])
    weights /= -weights.diagonal()
    np.fill_diagonal(weights, 0)
    return weights


def _inverse(symmetric: np.ndarray, diagonal: np.ndarray | float) -> np.ndarray:
    """Of the sum of the two, in place."""
    from scipy.linalg import lapack

    symmetric[np.diag_indices_from(symmetric)] += diagonal
    factor, fault = lapack.spotrf(symmetric.T, clean=False, overwrite_a=True)
    if fault:
        raise BenchError("the regularisation is too small for these interactions")
    inverse = lapack.spotri(factor, overwrite_c=True)[0].T
    for first in range(0, len(inverse), 256):  # LAPACK fills one triangle
        strip = slice(first, first + 256)
        inverse[strip, strip] = np.tril(inverse[strip, strip]) + np.tril(inverse[strip, strip], -1).T
        inverse[:first, strip] = inverse[strip, :first].T
    return inverse


class _ThroughUsers:
    """By Woodbury's identity, with K = (X diag(1 / penalties) X' + I)^-1."""

    def __init__(self, likes: csr_array, penalties: np.ndarray):
        likers = likes.T.tocsr()
        self.inverse = inverse = _inverse(gram(scaled(likers, rows=penalties**-0.5)), 1)
        chunks = (likers[first : first + _CHUNK] for first in range(0, likers.shape[0], _CHUNK))
        leverages = np.concatenate([(chunk * times_dense(rows_of(chunk), inverse)).sum(axis=1) for chunk in chunks])
        self.gains = 1 / (1 - leverages / penalties).clip(1e-6)
        self.inward = rows_of(scaled(likers, rows=1 / penalties))
        self.outward = rows_of(scaled(likers, rows=self.gains))

    def __call__(self, profiles: csr_array) -> np.ndarray:
        overlaps = times_sparse(rows_of(profiles), self.inward, np.zeros(len(self.inverse), np.float32))
        scores = np.ascontiguousarray(times_dense(self.outward, self.inverse @ overlaps.T).T)
        own = profiles.tocoo()
        scores[own.row, own.col] += own.data * (1 - self.gains[own.col])
        return scores


class Blocks:
    """Cuts the items into cores of related ones. Each is solved exactly, together with the items nearest to it."""

    def __init__(self, likes: csr_array, core: int, halo: int):
        self.likes = likes
        self.parts = list(_cores_and_halos(likes, core, halo))
        self.places = np.argsort(np.concatenate([items[:size] for items, size in self.parts]))

    def scorer(self, penalties: np.ndarray) -> Scorer:
        solved = [
            (items, _ByWeights(_weights(self.likes[:, items], penalties[items], size))) for items, size in self.parts
        ]
        return _ByBlocks(solved, self.places)


class _ByBlocks:
    def __init__(self, solved: list[tuple[np.ndarray, _ByWeights]], places: np.ndarray):
        self.solved, self.places = solved, places

    def __call__(self, profiles: csr_array) -> np.ndarray:
        return np.hstack([scorer(profiles[:, items]) for items, scorer in self.solved]).take(self.places, axis=1)


def _cores_and_halos(likes: csr_array, core: int, halo: int) -> Iterator[tuple[np.ndarray, int]]:
    """Each block's items with the core first, and the core's size. A core grows from the most popular item left."""
    user_counts, item_counts = degrees(likes)

    def ties_to(members: np.ndarray) -> np.ndarray:
        """For each item, how many of its users' other items are members, as a sum of shares."""
        return likes.T @ (likes @ members.astype(np.float32) / user_counts)

    is_free = np.ones(likes.shape[1], bool)
    while is_free.any():
        members = np.zeros(len(is_free), bool)
        members[np.argmax(item_counts * is_free)] = True
        for size in np.geomspace(1, core, _GROWTH_STEPS + 1)[1:].round().astype(int):
            members[_highest(ties_to(members) / item_counts, is_free & ~members, size - members.sum())] = True
        is_free &= ~members
        nearest = _highest(ties_to(members) / np.sqrt(item_counts), ~members, halo)
        yield np.concatenate([np.flatnonzero(members), nearest]), int(members.sum())


def _highest(scores: np.ndarray, is_allowed: np.ndarray, count: int) -> np.ndarray:
    allowed = np.flatnonzero(is_allowed)
    return allowed[np.argsort(-scores[allowed], kind="stable")[:count]]
