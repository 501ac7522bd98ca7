"""The implicit library's ALS: as it is on interactions, and on ratings made to answer on their scale."""

import copy
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy.sparse import csr_array, csr_matrix

from bench import Count, LatentFactors, NonNegative, Range, Ratings
from bench.toolkit.biases import damped_mean
from bench.toolkit.factors import FactorModel, as_table, products
from bench.toolkit.likes import without_empty
from bench.toolkit.ranking import Ladder, ProfileRanker, Scorer, climb
from bench.toolkit.sparse import rows_of, times_dense
from bench.toolkit.threads import one_blas_thread, thread_limit
from bench.toolkit.validation import Validation

_ON_RATINGS: dict[str, Any] = {"rank": 16, "epochs": 10, "regularisation": 10.0, "alpha": 2.0}
_LADDERS = {
    "alpha": Ladder([0, 1, 2, 5, 10, 20, 50], 10),
    "regularisation": Ladder([0.3, 1, 3, 10, 30, 100, 300], 30),
}
_EPOCHS, _EPOCHS_IN_TRIAL = 15, 4
_MOST_WORK = 1.2e10  # in an epoch
_SOLVER_STEPS = 8


@dataclass
class ImplicitALS(FactorModel, ProfileRanker):
    """The implicit library's ALS (Hu, Koren and Volinsky, 2008), a ranker. Judge it with --top.

    An interaction has confidence 1 + alpha x what it counts for in its user's profile, and the settings that are not
    typed are chosen on validation data.

    A rating at or above the mean is a like and one below it a dislike, with confidence 1 + alpha x |r - m| / spread;
    the settings default to rank 16, 10 epochs, regularisation 10 and alpha 2. Scores say only how a user orders the
    items, so a rating is m + a x the user's mean offset + b x the user's standardised score. a and b are fitted on a
    validation slice, since scores of the cells that the model was fitted to are inflated.
    """

    rank: Count | None = None
    epochs: Count | None = None
    regularisation: NonNegative | None = None
    alpha: NonNegative | None = None

    ranker = True
    space = {"rank": Range(4, 256, log=True), "regularisation": Range(0.1, 200, log=True), "alpha": Range(0, 30)}

    def fit(self, train: Ratings) -> None:
        self.mean, self.spread, self.implicit = train.mean, train.spread, train.implicit
        super().fit(train)
        self.weights = np.zeros(2) if train.implicit else self._calibration(train)
        self.centre, self.item_rows = self.mean, as_table(np.ones(train.n_items), self.factors.centred_items)
        self.user_rows = self._calibrated(train)

    def choose(self, train: Ratings) -> dict[str, Any]:
        if not train.implicit or None not in (self.rank, self.regularisation, self.alpha):
            return {}
        trial = self.trial(train)

        def score(**settings: Any) -> float:
            factors = Factors(trial.likes, **settings, epochs=_EPOCHS_IN_TRIAL, seed=self.seed)
            return trial.score_users(factors.of_trained)

        rows = np.count_nonzero(train.user_counts) + np.count_nonzero(train.item_counts)
        ranks = [r for r in (8, 16, 32, 64, 128, 256) if r == 8 or rows * r**2 + 4 * len(train) * r <= _MOST_WORK]
        return climb(score, {"rank": Ladder(ranks, min(64, ranks[-1]))} | _LADDERS, self.chosen, standard_errors=0)

    def scorer(self, train: Ratings) -> Scorer:
        self.factors = Factors(self.profiles, **self._settings(), seed=self.seed)
        return self.factors

    def trial_scorer(self, rest: Ratings) -> Scorer:
        return Factors(self.profiles, **self._settings() | {"epochs": _EPOCHS_IN_TRIAL}, seed=self.seed)

    def matrix_of(self, ratings: Ratings, weights: np.ndarray) -> csr_array:
        if self.implicit:
            return ratings.matrix(weights.astype(np.float32))
        gaps = (ratings.values - self.mean) / self.spread
        return ratings.matrix((np.where(gaps == 0, 1e-20, gaps) * weights).astype(np.float32))  # a zero would be lost

    def asks_for_lists(self, train: Ratings) -> bool:
        return train.implicit or train.question.top > 0

    def fold_in(self, given: Ratings) -> None:
        super().fold_in(given)
        new = np.flatnonzero(given.user_counts)
        self.factors.users[new] = self.factors.solved(self._unfaded(given)[new])
        self.user_rows[new] = self._calibrated(given)[new]

    def score_items(self, users: np.ndarray, n_items: int) -> np.ndarray:
        if self._has_context:
            return ProfileRanker.score_items(self, users, n_items)
        return self.factors.of_trained(users)

    def for_new_users(self, given: Ratings) -> Self:
        twin = super().for_new_users(given)
        twin.factors = copy.copy(self.factors)
        if not self._has_context:
            twin.factors.users = self.factors.solved(twin.profiles)
        return twin

    reasons_for = ProfileRanker.reasons_for

    def latent_factors(self) -> LatentFactors:
        return LatentFactors(self.factors.users, self.factors.items)

    def item_vectors(self) -> np.ndarray:
        return self.factors.items

    @property
    def _has_context(self) -> bool:
        return self.context.trust.fades or self.context.trust.changes_scores

    def _settings(self) -> dict[str, Any]:
        usual = _ON_RATINGS | ({"epochs": _EPOCHS} if self.implicit else {})
        return {name: usual[name] if self.chosen[name] is None else self.chosen[name] for name in usual}

    def _unfaded(self, ratings: Ratings) -> csr_array:
        return self.matrix_of(ratings, self.context.weights(ratings, faded=False))

    def _calibration(self, train: Ratings) -> np.ndarray:
        slice_ = Validation.of(train, self.seed, needs="predictions")
        rest, validation = slice_.train, slice_.hidden
        factors = Factors(self._unfaded(rest), **self._settings(), seed=self.seed)
        directions, items = as_table(factors.directions()), as_table(factors.centred_items)
        scores = products(directions, validation.users, items, validation.items)
        features = np.column_stack([self._levels(rest)[validation.users], scores])
        return np.linalg.lstsq(features, validation.values - self.mean, rcond=1e-6)[0].clip(0)

    def _levels(self, ratings: Ratings) -> np.ndarray:
        return damped_mean(ratings.users, ratings.values - self.mean, ratings.user_counts, damping=5)

    def _calibrated(self, ratings: Ratings) -> np.ndarray:
        return as_table(self.weights[0] * self._levels(ratings), self.weights[1] * self.factors.directions())


class Factors:
    """A scorer. An entry x has confidence 1 + alpha |x|, and is a like if it is positive. An id with none has zeros."""

    def __init__(self, entries: csr_array, rank: int, epochs: int, regularisation: float, alpha: float, seed: int):
        from implicit.cpu.als import AlternatingLeastSquares

        filled, items = without_empty(entries)
        confidences = csr_matrix(filled, copy=True)
        confidences.data = np.sign(filled.data) + np.float32(alpha) * filled.data
        with one_blas_thread():
            model = AlternatingLeastSquares(
                rank, regularisation, iterations=epochs, num_threads=thread_limit(), random_state=seed
            )
            model.fit(confidences, show_progress=False)
        self.users, self.items = (np.zeros((count, rank), np.float32) for count in entries.shape)
        self.users[np.diff(entries.indptr) > 0], self.items[items] = model.user_factors, model.item_factors
        self.alpha, self.centred_items = alpha, self.items - model.item_factors.mean(axis=0)
        self.covariance = self.centred_items[items].T @ self.centred_items[items] / len(items)
        sizes, axes = np.linalg.eigh((model.item_factors.T @ model.item_factors).astype(float))
        self.whitening = (axes / np.sqrt((sizes + regularisation).clip(1e-6 * sizes[-1] + 1e-20))).astype(np.float32)
        self.white_items = as_table(self.items @ self.whitening)

    def __call__(self, profiles: csr_array) -> np.ndarray:
        return self.solved(profiles) @ self.items.T

    def of_trained(self, users: np.ndarray) -> np.ndarray:
        return self.users[users] @ self.items.T

    def directions(self) -> np.ndarray:
        """The users' factors, scaled so that their scores have a spread of 1."""
        variances = np.einsum("ij,ij->i", self.users @ self.covariance, self.users)
        return self.users / np.sqrt(np.maximum(variances, 1e-12))[:, None]

    def solved(self, profiles: csr_array) -> np.ndarray:
        """These users' factors, by conjugate gradients. With the items whitened, that takes few steps."""
        rows, items = rows_of(profiles), self.white_items
        owners, extras = rows.entry_rows(), np.float32(self.alpha) * np.abs(rows.values)

        def sums_of_items(weights: np.ndarray) -> np.ndarray:
            return times_dense(rows._replace(values=weights.astype(np.float32)), items)

        residuals = sums_of_items((rows.values > 0) * (1 + extras))
        solutions, directions, squares = np.zeros_like(residuals), residuals.copy(), _dots(residuals, residuals)
        for _ in range(_SOLVER_STEPS):
            images = directions + sums_of_items(extras * products(directions, owners, items, rows.columns))
            steps = squares / _dots(directions, images).clip(1e-30)
            solutions += steps * directions
            residuals -= steps * images
            before, squares = squares, _dots(residuals, residuals)
            directions = residuals + squares / before.clip(1e-30) * directions
        return solutions[:, : len(self.whitening)] @ self.whitening.T


def _dots(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    return np.einsum("ij,ij->i", left, right)[:, None]
