"""Hundreds of leading singular vectors of a sparse matrix. ARPACK, which finds one at a time, would take minutes."""

from collections.abc import Callable
from functools import partial

import numpy as np
from scipy.sparse import csr_array

from bench.toolkit.likes import without_empty
from bench.toolkit.sparse import gram, rows_of, times_dense

_EXACT_SIDE = 2000
_ROUNDS, _DEGREE = 2, 4
_STRIP = 64

_Map = Callable[[np.ndarray], np.ndarray]


def affordable_ranks(matrix: csr_array) -> list[int]:
    """A ladder of ranks, up to one that takes some tens of seconds to find and to score with."""
    matrix = without_empty(matrix)[0]
    most = min(
        min(matrix.shape) / 2,
        4e9 / max(1, matrix.nnz),
        5e7 / max(matrix.shape),
        1.5e12 / np.prod(matrix.shape, dtype=float),
    )
    return [rank for rank in (1, 2, 4, 8, 16, 32, 64, 128, 256, 512, 1024) if rank <= max(most, 1)][-8:]


def leading_vectors(matrix: csr_array, rank: int) -> tuple[np.ndarray, np.ndarray]:
    """The largest squared singular values, falling, and their right vectors as columns; fewer if the rank is less.

    With both sides above 2,000 the last of them are approximate.
    """
    if not matrix.nnz:
        return np.zeros(1, np.float32), np.zeros((matrix.shape[1], 1), np.float32)
    is_wide = matrix.shape[1] > matrix.shape[0]
    tall = matrix.T.tocsr() if is_wide else matrix
    is_large = tall.shape[1] > max(_EXACT_SIDE, 2 * rank)
    squares, vectors = _iterated(tall, rank) if is_large else _eigen(gram(tall), rank)
    if is_wide:
        vectors = times_dense(rows_of(tall), vectors / np.sqrt(squares))
    return squares, np.ascontiguousarray(vectors)


def _eigen(symmetric: np.ndarray, rank: int) -> tuple[np.ndarray, np.ndarray]:
    from scipy.linalg import eigh

    values, vectors = eigh(symmetric, driver="evd", overwrite_a=True, check_finite=False)
    kept = min(rank, int((values > 1e-5 * values[-1]).sum()))
    return values[::-1][:kept], vectors[:, ::-1][:, :kept]


def _iterated(matrix: csr_array, rank: int) -> tuple[np.ndarray, np.ndarray]:
    """Subspace iteration, where each round applies a Chebyshev polynomial that damps all below the wanted values."""
    forward, backward = rows_of(matrix), rows_of(matrix.T.tocsr())

    def apply(vectors: np.ndarray) -> np.ndarray:
        return times_dense(backward, times_dense(forward, vectors))

    width = -(-(rank + max(8, rank // 10)) // 8) * 8
    vectors = np.random.default_rng(0).random((matrix.shape[1], width), np.float32)
    vectors -= 0.5
    _by_strips(apply, vectors)
    for _ in range(_ROUNDS):
        vectors = _orthonormal(vectors)
        largest = _ritz(vectors[:, :8], apply(vectors[:, :8]))[0][0]
        least = _ritz(vectors[:, -8:], apply(vectors[:, -8:]))[0][-1]
        # float32 can hold only so wide a range between the first vector and the last.
        degree = int(np.clip(np.log(3e3) / np.log(4 * largest / least), 1, _DEGREE))
        _by_strips(partial(_chebyshev, apply, degree, least), vectors)
    image = vectors.copy()
    _by_strips(apply, image)
    squares, rotation = _ritz(vectors, image)
    return squares[:rank], vectors @ rotation[:, :rank]


def _by_strips(change: _Map, vectors: np.ndarray) -> None:
    """In place, and so few columns at a time that they stay in the cache."""
    for first in range(0, vectors.shape[1], _STRIP):
        strip = vectors[:, first : first + _STRIP]
        strip[:] = change(np.ascontiguousarray(strip))


def _chebyshev(apply: _Map, degree: int, edge: float, vectors: np.ndarray) -> np.ndarray:
    """The polynomial that stays within 1 for eigenvalues up to `edge`, and grows fastest beyond it."""
    before, vectors = vectors, 2 / edge * apply(vectors) - vectors
    for _ in range(degree - 1):
        following = apply(vectors)
        following *= 4 / edge
        following -= before
        following -= vectors
        following -= vectors
        before, vectors = vectors, following
    return vectors


def _orthonormal(vectors: np.ndarray) -> np.ndarray:
    """Nearly so, in place, and with each column made from those up to it: the leading directions come first."""
    from scipy.linalg import blas, lapack

    overlaps, norms = _overlaps(vectors)
    shift, fault = 1e-7, 1
    while fault:  # rounding has made some of the columns dependent
        shift *= 10
        factor, fault = lapack.dpotrf(overlaps + shift * np.eye(len(norms)))
    inverse = lapack.dtrtri(factor)[0] / norms[:, None]
    return blas.strmm(1, inverse.astype(np.float32), vectors.T, trans_a=True, overwrite_b=True).T


def _overlaps(vectors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The cosines between the columns, and their lengths."""
    products = (vectors.T @ vectors).astype(float)
    norms = np.sqrt(products.diagonal()).clip(1e-30)
    return products / np.outer(norms, norms), norms


def _ritz(basis: np.ndarray, image: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The best estimates of eigenvalues within the span of a basis, and what turns it into orthonormal eigenvectors."""
    overlaps, norms = _overlaps(basis)
    sizes, directions = np.linalg.eigh(overlaps)
    is_sound = sizes > 1e-6 * sizes[-1]
    whitening = directions[:, is_sound] / np.sqrt(sizes[is_sound]) / norms[:, None]
    values, rotation = _eigen(whitening.T @ (basis.T @ image) @ whitening, len(sizes))
    return values.astype(np.float32), (whitening @ rotation).astype(np.float32)
