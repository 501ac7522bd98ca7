"""The prior of a table's rows in a Gibbs sampler: a Gaussian whose mean and variances are themselves drawn.

A row's prior mean is its band's level + its band's scale x the evidence, which is the sum of an effect for each column
that the row has a rating in, over the root of their number. A band holds the rows with about equally many ratings.
To that is added a regression on the row's features, in which each column of the table has its own variances.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from bench.toolkit.gibbs import draw_evidence
from bench.toolkit.lanes import table
from bench.toolkit.rows import Rows
from bench.toolkit.sparse import rows_of

# A set that was chosen freely says much of a user, and a few ratings that were asked for say nothing. Such users differ
# in their counts, so each band learns how far to trust its evidence.
_BAND_WIDTH = 1.2  # as a ratio of counts
_SCALE_PRECISION = 10  # around 1
_LEAST_SCALE = 0.02
_LEAST_PRECISION = 0.5  # with only a few rows, a variance would otherwise wander without bound
_ROW_SQUARES, _EFFECT_SQUARES = 1.0, 0.001  # each variance's prior is one observation with this square
_FEATURE_SQUARES, _FEATURE_PRECISION = 1e-5, 5000  # many say nothing at all, so each has to earn its variance
_START_PRECISION = 25  # of the effects. A variance that starts too small takes hundreds of sweeps to grow


class PriorDraw(NamedTuple):
    """One state of the prior, for rows that were not in the fit."""

    levels: np.ndarray
    scales: np.ndarray
    effects: np.ndarray
    precisions: np.ndarray
    feature_effects: list[np.ndarray]

    def means(self, rated: csr_array, features: Sequence[csr_array] = ()) -> np.ndarray:
        """For rows with a 1 in each column that they have a rating in, and with these blocks of features."""
        counts = np.diff(rated.indptr)
        bands = _bands(counts).clip(max=len(self.scales) - 1)
        means = self.levels[bands] + sum(
            block @ effects for block, effects in zip(features, self.feature_effects, strict=True)
        )
        if len(self.effects):
            means += (self.scales[bands] * _shares(counts))[:, None] * (rated @ self.effects)
        return means


class _Regression:
    """An effect for each feature, with a variance for each column of the rows that all the features share."""

    def __init__(self, members: Rows, size: int, rng: np.random.Generator, weighted: bool):
        self.members, self.size, self.rng = members, size, rng
        self.weights = members.values if weighted else np.empty(0, np.float32)
        self.prior_squares = _FEATURE_SQUARES if weighted else _EFFECT_SQUARES
        self.effects = table(len(members.counts), size + 1)
        self.precisions = np.full(size, _FEATURE_PRECISION if weighted else _START_PRECISION, np.float32)

    def draw(self, misses: np.ndarray, shares: np.ndarray, row_precisions: np.ndarray) -> None:
        precisions = table(3, self.size + 1) + np.float32(1)
        precisions[0, : self.size] = row_precisions
        precisions[1, : self.size] = self.precisions
        noise = self.rng.standard_normal(self.effects.shape, np.float32)
        noise[:, self.size :] = 0
        draw_evidence(self.members, self.weights, shares, misses, precisions, noise, self.effects)
        self.precisions = _draw_precisions(self.effects[:, : self.size], self.prior_squares, self.rng)

    def state(self) -> np.ndarray:
        return self.effects[:, : self.size].copy()


class RowPrior:
    """`members` lists, for each column of the ratings, the rows that have one there. None leaves the evidence out."""

    def __init__(
        self,
        counts: np.ndarray,
        members: Rows | None,
        size: int,
        rng: np.random.Generator,
        features: Sequence[csr_array] = (),
    ):
        self.size, self.rng = size, rng
        self.means = table(len(counts), size + 1)
        self.precisions = np.full(size, 30, np.float32)
        self.level = np.zeros(size, np.float32)

        self.bands = _bands(counts)
        self.band_sizes = np.bincount(self.bands)
        self.in_band = csr_array((np.ones(len(counts), np.float32), (self.bands, np.arange(len(counts)))))
        self.offsets = np.zeros((len(self.band_sizes), size), np.float32)  # of the bands' levels
        self.offset_precisions = np.full(size, 100, np.float32)
        self.scales = np.ones(len(self.band_sizes), np.float32)
        self.shares = _shares(counts)

        self.on_sets = None if members is None else _Regression(members, size, rng, weighted=False)
        self.on_features = [_Regression(rows_of(block.T.tocsr()), size, rng, weighted=True) for block in features]
        self.evidence = np.zeros((len(counts), size), np.float32)  # before its band's scale

    def draw(self, rows: np.ndarray, renew_effects: bool = True) -> None:
        """Given the rows. Each step takes what it explains out of the misses."""
        misses = np.subtract(rows, self.means, out=self.means)
        for regression in self.on_features:
            regression.draw(misses, np.ones(len(rows), np.float32), self.precisions)
        if self.on_sets and renew_effects:
            self._draw_evidence(self.on_sets, misses)
        own = misses[:, : self.size]
        if self.on_sets:
            self._draw_scales(own)
            self._draw_offsets(own)
        self._draw_level(own)
        self.precisions = _draw_precisions(own, _ROW_SQUARES, self.rng)
        np.subtract(rows, misses, out=self.means)

    def state(self) -> PriorDraw:
        effects = self.on_sets.state() if self.on_sets else np.empty(0)
        feature_effects = [regression.state() for regression in self.on_features]
        return PriorDraw(self.level + self.offsets, self.scales, effects, self.precisions, feature_effects)

    def _draw_evidence(self, regression: _Regression, misses: np.ndarray) -> None:
        scales, before = self.scales[self.bands], misses[:, : self.size].copy()
        regression.draw(misses, scales * self.shares, self.precisions)
        self.evidence += (before - misses[:, : self.size]) / scales[:, None]

    def _draw_scales(self, misses: np.ndarray) -> None:
        weighted = self.evidence * self.precisions
        masses = self.in_band @ np.einsum("ij,ij->i", weighted, self.evidence)
        pulls = self.in_band @ np.einsum("ij,ij->i", weighted, misses) + masses * self.scales
        scales = self._normal(pulls + _SCALE_PRECISION, masses + _SCALE_PRECISION)
        scales[np.abs(scales) < _LEAST_SCALE] = _LEAST_SCALE
        misses -= (scales - self.scales)[self.bands, None] * self.evidence
        self.scales = scales

    def _draw_offsets(self, misses: np.ndarray) -> None:
        sizes = self.band_sizes[:, None]
        sums = self.in_band @ misses + sizes * self.offsets
        offsets = self._normal(self.precisions * sums, self.offset_precisions + sizes * self.precisions)
        misses -= (offsets - self.offsets)[self.bands]
        self.offsets = offsets
        self.offset_precisions = _draw_precisions(offsets[self.band_sizes > 0], _EFFECT_SQUARES, self.rng)

    def _draw_level(self, misses: np.ndarray) -> None:
        """Its own prior is N(0, 1)."""
        sums = np.einsum("ij->j", misses) + len(misses) * self.level
        level = self._normal(self.precisions * sums, 1 + len(misses) * self.precisions)
        misses -= level - self.level
        self.level = level

    def _normal(self, pulls: np.ndarray, precisions: np.ndarray) -> np.ndarray:
        """With a mean of pull / precision."""
        return (pulls / precisions + self.rng.standard_normal(pulls.shape) / np.sqrt(precisions)).astype(np.float32)


def _draw_precisions(deviations: np.ndarray, prior_squares: float, rng: np.random.Generator) -> np.ndarray:
    squares = np.einsum("ij,ij->j", deviations, deviations)
    precisions = rng.gamma((1 + len(deviations)) / 2, 2 / (prior_squares + squares))
    return np.maximum(precisions, _LEAST_PRECISION).astype(np.float32)


def _bands(counts: np.ndarray) -> np.ndarray:
    return (np.log(np.maximum(counts, 1)) / np.log(_BAND_WIDTH)).astype(np.int64)


def _shares(counts: np.ndarray) -> np.ndarray:
    return (np.maximum(counts, 1) ** -0.5).astype(np.float32)
