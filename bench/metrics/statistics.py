"""Intervals and tests whose unit is the user.

One user's errors are not independent, and neither are that user's errors in two repeats. So all of
a user's errors are summed first, across every fold and repeat, and count as one observation.
"""

from itertools import combinations
from typing import NamedTuple

import numpy as np

LEVEL = 0.05
_RESAMPLES, _BLOCK_CELLS = 2000, 2**22


def intervals(sums: np.ndarray, counts: np.ndarray, seed: int = 0) -> np.ndarray:
    """95% intervals (2 x columns) for each column's total over the total count, by a studentised bootstrap.

    `sums` has a row for each user. Percentile intervals are too short where a few users rate most.
    """
    users, width = sums.shape
    if users < 3:
        return np.full((2, width), np.nan)
    estimate, n = sums.sum(axis=0) / counts.sum(), counts[:, None].astype(float)
    gaps = sums - estimate * n
    terms, rng, pivots = np.hstack([gaps, gaps**2, gaps * n, n, n**2]), np.random.default_rng(seed), []
    step = max(1, _BLOCK_CELLS // users)
    for first in range(0, _RESAMPLES, step):
        draws = rng.integers(0, users, (min(step, _RESAMPLES - first), users), np.int32)
        weights = np.array([np.bincount(draw, minlength=users) for draw in draws], float)
        gap, square, mixed, count, count_square = np.split(weights @ terms, [width, 2 * width, 3 * width, -1], axis=1)
        shift = gap / count
        spread = np.sqrt(np.maximum(square - 2 * shift * mixed + shift**2 * count_square, 0))
        pivots.append(np.divide(gap, spread, out=np.zeros_like(gap), where=spread > 1e-6 * np.sqrt(square)))
    error = np.sqrt((gaps**2).sum(axis=0)) / counts.sum()
    return np.maximum(estimate - error * np.quantile(np.vstack(pivots), [1 - LEVEL / 2, LEVEL / 2], axis=0), 0)


class Difference(NamedTuple):
    """The first RMSE minus the second, with its 95% interval and two-sided p-value."""

    value: float
    low: float
    high: float
    p: float


def paired(first: np.ndarray, second: np.ndarray, counts: np.ndarray) -> Difference:
    """A t-test on the difference in squared error, whose variance comes from leaving out one user at a time."""
    from scipy.special import stdtr, stdtrit

    users, total, gaps = len(counts), counts.sum(), first - second
    both = np.sqrt(first.sum() / total) + np.sqrt(second.sum() / total)  # a - b = (a^2 - b^2) / (a + b)
    if np.abs(gaps).sum() <= 1e-6 * first.sum():  # equal but for rounding
        return Difference(0.0, 0.0, 0.0, 1.0)
    value = gaps.sum() / total / both
    if users < 3:
        return Difference(value, np.nan, np.nan, 1.0)
    without = (gaps.sum() - gaps) / (total - counts) / both
    error = max(np.sqrt(np.square(without - value).sum() * (users - 1) / users), 1e-300)
    freedom = max(total**2 / np.square(counts, dtype=float).sum() - 1, 1)  # fewer where a few users rate most
    margin = error * stdtrit(freedom, 1 - LEVEL / 2)
    return Difference(value, value - margin, value + margin, 2 * stdtr(freedom, -abs(value) / error))


def holm(p_values: np.ndarray) -> np.ndarray:
    order, adjusted = np.argsort(p_values), np.empty(len(p_values))
    adjusted[order] = np.maximum.accumulate(p_values[order] * np.arange(len(p_values), 0, -1))
    return np.minimum(adjusted, 1)


def all_pairs(squared: np.ndarray, counts: np.ndarray) -> dict[tuple[int, int], Difference]:
    """Every pair of columns, both ways round, with Holm-corrected p-values.

    The best row is only known afterwards, so the correction has to cover all pairs and not just its own.
    """
    columns = np.ascontiguousarray(squared.T)
    tests = {(a, b): paired(columns[a], columns[b], counts) for a, b in combinations(range(len(columns)), 2)}
    found = {(a, a): Difference(0.0, 0.0, 0.0, 1.0) for a in range(len(columns))}
    for ((a, b), test), p in zip(tests.items(), holm(np.array([t.p for t in tests.values()])), strict=True):
        found[a, b], found[b, a] = test._replace(p=p), Difference(-test.value, -test.high, -test.low, p)
    return found
