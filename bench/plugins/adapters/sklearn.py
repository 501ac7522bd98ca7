"""`sklearn.<Regressor>`, or any regressor or pipeline of that kind."""

from numbers import Integral
from typing import Any, ClassVar, Literal, Union

import numpy as np
from joblib import parallel_config
from sklearn.base import BaseEstimator, RegressorMixin, clone, is_regressor
from sklearn.utils import all_estimators

from bench.core.algorithm import Algorithm
from bench.core.errors import BenchError
from bench.core.parameters import Range
from bench.core.ratings import Ratings
from bench.plugins.adapters.library import adapted, changed, class_named, defaults_of, own_name
from bench.plugins.adapters.regression import dense_features, training_table
from bench.toolkit.threads import thread_limit

_BLOCK = 2**17
_WEAK_PENALTY = Range(1e-6, 1.0, log=True)  # where the loss is a mean over the rows
_SPACE: dict[str, Any] = {
    "alpha": _WEAK_PENALTY,
    "C": Range(0.01, 100.0, log=True),
    "eta0": Range(1e-4, 0.1, log=True),
    "l1_ratio": Range(0.05, 1.0),
    "l2_regularization": Range(0.01, 100.0, log=True),
    "lambda_1": _WEAK_PENALTY,
    "learning_rate": Range(0.01, 0.5, log=True),
    "learning_rate_init": Range(1e-4, 0.03, log=True),
    "max_depth": Range(2, 16),
    "max_features": Range(0.2, 1.0),
    "max_trials": Range(20, 500, log=True),
    "min_samples_leaf": Range(1, 200, log=True),
    "n_neighbors": Range(5, 300, log=True),
    "n_nonzero_coefs": Range(1, 5),
    "radius": Range(0.3, 10.0, log=True),
}
# Where a name means something else, or none of those applies. None takes a name out.
_OWN_SPACES: dict[str, dict[str, Any]] = {
    "DummyRegressor": {"strategy": ["mean", "median"]},
    "GaussianProcessRegressor": {"alpha": Range(0.01, 10.0, log=True)},
    "GradientBoostingRegressor": {"alpha": None, "max_depth": Range(2, 8)},
    "KernelRidge": {"alpha": Range(0.01, 1000.0, log=True)},
    "MLPRegressor": {"learning_rate": None},
    "NuSVR": {"gamma": Range(0.001, 1.0, log=True)},
    "PLSRegression": {"n_components": Range(1, 4)},
    "Ridge": {"alpha": Range(0.01, 1000.0, log=True)},
    "SGDRegressor": {"learning_rate": None, "l1_ratio": None},
    "SVR": {"gamma": Range(0.001, 1.0, log=True), "epsilon": Range(0.01, 1.0, log=True)},
}
_LAST_RESORT = {"fit_intercept": [True, False]}
_NAMED_CONSTRAINTS = {"boolean": bool, "random_state": int | None}


class _Regressor(Algorithm):
    prototype: ClassVar[Any]

    def fit(self, train: Ratings) -> None:
        rows, targets, self._design = training_table(train, self.seed)
        self.model = clone(self.prototype).set_params(**changed(self, self.prototype.get_params()))
        for key, value in self.model.get_params().items():
            if key.endswith("random_state") and value is None:
                self.model.set_params(**{key: self.seed % 2**32})
            elif key.endswith("n_jobs"):  # joblib then gives the threads to the outermost loop
                self.model.set_params(**{key: None})
        with parallel_config("threading", n_jobs=thread_limit()):
            self.model.fit(rows, targets)

    def predict(self, users: np.ndarray, items: np.ndarray) -> np.ndarray:
        blocks = (slice(first, first + _BLOCK) for first in range(0, len(users), _BLOCK))
        return np.concatenate(
            [self.model.predict(self._design.rows(users[part], items[part])).ravel() for part in blocks]
        )

    def memory(self, train: Ratings) -> float:
        rows = len(train) * (2 if train.implicit else 1)
        return 16 * rows * (5 + sum(side.shape[1] for side in dense_features(train)))


def _hint(owner: BaseEstimator, name: str) -> Any:
    """A default does not tell a parameter's type, as `gamma="scale"` shows. The rules that `fit` applies do."""
    hints: list[Any] = []
    for constraint in getattr(owner, "_parameter_constraints", {}).get(name, ()):
        if constraint is None:
            hints.append(None)
        elif hasattr(constraint, "options"):
            hints.append(Literal[tuple(sorted(constraint.options, key=str))])
        elif hasattr(constraint, "closed"):  # an interval
            hints.append(int if constraint.type is Integral else float)
        elif constraint is not callable and constraint is not np.ndarray:  # those cannot be typed
            hints.append(_NAMED_CONSTRAINTS.get(constraint, Any) if isinstance(constraint, str) else Any)
    return Union[tuple(hints)] if hints else Any  # noqa: UP007


def _space(regressor: BaseEstimator) -> dict[str, Any]:
    """What an instance was given stays as it is."""
    settings, defaults = regressor.get_params(deep=False), defaults_of(type(regressor))
    space = _SPACE | _OWN_SPACES.get(type(regressor).__name__, {})
    if not space.keys() & settings.keys():
        space = _LAST_RESORT
    untouched = [name for name, value in settings.items() if repr(value) == repr(defaults.get(name))]
    return {name: space[name] for name in untouched if space.get(name)}


def _adapted(name: str, prototype: BaseEstimator) -> type[Algorithm]:
    """A part's parameters go by scikit-learn's names for them, such as `ridge__alpha`."""
    settings = {key: value for key, value in prototype.get_params().items() if not key.endswith("n_jobs")}
    parts = {"": prototype} | {f"{key}__": part for key, part in settings.items() if isinstance(part, BaseEstimator)}
    hints: dict[str, Any] = {}
    space: dict[str, Any] = {}
    for prefix, part in parts.items():
        hints |= {prefix + key: _hint(part, key) for key in part.get_params(deep=False)}
        if isinstance(part, RegressorMixin):
            space |= {prefix + key: dimension for key, dimension in _space(part).items()}
    space = {key: dimension for key, dimension in space.items() if key.isidentifier()}  # a step may have any name
    return adapted(name, _Regressor, settings, hints, prototype=prototype, space=space)


def adapt(name: str) -> type[Algorithm]:
    stock = class_named(name, (cls for _, cls in all_estimators("regressor")))
    try:
        prototype = stock()
    except TypeError:
        raise BenchError(f"{name} is made of other estimators; give bench.run an instance of it") from None
    return _adapted(name, prototype)


def wrap(model: Any) -> type[Algorithm] | None:
    if isinstance(model, type):
        if not issubclass(model, RegressorMixin):
            return None
        model = model()
    if not (isinstance(model, BaseEstimator) and is_regressor(model)):
        return None
    return _adapted(own_name(type(model), "sklearn"), model)
