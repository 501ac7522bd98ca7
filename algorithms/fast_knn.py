"""Neighbourhood filters that hold one row of similarities at a time."""

from dataclasses import dataclass
from typing import ClassVar, Literal, get_args

import numpy as np

from bench import Algorithm, Count, NonNegative, Range, Ratings
from bench.toolkit.biases import Biases
from bench.toolkit.item_votes import ItemVotes
from bench.toolkit.rows import Rows, checked_codes
from bench.toolkit.similarity import SIMILARITIES, Measure, Similarity, moments, some_similarities, unit_rows
from bench.toolkit.votes import weighted_votes

Normalisation = Literal["raw", "centred", "z-score", "baseline"]

_USER_DAMPING, _ITEM_DAMPING = 15, 10  # Surprise's, so that KNNBaseline means the same in both


@dataclass
class FastUserKNN(Algorithm):
    """User-based filter: by default the predictions of user-knn, with no users x users matrix.

    The prediction is the similarity-weighted mean of the normalised ratings of the k most similar
    raters (similarity above 0), put back on the user's own scale. Similarities use co-rated items, and
    are multiplied by (n - 1) / (n - 1 + shrinkage). `compare` says which values they see: `auto` is
    normalised ones for Euclidean (as in recommenderlab) and for the cosine over whole rows (as in
    LensKit), and raw ones for the rest, as in Surprise.
    """

    k: Count = 25
    similarity: Similarity = "euclidean"
    normalisation: Normalisation = "z-score"
    compare: Literal["auto", "raw", "normalised"] = "auto"
    shrinkage: NonNegative = 0.0
    min_support: Count = 1

    family = "neighbours"
    recipe_of = "Topor"
    deterministic = True
    of_items: ClassVar[bool] = False
    space = {
        "k": Range(10, 300, log=True),
        "similarity": SIMILARITIES,
        "normalisation": get_args(Normalisation),
        "compare": ("raw", "normalised"),
        "shrinkage": Range(0, 200),
    }

    def fit(self, train: Ratings) -> None:
        self.train = train
        width = int(np.count_nonzero(train.user_counts if self.of_items else train.item_counts))
        self.measure = Measure(SIMILARITIES.index(self.similarity), width, self.min_support, float(self.shrinkage))
        self.user_level, self.item_level = np.zeros(train.n_users), np.zeros(train.n_items)
        self.unit = np.ones(train.n_items if self.of_items else train.n_users)
        if self.normalisation == "baseline":
            self.biases = Biases.fit(train, _USER_DAMPING, _ITEM_DAMPING)
            self.user_level, self.item_level = train.mean + self.biases.user, self.biases.item
        elif self.normalisation != "raw":
            self._learn_moments(train)
        normalised, compared = self._values(train)
        self.rows = Rows.of(train, compared, self.of_items)
        self.columns = Rows.of(train, compared, not self.of_items)
        self.votes = self.columns if compared is normalised else Rows.of(train, normalised, not self.of_items)

    def fold_in(self, given: Ratings) -> None:
        """New users are compared with the training users, and never serve as neighbours."""
        if self.normalisation == "baseline":
            self.biases.fold_in(given)
            self.user_level = self.train.mean + self.biases.user
        elif self.normalisation != "raw" and not self.of_items:
            self._learn_moments(given)
        normalised, compared = self._values(given)
        if self.of_items:
            self.votes = self.votes.joined(Rows.of(given, normalised))
        else:
            self.rows = self.rows.joined(Rows.of(given, compared))

    def predict(self, users: np.ndarray, items: np.ndarray) -> np.ndarray:
        users, items = checked_codes(users, self.train.n_users), checked_codes(items, self.train.n_items)
        rows, columns = (items, users) if self.of_items else (users, items)
        votes = weighted_votes(self.measure, self.rows, self.columns, self.votes, rows, columns, self.k)
        return self._estimates(users, items, votes)

    def _estimates(self, users: np.ndarray, items: np.ndarray, votes: np.ndarray) -> np.ndarray:
        rows, columns = (items, users) if self.of_items else (users, items)
        if self.normalisation != "raw":  # with no neighbour, the level itself is the estimate
            known = (self.rows.counts[rows] > 0) & (self.votes.counts[columns] > 0)
            votes[np.isnan(votes) & (known | (self.normalisation == "baseline"))] = 0
        return self.user_level[users] + self.item_level[items] + self.unit[rows] * votes

    def _learn_moments(self, ratings: Ratings) -> None:
        codes, counts = (ratings.items, ratings.item_counts) if self.of_items else (ratings.users, ratings.user_counts)
        means, spreads = moments(codes, ratings.values, counts, self.train.spread)
        np.copyto(self.item_level if self.of_items else self.user_level, means, where=counts > 0)
        if self.normalisation == "z-score":
            np.copyto(self.unit, spreads, where=counts > 0)

    def _values(self, ratings: Ratings) -> tuple[np.ndarray, np.ndarray]:
        """The values that vote, and the values that are compared."""
        rows = ratings.items if self.of_items else ratings.users
        normalised = compared = ratings.values.copy()
        if self.normalisation != "raw":
            normalised = ratings.values - (self.user_level[ratings.users] + self.item_level[ratings.items])
            normalised /= self.unit[rows]
        if self.compare == "normalised" or (self.compare == "auto" and self.similarity in ("euclidean", "full-cosine")):
            compared = normalised
        return normalised, unit_rows(rows, compared) if self.similarity == "full-cosine" else compared


@dataclass
class FastItemKNN(FastUserKNN):
    """Item-based filter: by default the predictions of item-knn, with no items x items matrix.

    The same method as fast-user-knn, with users and items exchanged.
    """

    k: Count = 30
    similarity: Similarity = "cosine"
    normalisation: Normalisation = "raw"

    family = "neighbours"
    recipe_of = "Topor"
    deterministic = True
    of_items: ClassVar[bool] = True

    def fit(self, train: Ratings) -> None:
        super().fit(train)
        self.item_votes: ItemVotes | None = None

    def score_items(self, users: np.ndarray, n_items: int) -> np.ndarray:
        """Only lists need the similarities kept."""
        self.item_votes = self.item_votes or ItemVotes(self.measure, self.rows, self.columns)
        users = checked_codes(users, self.train.n_users)
        return self._estimates(users[:, None], np.arange(n_items), self.item_votes.of(self.votes, users, self.k))

    def item_similarities(self, items: np.ndarray, n_items: int) -> np.ndarray:
        return some_similarities(self.measure, self.rows, self.columns, items)
