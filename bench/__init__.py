"""Compare recommenders on ratings and interactions that they have not seen."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.4.0"

if TYPE_CHECKING:
    from bench.core.algorithm import Algorithm as Algorithm
    from bench.core.algorithm import LatentFactors as LatentFactors
    from bench.core.algorithm import Role as Role
    from bench.core.errors import BenchError as BenchError
    from bench.core.parameters import Count as Count
    from bench.core.parameters import NonNegative as NonNegative
    from bench.core.parameters import Range as Range
    from bench.core.ratings import Ratings as Ratings
    from bench.data.load import load as load
    from bench.experiment.finished import Results as Results
    from bench.experiment.finished import open_run as open_run
    from bench.experiment.runner import run as run
    from bench.plugins.selection import build as build
    from bench.regressions.comparison import compare as compare
    from bench.use.model import Model as Model
    from bench.use.model import fit as fit
    from bench.use.monitor import monitor as monitor

# Imported on first use, so that `bench --help` and each job's process start quickly.
_HOMES = {
    "Algorithm": "core.algorithm",
    "BenchError": "core.errors",
    "Count": "core.parameters",
    "LatentFactors": "core.algorithm",
    "Model": "use.model",
    "NonNegative": "core.parameters",
    "Range": "core.parameters",
    "Ratings": "core.ratings",
    "Results": "experiment.finished",
    "Role": "core.algorithm",
    "build": "plugins.selection",
    "compare": "regressions.comparison",
    "fit": "use.model",
    "load": "data.load",
    "monitor": "use.monitor",
    "open_run": "experiment.finished",
    "run": "experiment.runner",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'bench' has no attribute {name!r}")
    return getattr(import_module(f"bench.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
