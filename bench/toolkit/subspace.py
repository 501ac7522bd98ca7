"""Hundreds of leading singular vectors of a sparse matrix. ARPACK, which finds one at a time, would take minutes."""

import numpy as np
from scipy.sparse import csr_array

from bench.toolkit.likes import without_empty
from bench.toolkit.sparse import gram, rows_of, times_dense

_EXACT_SIDE = 2000
_ROUNDS, _DEGREE = 3, 4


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
    if min(matrix.shape) > max(_EXACT_SIDE, 2 * rank):
        squares, vectors = _iterated(matrix, rank)
    elif matrix.shape[1] <= matrix.shape[0]:
        squares, vectors = _eigen(gram(matrix), rank)
    else:
        transposed = matrix.T.tocsr()
        squares, left = _eigen(gram(transposed), rank)
        vectors = times_dense(rows_of(transposed), left) / np.sqrt(squares)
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
    vectors = np.random.default_rng(0).standard_normal((matrix.shape[1], width), np.float32)
    vectors = apply(vectors)
    squares, vectors = _ritz(vectors, apply(vectors))
    for _ in range(_ROUNDS):
        # float32 can hold only so wide a range between the first vector and the last.
        degree = int(np.clip(np.log(3e3) / np.log(4 * squares[0] / squares[-1]), 1, _DEGREE))
        before, vectors = vectors, 2 / squares[-1] * apply(vectors) - vectors
        for _ in range(degree - 1):
            following = apply(vectors)
            following *= 4 / squares[-1]
            following -= before
            following -= 2 * vectors
            before, vectors = vectors, following
        del before
        squares, vectors = _ritz(vectors, apply(vectors))
    return squares[:rank], vectors[:, :rank]


def _ritz(basis: np.ndarray, image: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The best estimates of eigenvalues and orthonormal eigenvectors within the span of a basis, from its image."""
    overlaps = (basis.T @ basis).astype(float)
    norms = np.sqrt(overlaps.diagonal()).clip(1e-30)
    sizes, directions = np.linalg.eigh(overlaps / np.outer(norms, norms))
    is_sound = sizes > 1e-6 * sizes[-1]
    whitening = directions[:, is_sound] / np.sqrt(sizes[is_sound]) / norms[:, None]
    values, rotation = _eigen(whitening.T @ (basis.T @ image) @ whitening, len(sizes))
    return values.astype(np.float32), basis @ (whitening @ rotation).astype(np.float32)
