"""Safak Ozkan's matrix factorisation with cross features."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

import numpy as np

from bench import Algorithm, Count, LatentFactors, NonNegative, Range, Ratings
from bench.toolkit.adam import Adam, Gradient, catch_up, chain, descend
from bench.toolkit.biases import damped_mean
from bench.toolkit.cross import HIGH, LOW, Model, Pass, run_pass
from bench.toolkit.factors import cosines
from bench.toolkit.lanes import table
from bench.toolkit.rows import checked_codes
from bench.toolkit.threads import each, one_blas_thread

_HIS_BATCH = 16384
_STEPS_PER_EPOCH = 8  # at the least
_PART = 4096  # ratings in one thread's task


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

    family = "svd"
    recipe_of = "Ozkan"
    space = {"rank": Range(2, 40, log=True), "epochs": Range(1, 20), "penalty": Range(1e-4, 1, log=True)}

    def fit(self, train: Ratings) -> None:
        for _ in self.fit_by_epoch(train):
            pass

    def fit_by_epoch(self, train: Ratings) -> Iterator[int]:
        """Fit, pausing after each epoch so that a learning curve can be drawn."""
        self.start(train)
        return self._descend(train, learn_all=True)

    def fold_in(self, given: Ratings) -> None:
        self._draw_rows(np.flatnonzero(given.user_counts))
        for _ in self._descend(given, learn_all=False):
            pass

    def item_similarities(self, items: np.ndarray, n_items: int) -> np.ndarray:
        vectors = self.factors[self.n_users :]
        return cosines(vectors - vectors.mean(axis=0), items)

    def latent_factors(self) -> LatentFactors:
        """Its prediction is more than their product: see the formula."""
        return LatentFactors(self.factors[: self.n_users, : self.rank], self.factors[self.n_users :, : self.rank])

    def start(self, train: Ratings) -> None:
        k = self.rank
        self.rng = np.random.default_rng(self.seed)
        self.n_users, self.n_items = train.n_users, train.n_items
        self.low = train.scale[0]
        self.unit = (train.scale[1] - train.scale[0]) / (HIGH - LOW)
        self.factors = table(self.n_users + self.n_items, k)
        self.shared = table(k + 1, k)  # X, then w
        is_his_start = self.init == "ozkan"
        self.level = float(np.sqrt(self.mapped(train).mean() / k)) if is_his_start else 0.0
        self.spread = 0.2 if is_his_start else 0.05
        self.factors[:, :k] = self.level
        self.known = np.zeros(len(self.factors), bool)
        self._draw_rows(np.flatnonzero(np.concatenate([train.user_counts, train.item_counts])))
        if self.cross and is_his_start:
            self.shared[:k, :k] = self.rng.normal(-1 / k, 0.2, (k, k))

    def _draw_rows(self, rows: np.ndarray) -> None:
        self.factors[rows, : self.rank] = self.rng.normal(self.level, self.spread, (len(rows), self.rank))
        self.known[rows] = True

    def mapped(self, ratings: Ratings) -> np.ndarray:
        return (LOW + (ratings.values - self.low) / (self.unit or 1)).astype(np.float32)

    def model(self) -> Model:
        k = self.rank
        mixing = np.eye(self.factors.shape[1], dtype=np.float32)
        mixing[:k] += self.shared[:k]
        return Model(self.factors, mixing, float(self.shared[k, 0]), self.sigmoid)

    def predict(self, users: np.ndarray, items: np.ndarray) -> np.ndarray:
        users = checked_codes(users, self.n_users)
        items = checked_codes(items, self.n_items) + self.n_users
        model = self.model()
        out = np.zeros(len(users), np.float32)

        def fill(start: int) -> None:
            part = slice(start, start + _PART)
            slopes = np.empty((2, len(out[part]), len(model.mixing)), np.float32)
            out[part] = run_pass(model, users[part], items[part], out[part], *slopes).predictions

        with one_blas_thread():
            each(fill, range(0, len(users), _PART))
        if not np.isfinite(out).all():
            raise FloatingPointError("the fit diverged")
        # A row that was never trained is still its start.
        return np.where(self.known[users] & self.known[items], self.low + (out - LOW) * np.float64(self.unit), np.nan)

    def _descend(self, ratings: Ratings, learn_all: bool) -> Iterator[int]:
        size = min(self.batch or int(np.clip(len(ratings) // _STEPS_PER_EPOCH, 1, _HIS_BATCH)), len(ratings))
        descent = Descent(self, ratings, size, learn_all)
        order = self.rng.permutation(len(ratings))
        descent.columns = [column.take(order) for column in descent.columns]
        del order
        for epoch in range(1, self.epochs + 1):
            with one_blas_thread():
                for start in self.rng.permutation(np.arange(0, len(ratings), size)).tolist():
                    descent.step(*(column[start : start + size] for column in descent.columns))
            descent.settle()
            yield epoch


class Descent:
    """Mini-batch gradient steps on a started CrossMF. Without `learn_all`, only users' rows move."""

    def __init__(self, owner: CrossMF, ratings: Ratings, batch: int, learn_all: bool = True):
        self.owner, self.batch, self.learn_all = owner, batch, learn_all
        self.steps = 0
        values = owner.mapped(ratings)
        self.columns = [ratings.users.astype(np.uint32), (ratings.items + owner.n_users).astype(np.uint32), values]
        user_means = damped_mean(ratings.users, values, ratings.user_counts)
        item_means = damped_mean(ratings.items, values, ratings.item_counts)
        self.means = np.concatenate([user_means, item_means])
        # Each has the users' part of a batch, and then the items'.
        self.slopes = table(2 * batch, owner.factors.shape[1])
        self.links = np.empty(2 * batch, np.int32)
        self.touched = np.empty((2, batch), np.uint32)
        self.heads = np.full(len(owner.factors), -1, np.int32)
        all_steps = owner.epochs * math.ceil(len(ratings) / batch)
        is_plain = owner.optimiser == "sgd"
        self.rows = Adam.of(owner.factors, owner.step, all_steps, is_plain)
        self.shared = Adam.of(owner.shared, owner.step, all_steps, is_plain)

    def step(self, users: np.ndarray, items: np.ndarray, values: np.ndarray) -> None:
        owner, k = self.owner, self.owner.rank
        touched = {}
        # Threads are not worth waking for a small batch.
        spread = each if len(values) > _PART else lambda work, tasks: [work(task) for task in tasks]

        def prepare(side: int) -> None:
            count = chain((users, items)[side], side * self.batch, self.heads, self.links, self.touched[side])
            touched[side] = self.touched[side, :count]
            catch_up(self.rows, touched[side], self.steps)

        spread(prepare, (0, 1) if self.learn_all else (0,))
        passes = self._passes(users, items, values)
        squared_error = sum(part.squared_error for part in passes)
        weight = 1 / max((squared_error * len(values)) ** 0.5, 1e-12)  # d RMSE / d (half the squared error)
        pull = table(1, k)
        pull[0, :k] = 2 * owner.penalty / (len(values) * k)
        self.steps += 1
        gradient = Gradient(self.heads, self.links, self.slopes, weight, pull, self.means)
        halves = [half for rows in touched.values() for half in np.split(rows, [len(rows) // 2])]
        spread(lambda rows: descend(self.rows, rows, self.steps, gradient), halves)
        if self.learn_all:
            self._step_shared(passes, weight, pull)

    def settle(self) -> None:
        catch_up(self.rows, np.arange(len(self.heads), dtype=np.uint32), self.steps)

    def _passes(self, users: np.ndarray, items: np.ndarray, values: np.ndarray) -> list[Pass]:
        model = self.owner.model()
        passes = {}

        def run(start: int) -> None:
            part = slice(start, min(start + _PART, len(values)))
            slopes = self.slopes[part], self.slopes[self.batch :][part]
            passes[start] = run_pass(model, users[part], items[part], values[part], *slopes)

        each(run, range(0, len(values), _PART))
        return [passes[start] for start in sorted(passes)]

    def _step_shared(self, passes: list[Pass], weight: float, pull: np.ndarray) -> None:
        """X and w are rows like any other, each with a chain of one."""
        owner, k = self.owner, self.owner.rank
        slopes = np.zeros_like(owner.shared)
        if owner.cross is True:
            slopes[:k] = weight * sum(part.mixing_slope[:k] for part in passes) + pull * owner.shared[:k]
        if owner.squared:
            slopes[k, 0] = weight * sum(part.squared_slope for part in passes)
        rows = np.arange(k + 1, dtype=np.uint32)
        ends = np.full(k + 1, -1, np.int32)
        gradient = Gradient(rows.astype(np.int32), ends, slopes, 1.0, np.zeros_like(pull), np.zeros(k + 1))
        descend(self.shared, rows, self.steps, gradient)
