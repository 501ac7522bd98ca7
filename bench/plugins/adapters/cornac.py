"""`cornac.<Class>`: those of Cornac's models that need only ratings, as they come."""

import re
from contextlib import suppress
from typing import Any, ClassVar

import numpy as np
from cornac import models
from cornac.data import Dataset
from cornac.exception import ScoreException

from bench.core.algorithm import Algorithm
from bench.core.errors import BenchError
from bench.core.parameters import Range
from bench.core.ratings import Ratings
from bench.plugins.adapters.feed import VALUES_SPACE, Fed, Values
from bench.plugins.adapters.library import adapted, changed, class_named, defaults_of
from bench.toolkit.threads import thread_limit

_PREDICTORS = "BaselineOnly GlobalAvg ItemKNN UserKNN FM MF NMF PMF SVD".split()
_FAMILIES = {
    "svd": "FM MF NMF PMF SVD BPR WBPR WMF HPF MMMF IBPR OnlineIBPR".split(),
    "neighbours": "ItemKNN UserKNN EASE SANSA".split(),
    "floor": "BaselineOnly GlobalAvg MostPop".split(),
}
_DETERMINISTIC = "ItemKNN UserKNN EASE GlobalAvg MostPop".split()
_RANKERS_OF_WEIGHTS = "EASE HPF SANSA SKMeans WMF".split()
# Its KNN models take unequal values for ratings, and centre them. The other predictors learn nothing from ones.
_SUITED: dict[str, Values] = dict.fromkeys("BaselineOnly FM MF NMF PMF SVD".split(), "log")
# These take sessions, baskets or bundles, or index another model.
_OTHER_KINDS = re.compile(r"Next(Item|Basket)Recommender|Bundle\w+|BaseANN")
_NOT_SETTINGS = ("seed", "trainable", "init_params", "num_threads", "n_threads")

_SPACE: dict[str, Any] = {
    "k": Range(5, 200, log=True),
    "lamb": Range(10.0, 3000.0, log=True),
    "l2": Range(1.0, 3000.0, log=True),
    "similarity": ["cosine", "pearson"],
    "weighting": [None, "idf", "bm25"],
}
# Its models name these in many ways. Each is searched around the model's own default.
_SIZES = re.compile(r"k2|(num|n)_\w*factors|emb(edding)?_(size|dim)|(latent|z)_dim")
_RATES = re.compile(r"lr|learning_rate|lamb?da(_\w+)?|(l2_)?reg|eta_\w")


class _Ranker(Fed):
    stock: ClassVar[type]

    def fit(self, train: Ratings) -> None:
        rows = self.feed(train)
        order = np.arange(len(rows))
        if not self.deterministic:  # its SGD visits ratings in the order given
            order = np.random.default_rng(self.seed).permutation(order)
        columns = (column[order].tolist() for column in (rows.users, rows.items, rows.values))
        uid_map, iid_map = ({code: code for code in range(count)} for count in (rows.n_users, rows.n_items))
        data = Dataset.build(list(zip(*columns, strict=True)), "UIR", uid_map, iid_map, seed=self.seed % 2**32)
        self.model = self.stock(**self._arguments())
        self.model.fit(data)
        self.threads_used = getattr(self.model, "num_threads", getattr(self.model, "n_threads", None))

    def _arguments(self) -> dict[str, Any]:
        """Given a seed, it keeps to one thread, so that the fit can be repeated."""
        defaults = defaults_of(self.stock)
        ours = {
            "seed": None if self.deterministic else self.seed % 2**32,
            "num_threads": thread_limit(),
            "verbose": False,
        }
        return changed(self, defaults) | {name: value for name, value in ours.items() if name in defaults}

    def score_items(self, users: np.ndarray, n_items: int) -> np.ndarray:
        return self.scores_from(self._scores, users)

    def _scores(self, users: np.ndarray) -> np.ndarray:
        return np.array([np.ravel(self.model.score(user)) for user in users.tolist()], float)


class _Predictor(_Ranker):
    ranks_only_with = {"values": ("ones", "log")}

    def predict(self, users: np.ndarray, items: np.ndarray) -> np.ndarray:
        """It tells a user or an item that it has not met by an index past the last; FM cannot tell at all."""
        predictions = np.full(len(users), np.nan)
        users, items = self.their_users[users], self.their_items[items]
        asked = np.flatnonzero((users >= 0) & (items >= 0) | (self.stock is not models.FM))
        users = np.where(users < 0, self.model.num_users, users).tolist()
        items = np.where(items < 0, self.model.num_items, items).tolist()
        for n in asked.tolist():
            with suppress(ScoreException):
                predictions[n] = np.ravel(self.model.score(users[n], items[n]))[0]
        return predictions


def _space(stock: type, defaults: dict[str, Any]) -> dict[str, Any]:
    space: dict[str, Any] = {}
    for name, default in defaults.items():
        if name in _SPACE:
            space[name] = _SPACE[name]
        elif default and _SIZES.fullmatch(name):
            space[name] = Range(max(2, default // 4), 8 * default, log=True)
        elif default and _RATES.fullmatch(name):
            space[name] = Range(default / 10, default * 10.0, log=True)
    return space | (VALUES_SPACE if stock.__name__ in _RANKERS_OF_WEIGHTS else {})


def adapt(name: str) -> type[Algorithm]:
    classes = (cls for cls in vars(models).values() if isinstance(cls, type) and issubclass(cls, models.Recommender))
    stock = class_named(name, classes)
    if stock is models.Recommender or any(_OTHER_KINDS.fullmatch(base.__name__) for base in stock.__mro__):
        raise BenchError(f"{name} is not fitted on a table of users and items, which is all that the adapter gives")
    defaults = {key: value for key, value in defaults_of(stock).items() if key not in (*_NOT_SETTINGS, "name")}
    return adapted(
        name,
        _Predictor if stock.__name__ in _PREDICTORS else _Ranker,
        defaults | {"values": "auto"} if defaults else {},
        {"values": Values},
        stock=stock,
        suited=_SUITED.get(stock.__name__, "ones"),
        family=next((family for family, names in _FAMILIES.items() if stock.__name__ in names), "other"),
        space=_space(stock, defaults),
        deterministic=stock.__name__ in _DETERMINISTIC,
    )
