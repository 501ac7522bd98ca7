"""A base for algorithms that run one of Surprise's estimators."""

import os
import tempfile
from abc import abstractmethod
from collections import defaultdict
from itertools import pairwise
from typing import Any

import numpy as np

from bench.core.algorithm import Algorithm
from bench.core.ratings import Ratings
from bench.toolkit.rows import Rows

# On import Surprise creates this folder, by default in the home directory. Nothing is put in it.
os.environ.setdefault("SURPRISE_DATA_FOLDER", tempfile.gettempdir())
import surprise

__all__ = ["SurpriseAlgorithm", "surprise"]

_BYTES_PER_RATING = 300  # two lists of tuples of Python numbers


class SurpriseAlgorithm(Algorithm):
    @abstractmethod
    def estimator(self, train: Ratings) -> Any:
        """An unfitted Surprise estimator. Its inner ids will be the codes of `train`, and its raw ids their text."""

    def fit(self, train: Ratings) -> None:
        rated = train.compact()
        self.user_ids, self.item_ids = (list(map(str, ids.tolist())) for ids in (train.user_ids, train.item_ids))
        trainset = surprise.Trainset(
            ur=_lists(Rows.of(rated, rated.values)),
            ir=_lists(Rows.of(rated, rated.values, by_item=True)),
            n_users=rated.n_users,
            n_items=rated.n_items,
            n_ratings=len(rated),
            rating_scale=train.scale,
            raw2inner_id_users=_inner_ids(rated.user_ids),
            raw2inner_id_items=_inner_ids(rated.item_ids),
        )
        self.model = self.estimator(rated)
        np.random.seed(self.seed % 2**32)  # NormalPredictor draws from NumPy's global state
        self.model.fit(trainset)

    def predict(self, users: np.ndarray, items: np.ndarray) -> np.ndarray:
        estimates, lonely = np.empty(len(users)), 0
        for n, (user, item) in enumerate(zip(users.tolist(), items.tolist(), strict=True)):
            # Its clipping turns NaN into the top rating.
            answer = self.model.predict(self.user_ids[user], self.item_ids[item], clip=False)
            estimates[n] = np.nan if answer.details["was_impossible"] else answer.est
            lonely += answer.details.get("actual_k") == 0
        if lonely:
            self.record(empty_neighbourhoods=lonely)
        return estimates

    def memory(self, train: Ratings) -> float:
        return _BYTES_PER_RATING * len(train)


def _inner_ids(ids: np.ndarray) -> dict[str, int]:
    return {str(raw): inner for inner, raw in enumerate(ids.tolist())}


def _lists(rows: Rows) -> defaultdict[int, list[tuple[int, float]]]:
    entries = list(zip(rows.columns.tolist(), rows.values.tolist(), strict=True))
    ranges = pairwise(rows.starts.tolist())
    return defaultdict(list, {row: entries[first:last] for row, (first, last) in enumerate(ranges)})
