"""The covariance of a few columns from rows that each lack some, by expectation maximisation."""

import numpy as np

from bench.toolkit.kernel import kernel
from bench.toolkit.lanes import LANES, load, splat, store, table
from bench.toolkit.rows import Rows
from bench.toolkit.threads import each, one_blas_thread, spans

_PRIOR_ROWS = 20  # made-up rows, in which all columns are alike; they keep the covariance invertible
_PRIOR_CORRELATION = 0.25


def fitted_covariance(rows: Rows, n_columns: int, steps: int) -> np.ndarray:
    """For a Gaussian of mean zero. A step costs, for each row, the cube of its known or its missing cells."""
    values = np.zeros((len(rows.counts), n_columns))
    is_known = np.zeros(values.shape, bool)
    values[rows.entry_rows(), rows.columns] = rows.values
    is_known[rows.entry_rows(), rows.columns] = True
    is_full = 2 * rows.counts > n_columns
    sparse = _Subsystems(is_known[~is_full])
    full = _Subsystems(~is_known[is_full])
    sparse_values, full_values = values[~is_full], values[is_full]
    variance = max(float(np.mean(np.square(rows.values))), 1e-6)
    prior = variance * (_PRIOR_CORRELATION + (1 - _PRIOR_CORRELATION) * np.eye(n_columns))
    covariance = prior
    with one_blas_thread():
        for _ in range(steps):
            # A sparse row is completed through the covariance of its known cells.
            weights, inverses = sparse.solve(covariance, sparse_values)
            squares = len(weights) * covariance + covariance @ (weights.T @ weights - inverses) @ covariance
            # A full one is completed through the precision of its missing cells.
            precision = np.linalg.inv(covariance)
            fills, doubts = full.solve(precision, full_values @ precision)
            completed = full_values - fills
            squares += completed.T @ completed + doubts
            covariance = (squares + _PRIOR_ROWS * prior) / (len(values) + _PRIOR_ROWS)
            covariance = (covariance + covariance.T) / 2
    return covariance


class _Subsystems:
    """For each row of a mask, the system of those rows and columns of a matrix that the mask picks."""

    def __init__(self, mask: np.ndarray):
        counts = mask.sum(axis=1)
        self.starts = np.append(0, np.cumsum(counts))
        self.picked = np.nonzero(mask)[1].astype(np.uint32)
        self.spans = spans((counts + LANES) ** 3.0, grain=2e7)

    def solve(self, matrix: np.ndarray, right: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each row's solution, and the sum of the inverses; both with zeros in the places that were not picked."""
        solutions = np.zeros_like(right)
        inverses = np.zeros((len(self.spans), *matrix.shape))

        def solve_span(part: int) -> None:
            scratch = table(len(matrix), len(matrix))
            _solve(self.starts, self.picked, *self.spans[part], matrix, right, solutions, inverses[part], scratch)

        each(solve_span, range(len(self.spans)))
        return solutions, inverses.sum(axis=0)


@kernel
def _solve(
    starts: np.ndarray,
    picked: np.ndarray,
    first: int,
    last: int,
    matrix: np.ndarray,
    right: np.ndarray,
    solutions: np.ndarray,
    inverses: np.ndarray,
    inverse: np.ndarray,
) -> None:
    for row in range(first, last):
        places = picked[starts[row] : starts[row + 1]]
        size = len(places)
        width = -(-size // LANES) * LANES
        for a in range(size):
            store(inverse, a, width - LANES, splat(0))
            for b in range(size):
                inverse[a, b] = matrix[places[a], places[b]]
        _invert(inverse, size, width)
        for a in range(size):
            solution = 0.0
            for b in range(size):
                solution += inverse[a, b] * right[row, places[b]]
                inverses[places[a], places[b]] += inverse[a, b]
            solutions[row, places[a]] = solution


@kernel(inline=True)
def _invert(matrix: np.ndarray, size: int, width: int) -> None:
    """In place, by Gauss and Jordan. A positive definite matrix needs no exchange of rows."""
    for pivot in range(size):
        reciprocal = 1 / matrix[pivot, pivot]
        for f in range(0, width, LANES):
            store(matrix, pivot, f, splat(reciprocal) * load(matrix, pivot, f))
        matrix[pivot, pivot] = reciprocal
        for a in range(size):
            if a != pivot:
                factor = matrix[a, pivot]
                for f in range(0, width, LANES):
                    store(matrix, a, f, load(matrix, a, f) - splat(factor) * load(matrix, pivot, f))
                matrix[a, pivot] = -factor * reciprocal
