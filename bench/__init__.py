"""Compare recommenders on explicit ratings that they have not seen."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.1.0"
__all__ = ["Algorithm", "BenchError", "Range", "Ratings", "Results", "compare", "load", "open_run", "run"]

if TYPE_CHECKING:
    from bench.algorithm import Algorithm
    from bench.data.load import load
    from bench.errors import BenchError
    from bench.parameters import Range
    from bench.ratings import Ratings
    from bench.regression.runs import compare
    from bench.runs.results import Results, open_run
    from bench.runs.runner import run

# Imported on first use, so that `bench --help` and each job's process start quickly.
_HOMES = {
    "Algorithm": "algorithm",
    "BenchError": "errors",
    "Range": "parameters",
    "Ratings": "ratings",
    "Results": "runs.results",
    "compare": "regression.runs",
    "load": "data.load",
    "open_run": "runs.results",
    "run": "runs.runner",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'bench' has no attribute {name!r}")
    return getattr(import_module(f"bench.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
