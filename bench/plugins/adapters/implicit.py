"""`implicit.<Class>`: any model of the implicit library, as it comes."""

import warnings
from typing import Any, ClassVar

import numpy as np
from implicit import nearest_neighbours
from implicit.cpu.als import AlternatingLeastSquares
from implicit.cpu.bpr import BayesianPersonalizedRanking
from implicit.cpu.lmf import LogisticMatrixFactorization
from scipy.sparse import csr_matrix

from bench.core.algorithm import Algorithm
from bench.core.parameters import Range
from bench.core.ratings import Ratings
from bench.plugins.adapters.library import adapted, class_named, defaults_of
from bench.plugins.spec import settings_of
from bench.toolkit.factors import cosines
from bench.toolkit.ranking import likes
from bench.toolkit.sparse import rows_of, times_sparse
from bench.toolkit.threads import one_blas_thread, thread_limit

_FACTORS = {"factors": Range(8, 256, log=True)}
_K = {"K": Range(10, 1000, log=True)}
_SPACES: dict[type, dict[str, Range]] = {
    AlternatingLeastSquares: _FACTORS
    | {"regularization": Range(0.01, 200, log=True), "alpha": Range(0.5, 50, log=True)},
    BayesianPersonalizedRanking: _FACTORS
    | {"learning_rate": Range(0.003, 0.2, log=True), "regularization": Range(0.0005, 0.1, log=True)},
    LogisticMatrixFactorization: _FACTORS
    | {"learning_rate": Range(0.1, 3, log=True), "regularization": Range(0.1, 30, log=True)},
    nearest_neighbours.ItemItemRecommender: _K,
    nearest_neighbours.CosineRecommender: _K,
    nearest_neighbours.TFIDFRecommender: _K,
    nearest_neighbours.BM25Recommender: _K | {"K1": Range(0.3, 100, log=True), "B": Range(0, 1)},
}


class _Stock(Algorithm):
    stock: ClassVar[type]

    def fit(self, train: Ratings) -> None:
        """It gets the weights of interactions, and a 1 for each rating that a list is to find."""
        self.least_hit = train.least_hit
        self.matrix = self._matrix(train)
        arguments: dict[str, Any] = settings_of(self) | {"num_threads": thread_limit()}
        if arguments.get("random_state", 0) is None:
            arguments["random_state"] = self.seed
        with one_blas_thread(), warnings.catch_warnings(action="ignore"):
            self.model = self.stock(**arguments)
            self.model.fit(self.matrix.copy(), show_progress=False)

    def _matrix(self, ratings: Ratings) -> csr_matrix:
        return csr_matrix(
            ratings.by_user if ratings.implicit else likes(ratings, self.least_hit), dtype=float, copy=True
        )


class _Factors(_Stock):
    family = "svd"

    def score_items(self, users: np.ndarray, n_items: int) -> np.ndarray:
        return self.model.user_factors[users] @ self.model.item_factors.T

    def item_similarities(self, items: np.ndarray, n_items: int) -> np.ndarray:
        return cosines(self.model.item_factors, items)


class _Neighbours(_Stock):
    family = "neighbours"

    def fit(self, train: Ratings) -> None:
        super().fit(train)
        self.similarities = rows_of(self.model.similarity)

    def fold_in(self, given: Ratings) -> None:
        self.matrix = self.matrix + self._matrix(given)

    def score_items(self, users: np.ndarray, n_items: int) -> np.ndarray:
        return times_sparse(rows_of(self.matrix[users]), self.similarities, np.zeros(n_items))

    def item_similarities(self, items: np.ndarray, n_items: int) -> np.ndarray:
        return self.model.similarity[items].toarray()


def adapt(name: str) -> type[Algorithm]:
    stock = class_named(name, _SPACES)
    is_filter = issubclass(stock, nearest_neighbours.ItemItemRecommender)
    defaults = {key: value for key, value in defaults_of(stock).items() if key != "num_threads"}
    base = _Neighbours if is_filter else _Factors
    return adapted(name, base, defaults, stock=stock, space=_SPACES[stock], deterministic=is_filter)
