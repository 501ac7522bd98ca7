"""The implicit library's ALS: as it is on interactions, and on ratings made to answer on their scale."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from bench import Count, NonNegative, Range, Ratings
from bench.toolkit.biases import damped_mean
from bench.toolkit.factors import FactorModel, as_table, products
from bench.toolkit.ranking import Ladder, Trial, climb
from bench.toolkit.threads import one_blas_thread, thread_limit
from bench.toolkit.validation import Validation

_ON_RATINGS: dict[str, Any] = {"rank": 16, "epochs": 10, "regularisation": 10.0, "alpha": 2.0}
_LADDERS = {
    "alpha": Ladder([0, 1, 2, 5, 10, 20, 50], 10),
    "regularisation": Ladder([0.3, 1, 3, 10, 30, 100, 300], 30),
}
_EPOCHS, _EPOCHS_IN_TRIAL = 15, 4
_MOST_WORK = 1.2e10  # in an epoch


@dataclass
class ImplicitALS(FactorModel):
    """The implicit library's ALS (Hu, Koren and Volinsky, 2008), a ranker. Judge it with --top.

    An interaction has confidence 1 + alpha x log2(1 + its weight / the median weight), and the settings that are not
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
        self.mean, self.spread, self.median = train.mean, train.spread, float(np.median(train.values))
        if train.implicit:
            self.weights = np.zeros(2)
            self._factor(train, **self._chosen(train), epochs=self.epochs or _EPOCHS)
        else:
            settings = {
                name: usual if vars(self)[name] is None else vars(self)[name] for name, usual in _ON_RATINGS.items()
            }
            self.weights = self._calibration(train, settings)
            self._factor(train, **settings)
        self.centre, self.item_rows = self.mean, as_table(np.ones(train.n_items), self.centred_items)
        self.user_rows = self._calibrated(train, self.model.user_factors)

    def fold_in(self, given: Ratings) -> None:
        new, factors = np.flatnonzero(given.user_counts), self.model.user_factors
        with one_blas_thread():
            factors[new] = self.model.recalculate_user(new, self._confidences(given)[new])
        self.user_rows[new] = self._calibrated(given, factors)[new]

    def score_items(self, users: np.ndarray, n_items: int) -> np.ndarray:
        return self.model.user_factors[users] @ self.model.item_factors.T

    def item_vectors(self) -> np.ndarray:
        return self.model.item_factors

    def _chosen(self, train: Ratings) -> dict[str, Any]:
        typed = {"rank": self.rank, "regularisation": self.regularisation, "alpha": self.alpha}
        if None not in typed.values():
            return typed
        trial = Trial(train, self.seed)

        def score(**settings: Any) -> float:
            self._factor(trial.rest, **settings, epochs=_EPOCHS_IN_TRIAL)
            return trial.score_lists(trial.lists(lambda users: self.score_items(users, train.n_items)).items)

        rows = train.n_users + train.n_items
        ranks = [r for r in (8, 16, 32, 64, 128, 256) if r == 8 or rows * r**2 + 4 * len(train) * r <= _MOST_WORK]
        chosen = climb(score, {"rank": Ladder(ranks, min(64, ranks[-1]))} | _LADDERS, typed)
        self.record(**chosen)
        return chosen

    def _calibration(self, train: Ratings, settings: dict[str, Any]) -> np.ndarray:
        slice_ = Validation.of(train, self.seed, needs="predictions")
        rest, validation = slice_.train, slice_.hidden
        self._factor(rest, **settings)
        levels, directions = self._features(rest, self.model.user_factors)
        scores = products(as_table(directions), validation.users, as_table(self.centred_items), validation.items)
        features = np.column_stack([levels[validation.users], scores])
        return np.linalg.lstsq(features, validation.values - self.mean, rcond=1e-6)[0].clip(0)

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

        if ratings.implicit:
            confidences = 1 + self.alpha_in_use * np.log2(1 + ratings.values / self.median)
        else:
            gaps = (ratings.values - self.mean) / self.spread
            confidences = np.where(gaps < 0, -1, 1) + self.alpha_in_use * gaps
        return csr_matrix(ratings.matrix(confidences.astype(np.float32)), copy=True)

    def _factor(self, ratings: Ratings, rank: int, epochs: int, regularisation: float, alpha: float) -> None:
        from implicit.cpu.als import AlternatingLeastSquares

        self.alpha_in_use = alpha
        with one_blas_thread():
            # A new model each time: a second fit would continue from the first.
            self.model = AlternatingLeastSquares(
                rank, regularisation, iterations=epochs, num_threads=thread_limit(), random_state=self.seed
            )
            self.model.fit(self._confidences(ratings), show_progress=False)
        self.centred_items = self.model.item_factors - self.model.item_factors.mean(axis=0)
