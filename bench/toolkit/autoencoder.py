"""Steck's B = I - P / diag(P), for P = (X'X + diag(penalties))^-1: exactly, or a block of items at a time."""

from collections.abc import Iterator

import numpy as np
from scipy.sparse import csr_array

from bench.core.arrays import offsets, stable_order
from bench.core.errors import BenchError
from bench.toolkit.lanes import LANES, table
from bench.toolkit.likes import Scorer, degrees
from bench.toolkit.rows import Rows
from bench.toolkit.sparse import gram, rows_of, scaled, times_dense, times_sparse

_GROWTH_STEPS = 8
_CHUNK = 1024
_WEIGHTS_PER_ITEM = 300  # that a block keeps, on average
_MOST_SHARED_CELLS = 2**27


def exact_scorer(likes: csr_array, penalties: np.ndarray) -> Scorer:
    """It inverts a matrix whose side is the number of items or of users, whichever is less."""
    if likes.shape[0] < likes.shape[1]:
        return _ThroughUsers(likes, penalties)
    return _ByWeights(_as_weights(_inverse(gram(likes), penalties)))


class _ByWeights:
    def __init__(self, weights: np.ndarray):
        self.weights, self.width = weights, weights.shape[1]
        if self.width % LANES:  # padded once, and not for each block of users
            self.weights = table(*weights.shape)
            self.weights[:, : self.width] = weights

    def __call__(self, profiles: csr_array) -> np.ndarray:
        return times_dense(rows_of(profiles), self.weights)[:, : self.width]


def _as_weights(columns: np.ndarray) -> np.ndarray:
    """B's first columns from P's, in place."""
    columns /= -columns.diagonal()
    np.fill_diagonal(columns, 0)
    return columns


def _cholesky(symmetric: np.ndarray, diagonal: np.ndarray | float) -> np.ndarray:
    """The upper factor of the sum of the two, in place. The other triangle is left as it was."""
    from scipy.linalg import lapack

    symmetric[np.diag_indices_from(symmetric)] += diagonal
    factor, fault = lapack.spotrf(symmetric.T, clean=False, overwrite_a=True)
    if fault:
        raise BenchError("the regularisation is too small for these interactions")
    return factor


def _inverse(symmetric: np.ndarray, diagonal: np.ndarray | float) -> np.ndarray:
    """Of the sum of the two, in place."""
    from scipy.linalg import lapack

    inverse = lapack.spotri(_cholesky(symmetric, diagonal), overwrite_c=True)[0].T
    for first in range(0, len(inverse), 256):  # LAPACK fills one triangle
        strip = slice(first, first + 256)
        inverse[strip, strip] = np.tril(inverse[strip, strip]) + np.tril(inverse[strip, strip], -1).T
        inverse[:first, strip] = inverse[strip, :first].T
    return inverse


def _first_of_inverse(symmetric: np.ndarray, diagonal: np.ndarray, count: int) -> np.ndarray:
    """The first columns of the inverse of their sum. The Schur complement gives them in two thirds of the time."""
    from scipy.linalg.blas import sgemm, ssyrk, strsm

    if count == len(symmetric):
        return _inverse(symmetric, diagonal)
    core, halo = slice(count), slice(count, None)
    factor = _cholesky(symmetric[halo, halo].copy(), diagonal[halo])
    whitened = strsm(1, factor, symmetric[core, halo].T, trans_a=True)
    complement = ssyrk(-1, whitened, 1, symmetric[core, core].T, trans=True).T
    of_core = _inverse(complement, diagonal[core])
    explained = strsm(1, factor, whitened, overwrite_b=True)
    return np.vstack([of_core, sgemm(-1, of_core.T, explained, trans_b=True).T])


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
        self.parts = list(_cores_and_halos(likes, core, halo))
        self.grams = _Grams(likes)

    def scorer(self, penalties: np.ndarray) -> Scorer:
        found = [self._largest_weights(items, size, penalties) for items, size in self.parts]
        weights, sources, targets = map(np.concatenate, zip(*found, strict=True))
        order = stable_order(sources)
        starts = offsets(np.bincount(sources, minlength=len(penalties)))
        return _BySparseWeights(Rows(starts, targets[order], weights[order]))

    def _largest_weights(self, items: np.ndarray, size: int, penalties: np.ndarray) -> tuple[np.ndarray, ...]:
        """With their sources and targets. The small ones add no accuracy, and would take most of a list's time."""
        weights = _as_weights(_first_of_inverse(self.grams.of(items), penalties[items], size)).ravel()
        sizes = np.abs(weights)
        dropped = max(0, len(sizes) - _WEIGHTS_PER_ITEM * size - 1)
        kept = np.flatnonzero(sizes > np.sort(sizes)[dropped])
        sources, targets = np.divmod(kept, size)
        items = items.astype(np.uint32)
        return weights[kept], items[sources], items[targets]


class _Grams:
    """X'X among some of the items. The rows that take longest, which most blocks need, are worked out once."""

    def __init__(self, likes: csr_array):
        self.likes, self.likers = likes, likes.T.tocsr()
        n_items = likes.shape[1]
        work = self.likers @ degrees(likes)[0]
        shared = _highest(work, work > 4 * n_items, _MOST_SHARED_CELLS // n_items)
        self.shared_rows = times_sparse(rows_of(self.likers[shared]), rows_of(likes), np.zeros(n_items, np.float32))
        self.places = np.full(n_items, -1)
        self.places[shared] = np.arange(len(shared))
        self.likers.data[np.repeat(self.places >= 0, np.diff(self.likers.indptr))] = 0
        self.likers.eliminate_zeros()  # only the other rows are left to work out

    def of(self, items: np.ndarray) -> np.ndarray:
        zeros = np.zeros(len(items), np.float32)
        among = times_sparse(rows_of(self.likers[items]), rows_of(self.likes[:, items]), zeros)
        places = self.places[items]
        for row in np.flatnonzero(places >= 0):
            among[row] = self.shared_rows[places[row]].take(items)
        return among


class _BySparseWeights:
    def __init__(self, weights: Rows):
        self.weights = weights

    def __call__(self, profiles: csr_array) -> np.ndarray:
        return times_sparse(rows_of(profiles), self.weights, np.zeros(profiles.shape[1], np.float32))


def _cores_and_halos(likes: csr_array, core: int, halo: int) -> Iterator[tuple[np.ndarray, int]]:
    """Each block's items with the core first, and the core's size. A core grows from the most popular item left."""
    user_counts, item_counts = degrees(likes)
    by_user, by_item = rows_of(likes), rows_of(likes.T.tocsr())

    def ties_to(members: np.ndarray) -> np.ndarray:
        """For each item, how many of its users' other items are members, as a sum of shares."""
        return _sum_of_rows(by_user, _sum_of_rows(by_item, members, len(user_counts)) / user_counts, len(members))

    is_free = np.ones(likes.shape[1], bool)
    while is_free.any():
        members = np.zeros(len(is_free), bool)
        members[np.argmax(item_counts * is_free)] = True
        for size in np.geomspace(1, core, _GROWTH_STEPS + 1)[1:].round().astype(int):
            members[_highest(ties_to(members) / item_counts, is_free & ~members, size - members.sum())] = True
        is_free &= ~members
        nearest = _highest(ties_to(members) / np.sqrt(item_counts), ~members, halo)
        yield np.concatenate([np.flatnonzero(members), nearest]), int(members.sum())


def _sum_of_rows(matrix: Rows, weights: np.ndarray, width: int) -> np.ndarray:
    """It reads only the rows that have a weight."""
    rows = np.flatnonzero(weights != 0)
    left = Rows(np.array([0, len(rows)]), rows.astype(np.uint32), weights[rows].astype(np.float32))
    return times_sparse(left, matrix, np.zeros(width, np.float32))[0]


def _highest(scores: np.ndarray, is_allowed: np.ndarray, count: int) -> np.ndarray:
    allowed = np.flatnonzero(is_allowed)
    if 0 < count < len(allowed):
        allowed = allowed[scores[allowed] >= np.sort(scores[allowed])[-count]]  # a plain sort is far quicker
    return allowed[np.argsort(-scores[allowed], kind="stable")[:count]]
