"""Matrix factorisation by stochastic gradient descent."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

import numpy as np

from bench import Count, LatentFactors, NonNegative, Range, Ratings
from bench.toolkit.biases import Biases
from bench.toolkit.factors import FIRST_FACTOR, ITEM_BIAS, USER_BIAS, FactorModel, biased_table
from bench.toolkit.sgd import Steps, descend
from bench.toolkit.validation import Validation

# The error pauses between learning the biases and learning the factors, so patience must be long.
_MAX_EPOCHS, _PATIENCE = 100, 12
_LEAST_GAIN = 5e-5
_START_NOISE = 0.05
_BIAS_STEP = 0.08  # of the factors' step: the biases start close to where they will end


@dataclass
class SgdMF(FactorModel):
    """Biased matrix factorisation by SGD on the observed cells, stopped early on validation data.

    m + b_u + b_i + p_u . q_i, on ratings divided by their standard deviation, so that `step` and
    `regularisation` suit any scale. `epochs` runs exactly so many; `bias=false` is the plain p_u . q_i.
    """

    rank: Count = 62
    epochs: Count | None = None
    step: NonNegative = 0.025
    regularisation: NonNegative = 0.07
    bias: bool = True

    space = {
        "rank": Range(6, 200, log=True),
        "step": Range(0.005, 0.08, log=True),
        "regularisation": Range(0.01, 0.4, log=True),
    }

    def fit(self, train: Ratings) -> None:
        self.epochs_run = self.epochs or self._best_epoch(train.validation(self.seed))
        self._start(train)
        for _ in islice(self._descend(train, learn_items=True), self.epochs_run):
            pass
        self.record(epochs=self.epochs_run)

    def fold_in(self, given: Ratings) -> None:
        for _ in islice(self._descend(given, learn_items=False), self.epochs_run):
            pass

    def latent_factors(self) -> LatentFactors:
        return self.biased_factors(self.rank)

    def _best_epoch(self, validation: Validation) -> int:
        self._start(validation.train)
        best, lowest = 1, np.inf
        for epoch in islice(self._descend(validation.train, learn_items=True), _MAX_EPOCHS):
            loss = validation.loss(self)
            if loss + _LEAST_GAIN * abs(loss) < lowest:
                best, lowest = epoch, loss
            elif epoch - best >= _PATIENCE:
                break
        return best

    def _start(self, train: Ratings) -> None:
        rng = np.random.default_rng(self.seed)
        self.centre, self.unit = train.mean, train.spread
        self.user_rows = biased_table(train.user_counts, self.rank, ITEM_BIAS, 0, rng)
        self.item_rows = biased_table(train.item_counts, self.rank, USER_BIAS, _START_NOISE, rng)
        if self.bias:
            # Steps alone would never carry the bias of a user with few ratings far enough.
            biases = Biases.fit(train, user_damping=3, item_damping=3, sweeps=2)
            self.user_rows[:, USER_BIAS] = biases.user / self.unit
            self.item_rows[:, ITEM_BIAS] = biases.item / self.unit
        else:
            # The first factor starts by carrying the mean, which would otherwise take many epochs.
            self.centre, self.unit = 0.0, max(train.spread, abs(train.mean) / 4)
            level = train.mean / self.unit
            self.user_rows[:, FIRST_FACTOR] = abs(level) ** 0.5
            self.item_rows[:, FIRST_FACTOR] += np.sign(level) * abs(level) ** 0.5

    def _descend(self, ratings: Ratings, learn_items: bool) -> Iterator[int]:
        steps = Steps(self.step, self.step * _BIAS_STEP if self.bias else 0.0, self.regularisation, learn_items)
        rng = np.random.default_rng([self.seed, 1])
        return descend(ratings, self.standardised(ratings), self.user_rows, self.item_rows, steps, rng)
