"""Matrix factorisation by stochastic gradient descent."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

import numpy as np

from bench import Range, Ratings
from bench.core.parameters import Count, NonNegative
from bench.toolkit.biases import Biases
from bench.toolkit.factors import FIRST_FACTOR, ITEM_BIAS, USER_BIAS, FactorModel, Rows, biased_table, dot
from bench.toolkit.kernel import kernel
from bench.toolkit.lanes import LANES, load, load_one, splat, store, table
from bench.toolkit.threads import each, even_cuts

# The error pauses between learning the biases and learning the factors, so patience must be long.
_MAX_EPOCHS, _PATIENCE = 100, 12
_START_NOISE = 0.05
_BIAS_STEP = 0.08  # of the factors' step: the biases start close to where they will end
# In standard deviations. It keeps one wild rating from throwing its rows out of range.
_MAX_ERROR = np.float32(5)
_USER_STEP, _USER_KEEP, _ITEM_STEP, _ITEM_KEEP = range(4)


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
        self.epochs_run = self.epochs or self._best_epoch(*train.holdout(self.seed))
        self._start(train)
        for _ in islice(self._descend(train, learn_items=True), self.epochs_run):
            pass
        self.record(epochs=self.epochs_run)

    def fold_in(self, given: Ratings) -> None:
        for _ in islice(self._descend(given, learn_items=False), self.epochs_run):
            pass

    def _best_epoch(self, train: Ratings, validation: Ratings) -> int:
        self._start(train)
        best, lowest = 1, np.inf
        for epoch in islice(self._descend(train, learn_items=True), _MAX_EPOCHS):
            error = np.square(self.predict(validation.users, validation.items) - validation.values).sum()
            if error < lowest * (1 - 1e-4):
                best, lowest = epoch, error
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
            self.user_rows[:, USER_BIAS], self.item_rows[:, ITEM_BIAS] = (
                biases.user / self.unit,
                biases.item / self.unit,
            )
        else:
            # The first factor starts by carrying the mean, which would otherwise take many epochs.
            self.centre, self.unit = 0.0, max(train.spread, abs(train.mean) / 4)
            level = train.mean / self.unit
            self.user_rows[:, FIRST_FACTOR] = abs(level) ** 0.5
            self.item_rows[:, FIRST_FACTOR] += np.sign(level) * abs(level) ** 0.5

    def _rates(self, learn_items: bool) -> np.ndarray:
        """The first eight columns' step and decay, for users and for items. Constant columns have neither."""
        rates = table(4, LANES)
        rates[[_USER_STEP, _ITEM_STEP], FIRST_FACTOR:] = self.step
        rates[_USER_STEP, USER_BIAS] = rates[_ITEM_STEP, ITEM_BIAS] = self.step * _BIAS_STEP * self.bias
        rates[_ITEM_STEP] *= learn_items
        rates[[_USER_KEEP, _ITEM_KEEP]] = 1 - self.regularisation * rates[[_USER_STEP, _ITEM_STEP]]
        return rates

    def _descend(self, ratings: Ratings, learn_items: bool) -> Iterator[int]:
        """Yield after each epoch. Threads own disjoint blocks of users and items, so nothing races."""
        rng, rates = np.random.default_rng([self.seed, 1]), self._rates(learn_items)
        rows = Rows.of(ratings, self.standardised(ratings))
        blocks = 2 if len(ratings) < 2**21 else 8
        user_cuts = even_cuts(ratings.user_counts, blocks)
        starts = np.empty((blocks + 1, ratings.n_users), np.int64)
        _find_block_starts(rows, even_cuts(ratings.item_counts, blocks), starts)
        groups = np.split(np.arange(ratings.n_users), user_cuts[1:-1])

        def visit(block: tuple[int, int]) -> None:
            users, (first, last) = groups[block[0]], starts[block[1] : block[1] + 2]
            _update(users, first, last, rows, self.user_rows, self.item_rows, rates, epoch)

        for epoch in range(1, 2**31):
            for group in groups:
                rng.shuffle(group)
            for shift in rng.permutation(blocks).tolist():
                pairs = [(block, (block + shift) % blocks) for block in range(blocks)]
                # In this order a thread tends to stay with its part of the larger table, which stays in its cache.
                each(visit, sorted(pairs, key=lambda pair: pair[ratings.n_items > ratings.n_users]))
            yield epoch


@kernel
def _find_block_starts(rows: Rows, item_cuts: np.ndarray, starts: np.ndarray) -> None:
    for user in range(starts.shape[1]):
        n = rows.starts[user]
        for block in range(len(item_cuts)):
            while n < rows.starts[user + 1] and rows.columns[n] < item_cuts[block]:
                n += 1
            starts[block, user] = n


@kernel
def _update(
    users: np.ndarray,
    first: np.ndarray,
    last: np.ndarray,
    rows: Rows,
    user_rows: np.ndarray,
    item_rows: np.ndarray,
    rates: np.ndarray,
    epoch: int,
) -> None:
    items, values = rows.columns, rows.values
    # Past the first eight columns there are only factors, whose rates are all the same.
    user_step, user_keep = (load_one(rates, _USER_STEP, FIRST_FACTOR), load_one(rates, _USER_KEEP, FIRST_FACTOR))
    item_step, item_keep = (load_one(rates, _ITEM_STEP, FIRST_FACTOR), load_one(rates, _ITEM_KEEP, FIRST_FACTOR))
    for user in users:
        count = last[user] - first[user]
        # Each visit starts elsewhere in the user's ratings, so that no item is always the latest.
        n = first[user] + (user + 1) * epoch * 2654435761 % max(count, 1)
        for _ in range(count):
            n = n + 1 if n + 1 < last[user] else first[user]
            item = items[n]
            miss = values[n] - dot(user_rows, user, item_rows, item)
            error = splat(min(max(miss, -_MAX_ERROR), _MAX_ERROR))
            p, q = load(user_rows, user, 0), load(item_rows, item, 0)
            store(user_rows, user, 0, load(rates, _USER_KEEP, 0) * p + load(rates, _USER_STEP, 0) * error * q)
            store(item_rows, item, 0, load(rates, _ITEM_KEEP, 0) * q + load(rates, _ITEM_STEP, 0) * error * p)
            user_pull, item_pull = user_step * error, item_step * error
            for block in range(1, user_rows.shape[1] // LANES):
                f = block * LANES
                p, q = load(user_rows, user, f), load(item_rows, item, f)
                store(user_rows, user, f, user_keep * p + user_pull * q)
                store(item_rows, item, f, item_keep * q + item_pull * p)
