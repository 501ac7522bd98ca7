"""One side of a Gibbs sampler for matrix factorisation: the users, or the items. A row is (bias, factors...)."""

import numpy as np

from bench.toolkit.gibbs import GATHERED, draw_rows, squared_errors
from bench.toolkit.lanes import LANES, table
from bench.toolkit.priors import RowPrior
from bench.toolkit.rows import Rows
from bench.toolkit.threads import each, spans

_START_SPREAD = 0.22
_NOISE_DEGREES = 20  # a row's noise is pulled toward everyone's with the weight of this many ratings
_LEAST_NOISE = 0.003  # of the ratings' variance; below it the float32 systems lose their digits


class Side:
    def __init__(self, rows: Rows, prior: RowPrior):
        self.rows, self.prior, self.rng = rows, prior, prior.rng
        self.counts = rows.counts
        self.shape = len(self.counts), prior.size
        self.draws = table(len(self.counts), prior.size + 1)
        self.draws[:, : prior.size] = _START_SPREAD * self.rng.standard_normal(self.shape, np.float32)
        self.means = table(len(self.counts), prior.size + 1)  # of the conditionals that the draws came from
        self.trust = np.ones(len(self.counts), np.float32)  # the root of each row's noise precision
        self.noise_level = 1.0
        self.tasks = _tasks(rows, prior.size)

    def prepare(self, renew_effects: bool) -> None:
        """The part of a sweep that needs nothing of the other side."""
        self.prior.draw(self.draws, renew_effects)
        self.noise = self.rng.standard_normal(self.shape, np.float32)

    def draw(self, other: "Side", overshoot: float) -> None:
        likelihood = self.rows, other.draws, self.trust, other.trust
        problem = *likelihood, self.prior.means, self.prior.precisions, self.noise, overshoot
        each(lambda task: draw_rows(*problem, self.draws, self.means, *task), self.tasks)

    def draw_trust(self, other: "Side") -> None:
        """Each row's noise, and the level that they share."""
        squares, degrees = np.empty(len(self.counts)), _NOISE_DEGREES
        each(lambda task: squared_errors(self.rows, self.draws, other.draws, squares, *task[:2]), self.tasks)
        precisions = self.rng.gamma((degrees + self.counts) / 2, 2 / (degrees * self.noise_level + squares))
        precisions = np.minimum(precisions, 1 / _LEAST_NOISE)
        self.noise_level = self.rng.gamma(1 + degrees * len(squares) / 2, 1 / (1 + degrees * precisions.sum() / 2))
        self.trust = np.sqrt(precisions).astype(np.float32)


def conditional_means(
    rows: Rows, other: np.ndarray, trust: float, prior_means: np.ndarray, precisions: np.ndarray
) -> np.ndarray:
    """Of new rows, given the other side's. `other` is a table with a spare column."""
    count, size = prior_means.shape
    priors, draws, means = (table(count, size + 1) for _ in range(3))
    priors[:, :size] = prior_means
    trusts = np.full(count, trust, np.float32), np.ones(len(other), np.float32)
    problem = rows, other, *trusts, priors, precisions, np.zeros((count, size), np.float32), 0.0
    each(lambda task: draw_rows(*problem, draws, means, *task), _tasks(rows, size))
    return means[:, :size]


def _tasks(rows: Rows, size: int) -> list[tuple]:
    """Ranges of rows, each with the scratch tables of `draw_rows`."""
    width = table(0, size + 1).shape[1]
    shapes = (GATHERED, width), (width, width), (size + 4, size * LANES), (2, size * LANES)
    ranges = spans((rows.counts + size) * width**2, grain=1.5e7)
    return [(first, last, *(table(*shape) for shape in shapes)) for first, last in ranges]
