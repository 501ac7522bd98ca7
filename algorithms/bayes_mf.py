"""Bayesian matrix factorisation by Gibbs sampling."""

from dataclasses import dataclass

import numpy as np

from bench import Count, Range, Ratings
from bench.toolkit.factors import FactorModel
from bench.toolkit.gibbs import GATHERED, draw_evidence, draw_rows, squared_errors
from bench.toolkit.lanes import LANES, table
from bench.toolkit.rows import Rows
from bench.toolkit.threads import each, spans

_BURN_IN = 0.15
_NOISE_DEGREES = 20  # a user's noise is pulled toward everyone's with the weight of this many ratings
_LEAST_NOISE = 0.003  # of the ratings' variance; below it the float32 systems lose their digits
_LEAST_PRECISION = 0.5  # with only a few rows, a variance would otherwise wander without bound
_ROW_SQUARES, _EFFECT_SQUARES = 1.0, 0.001  # each variance's prior is one observation with this square


@dataclass
class BayesMF(FactorModel):
    """Gibbs-sampled matrix factorisation with side evidence (Bayesian SVD++); it needs no tuning.

    r ~ N(m + b_u + b_i + p_u . q_i, the user's own noise). With `evidence`, the prior mean of a user's
    row is a learned sum over the items that they rated, and an item's over the users who rated it.
    The prediction averages the sweeps after burn-in, thinned evenly to fit in `memory_mb`.
    """

    rank: Count = 30
    epochs: Count = 150
    evidence: bool = True
    memory_mb: Count = 1024

    space = {"rank": Range(6, 62, log=True), "evidence": [True, False]}

    def fit(self, train: Ratings) -> None:
        self.centre, self.unit = train.mean, train.spread
        values, size = self.standardised(train), self.rank + 1
        by_user, by_item = Rows.of(train, values), Rows.of(train, values, by_item=True)
        users = _Side(by_user, by_item, size, np.random.default_rng([self.seed, 0]))
        items = _Side(by_item, by_user, size, np.random.default_rng([self.seed, 1]))
        kept = self._kept_sweeps(train)
        self.user_rows, self.item_rows = (table(n, len(kept) * (size + 1)) for n in (train.n_users, train.n_items))
        self.user_priors: list[tuple[np.ndarray, np.ndarray, np.ndarray, float]] = []
        for sweep in range(self.epochs):
            each(lambda side: side.draw_prior(self.evidence), (users, items))
            items.draw(users)
            users.draw(items)
            users.draw_trust(items)
            if sweep in kept:
                # The users' conditional means average to the same as their draws, with less noise.
                self._keep(len(self.user_priors), len(kept), users.means, items.draws)
                typical_trust = float(np.median(users.trust))
                self.user_priors.append((users.level, users.effects.copy(), users.precisions, typical_trust))

    def fold_in(self, given: Ratings) -> None:
        """A new user's row is its conditional mean under each kept sample, with a typical user's noise."""
        new, size, samples = np.flatnonzero(given.user_counts), self.rank + 1, len(self.user_priors)
        whole = Rows.of(given, self.standardised(given))
        rows = whole._replace(starts=np.append(0, whole.starts[new + 1]))
        evidence = given.matrix(_shares(given.user_counts)[given.users])[new]
        items, means, draws = (table(given.n_items, size + 1), table(len(new), size + 1), table(len(new), size + 1))
        tasks, no_noise = _tasks(rows, size, items.shape[1]), np.zeros((len(new), size), np.float32)
        for sample, (level, effects, precisions, trust) in enumerate(self.user_priors):
            kept = self.item_rows[:, self._columns(sample)]
            items[:, :size], items[:, 0] = kept[:, :-1], kept[:, -1]
            trusts = np.full(len(new), trust, np.float32), np.ones(given.n_items, np.float32)
            problem = rows, items, *trusts, level + evidence @ effects, precisions, no_noise, draws, means
            each(lambda task, problem=problem: draw_rows(*problem, *task), tasks)  # type: ignore[misc]
            self.user_rows[new, self._columns(sample).start : self._columns(sample).stop - 1] = (
                means[:, :size] / samples
            )

    def _kept_sweeps(self, train: Ratings) -> range:
        sample_bytes = 4 * (self.rank + 1 + LANES) * (train.n_users + 2 * train.n_items)
        room, burn_in = max(1, self.memory_mb * 2**20 // sample_bytes), int(self.epochs * _BURN_IN)
        return range(self.epochs - 1, burn_in - 1, (burn_in - self.epochs) // room)

    def _columns(self, sample: int) -> slice:
        return slice(sample * (self.rank + 2), (sample + 1) * (self.rank + 2))

    def _keep(self, sample: int, samples: int, users: np.ndarray, items: np.ndarray) -> None:
        """Samples lie side by side as (b_u, p_u, 1) / samples and (1, q_i, b_i): one product averages them."""
        user_part, item_part = (self.user_rows[:, self._columns(sample)], self.item_rows[:, self._columns(sample)])
        user_part[:, :-1], user_part[:, -1] = users[:, : self.rank + 1] / samples, 1 / samples
        item_part[:, :-1], item_part[:, 0], item_part[:, -1] = items[:, : self.rank + 1], 1, items[:, 0]


class _Side:
    """The sampler's state for the users, or for the items. A row is (bias, factors...)."""

    def __init__(self, rows: Rows, members: Rows, size: int, rng: np.random.Generator):
        self.rows, self.members, self.size, self.rng, self.counts = rows, members, size, rng, rows.counts
        count, features = len(self.counts), len(members.counts)
        self.draws, self.means, self.prior_means, self.misses = (table(count, size + 1) for _ in range(4))
        self.draws[:, :size] = 0.1 * rng.standard_normal((count, size), np.float32)
        self.effects, width = table(features, size + 1), self.draws.shape[1]
        self.level, self.precisions = np.zeros(width, np.float32), np.full(size, 30, np.float32)
        self.effect_priors = table(3, width) + np.float32(100)
        self.trust, self.noise_level = np.ones(count, np.float32), 1.0
        self.shares = _shares(self.counts)
        masses = np.bincount(rows.columns, np.repeat(self.shares**2, self.counts), features)
        self.masses = masses.astype(np.float32)
        self.tasks = _tasks(rows, size, width)

    def _draw_precisions(self, deviations: np.ndarray, prior_squares: float) -> np.ndarray:
        squares = np.einsum("ij,ij->j", deviations, deviations)[: self.size]
        precisions = self.rng.gamma((1 + len(deviations)) / 2, 2 / (prior_squares + squares))
        return np.maximum(precisions, _LEAST_PRECISION).astype(np.float32)

    def draw_prior(self, evidence: bool) -> None:
        """Given the rows: the effects of the evidence, the common level, and each column's precision."""
        rng, size, misses, count = self.rng, self.size, self.misses, len(self.draws)
        np.subtract(self.draws, self.prior_means, out=misses)
        if evidence:
            self.effect_priors[0, :size] = self.precisions
            noise = rng.standard_normal(self.effects.shape, np.float32)
            noise[:, size:] = 0
            draw_evidence(self.members, self.shares, self.masses, misses, self.effect_priors, noise, self.effects)
            self.effect_priors[1, :size] = self._draw_precisions(self.effects, _EFFECT_SQUARES)
        shift, certainty = np.zeros_like(self.level), 1 + count * self.precisions  # the level's prior is N(0, 1)
        pull = self.precisions * np.einsum("ij->j", misses)[:size] - self.level[:size]
        shift[:size] = pull / certainty + rng.standard_normal(size) / np.sqrt(certainty)
        self.level = self.level + shift
        misses -= shift
        self.precisions = self._draw_precisions(misses, _ROW_SQUARES)
        np.subtract(self.draws, misses, out=self.prior_means)
        self.noise = rng.standard_normal((count, size), np.float32)

    def draw(self, other: "_Side") -> None:
        problem = (self.rows, other.draws, self.trust, other.trust, self.prior_means, self.precisions, self.noise)
        each(lambda task: draw_rows(*problem, self.draws, self.means, *task), self.tasks)

    def draw_trust(self, other: "_Side") -> None:
        """Each row's noise precision, whose root is its trust, and the level that they share."""
        squares, degrees = np.empty(len(self.counts)), _NOISE_DEGREES
        each(lambda task: squared_errors(self.rows, self.draws, other.draws, squares, *task[:2]), self.tasks)
        precisions = self.rng.gamma((degrees + self.counts) / 2, 2 / (degrees * self.noise_level + squares))
        precisions = np.minimum(precisions, 1 / _LEAST_NOISE)
        self.noise_level = self.rng.gamma(1 + degrees * len(squares) / 2, 1 / (1 + degrees * precisions.sum() / 2))
        self.trust = np.sqrt(precisions).astype(np.float32)


def _shares(counts: np.ndarray) -> np.ndarray:
    return (np.maximum(counts, 1) ** -0.5).astype(np.float32)


def _tasks(rows: Rows, size: int, width: int) -> list[tuple]:
    shapes = (GATHERED, width), (width, width), (size + 4, size * LANES), (2, size * LANES)
    ranges = spans((rows.counts + size) * width**2, grain=1.5e7)
    return [(first, last, *(table(*shape) for shape in shapes)) for first, last in ranges]
