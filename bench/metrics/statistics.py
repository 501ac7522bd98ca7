"""Intervals and tests.

One user's errors are not independent, and neither are that user's errors in two repeats. So all of
a user's errors are summed first, across every fold and repeat, and count as one observation.
Where a split samples items as well, what an item's rows have in common is a further source of noise.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np

from bench.metrics.metric import Metric

LEVEL = 0.05
_SCREENING = 0.002  # the part of that which goes to ruling out a group's weaker rows
_FREEDOM_OF_ITEMS = 1 / 3  # what items add is far from normal, and with few of them a plain t is too bold
_RESAMPLES = 2000
_FLAT_PIVOT = 4.6  # for a resample with no spread, as when it has no hit. One hit then gets Poisson's exact bound
_BLOCK_CELLS = 2**22
_SMALLEST_P = 1e-100  # that the search for one goes down to


def intervals(totals: np.ndarray, counts: np.ndarray, seed: int = 0) -> np.ndarray:
    """95% intervals (2 x columns) for each column's sum over the sum of the counts, by a studentised bootstrap.

    `totals` has a row for each user. Percentile intervals are too short where a few users rate most.
    """
    users, width = totals.shape
    if users < 3:
        return np.full((2, width), np.nan)
    estimate = totals.sum(axis=0) / counts.sum()
    sizes = counts[:, None].astype(float)
    gaps = totals - estimate * sizes
    # A resample's estimate and standard error follow from these sums, so one product gives a block of them.
    terms = np.hstack([gaps, gaps**2, gaps * sizes, sizes, sizes**2])
    pivots = []
    for weights in _resampled_weights(users, seed):
        gap, square, mixed, size, size_square = np.split(weights @ terms, [width, 2 * width, 3 * width, -1], axis=1)
        shift = gap / size
        spread = np.sqrt(np.maximum(square - 2 * shift * mixed + shift**2 * size_square, 0))
        pivots.append(np.divide(gap, spread, out=_FLAT_PIVOT * np.sign(gap), where=spread > 1e-6 * np.sqrt(square)))
    error = np.sqrt((gaps**2).sum(axis=0)) / counts.sum()
    quantiles = np.quantile(np.vstack(pivots), [1 - LEVEL / 2, LEVEL / 2], axis=0)
    return np.maximum(estimate - error * quantiles, 0)


def _resampled_weights(users: int, seed: int) -> Iterable[np.ndarray]:
    """Blocks of resamples, each a row that says how often every user was drawn."""
    rng = np.random.default_rng(seed)
    step = max(1, _BLOCK_CELLS // users)
    for first in range(0, _RESAMPLES, step):
        draws = rng.integers(0, users, (min(step, _RESAMPLES - first), users), np.int32)
        yield np.array([np.bincount(draw, minlength=users) for draw in draws], float)


class Noise(NamedTuple):
    """One source of chance in a figure: an estimate of its variance, and that estimate's degrees of freedom."""

    variance: float = 0.0
    freedom: float = 0.0  # 0 where it was not measured

    def margin(self, level: float) -> float:
        return _margin([self], level)

    @classmethod
    def of_mean(cls, groups: Iterable[Sequence[float]], averaged: int) -> "Noise":
        """For a mean of `averaged` draws, from groups of such draws. Each group may have its own level."""
        measured = [np.asarray(group) for group in groups if len(group) > 1]
        freedom = sum(len(group) - 1 for group in measured)
        if not freedom:
            return cls()
        squares = sum(np.square(group - group.mean()).sum() for group in measured if np.ptp(group))
        return cls(float(squares) / freedom / averaged, freedom)


def widened(ends: np.ndarray, score: float, noise: Noise) -> np.ndarray:
    """An interval, with a further source of noise."""
    if not noise.variance:
        return ends
    return score + np.array([-1, 1]) * np.hypot(ends - score, noise.margin(LEVEL))


class Difference(NamedTuple):
    """The first score minus the second, with its 95% interval and two-sided p-value."""

    value: float = 0.0
    low: float = 0.0
    high: float = 0.0
    p: float = 1.0

    def swapped(self) -> "Difference":
        return Difference(-self.value, -self.high, -self.low, self.p)


def paired(
    metric: Metric, first: np.ndarray, second: np.ndarray, counts: np.ndarray, further: Iterable[Noise] = ()
) -> Difference:
    """Test the difference of two scores, from each user's totals. Seeds and items add `further` noise."""
    gaps = first - second
    if np.abs(gaps).sum() <= 1e-6 * first.sum():  # equal but for rounding
        return Difference()
    size = counts.sum()
    value = metric.pooled(first.sum(), size) - metric.pooled(second.sum(), size)
    if len(counts) < 3:
        return Difference(value, np.nan, np.nan, 1.0)
    noises = [_noise_of_units(gaps * _slope(metric, first.sum() / size, second.sum() / size), counts)]
    noises += [noise for noise in further if noise.variance]
    margin = _margin(noises, LEVEL)
    return Difference(value, value - margin, value + margin, _p_value(value, noises))


def _slope(metric: Metric, first_mean: float, second_mean: float) -> float:
    """What turns a difference of means into the difference of the scores."""
    if abs(first_mean - second_mean) <= 1e-9 * first_mean:
        second_mean = first_mean * (1 + 1e-6) or 1e-12
    return float((metric.finish(first_mean) - metric.finish(second_mean)) / (first_mean - second_mean))


def noise_of_items(
    metric: Metric, first: np.ndarray, second: np.ndarray | None, counts: np.ndarray, items: np.ndarray
) -> Noise:
    """Of a score or a difference of two, from each hidden row's sums.

    The noise of users holds what each row adds by itself, so that part is taken out (Cameron, Gelbach and Miller).
    """
    size = counts.sum()
    item_counts = np.bincount(items, counts)
    if not (is_counted := item_counts > 0).any():
        return Noise()
    if is_counted.sum() < 2:
        return Noise(np.inf, 1)  # one item says nothing of any other
    slope = _slope(metric, first.sum() / size, (first if second is None else second).sum() / size)
    gaps = slope * (first if second is None else first - second)
    whole = _noise_of_units(np.bincount(items, gaps)[is_counted], item_counts[is_counted])
    of_rows = np.square(gaps - counts * gaps.sum() / size).sum() / size**2
    return Noise(max(whole.variance - of_rows, 0.0), max(whole.freedom * _FREEDOM_OF_ITEMS, 1))


def _noise_of_units(gaps: np.ndarray, counts: np.ndarray) -> Noise:
    """By leaving out one user or item at a time. The degrees of freedom are Kish's: fewer where a few have most."""
    units, size = len(counts), counts.sum()
    without_each = (gaps.sum() - gaps) / (size - counts)
    variance = np.square(without_each - gaps.sum() / size).sum() * (units - 1) / units
    effective_units = size**2 / np.square(counts, dtype=float).sum()
    return Noise(max(variance, 1e-300), max(effective_units - 1, 1))


def _margin(noises: list[Noise], level: float) -> float:
    """Banerjee's margin: each source has its own t. Unlike Welch's, it holds when one rests on two or three fits."""
    from scipy.special import stdtrit

    variances, freedoms = np.array(noises).T
    return float(np.linalg.norm(stdtrit(freedoms, level / 2) * np.sqrt(variances)))


def _p_value(value: float, noises: list[Noise]) -> float:
    """The level at which the margin is the value."""
    from scipy.special import stdtr

    if len(noises) == 1:
        return float(2 * stdtr(noises[0].freedom, -abs(value) / noises[0].variance ** 0.5))
    low, high = np.log(_SMALLEST_P), 0.0
    for _ in range(30):
        middle = (low + high) / 2
        if _margin(noises, np.exp(middle)) <= abs(value):
            high = middle
        else:
            low = middle
    return float(np.exp(high))


def holm(p_values: np.ndarray) -> np.ndarray:
    order = np.argsort(p_values)
    adjusted = np.empty(len(p_values))
    adjusted[order] = np.maximum.accumulate(p_values[order] * np.arange(len(p_values), 0, -1))
    return np.minimum(adjusted, 1)


def all_pairs(
    metric: Metric,
    totals: Mapping[str, np.ndarray],
    counts: np.ndarray,
    further: Callable[[str, str], Iterable[Noise]] = lambda first, second: (),
) -> dict[tuple[str, str], Difference]:
    """Every pair of rows, both ways round, each tested as if it were the only one."""
    found = {(row, row): Difference() for row in totals}
    for a, b in combinations(totals, 2):
        found[a, b] = paired(metric, totals[a], totals[b], counts, further(a, b))
        found[b, a] = found[a, b].swapped()
    return found


def corrected(tests: Mapping[tuple[str, str], Difference]) -> dict[tuple[str, str], Difference]:
    """By Holm's method. The best row is only known afterwards, so it has to cover all pairs and not just its own."""
    pairs = [(a, b) for a, b in tests if a < b]
    found = dict(tests)
    for (a, b), p in zip(pairs, holm(np.array([tests[pair].p for pair in pairs])), strict=True):
        found[a, b], found[b, a] = tests[a, b]._replace(p=p), tests[b, a]._replace(p=p)
    return found


def p_of_champion(tests: Mapping[tuple[str, str], Difference], own: Sequence[str], others: Sequence[str]) -> float:
    """That the best of one group is no better than the best of another. `own` has the best row of all first.

    That row has to beat every one of the others, which allows for the choice among those. Its own choice is paid for
    by the number of rows that might be the best of its group, and finding these costs a little too.
    """
    champion, *mates = own
    weakest_win = max(tests[champion, other].p for other in others)
    contenders = 1 + sum(tests[champion, mate].p * len(mates) >= _SCREENING for mate in mates)
    return min(1.0, weakest_win * contenders + (_SCREENING if contenders < len(own) else 0))
