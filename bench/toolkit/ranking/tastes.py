"""Scores from the items' features alone, which a product with no sales has too."""

import numpy as np
from scipy import sparse

from bench.core.ratings import Ratings
from bench.splits.candidates import known_ids
from bench.toolkit.features import commonest_columns, feature_blocks
from bench.toolkit.lists import like_counts

_BINS, _MOST_FEATURES = 16, 1500
_PENALTY = 30.0


class Tastes:
    """A scorer: for each user, a ridge regression of their row on the features of the items that anyone likes.

    A user's best item scores 1.
    """

    def __init__(self, blocks: dict[str, sparse.csr_array], known: np.ndarray, is_liked: np.ndarray):
        """The blocks have a row for each of the `known` items."""
        self.names, self.is_liked = list(blocks), is_liked
        features = sparse.hstack(list(blocks.values()), format="csr")
        features = features[:, commonest_columns(features, _MOST_FEATURES)]
        places = sparse.eye_array(len(is_liked), dtype=np.float32, format="csc")[:, known]
        self.features, self.is_known = (places @ features).tocsr(), places.sum(axis=1)
        liked = self.features[is_liked].astype(float)
        self.count = max(1, liked.shape[0])
        means = liked.sum(axis=0) / self.count
        gram = (liked.T @ liked).toarray() - self.count * np.outer(means, means)
        self.inverse = np.linalg.inv(gram + _PENALTY * np.eye(len(gram))).astype(np.float32)
        self.means = means.astype(np.float32)

    @classmethod
    def of(cls, train: Ratings) -> "Tastes | None":
        """None where no feature says anything."""
        if train.item_features is None:
            return None
        known = np.flatnonzero(known_ids(train)[1])
        blocks = feature_blocks(train.item_features.iloc[known], _BINS)
        return cls(blocks, known, like_counts(train) > 0) if blocks else None

    def __call__(self, profiles: sparse.csr_array) -> np.ndarray:
        totals = profiles.sum(axis=1)
        effects = ((profiles @ self.features).toarray() - np.outer(totals, self.means)) @ self.inverse
        scores = np.ascontiguousarray((self.features @ effects.T).T)
        scores += (totals / self.count - effects @ self.means)[:, None]
        scores *= self.is_known
        scores /= scores.max(axis=1, keepdims=True).clip(1e-20)
        return scores
