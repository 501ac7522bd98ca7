"""The implicit library's ALS, made to answer on the rating scale."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from bench import Count, NonNegative, Range, Ratings
from bench.toolkit.biases import damped_mean
from bench.toolkit.factors import FactorModel, as_table, products
from bench.toolkit.threads import one_blas_thread, thread_limit


@dataclass
class ImplicitALS(FactorModel):
    """A ranker, not a rating predictor: implicit's ALS, calibrated to the scale. Judge it with --top.

    A rating at or above the mean is a like and one below it a dislike, with confidence
    1 + alpha x |r - m| / spread. Scores say only how a user orders the items, so a rating is
    m + a x the user's mean offset + b x the user's standardised score. a and b are fitted on a
    validation slice, since scores of the cells that the model was fitted to are inflated.
    """

    rank: Count = 16
    epochs: Count = 10
    regularisation: NonNegative = 10.0
    alpha: NonNegative = 2.0

    space = {"rank": Range(4, 128, log=True), "regularisation": Range(0.1, 200, log=True), "alpha": Range(0, 20)}

    def fit(self, train: Ratings) -> None:
        self.mean, self.spread = train.mean, train.spread
        rest, validation = train.holdout(self.seed)
        self._factor(rest)
        levels, directions = self._features(rest, self.model.user_factors)
        scores = products(as_table(directions), validation.users, as_table(self.centred_items), validation.items)
        features = np.column_stack([levels[validation.users], scores])
        self.weights = np.linalg.lstsq(features, validation.values - self.mean, rcond=1e-6)[0].clip(0)
        self._factor(train)
        self.centre, self.item_rows = self.mean, as_table(np.ones(train.n_items), self.centred_items)
        self.user_rows = self._calibrated(train, self.model.user_factors)

    def fold_in(self, given: Ratings) -> None:
        new, factors = np.flatnonzero(given.user_counts), self.model.user_factors
        with one_blas_thread():
            factors[new] = self.model.recalculate_user(new, self._confidences(given)[new])
        self.user_rows[new] = self._calibrated(given, factors)[new]

    def score_items(self, users: np.ndarray, n_items: int) -> np.ndarray:
        return self.model.user_factors[users] @ self.model.item_factors.T

    def _features(self, ratings: Ratings, factors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each user's level, and their factors scaled so that their scores have a spread of 1."""
        covariance = self.centred_items.T @ self.centred_items / len(self.centred_items)
        spreads = np.sqrt(np.maximum(np.einsum("ij,ij->i", factors @ covariance, factors), 1e-12))
        levels = damped_mean(ratings.users, ratings.values - self.mean, ratings.user_counts, damping=5)
        return levels, factors / spreads[:, None]

    def _calibrated(self, ratings: Ratings, factors: np.ndarray) -> np.ndarray:
        levels, directions = self._features(ratings, factors)
        return as_table(self.weights[0] * levels, self.weights[1] * directions)

    def _confidences(self, ratings: Ratings) -> Any:
        from scipy.sparse import csr_matrix

        gaps = (ratings.values - self.mean) / self.spread
        signed = np.where(gaps < 0, -1, 1) + self.alpha * gaps
        return csr_matrix(ratings.matrix(signed.astype(np.float32)), copy=True)

    def _factor(self, ratings: Ratings) -> None:
        from implicit.cpu.als import AlternatingLeastSquares

        with one_blas_thread():
            # A new model each time: a second fit would continue from the first.
            self.model = AlternatingLeastSquares(
                self.rank,
                self.regularisation,
                iterations=self.epochs,
                num_threads=thread_limit(),
                random_state=self.seed,
            )
            self.model.fit(self._confidences(ratings), show_progress=False)
        self.centred_items = self.model.item_factors - self.model.item_factors.mean(axis=0)
