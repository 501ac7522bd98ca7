"""Bayesian matrix factorisation by Gibbs sampling."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from bench import Algorithm, Count, LatentFactors, Range, Ratings
from bench.toolkit.cold import fill_unrated
from bench.toolkit.drift import Drift
from bench.toolkit.factors import FactorModel, as_table
from bench.toolkit.features import feature_blocks
from bench.toolkit.lanes import LANES, table
from bench.toolkit.priors import PriorDraw, RowPrior
from bench.toolkit.rows import Rows
from bench.toolkit.sampler import Side, conditional_means
from bench.toolkit.threads import each

_BURN_IN = 0.15
_SOME_SAMPLES = 48
_BINS = 8  # for a feature that is a number
_OVERSHOOT, _CALM_SWEEPS = 0.5, 4
# The more ratings there are, the less a further sweep adds, and the fewer of them fit in memory.
_RATINGS, _SWEEPS = (2e6, 12e6), (150, 70)
_MANY_RATINGS = 5e6  # from here on, the evidence is renewed in every second sweep


@dataclass
class BayesMF(FactorModel):
    """Gibbs-sampled matrix factorisation with side evidence (Bayesian SVD++); it needs no tuning.

    r ~ N(m + b_u + b_i + p_u . q_i, the user's own noise). With `evidence`, the prior mean of a user's
    row is a learned sum over the items that they rated, and an item's over the users who rated it.
    The prediction averages the sweeps after burn-in, thinned evenly to fit in `memory_mb`.
    With `features`, those priors also regress on the features. With `times`, a prediction follows the user's misses
    nearby in time. `epochs` is 150, or on many millions of ratings as few as 70.
    """

    rank: Count = 30
    epochs: Count | None = None
    evidence: bool = True
    memory_mb: Count = 1024
    times: bool = True
    features: bool = True

    space = {"rank": Range(6, 62, log=True), "evidence": [True, False]}

    def fit(self, train: Ratings) -> None:
        self.centre, self.unit = train.mean, train.spread
        self.user_blocks = self._blocks(train.user_features, train.user_counts)
        item_blocks = self._blocks(train.item_features, train.item_counts)
        # Only users and items with a rating are sampled.
        rated = train.compact()
        self.sampled_users, self.sampled_items = np.flatnonzero(train.user_counts), np.flatnonzero(train.item_counts)
        users, items = self._sides(
            rated,
            [block[self.sampled_users] for block in self.user_blocks.values()],
            [block[self.sampled_items] for block in item_blocks.values()],
        )
        sweeps = self.epochs or int(np.interp(len(train), _RATINGS, _SWEEPS))
        kept = self._kept_sweeps(rated, sweeps)
        self.user_rows = table(train.n_users, len(kept) * (self.rank + 2))
        self.item_rows = table(train.n_items, len(kept) * (self.rank + 2))
        self.user_priors: list[PriorDraw] = []
        self._fewer_item_rows: np.ndarray | None = None
        for sweep in range(sweeps):
            self._sweep(users, items, sweep, renew_effects=len(train) < _MANY_RATINGS or sweep % 2 == 0)
            if sweep in kept:
                # The users' conditional means average to the same as their draws, with less noise.
                self._keep(len(self.user_priors), len(kept), users.means, items.draws)
                self.user_priors.append(users.prior.state())
        are_users_new = train.question.split == "temporal"
        are_items_new = train.question.split in ("temporal", "new-items")
        fill_unrated(self.user_rows, train.user_counts, list(self.user_blocks.values()), are_users_new)
        fill_unrated(self.item_rows, train.item_counts, list(item_blocks.values()), are_items_new)
        self.usual_trust = float(np.median(users.trust))
        self.drift = Drift(train, self._misses) if self.times and train.times is not None else None
        self.noise = self.unit**2 * np.average(users.trust**-2, weights=rated.user_counts)
        if used := [*(["times"] if self.drift else []), *self.user_blocks, *item_blocks]:
            self.record(used="+".join(used))

    def predict(self, users: np.ndarray, items: np.ndarray, times: np.ndarray | None = None) -> np.ndarray:
        predictions = super().predict(users, items)
        if self.drift and times is not None:
            # The fit has shrunk its own misses below the noise, and their drift with them.
            predictions += np.clip(self.noise / self.drift.mean_square, 1, 2) * self.drift.predict(users, times)
        return predictions

    def fold_in(self, given: Ratings) -> None:
        """A new user's row is its conditional mean under each kept sample, with a typical user's noise."""
        new = np.flatnonzero(given.user_counts)
        rows = Rows.of(given, self.standardised(given)).without_empty()
        rated_items, columns = np.unique(rows.columns, return_inverse=True)
        rows = rows._replace(columns=columns.astype(np.uint32))
        rated = given.matrix(np.ones(len(given), np.float32))[new][:, self.sampled_items]
        features = [block[new] for block in self.user_blocks.values()]
        for sample, prior in enumerate(self.user_priors):
            kept = self.item_rows[rated_items, self._columns(sample)]
            items = as_table(kept[:, -1], kept[:, 1:-1], np.zeros(len(kept)))
            means = conditional_means(rows, items, self.usual_trust, prior.means(rated, features), prior.precisions)
            self.user_rows[:, self._columns(sample)][new, :-1] = means / len(self.user_priors)
        if self.drift:
            self.drift.fold_in(given)

    def for_new_users(self, given: Ratings) -> Algorithm:
        """Somebody is waiting, so it averages only some of the samples."""
        samples = self._some_samples()
        if self._fewer_item_rows is None:
            self._fewer_item_rows = as_table(*(self.item_rows[:, self._columns(sample)] for sample in samples))
        rows = table(given.n_users, self._fewer_item_rows.shape[1])
        rows[:, [self._columns(place).stop - 1 for place in range(len(samples))]] = 1 / len(samples)
        twin = self.with_users(rows)
        twin.item_rows, twin.user_priors = self._fewer_item_rows, [self.user_priors[sample] for sample in samples]
        twin.user_blocks = {name: csr_array((given.n_users, old.shape[1])) for name, old in self.user_blocks.items()}
        twin.drift = None  # it is the same for all of a user's items, and lists leave it out
        twin.fold_in(given)
        return twin

    def latent_factors(self) -> LatentFactors:
        """Each sample has axes of its own, so these are the `rank` leading ones of the samples' mean product."""
        from scipy.sparse.linalg import aslinearoperator, svds

        columns = np.arange(len(self.user_priors) * (self.rank + 2)).reshape(-1, self.rank + 2)[:, 1:-1].ravel()
        users, items = self.unit * self.user_rows[:, columns], self.item_rows[:, columns]
        if min(len(users), len(items)) <= self.rank:
            left, sizes, right = np.linalg.svd(users @ items.T, full_matrices=False)
        else:
            left, sizes, right = svds(aslinearoperator(users) @ aslinearoperator(items.T), self.rank, random_state=0)
        order = np.argsort(-sizes)
        return LatentFactors((left * sizes)[:, order], right.T[:, order])

    def item_vectors(self) -> np.ndarray:
        return np.hstack([self.item_rows[:, self._columns(sample)][:, 1:-1] for sample in self._some_samples()])

    def _some_samples(self) -> range:
        return range(0, len(self.user_priors), len(self.user_priors) // _SOME_SAMPLES + 1)

    def _misses(self, ratings: Ratings) -> np.ndarray:
        return ratings.values - super().predict(ratings.users, ratings.items)

    def _blocks(self, features: Any, counts: np.ndarray) -> dict[str, Any]:
        return feature_blocks(features, _BINS, basis=counts > 0) if self.features and features is not None else {}

    def _sides(self, train: Ratings, user_features: list, item_features: list) -> tuple[Side, Side]:
        values = self.standardised(train)
        by_user, by_item = Rows.of(train, values), Rows.of(train, values, by_item=True)

        def side(number: int, rows: Rows, members: Rows, features: list) -> Side:
            rng = np.random.default_rng([self.seed, number])
            return Side(rows, RowPrior(rows.counts, members if self.evidence else None, self.rank + 1, rng, features))

        return side(0, by_user, by_item, user_features), side(1, by_item, by_user, item_features)

    def _sweep(self, users: Side, items: Side, number: int, renew_effects: bool) -> None:
        overshoot = _OVERSHOOT if number >= _CALM_SWEEPS else 0.0
        each(lambda side: side.prepare(renew_effects), (users, items))
        items.draw(users, overshoot)
        users.draw(items, overshoot)
        users.draw_trust(items)

    def _kept_sweeps(self, train: Ratings, sweeps: int) -> range:
        sample_bytes = 4 * (self.rank + 1 + LANES) * (train.n_users + 2 * train.n_items)
        room = max(1, self.memory_mb * 2**20 // sample_bytes)
        burn_in = int(sweeps * _BURN_IN)
        return range(sweeps - 1, burn_in - 1, (burn_in - sweeps) // room)

    def _columns(self, sample: int) -> slice:
        return slice(sample * (self.rank + 2), (sample + 1) * (self.rank + 2))

    def _keep(self, sample: int, samples: int, users: np.ndarray, items: np.ndarray) -> None:
        """Samples lie side by side as (b_u, p_u, 1) / samples and (1, q_i, b_i): one product averages them."""
        user_part = np.ones((len(users), self.rank + 2), np.float32)
        user_part[:, :-1] = users[:, : self.rank + 1]
        self.user_rows[self.sampled_users, self._columns(sample)] = user_part / samples
        item_part = np.ones((len(items), self.rank + 2), np.float32)
        item_part[:, 1:-1] = items[:, 1 : self.rank + 1]
        item_part[:, -1] = items[:, 0]
        self.item_rows[self.sampled_items, self._columns(sample)] = item_part
