"""Compare recommenders on explicit ratings that they have not seen."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.1.0"
__all__ = ["Algorithm", "BenchError", "Range", "Ratings", "Results", "compare", "load", "open_run", "run"]

if TYPE_CHECKING:
    from bench.core.algorithm import Algorithm
    from bench.core.errors import BenchError
    from bench.core.parameters import Range
    from bench.core.ratings import Ratings
    from bench.data.load import load
    from bench.experiment.results import Results, open_run
    from bench.experiment.runner import run
    from bench.results.compare import compare

# Imported on first use, so that `bench --help` and each job's process start quickly.
_HOMES = {
    "Algorithm": "core.algorithm",
    "BenchError": "core.errors",
    "Range": "core.parameters",
    "Ratings": "core.ratings",
    "Results": "experiment.results",
    "compare": "results.compare",
    "load": "data.load",
    "open_run": "experiment.results",
    "run": "experiment.runner",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'bench' has no attribute {name!r}")
    return getattr(import_module(f"bench.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
