"""Fit in the caller's own process, and leave that process as it was."""

import random
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TypeVar

import numpy as np

from bench.core.algorithm import Algorithm
from bench.core.ratings import Ratings
from bench.plugins.spec import Spec

Made = TypeVar("Made")


class Fitter:
    """Does the slow steps, and keeps none. The command line has a `FitStore` in its place."""

    def fit(self, spec: Spec, ratings: Ratings, seed: int) -> Algorithm:
        with undisturbed():
            model = spec.build(seed)
            model.fit(ratings.fresh())
        return model

    def made(self, make: Callable[[], Made], depends_on: Callable[[], object]) -> Made:
        """`depends_on` gives, as plain data, all that the result follows from."""
        return make()


@contextmanager
def undisturbed() -> Iterator[None]:
    """Building a model seeds the global generators, and loading a plug-in takes its module's name and the path."""
    own_state, numpys_state = random.getstate(), np.random.get_state()
    modules, path = sys.modules.copy(), sys.path.copy()
    try:
        yield
    finally:
        random.setstate(own_state)
        np.random.set_state(numpys_state)
        sys.modules.update(modules)
        # A plug-in may import its helpers later, so its folder stays, behind all that the caller had.
        sys.path[:] = [*path, *(folder for folder in dict.fromkeys(sys.path) if folder not in path)]
