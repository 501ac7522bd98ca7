"""The interface that every algorithm, built in or not, is written against."""

import inspect
import math
import re
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any, ClassVar, Literal, NamedTuple, get_args

import numpy as np

from bench.core.new_users import guard_fold_in, latest_time
from bench.core.parameters import Range, parameters_of
from bench.core.ratings import Ratings

Role = Literal["model", "floor", "ranking floor"]
Family = Literal["svd", "neighbours", "hybrid", "floor", "other"]
Fact = bool | int | float | str
USED = "used"  # the fact that names what a fit had beside who had what, as in times+genres


class LatentFactors(NamedTuple):
    """A row for each code. Their product is the part of a score that is neither a bias nor context."""

    users: np.ndarray
    items: np.ndarray
    singular_values: np.ndarray | None = None


APPROXIMATE = "approximate"  # a recorded fact


class Algorithm(ABC):
    """Subclass as a dataclass: its fields are its parameters. Define `fit`, and `predict`, `score_items` or both."""

    #: Set by the harness before `fit`. Draw all randomness from it.
    seed: int = 0
    #: What `--tune` may search: a Range or a list of values for each parameter.
    space: ClassVar[Mapping[str, Range | Sequence[Any]]] = {}
    #: A floor is not expected to learn. A ranking floor joins the runs with `--top` that it suits, and no other.
    role: ClassVar[Role] = "model"
    #: `svd` is any matrix factorisation. The verdict sets its best row against the best of `neighbours`.
    family: ClassVar[str] = "other"
    #: It learns from interactions though it has a `predict`, so `--all` runs it on them.
    ranker: ClassVar[bool] = False
    #: It learns from the order of events. It is skipped on data that has none, and `--all` asks it only of the future.
    needs_order: ClassVar[bool] = False
    #: It joins a run unasked only where a list may hold what its user has had.
    needs_repeats: ClassVar[bool] = False
    #: The author whose recipe this is, with its defaults. A subclass must say so anew.
    recipe_of: ClassVar[str] = ""
    #: Those of its parameters that choose among that author's own variants, so that setting one keeps it a recipe.
    recipe_variants: ClassVar[tuple[str, ...]] = ()
    #: Whether the seed changes nothing, so that no other seed need be tried. A subclass must say so anew.
    #: `fit` may also set it, for that fit alone.
    deterministic: bool = False
    #: Parameters' values with which its `predict` gives no ratings, so that a row that sets one only ranks.
    ranks_only_with: ClassVar[Mapping[str, Sequence[Any]]] = {}
    #: The threads that a fit really had, where a library cannot follow `--threads`. The timing table shows it.
    threads_used: int | None = None

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        guard_fold_in(cls)

    def __post_init__(self) -> None:
        for name, parameter in parameters_of(type(self)).items():
            parameter.check(getattr(self, name))

    @abstractmethod
    def fit(self, train: Ratings) -> None:
        """Learn from the training ratings, forgetting any earlier fit."""

    def predict(self, users: np.ndarray, items: np.ndarray) -> np.ndarray:
        """One rating for each (user, item) pair of codes. NaN means "no prediction".

        Declare a third parameter, `times`, to get each pair's time in seconds since 1970, or None if the data has none.
        """
        raise NotImplementedError(f"{type(self).__name__} predicts no ratings")

    def score_items(self, users: np.ndarray, n_items: int) -> np.ndarray:
        """A users x items matrix of ranking scores. By default, the predictions as of the last training time."""
        items = np.tile(np.arange(n_items, dtype=np.int32), len(users))
        latest = latest_time(self)
        times = None if latest is None else np.broadcast_to(latest, len(items))
        return np.reshape(predict_at(self, np.repeat(users, n_items), items, times), (len(users), n_items))

    def fold_in(self, given: Ratings) -> None:
        """Optional: take in users who had no rating in `fit`, without changing what was learned there."""
        raise NotImplementedError(f"{type(self).__name__} cannot fold in new users")

    def item_similarities(self, items: np.ndarray, n_items: int) -> np.ndarray:
        """Optional: for each of these items, how like it every item is."""
        raise NotImplementedError(f"{type(self).__name__} has no notion of similar items")

    def for_new_users(self, given: Ratings) -> "Algorithm":
        """Optional: a model that scores only these users, under their own codes, and leaves this one as it is.

        `bench.fit`'s model then takes new users with no second fit.
        """
        raise NotImplementedError

    def reasons_for(self, users: np.ndarray, items: np.ndarray) -> np.ndarray:
        """Optional: `items` has a list for each user. For each entry, their own item that counted most, or -1."""
        raise NotImplementedError

    def latent_factors(self) -> LatentFactors:
        """Optional: for `model.user_factors`, `item_factors` and `singular_values`."""
        raise NotImplementedError

    def memory(self, train: Ratings) -> float:
        """Optional: the bytes that a fit will need. A job that cannot have them is skipped."""
        return 0.0

    def record(self, **facts: Fact) -> None:
        """Show facts about this fit, such as a chosen rank, in the algorithm's row.

        `used` names its further inputs, and `approximate` how it fell short of its method.
        """
        vars(self).setdefault("_recorded", {}).update(facts)


@dataclass(frozen=True)
class Traits:
    """What an algorithm's class says of it."""

    role: Role = "model"
    predicts: bool = True
    ranks: bool = True
    folds_in: bool = False
    deterministic: bool = False
    family: Family = "other"
    recipe_of: str = ""
    recipe_variants: tuple[str, ...] = ()
    ranker: bool = False
    compares_items: bool = False
    needs_order: bool = False
    needs_repeats: bool = False

    @classmethod
    def of(cls, algorithm: type[Algorithm]) -> "Traits":
        predicts = algorithm.predict is not Algorithm.predict
        return cls(
            role=algorithm.role,
            predicts=predicts,
            ranks=predicts or algorithm.score_items is not Algorithm.score_items,
            folds_in=algorithm.fold_in is not Algorithm.fold_in,
            deterministic=vars(algorithm).get("deterministic") is True,
            ranker=algorithm.ranker is True or not predicts,
            compares_items=algorithm.item_similarities is not Algorithm.item_similarities,
            needs_order=algorithm.needs_order is True,
            needs_repeats=algorithm.needs_repeats is True,
            family=_family_of(algorithm),
            recipe_of=str(vars(algorithm).get("recipe_of", "")),
            recipe_variants=tuple(algorithm.recipe_variants),
        )


def offers(algorithm: type[Algorithm], method: str) -> bool:
    """Whether it has this optional method. One that is inherited does not speak for a subclass's own scores."""
    for cls in algorithm.__mro__:
        if method in vars(cls):
            return vars(cls)[method] is not getattr(Algorithm, method)
        if vars(cls).keys() & {"predict", "score_items", "fold_in"}:
            return False
    return False


def _family_of(algorithm: type[Algorithm]) -> Family:
    """A plug-in may use the word for something of its own."""
    declared: Any = str(algorithm.family).lower().replace("neighbors", "neighbours")
    return declared if declared in get_args(Family) else "other"


def predict_at(model: Any, users: np.ndarray, items: np.ndarray, times: np.ndarray | None) -> Any:
    """The times go only to a `predict` that asks for them."""
    if not _asks_for_times(model.__class__):
        return model.predict(users, items)
    return model.predict(users, items, None if times is None else times.copy())


@cache
def _asks_for_times(algorithm: Any) -> bool:
    third = list(inspect.signature(algorithm.predict).parameters.values())[3:4]
    return any(p.kind is p.POSITIONAL_OR_KEYWORD and (p.default is p.empty or p.name.startswith("time")) for p in third)


def take_recorded(model: Algorithm) -> dict[str, Fact]:
    """What the model has recorded since this was last asked, as values that JSON can hold."""
    return {name: as_fact(value) for name, value in vars(model).pop("_recorded", {}).items()}


def as_fact(value: Any) -> Fact:
    if isinstance(value, np.generic):
        value = value.item()
    if type(value) in (bool, int) or (type(value) is float and math.isfinite(value)):
        return value
    return str(value)


def name_of(cls: type) -> str:
    """`ItemMean` is `item-mean` and `EnergySVD` is `energy-svd`, unless the class sets `name`."""
    declared = vars(cls).get("name")
    if isinstance(declared, str) and "name" not in parameters_of(cls):
        return declared
    return re.sub(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])|_", "-", cls.__name__).lower()
