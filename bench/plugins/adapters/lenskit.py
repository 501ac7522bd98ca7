"""`lenskit.<Class>`: LensKit's scorers, as they come."""

from importlib import import_module
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from lenskit.data import ItemList, RecQuery, from_interactions_df
from lenskit.training import TrainingOptions

from bench.core.algorithm import Algorithm
from bench.core.parameters import Range
from bench.core.ratings import Ratings
from bench.plugins.adapters.library import adapted, changed, class_named

_FAMILIES = {"knn": "neighbours", "als": "svd", "funksvd": "svd", "flexmf": "svd", "basic": "floor"}
_RANKERS = ("ImplicitMFScorer", "FlexMFImplicitScorer", "EASEScorer", "SLIMScorer", "PopScorer")
_SPACE = {
    "max_nbrs": Range(5, 300, log=True),
    "embedding_size": Range(8, 200, log=True),
    "regularization": Range(0.005, 2, log=True),
    "damping": Range(0.5, 50, log=True),
}


class _Ranker(Algorithm):
    stock: ClassVar[type]
    stock_defaults: ClassVar[dict[str, Any]]

    def fit(self, train: Ratings) -> None:
        settings = changed(self, self.stock_defaults)
        if train.implicit and "feedback" in self.stock_defaults:
            settings["feedback"] = "implicit"
        is_implicit = train.implicit or not isinstance(self, _Predictor) or settings.get("feedback") == "implicit"
        self.rated = train.subset(train.values >= train.least_hit) if is_implicit else train
        columns = {"user_id": self.rated.users, "item_id": self.rated.items}
        self.data = from_interactions_df(
            pd.DataFrame(columns if is_implicit else {**columns, "rating": self.rated.values})
        )
        self.is_implicit = is_implicit
        self.model = self.stock(**settings)
        self.model.train(self.data, TrainingOptions(rng=self.seed))

    def score_items(self, users: np.ndarray, n_items: int) -> np.ndarray:
        """Among interactions, an item that no neighbour votes for is a poor one, and not an unknown one."""
        everything = ItemList(item_ids=np.arange(n_items, dtype=np.int32))
        scores = np.array([self._scores(user, everything) for user in users.tolist()])
        return np.nan_to_num(scores, nan=-1e30) if self.is_implicit else scores

    def _scores(self, user: int, items: ItemList) -> np.ndarray:
        history = self.data.user_row(user) if self.rated.user_counts[user] else None
        if self.stock.__name__ == "PopScorer":
            return self.model(items).scores()
        return self.model(RecQuery(user_id=user, user_items=history), items).scores()


class _Predictor(_Ranker):
    def predict(self, users: np.ndarray, items: np.ndarray) -> np.ndarray:
        predictions = np.full(len(users), np.nan)
        if not self.is_implicit:
            for user, places in pd.Series(users).groupby(users).indices.items():
                distinct, back = np.unique(items[places], return_inverse=True)
                predictions[places] = self._scores(int(user), ItemList(item_ids=distinct.astype(np.int32)))[back]
        return predictions


def adapt(name: str) -> type[Algorithm]:
    modules = {import_module(f"lenskit.{module}"): family for module, family in _FAMILIES.items()}
    families = {
        getattr(module, member): family
        for module, family in modules.items()
        for member in dir(module)
        if member.endswith("Scorer") and member != "FallbackScorer"
    }
    stock = class_named(name, families)
    defaults = stock().dump_config()
    space = {key: declared for key, declared in _SPACE.items() if key in defaults and stock.__name__ != "EASEScorer"}
    base = _Ranker if stock.__name__ in _RANKERS else _Predictor
    members = {"stock": stock, "family": families[stock], "space": space, "deterministic": families[stock] != "svd"}
    return adapted(name, base, defaults, stock_defaults=defaults, **members)
