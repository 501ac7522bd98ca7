"""An algorithm with its parameters and label, as plain data, and the one way to make a model of it."""

import copy
import dataclasses
import random
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from bench.core.algorithm import Algorithm, Traits
from bench.core.parameters import parameters_of
from bench.core.storage import digest
from bench.plugins.source import Source

# Parameters by which an algorithm may have its own seed.
SEED_PARAMETERS = ("seed", "random_state")
_loaded: dict[str, dict[str, Any]] = {}


@dataclass(frozen=True)
class Spec:
    label: str  # of its row
    name: str  # of the algorithm within its source
    source: Source
    traits: Traits = Traits()
    parameters: dict[str, Any] = field(default_factory=dict)  # those that were set
    swept: tuple[str, ...] = ()  # those that were typed as a grid
    error: str = ""  # why it cannot run
    space: dict[str, Any] | None = None  # in place of the algorithm's own

    @property
    def recipe_of(self) -> str:
        """Any parameter departs from an article's recipe, except the one that follows its code more closely."""
        return "" if self.parameters.keys() - {"published"} else self.traits.recipe_of

    def with_parameters(self, parameters: dict[str, Any]) -> "Spec":
        return replace(self, parameters=self.parameters | parameters)

    def algorithm(self) -> Any:
        """The class or the instance. Its code runs here, once."""
        key = digest(self.source)
        if key not in _loaded:
            _loaded[key] = self.source.load()
        return _loaded[key][self.name]

    def build(self, seed: int) -> Algorithm:
        """A fresh model. A seed among the spec's parameters stands."""
        model = seeded(fresh_model(self.algorithm(), self.parameters), seed)
        vars(model)["seed"] = self.parameters.get("seed", seed)
        return model

    def reseeded(self, seed: int) -> "Spec":
        """The same, where a seed among its parameters follows this one. A typed seed is as lucky as any other."""
        model = fresh_model(self.algorithm(), self.parameters)
        own_seeds = [name for name in SEED_PARAMETERS if isinstance(settings_of(model).get(name), int)]
        return replace(self, source=self.source.reseeded(seed)).with_parameters(dict.fromkeys(own_seeds, seed))


def fresh_model(algorithm: Any, parameters: dict[str, Any]) -> Algorithm:
    """A model from a class, or a copy of an instance, with these parameters."""
    if isinstance(algorithm, type):
        return algorithm(**parameters)
    model = copy.deepcopy(algorithm)
    changes = {name: value for name, value in parameters.items() if repr(getattr(model, name)) != repr(value)}
    if not changes:
        return model
    remade = dataclasses.replace(model, **changes)  # so that __post_init__ sees the changes
    for name, value in vars(model).items():
        vars(remade).setdefault(name, value)
    return remade


def seeded(model: Algorithm, seed: int) -> Algorithm:
    """Python's and NumPy's global generators are seeded too."""
    vars(model)["seed"] = seed
    random.seed(seed)
    np.random.seed(seed % 2**32)
    return model


def settings_of(model: Algorithm) -> dict[str, Any]:
    """The value of every parameter."""
    return {name: getattr(model, name) for name in parameters_of(type(model))}
