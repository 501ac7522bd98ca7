"""An algorithm with its parameters and label, as plain data, and the one way to make a model of it."""

import copy
import dataclasses
import random
import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

import numpy as np

from bench.core.algorithm import Algorithm, Fact, Traits, offers
from bench.core.errors import BenchError
from bench.core.parameters import Parameter, parameters_of
from bench.core.storage import digest
from bench.plugins.source import Source, class_of

# Parameters by which an algorithm may have its own seed.
SEED_PARAMETERS = ("seed", "random_state")
Value = TypeVar("Value")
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
        """Any parameter departs from an article's recipe, unless it chooses among the author's own variants."""
        return "" if self.parameters.keys() - set(self.traits.recipe_variants) else self.traits.recipe_of

    def with_parameters(self, parameters: dict[str, Any]) -> "Spec":
        if not self.source.parts:
            return replace(self, parameters=self.parameters | parameters)
        parts = [part.with_parameters(_under(prefix, parameters)) for prefix, part in self.source.parts.items()]
        return replace(self, source=self.source.with_parts(parts))

    def choices_among(self, facts: dict[str, Fact]) -> dict[str, Fact]:
        """Of the facts that a fit recorded, those that are values of parameters which were left to it."""
        declared, choices = self.declared_parameters(), {}
        for name, value in facts.items():
            if name in declared and name not in self.parameters:
                with suppress(BenchError):  # a fact may only share its name
                    choices[name] = declared[name].check(value)
        return choices

    def with_choices(self, facts: dict[str, Fact]) -> "Spec":
        """So that a fit has nothing to search for."""
        return self.with_parameters(self.choices_among(facts))

    def offers(self, method: str) -> bool:
        """Of the optional methods. A blend needs it of every member."""
        own = offers(class_of(self.algorithm()), method)
        return own and all(part.offers(method) for part in self.source.parts.values())

    def of_parts(self, table_of: Callable[["Spec"], dict[str, Value]]) -> dict[str, Value]:
        """A blend's members' tables by parameter, as one."""
        parts = self.source.parts.items()
        return {prefix + name: value for prefix, part in parts for name, value in table_of(part).items()}

    def declared_parameters(self) -> dict[str, Parameter]:
        return parameters_of(class_of(self.algorithm())) | self.of_parts(Spec.declared_parameters)

    def settings(self) -> dict[str, Any]:
        """The value of every parameter, whether set or not."""
        return settings_of(fresh_model(self.algorithm(), self.parameters)) | self.of_parts(Spec.settings)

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
        whole_numbers = [name for name, value in self.settings().items() if isinstance(value, int)]
        return self.with_parameters({name: seed for name in whole_numbers if _is_seed(name)})


def _is_seed(name: str) -> bool:
    """Also a member's, as `als.seed`, and a pipeline's step's, as `ridge__random_state`."""
    return re.split(r"\.|__", name)[-1] in SEED_PARAMETERS


def _under(prefix: str, parameters: dict[str, Any]) -> dict[str, Any]:
    return {
        name.removeprefix(prefix): value
        for name, value in parameters.items()
        if name.rpartition(".")[0] + "." == prefix
    }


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
