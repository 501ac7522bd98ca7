"""Surprise's estimators behind the Algorithm interface. `adapt` serves the names `surprise.<Class>`."""

import inspect
import os
import tempfile
from abc import abstractmethod
from collections import defaultdict
from dataclasses import asdict, field, make_dataclass
from typing import Annotated, Any, ClassVar, Literal

import numpy as np

from bench import Algorithm, Range, Ratings
from bench.core.errors import unknown
from bench.core.parameters import Count, NonNegative
from bench.toolkit.factors import Rows

# On import Surprise creates this folder, by default in the home directory. Nothing is put in it.
os.environ.setdefault("SURPRISE_DATA_FOLDER", tempfile.gettempdir())

import surprise

_BYTES_PER_RATING = 300  # two lists of tuples of Python numbers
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


class SurpriseAlgorithm(Algorithm):
    @abstractmethod
    def estimator(self, train: Ratings) -> Any:
        """An unfitted Surprise estimator. Its inner ids will be the codes of `train`."""

    def fit(self, train: Ratings) -> None:
        rated = train.compact()
        users, items = np.flatnonzero(train.user_counts).tolist(), np.flatnonzero(train.item_counts).tolist()
        inner_users, inner_items = ({code: inner for inner, code in enumerate(codes)} for codes in (users, items))
        by_user, by_item = (_lists(Rows.of(rated, rated.values, by_item)) for by_item in (False, True))
        sizes = len(users), len(items), len(train)
        self.model = self.estimator(rated)
        np.random.seed(self.seed % 2**32)  # NormalPredictor draws from NumPy's global state
        self.model.fit(surprise.Trainset(by_user, by_item, *sizes, train.scale, inner_users, inner_items))

    def predict(self, users: np.ndarray, items: np.ndarray) -> np.ndarray:
        estimates, lonely = np.empty(len(users)), 0
        for n, pair in enumerate(zip(users.tolist(), items.tolist(), strict=True)):
            answer = self.model.predict(*pair, clip=False)  # its clipping turns NaN into the top rating
            estimates[n] = np.nan if answer.details["was_impossible"] else answer.est
            lonely += answer.details.get("actual_k") == 0
        if lonely:
            self.record(empty_neighbourhoods=lonely)
        return estimates

    def memory(self, train: Ratings) -> float:
        return _BYTES_PER_RATING * len(train)


def _lists(rows: Rows) -> defaultdict[int, list[tuple[int, float]]]:
    entries, starts = (list(zip(rows.columns.tolist(), rows.values.tolist(), strict=True)), rows.starts.tolist())
    return defaultdict(list, {row: entries[starts[row] : starts[row + 1]] for row in range(len(starts) - 1)})


class _Stock(SurpriseAlgorithm):
    stock: ClassVar[type]

    def _arguments(self) -> dict[str, Any]:
        accepted, given = inspect.signature(self.stock).parameters, asdict(self)  # type: ignore[call-overload]
        arguments = {name: value for name, value in given.items() if name in accepted}
        for group in accepted.keys() & _OPTIONS.keys():
            arguments[group] = {key: given[key] for key in _OPTIONS[group] if given[key] is not None}
        if arguments.get("random_state", 0) is None:
            arguments["random_state"] = self.seed % 2**32
        return {**arguments, "verbose": False} if "verbose" in accepted else arguments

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


def adapt(name: str) -> type[Algorithm]:
    classes = {
        f"surprise.{n}": c for n, c in vars(surprise).items() if surprise.AlgoBase in getattr(c, "__mro__", ())[1:]
    }
    if name not in classes:
        raise unknown("algorithm", name, classes)
    fields: list[Any] = []
    for parameter in inspect.signature(classes[name]).parameters.values():
        key, default = parameter.name, parameter.default
        if key in _OPTIONS:
            fields += [(option, kind | None, field(default=None)) for option, kind in _OPTIONS[key].items()]
        elif key != "verbose" and parameter.kind is not parameter.VAR_KEYWORD:
            is_whole = key.startswith(("n_", "min_k", "k", "random_state"))
            kind: Any = bool if isinstance(default, bool) else Annotated[int, Range(0)] if is_whole else float
            fields.append((key, kind | None if default is None else kind, field(default=default)))
    namespace = {"stock": classes[name], "__doc__": f"Surprise's {name.partition('.')[2]}, as it comes."}
    return make_dataclass(name, fields, bases=(_Stock,), namespace=namespace)
