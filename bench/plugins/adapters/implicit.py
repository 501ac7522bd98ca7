"""`implicit.<Class>`: any model of the implicit library, as it comes."""

import warnings
from collections.abc import Callable
from functools import partial
from typing import ClassVar

import numpy as np
from implicit import nearest_neighbours
from implicit.cpu.als import AlternatingLeastSquares
from implicit.cpu.bpr import BayesianPersonalizedRanking
from implicit.cpu.lmf import LogisticMatrixFactorization
from scipy.sparse import csr_matrix

from bench.core.algorithm import Algorithm
from bench.core.parameters import Range
from bench.core.ratings import Ratings
from bench.plugins.adapters.feed import VALUES_SPACE, Fed, Values
from bench.plugins.adapters.library import adapted, changed, class_named, defaults_of
from bench.toolkit.factors import cosines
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
_SUITED: dict[type, Values] = {AlternatingLeastSquares: "log", nearest_neighbours.BM25Recommender: "log"}


class _Stock(Fed):
    stock: ClassVar[type]

    def fit(self, train: Ratings) -> None:
        matrix = csr_matrix(self.feed(train).by_user, dtype=float, copy=True)
        defaults = defaults_of(self.stock)
        arguments = changed(self, defaults) | {"num_threads": thread_limit()}
        if "random_state" in defaults:
            arguments.setdefault("random_state", self.seed)
        with one_blas_thread(), warnings.catch_warnings(action="ignore"):
            self.model = self.stock(**arguments)
            self.model.fit(matrix, show_progress=False)

    def _similarities_from(self, theirs: Callable[[np.ndarray], np.ndarray], items: np.ndarray) -> np.ndarray:
        """An item that it has not met is like no other."""
        codes = self.their_items[items]
        return theirs(codes.clip(0))[:, self.their_items] * np.outer(codes >= 0, self.their_items >= 0)


class _Factors(_Stock):
    family = "svd"

    def score_items(self, users: np.ndarray, n_items: int) -> np.ndarray:
        return self.scores_from(lambda codes: self.model.user_factors[codes] @ self.model.item_factors.T, users)

    def item_similarities(self, items: np.ndarray, n_items: int) -> np.ndarray:
        return self._similarities_from(partial(cosines, self.model.item_factors), items)


class _Neighbours(_Stock):
    family = "neighbours"

    def fit(self, train: Ratings) -> None:
        super().fit(train)
        self.similarities = rows_of(self.model.similarity)
        self.histories = self._histories(train)

    def fold_in(self, given: Ratings) -> None:
        self.histories = self.histories + self._histories(given)

    def score_items(self, users: np.ndarray, n_items: int) -> np.ndarray:
        start = np.zeros(self.histories.shape[1])
        return self.over_all_items(times_sparse(rows_of(self.histories[users]), self.similarities, start))

    def item_similarities(self, items: np.ndarray, n_items: int) -> np.ndarray:
        return self._similarities_from(lambda codes: self.model.similarity[codes].toarray(), items)

    def _histories(self, ratings: Ratings) -> csr_matrix:
        """Every user's row, over the library's items."""
        return csr_matrix(self._weighting.applied_to(ratings).by_user)[:, self.their_items >= 0]


def adapt(name: str) -> type[Algorithm]:
    stock = class_named(name, _SPACES)
    is_filter = issubclass(stock, nearest_neighbours.ItemItemRecommender)
    defaults = {key: value for key, value in defaults_of(stock).items() if key != "num_threads"}
    return adapted(
        name,
        _Neighbours if is_filter else _Factors,
        defaults | {"values": "auto"},
        {"values": Values},
        stock=stock,
        suited=_SUITED.get(stock, "ones"),
        space=_SPACES[stock] | ({} if stock is BayesianPersonalizedRanking else VALUES_SPACE),  # it reads no values
        deterministic=is_filter,
    )
