"""Alternating least squares on explicit ratings."""

from dataclasses import dataclass

import numpy as np

from bench import Algorithm, Count, LatentFactors, NonNegative, Range, Ratings
from bench.toolkit.factors import FIRST_FACTOR, ITEM_BIAS, USER_BIAS, FactorModel, biased_table
from bench.toolkit.lanes import table
from bench.toolkit.ridge import Ridge
from bench.toolkit.rows import Rows

_BIAS_DAMPING = 4.0
_PRIOR_RATINGS = 140  # holds short rows more firmly than a penalty in proportion to n would


@dataclass
class ALS(FactorModel):
    """Biased matrix factorisation by alternating least squares.

    m + b_u + b_i + p_u . q_i on standardised ratings. A row with n ratings pays
    regularisation x (n + 140) x |factors|^2, and each sweep improves it by `steps` of conjugate gradients.
    """

    rank: Count = 30
    epochs: Count = 15
    regularisation: NonNegative = 0.045
    steps: Count = 2

    space = {"rank": Range(4, 128, log=True), "regularisation": Range(0.01, 0.2, log=True)}

    def fit(self, train: Ratings) -> None:
        rng = np.random.default_rng(self.seed)
        self.centre, self.unit = train.mean, train.spread
        self.user_rows = biased_table(train.user_counts, self.rank, ITEM_BIAS, 0, rng)
        self.item_rows = biased_table(train.item_counts, self.rank, USER_BIAS, 0.1, rng)
        users = self._regressions(train, of_items=False)
        items = self._regressions(train, of_items=True)
        for _ in range(self.epochs):
            users.improve(self.steps)
            items.improve(self.steps)

    def fold_in(self, given: Ratings) -> None:
        self._regressions(given, of_items=False).improve(self.rank + 1)

    def for_new_users(self, given: Ratings) -> Algorithm:
        twin = self.with_users(table(given.n_users, FIRST_FACTOR + self.rank))
        twin.user_rows[:, ITEM_BIAS] = 1
        twin.fold_in(given)
        return twin

    def latent_factors(self) -> LatentFactors:
        return self.biased_factors(self.rank)

    def _regressions(self, ratings: Ratings, of_items: bool) -> Ridge:
        rows = Rows.of(ratings, self.standardised(ratings), by_item=of_items)
        penalties = self.regularisation * (rows.counts + _PRIOR_RATINGS)
        if of_items:
            return Ridge(rows, self.item_rows, self.user_rows, self.rank, penalties, ITEM_BIAS, _BIAS_DAMPING)
        return Ridge(rows, self.user_rows, self.item_rows, self.rank, penalties, USER_BIAS, _BIAS_DAMPING)
