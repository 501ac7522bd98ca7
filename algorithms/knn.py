"""Topor's two collaborative filters, on Surprise's own estimators.

Surprise reads its similarities one at a time, which is faster from a memoryview than from an array.
"""

from dataclasses import dataclass
from typing import Any

from bench import Count, Range, Ratings
from bench.toolkit.on_surprise import SurpriseAlgorithm, surprise
from bench.toolkit.similarity import all_similarities, moments


@dataclass
class UserKNN(SurpriseAlgorithm):
    """Surprise's KNNWithZScore, with recommenderlab's Euclidean similarity.

    On z-scores, d = sqrt(rated items x mean squared difference over co-rated items) and s = 1 / (1 + d).
    """

    k: Count = 25

    family = "neighbours"
    recipe_of = "Topor"
    deterministic = True
    space = {"k": Range(10, 300, log=True)}

    def estimator(self, train: Ratings) -> Any:
        means, spreads = moments(train.users, train.values, train.user_counts, train.spread)
        scores = (train.values - means[train.users]) / spreads[train.users]

        class Euclidean(surprise.KNNWithZScore):
            def compute_similarities(self) -> memoryview:
                # Surprise's own guard takes a constant rater's rounding error for a spread.
                self.means, self.sigmas = means, spreads
                return all_similarities(train, scores, "euclidean", of_items=False, width=train.n_items).data

        return Euclidean(k=self.k, sim_options={"user_based": True})

    def memory(self, train: Ratings) -> float:
        return super().memory(train) + 8 * train.n_users**2


@dataclass
class ItemKNN(SurpriseAlgorithm):
    """Surprise's KNNBasic on raw ratings, item-based, with the cosine over co-raters.

    Where a norm is zero the similarity is 0; stock Surprise divides by it.
    """

    k: Count = 30

    family = "neighbours"
    recipe_of = "Topor"
    deterministic = True
    space = {"k": Range(5, 200, log=True)}

    def estimator(self, train: Ratings) -> Any:
        class Cosine(surprise.KNNBasic):
            def compute_similarities(self) -> memoryview:
                return all_similarities(train, train.values.copy(), "cosine", of_items=True, width=train.n_users).data

        return Cosine(k=self.k, sim_options={"user_based": False})

    def memory(self, train: Ratings) -> float:
        return super().memory(train) + 8 * train.n_items**2
