"""`sklearn.<Regressor>`, or any regressor of that kind: it runs on the features and on out-of-fold biases."""

from typing import Any, ClassVar

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin, clone, is_regressor
from sklearn.utils import all_estimators

from bench.core.algorithm import Algorithm
from bench.core.ratings import Ratings
from bench.plugins.adapters.library import adapted, changed, class_named, defaults_of, own_name
from bench.toolkit.biases import Biases
from bench.toolkit.features import commonest_columns, feature_matrix

_FOLDS, _DAMPING = 5, 3
_MOST_FEATURES = 100  # on each side, the commonest
_BLOCK = 2**17


class _Regressor(Algorithm):
    prototype: ClassVar[Any]

    def fit(self, train: Ratings) -> None:
        """A bias that had seen a rating would give it away, and the regressor would trust it too far."""
        self.features = _dense(train.user_features, train.n_users), _dense(train.item_features, train.n_items)
        rng = np.random.default_rng(self.seed)
        folds = _folds(train, rng)
        held = [train.subset(folds == fold) for fold in range(_FOLDS)]
        design = [
            self._design(_sides(train.subset(folds != fold)), part.users, part.items) for fold, part in enumerate(held)
        ]
        self.model = clone(self.prototype).set_params(**changed(self, self.prototype.get_params()))
        unseeded = [
            key for key, value in self.model.get_params().items() if key.endswith("random_state") and value is None
        ]
        self.model.set_params(**dict.fromkeys(unseeded, self.seed % 2**32))
        self.model.fit(np.vstack(design), np.concatenate([part.values for part in held]))
        self.sides = _sides(train)

    def predict(self, users: np.ndarray, items: np.ndarray) -> np.ndarray:
        blocks = (slice(first, first + _BLOCK) for first in range(0, len(users), _BLOCK))
        return np.concatenate(
            [self.model.predict(self._design(self.sides, users[part], items[part])).ravel() for part in blocks]
        )

    def memory(self, train: Ratings) -> float:
        sides = (train.user_features, train.n_users), (train.item_features, train.n_items)
        return 16 * len(train) * (5 + sum(_dense(*side).shape[1] for side in sides))

    def _design(self, sides: tuple[np.ndarray, np.ndarray], users: np.ndarray, items: np.ndarray) -> np.ndarray:
        of_users, of_items = sides[0][users], sides[1][items]
        both = of_users[:, 0] + of_items[:, 0]
        return np.column_stack([both, of_users, of_items, self.features[0][users], self.features[1][items]]).astype(
            np.float32
        )


def _folds(train: Ratings, rng: np.random.Generator) -> np.ndarray:
    """As many items and users as have no rating lie whole in one fold, so that the regressor meets such ones too."""
    folds = rng.permutation(len(train)) % _FOLDS
    for codes, counts in ((train.items, train.item_counts), (train.users, train.user_counts)):
        is_whole = rng.random(len(counts)) < np.mean(counts == 0)
        folds = np.where(is_whole[codes], rng.integers(_FOLDS, size=len(counts))[codes], folds)
    return folds


def _sides(ratings: Ratings) -> tuple[np.ndarray, np.ndarray]:
    """Each user's and each item's bias, and the logarithm of its count."""
    biases = Biases.fit(ratings, _DAMPING, _DAMPING)
    users = np.column_stack([biases.user, np.log1p(ratings.user_counts)])
    return users, np.column_stack([biases.item, np.log1p(ratings.item_counts)])


def _dense(features: Any, count: int) -> np.ndarray:
    if features is None:
        return np.empty((count, 0), np.float32)
    matrix = feature_matrix(features)
    return matrix[:, commonest_columns(matrix, _MOST_FEATURES)].toarray()


def adapt(name: str) -> type[Algorithm]:
    stock = class_named(name, (cls for _, cls in all_estimators("regressor")))
    return adapted(name, _Regressor, defaults_of(stock), prototype=stock())


def wrap(model: Any) -> type[Algorithm] | None:
    if isinstance(model, type):
        if not issubclass(model, RegressorMixin):
            return None
        model = model()
    if not (isinstance(model, BaseEstimator) and is_regressor(model)):
        return None
    return adapted(own_name(type(model), "sklearn"), _Regressor, model.get_params(deep=False), prototype=model)
