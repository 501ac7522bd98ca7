"""Safak Ozkan's matrix factorisation with cross features."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

import numpy as np

from bench import Algorithm, Range, Ratings
from bench.parameters import Count, NonNegative
from bench.toolkit.biases import damped_mean
from bench.toolkit.factors import checked_codes
from bench.toolkit.lanes import table
from bench.toolkit.threads import each

from ._cross import HIGH, LOW, Model, Slopes, adam, forward_backward, gather_gradient

_HIS_BATCH, _STEPS_PER_EPOCH, _PART = 16384, 8, 4096


@dataclass
class CrossMF(Algorithm):
    """Ozkan's model: a factor product with a learned cross matrix, through a sigmoid, trained by Adam.

    z = u . v + u' X v + w sum (u_f v_f)^2, and the prediction is low + (high - low) sigmoid(z). The loss
    is the batch's RMSE plus penalty x (|u - user's mean|^2 + |v - item's mean|^2 + |X|^2) / (batch x rank).
    `batch` is his 16,384, or an eighth of the ratings where that is less. `init=small` starts near zero,
    and `cross=fixed` keeps X at its start.
    """

    rank: Count = 10
    epochs: Count = 10
    cross: bool | Literal["fixed"] = True
    squared: bool = False
    sigmoid: bool = True
    penalty: NonNegative = 0.001
    step: NonNegative = 0.01
    batch: Count | None = None
    init: Literal["ozkan", "small"] = "ozkan"
    optimiser: Literal["adam", "sgd"] = "adam"

    space = {"rank": Range(2, 40, log=True), "epochs": Range(1, 20), "penalty": Range(1e-4, 1, log=True)}

    def fit(self, train: Ratings) -> None:
        for _ in self.fit_by_epoch(train):
            pass

    def fit_by_epoch(self, train: Ratings) -> Iterator[int]:
        """Fit, pausing after each epoch so that a learning curve can be drawn."""
        self.start(train)
        return self._descend(train, learn_all=True)

    def fold_in(self, given: Ratings) -> None:
        for _ in self._descend(given, learn_all=False):
            pass

    def start(self, train: Ratings) -> None:
        self.rng, k = np.random.default_rng(self.seed), self.rank
        self.n_users, self.n_items, self.low = train.n_users, train.n_items, train.scale[0]
        self.unit = (train.scale[1] - train.scale[0]) / (HIGH - LOW)
        self.factors, self.shared = table(self.n_users + self.n_items, k), table(k + 1, k)  # X, then w
        his, level = self.init == "ozkan", np.sqrt(self.mapped(train).mean() / k)
        self.factors[:, :k] = self.rng.normal(level * his, 0.2 if his else 0.05, (len(self.factors), k))
        if self.cross and his:
            self.shared[:k, :k] = self.rng.normal(-1 / k, 0.2, (k, k))
        self.known = np.concatenate([train.user_counts, train.item_counts]) > 0

    def mapped(self, ratings: Ratings) -> np.ndarray:
        return (LOW + (ratings.values - self.low) / (self.unit or 1)).astype(np.float32)

    def model(self) -> Model:
        k = self.rank
        mixing, transposed = np.zeros((2, k, self.factors.shape[1]), np.float32)
        mixing[:, :k] = self.shared[:k, :k] + np.eye(k, dtype=np.float32)
        transposed[:, :k] = mixing[:, :k].T
        return Model(self.factors, mixing, transposed, float(self.shared[k, 0]), self.sigmoid)

    def predict(self, users: np.ndarray, items: np.ndarray) -> np.ndarray:
        users, items = checked_codes(users, self.n_users), checked_codes(items, self.n_items) + self.n_users
        model, out = self.model(), np.zeros(len(users), np.float32)

        def fill(start: int) -> None:
            part = slice(start, start + _PART)
            forward_backward(model, users[part], items[part], out[part].copy(), out[part], _slopes(_PART, self.rank))

        each(fill, range(0, len(users), _PART))
        if not np.isfinite(out).all():
            raise FloatingPointError("the fit diverged")
        # A row that was never trained is still its random start.
        return np.where(self.known[users] & self.known[items], self.low + (out - LOW) * np.float64(self.unit), np.nan)

    def _descend(self, ratings: Ratings, learn_all: bool) -> Iterator[int]:
        self.known[: self.n_users] |= ratings.user_counts > 0
        size = self.batch or int(np.clip(len(ratings) // _STEPS_PER_EPOCH, 1, _HIS_BATCH))
        descent, order = (
            Descent(self, ratings, min(size, len(ratings)), learn_all),
            self.rng.permutation(len(ratings)),
        )
        columns = [column[order] for column in descent.columns]
        del order
        for epoch in range(1, self.epochs + 1):
            for start in self.rng.permutation(np.arange(0, len(ratings), size)).tolist():
                descent.step(*(column[start : start + size] for column in columns))
            yield epoch


def _slopes(ratings: int, rank: int) -> Slopes:
    return Slopes(table(ratings, rank), table(ratings, rank), table(rank, rank), np.zeros(2))


class Descent:
    """Mini-batch gradient steps on a started CrossMF. Without `learn_all`, only users' rows move."""

    def __init__(self, owner: CrossMF, ratings: Ratings, batch: int, learn_all: bool = True):
        self.owner, self.learn_all, self.steps = owner, learn_all, 0
        values, k = owner.mapped(ratings), owner.rank
        self.columns = (ratings.users.astype(np.uint32), (ratings.items + owner.n_users).astype(np.uint32), values)
        sides = (ratings.users, ratings.user_counts), (ratings.items, ratings.item_counts)
        self.means = np.concatenate([damped_mean(codes, values, counts) for codes, counts in sides])
        self.slopes, self.predictions, self.pull = _slopes(batch, k), np.empty(batch, np.float32), table(1, k)
        # The gradient and Adam's two moments.
        self.row_state, self.shared_state = (
            [table(len(t), k) for _ in range(3)] for t in (owner.factors, owner.shared)
        )
        rows = len(owner.factors) if learn_all else owner.n_users
        cuts = np.linspace(0, rows, 2 if rows < 2**14 else 5).astype(int).tolist()
        self.spans = list(zip(cuts, cuts[1:], strict=False))

    def step(self, users: np.ndarray, items: np.ndarray, values: np.ndarray) -> None:
        weight = self.backward(users, items, values)
        self.steps += 1

        def move_rows(span: tuple[int, int]) -> None:
            self.add_row_gradients(users, items, weight, *span)
            self._move(self.owner.factors, self.row_state, *span)

        each(move_rows, self.spans)
        if self.learn_all:
            self._move(self.owner.shared, self.shared_state, 0, len(self.owner.shared))

    def backward(self, users: np.ndarray, items: np.ndarray, values: np.ndarray) -> float:
        """Find each rating's slopes and the gradient of X and w. Returns d RMSE / d (half the squared error)."""
        owner, model, k = self.owner, self.owner.model(), self.owner.rank
        starts = range(0, len(values), _PART)
        # Without cross features the slope of X has no rows, and costs nothing.
        mixing, sums = (
            np.zeros((len(starts), k * (owner.cross is True), self.pull.shape[1]), np.float32),
            np.zeros((len(starts), 2)),
        )

        def run(n: int) -> None:
            part = slice(starts[n], starts[n] + _PART)
            slopes = Slopes(self.slopes.users[part], self.slopes.items[part], mixing[n], sums[n])
            forward_backward(model, users[part], items[part], values[part], self.predictions[part], slopes)

        each(run, range(len(starts)))
        errors, squared_slope = sums.sum(axis=0).tolist()
        weight, gradient = 1 / max((errors * len(values)) ** 0.5, 1e-12), self.shared_state[0]
        self.pull[0, :k] = 2 * owner.penalty / (len(values) * k)
        if owner.cross is True:
            gradient[:k] = weight * mixing.sum(axis=0) + self.pull * owner.shared[:k]
        gradient[k, 0] = weight * squared_slope * owner.squared
        return weight

    def add_row_gradients(self, users: np.ndarray, items: np.ndarray, weight: float, first: int, last: int) -> None:
        rest = weight, self.owner.factors, self.means, self.pull, first, last, self.row_state[0]
        if first < self.owner.n_users:
            gather_gradient(users, self.slopes.users, *rest)
        if last > self.owner.n_users:
            gather_gradient(items, self.slopes.items, *rest)

    def _move(self, values: np.ndarray, state: list[np.ndarray], first: int, last: int) -> None:
        if self.owner.optimiser == "adam":
            unbiased = (1 - 0.999**self.steps) ** 0.5 / (1 - 0.9**self.steps)
            adam(values, *state, self.owner.step * unbiased, first, last)
        else:
            values[first:last] -= self.owner.step * state[0][first:last]
            state[0][first:last] = 0
