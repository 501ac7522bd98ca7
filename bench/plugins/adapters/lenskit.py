"""`lenskit.<Class>`: LensKit's scorers, as they come."""

import inspect
from contextlib import nullcontext
from importlib import import_module
from typing import Any, ClassVar, Literal, get_type_hints

import numpy as np
import pandas as pd
from lenskit.basic import BiasScorer
from lenskit.data import ItemList, RecQuery, from_interactions_df
from lenskit.training import TrainingOptions

from bench.core.algorithm import Algorithm
from bench.core.parameters import Range
from bench.core.ratings import Ratings
from bench.plugins.adapters.feed import VALUES_SPACE, Fed, Values
from bench.plugins.adapters.library import adapted, changed, class_named
from bench.toolkit.threads import one_blas_thread

_FAMILIES = {"knn": "neighbours", "als": "svd", "funksvd": "svd", "flexmf": "svd", "basic": "floor"}
_PREDICTORS = "BiasScorer BiasedMFScorer FlexMFExplicitScorer FunkSVDScorer ItemKNNScorer UserKNNScorer".split()
_SPACE: dict[str, Any] = {
    "max_nbrs": Range(5, 300, log=True),
    "embedding_size": Range(8, 200, log=True),
    "regularization": Range(0.005, 2.0, log=True),
    "damping": Range(0.5, 50.0, log=True),
    "learning_rate": Range(0.0005, 0.05, log=True),
    "l1_reg": Range(0.1, 20.0, log=True),
    "l2_reg": Range(1.0, 1000.0, log=True),
    "score": ["quantile", "rank", "count"],
}
_OWN_SPACES: dict[str, dict[str, Any]] = {
    "AssociationScorer": {"method": ["probability", "lift"]},
    "EASEScorer": {"regularization": Range(1.0, 3000.0, log=True)},
    "ImplicitMFScorer": {"regularization": Range(0.01, 200.0, log=True), "weight": Range(0.5, 50.0, log=True)}
    | VALUES_SPACE,
}
_Feedback = Literal["auto", "explicit", "implicit"]


class _Ranker(Fed):
    stock: ClassVar[type]
    stock_defaults: ClassVar[dict[str, Any]]

    def fit(self, train: Ratings) -> None:
        rows = self.feed(train)
        self.data = from_interactions_df(
            pd.DataFrame({"user_id": rows.users, "item_id": rows.items, "rating": rows.values})
        )
        self.all_items = ItemList(item_ids=np.arange(rows.n_items, dtype=np.int32), vocabulary=self.data.items)
        self.model = self.stock(**self._settings())
        self.takes_query = "query" in inspect.signature(self.model).parameters
        # Each of ALS's own threads calls BLAS.
        with one_blas_thread() if self.stock.__module__.startswith("lenskit.als") else nullcontext():
            self.model.train(self.data, TrainingOptions(rng=self.seed))

    def _settings(self) -> dict[str, Any]:
        has_weights = self._weighting.values != "ones"
        ours = {"use_ratings": has_weights, "feedback": "explicit" if has_weights else "implicit"}
        return changed(self, self.stock_defaults) | {name: ours[name] for name in ours if name in self.stock_defaults}

    def score_items(self, users: np.ndarray, n_items: int) -> np.ndarray:
        return self.scores_from(self._scores, users)

    def _scores(self, users: np.ndarray) -> np.ndarray:
        return np.array([self._ask(user, self.all_items) for user in users.tolist()])

    def _ask(self, user: int, items: ItemList) -> np.ndarray:
        return (self.model(self._query(user), items) if self.takes_query else self.model(items)).scores()

    def _query(self, user: int) -> RecQuery:
        return RecQuery(user_id=user, history_items=self.data.user_row(user)) if user >= 0 else RecQuery()


class _Predictor(_Ranker):
    suited: Values = "log"
    ranks_only_with = {"values": ("ones", "log"), "feedback": ("implicit",)}

    def fit(self, train: Ratings) -> None:
        super().fit(train)
        self.fallback = BiasScorer()
        self.fallback.train(self.data)

    def predict(self, users: np.ndarray, items: np.ndarray) -> np.ndarray:
        """Biases stand in where the scorer has no answer, as in LensKit's own `predict_pipeline`."""
        predictions = np.empty(len(users))
        users, items = self.their_users[users], self.their_items[items]
        for user, places in pd.Series(users).groupby(users).indices.items():
            distinct, back = np.unique(items[places], return_inverse=True)
            asked = ItemList(item_ids=distinct)
            scores = self._ask(int(user), asked)
            if np.isnan(scores).any():
                scores = np.where(np.isnan(scores), self.fallback(self._query(int(user)), asked).scores(), scores)
            predictions[places] = scores[back]
        return predictions


class _Filter(_Predictor):
    """LensKit's own `feedback` says what a KNN scorer gets."""

    feedback: _Feedback
    suited = "ones"

    def values_for(self, train: Ratings) -> Values:
        if self.feedback == "auto":
            return super().values_for(train)
        return "raw" if self.feedback == "explicit" else "ones"


def adapt(name: str) -> type[Algorithm]:
    modules = {import_module(f"lenskit.{module}"): family for module, family in _FAMILIES.items()}
    families = {
        getattr(module, member): family
        for module, family in modules.items()
        for member in dir(module)
        if member.endswith("Scorer") and member != "FallbackScorer"
    }
    stock = class_named(name, families)
    scorer = stock()
    defaults = scorer.dump_config()
    base: type[_Ranker] = _Predictor if stock.__name__ in _PREDICTORS else _Ranker
    ours = {"values": "auto"}
    if "feedback" in defaults:
        base, ours = _Filter, {"feedback": "auto"}
    return adapted(
        name,
        base,
        {key: value for key, value in defaults.items() if key != "use_ratings"} | ours,  # `values` sets that one
        get_type_hints(type(scorer.config)) | {"values": Values, "feedback": _Feedback},
        stock=stock,
        stock_defaults=defaults,
        family=families[stock],
        space={key: _SPACE[key] for key in defaults if key in _SPACE} | _OWN_SPACES.get(stock.__name__, {}),
        deterministic=families[stock] != "svd",
    )
