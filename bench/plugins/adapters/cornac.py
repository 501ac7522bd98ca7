"""`cornac.<Class>`: those of Cornac's models that need only ratings, as they come."""

from contextlib import suppress
from typing import ClassVar

import numpy as np
from cornac import models
from cornac.data import Dataset
from cornac.exception import ScoreException

from bench.core.algorithm import Algorithm
from bench.core.parameters import Range
from bench.core.ratings import Ratings
from bench.plugins.adapters.library import adapted, changed, class_named, defaults_of

_PREDICTORS = "BaselineOnly GlobalAvg ItemKNN UserKNN MF NMF PMF SVD".split()
_FAMILIES = {
    "svd": "MF NMF PMF SVD BPR WBPR WMF HPF MMMF IBPR".split(),
    "neighbours": "ItemKNN UserKNN EASE SANSA".split(),
    "floor": "BaselineOnly GlobalAvg MostPop".split(),
}
_SPACE = {
    "k": Range(5, 200, log=True),
    "learning_rate": Range(0.001, 0.05, log=True),
    "lambda_reg": Range(0.001, 0.5, log=True),
    "lamb": Range(10.0, 3000.0, log=True),
}


class _Ranker(Algorithm):
    stock: ClassVar[type]

    def fit(self, train: Ratings) -> None:
        if not isinstance(self, _Predictor):
            train = train.subset(train.values >= train.least_hit)
        order = np.random.default_rng(self.seed).permutation(len(train))  # its SGD visits ratings in the order given
        values = train.values if isinstance(self, _Predictor) else np.ones(len(train))
        rows = zip(*(column[order].tolist() for column in (train.users, train.items, values)), strict=True)
        data = Dataset.from_uir(rows, seed=self.seed)
        self.users = np.array([data.uid_map.get(user, -1) for user in range(train.n_users)])
        self.items = np.array([data.iid_map.get(item, -1) for item in range(train.n_items)])
        defaults = defaults_of(self.stock)
        ours = {name: value for name, value in {"seed": self.seed, "verbose": False}.items() if name in defaults}
        self.model = self.stock(**changed(self, defaults) | ours)
        self.model.fit(data)

    def score_items(self, users: np.ndarray, n_items: int) -> np.ndarray:
        """An item that it has not met ranks last."""
        scores = np.full((len(users), n_items), np.nan)
        for row, user in enumerate(self.users[users].tolist()):
            if user >= 0:
                known = np.ravel(self.model.score(user))
                scores[row] = np.where(self.items >= 0, known[self.items], known.min() - 1)
        return scores


class _Predictor(_Ranker):
    def predict(self, users: np.ndarray, items: np.ndarray) -> np.ndarray:
        """It tells a user or an item that it has not met by an index past the last."""
        predictions = np.full(len(users), np.nan)
        their_users = np.where(self.users < 0, len(self.users), self.users)[users]
        their_items = np.where(self.items < 0, len(self.items), self.items)[items]
        for n, pair in enumerate(zip(their_users.tolist(), their_items.tolist(), strict=True)):
            with suppress(ScoreException):
                predictions[n] = np.ravel(self.model.score(*pair))[0]
        return predictions


def adapt(name: str) -> type[Algorithm]:
    classes = (cls for cls in vars(models).values() if isinstance(cls, type) and issubclass(cls, models.Recommender))
    stock = class_named(name, classes)
    defaults = {
        key: value for key, value in defaults_of(stock).items() if key not in ("seed", "trainable", "init_params")
    }
    family = next((family for family, names in _FAMILIES.items() if stock.__name__ in names), "other")
    space = {key: declared for key, declared in _SPACE.items() if key in defaults}
    base = _Predictor if stock.__name__ in _PREDICTORS else _Ranker
    return adapted(name, base, defaults, stock=stock, family=family, space=space)
