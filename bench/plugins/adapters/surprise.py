"""`surprise.<Class>`: any of Surprise's estimators, as it comes."""

import copy
import inspect
from dataclasses import asdict, field, make_dataclass
from typing import Annotated, Any, ClassVar, Literal

import numpy as np

from bench.core.algorithm import Algorithm
from bench.core.parameters import Count, NonNegative, Range
from bench.core.ratings import Ratings
from bench.plugins.adapters.library import adapted, changed, class_named, defaults_of, own_name
from bench.toolkit.on_surprise import SurpriseAlgorithm, surprise

_BYTES_PER_PAIR = {"msd": 24, "cosine": 40, "pearson": 56, "pearson_baseline": 40}
# Surprise ignores a misspelt key in its option dictionaries, so each key is a checked parameter here.
_OPTIONS: dict[str, dict[str, Any]] = {
    "sim_options": {
        "name": Literal["msd", "cosine", "pearson", "pearson_baseline"],
        "user_based": bool,
        "min_support": Count,
        "shrinkage": NonNegative,
    },
    "bsl_options": {
        "method": Literal["als", "sgd"],
        "n_epochs": Count,
        **dict.fromkeys(("reg_u", "reg_i", "reg", "learning_rate"), NonNegative),
    },
}

_SGD_SPACE = {
    "n_factors": Range(5, 200, log=True),
    "n_epochs": Range(10, 60, log=True),
    "lr_all": Range(0.001, 0.02, log=True),
    "reg_all": Range(0.005, 0.5, log=True),
}
_BIAS_SPACE = {"reg_u": Range(0.5, 50, log=True), "reg_i": Range(0.5, 50, log=True)}
# Not the cosine, which divides by zero on ratings of 0; nor `user_based`, which decides the memory.
_FILTER_SPACE = {
    "k": Range(5, 300, log=True),
    "name": ["msd", "pearson", "pearson_baseline"],
    "min_support": Range(1, 10),
}
_SPACES: dict[str, dict[str, Any]] = {
    "SVD": _SGD_SPACE,
    "SVDpp": _SGD_SPACE | {"n_factors": Range(5, 50, log=True), "n_epochs": Range(10, 30)},
    "NMF": {
        "n_factors": Range(2, 60, log=True),
        "reg_pu": Range(0.01, 0.5, log=True),
        "reg_qi": Range(0.01, 0.5, log=True),
        "biased": [False, True],
    },
    "BaselineOnly": _BIAS_SPACE,
    "KNNBasic": _FILTER_SPACE,
    "KNNWithMeans": _FILTER_SPACE,
    "KNNWithZScore": _FILTER_SPACE,
    "KNNBaseline": _FILTER_SPACE | _BIAS_SPACE,
    "CoClustering": {"n_cltr_u": Range(1, 12), "n_cltr_i": Range(1, 12)},
}


class _Stock(SurpriseAlgorithm):
    stock: ClassVar[type]
    threads_used = 1

    def _arguments(self) -> dict[str, Any]:
        accepted, given = _accepted(self.stock), asdict(self)  # type: ignore[call-overload]
        arguments = {name: value for name, value in given.items() if name in accepted}
        for group in accepted.keys() & _OPTIONS.keys():
            arguments[group] = {key: given[key] for key in _OPTIONS[group] if given[key] is not None}
        if "random_state" in accepted and given["random_state"] is None:
            arguments["random_state"] = self.seed % 2**32
        if "verbose" in accepted:
            arguments["verbose"] = False
        return arguments

    def estimator(self, train: Ratings) -> Any:
        return self.stock(**self._arguments())

    def predict(self, users: np.ndarray, items: np.ndarray) -> np.ndarray:
        estimates = super().predict(users, items)
        if not np.isfinite(getattr(self.model, "qi", 0)).all():
            raise FloatingPointError("the fit diverged; Surprise's default steps suit a scale of 1 to 5")
        return estimates

    def memory(self, train: Ratings) -> float:
        pairs, options = 0, self._arguments().get("sim_options")
        if options is not None:
            size = train.n_users if options.get("user_based", True) else train.n_items
            pairs = _BYTES_PER_PAIR[options.get("name", "msd")] * size**2
        elif self.stock is surprise.SlopeOne:
            pairs = 16 * train.n_items**2
        return super().memory(train) + pairs


def _accepted(stock: type) -> dict[str, Any]:
    """Each argument's default. The filters take `bsl_options` through **kwargs, for the pearson_baseline similarity."""
    parameters = inspect.signature(stock).parameters.values()
    accepted = {p.name: p.default for p in parameters if p.kind is not p.VAR_KEYWORD}
    if "sim_options" in accepted:
        accepted.setdefault("bsl_options", {})
    return accepted


def _fields(stock: type) -> list[Any]:
    fields: list[Any] = []
    for name, default in _accepted(stock).items():
        if name in _OPTIONS:
            fields += [(option, hint | None, field(default=None)) for option, hint in _OPTIONS[name].items()]
        elif name != "verbose":
            fields.append((name, _hint(name, default), field(default=default)))
    return fields


def _hint(name: str, default: Any) -> Any:
    if isinstance(default, bool):
        return bool
    is_whole = name.startswith(("n_", "min_k", "k", "random_state"))
    hint: Any = Annotated[int, Range(0)] if is_whole else float
    return hint | None if default is None else hint


def family_of(stock: type) -> str:
    families = {
        "svd": (surprise.SVD, surprise.SVDpp, surprise.NMF),
        "neighbours": (surprise.prediction_algorithms.knns.SymmetricAlgo, surprise.SlopeOne),
        "floor": (surprise.BaselineOnly, surprise.NormalPredictor),
    }
    return next((family for family, bases in families.items() if issubclass(stock, bases)), "other")


def adapt(name: str) -> type[Algorithm]:
    stock = class_named(
        name, (cls for cls in vars(surprise).values() if surprise.AlgoBase in getattr(cls, "__mro__", ())[1:])
    )
    namespace = {
        "__doc__": f"Surprise's {stock.__name__}, as it comes.",
        "stock": stock,
        "family": family_of(stock),
        "space": _SPACES.get(stock.__name__, {}),
        "deterministic": "random_state" not in _accepted(stock) and stock is not surprise.NormalPredictor,
    }
    return make_dataclass(name, _fields(stock), bases=(_Stock,), namespace=namespace)


class _Own(SurpriseAlgorithm):
    model_or_class: ClassVar[Any]

    def estimator(self, train: Ratings) -> Any:
        if isinstance(self.model_or_class, type):
            model = self.model_or_class(**changed(self, defaults_of(self.model_or_class)))
        else:
            model = copy.deepcopy(self.model_or_class)
        if getattr(model, "random_state", 0) is None:
            model.random_state = self.seed % 2**32
        return model


def wrap(model: Any) -> type[Algorithm] | None:
    """A subclass of AlgoBase, or an instance of one."""
    cls = model if isinstance(model, type) else type(model)
    if not (issubclass(cls, surprise.AlgoBase) and hasattr(cls, "estimate")):
        return None
    members = {
        "model_or_class": model,
        "family": getattr(cls, "family", family_of(cls)),
        "space": getattr(cls, "space", {}),
    }
    return adapted(own_name(cls, "surprise"), _Own, defaults_of(cls) if model is cls else {}, **members)
