"""The interface that every algorithm, built in or not, is written against."""

import re
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, Literal

import numpy as np

from bench.core.parameters import Range, parameters_of
from bench.core.ratings import Ratings

Role = Literal["model", "floor", "ranking floor"]


class Algorithm(ABC):
    """Subclass as a dataclass: its fields are its parameters. Only `fit` and `predict` are required."""

    #: Set by the harness before `fit`. Draw all randomness from it.
    seed: int = 0
    #: What `--tune` may search: a Range or a list of values for each parameter.
    space: ClassVar[Mapping[str, Range | Sequence[Any]]] = {}
    #: A floor is not expected to learn. A ranking floor joins every run that has `--top`, and no other.
    role: ClassVar[Role] = "model"

    def __post_init__(self) -> None:
        for name, parameter in parameters_of(type(self)).items():
            parameter.check(getattr(self, name))

    @abstractmethod
    def fit(self, train: Ratings) -> None:
        """Learn from the training ratings, forgetting any earlier fit."""

    @abstractmethod
    def predict(self, users: np.ndarray, items: np.ndarray) -> np.ndarray:
        """One rating for each (user, item) pair of codes. NaN means "no prediction"."""

    def fold_in(self, given: Ratings) -> None:
        """Optional: take in users who had no rating in `fit`, without changing what was learned there."""
        raise NotImplementedError

    def score_items(self, users: np.ndarray, n_items: int) -> np.ndarray:
        """Optional: a users x items matrix of ranking scores, faster than asking `predict` for each."""
        items = np.tile(np.arange(n_items, dtype=np.int32), len(users))
        return np.reshape(self.predict(np.repeat(users, n_items), items), (len(users), n_items))

    def memory(self, train: Ratings) -> float:
        """Optional: the bytes that a fit will need. A job that cannot have them is skipped."""
        return 0.0

    def record(self, **facts: float | str) -> None:
        """Show facts about this fit, such as a chosen rank, in the algorithm's row."""
        vars(self).setdefault("_recorded", {}).update(facts)


def recorded(algorithm: Algorithm) -> dict[str, Any]:
    facts = vars(algorithm).get("_recorded", {})
    plain = {name: fact.item() if isinstance(fact, np.generic) else fact for name, fact in facts.items()}
    return {name: fact if isinstance(fact, int | float) else str(fact) for name, fact in plain.items()}


def can_fold_in(cls: type[Algorithm]) -> bool:
    return cls.fold_in is not Algorithm.fold_in


def name_of(cls: type) -> str:
    """`ItemMean` is `item-mean` and `EnergySVD` is `energy-svd`, unless the class sets `name`."""
    declared = vars(cls).get("name")
    if isinstance(declared, str) and "name" not in parameters_of(cls):
        return declared
    return re.sub(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])|_", "-", cls.__name__).lower()
