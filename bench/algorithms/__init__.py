"""The built-in algorithms: the files of the project's top-level `algorithms` folder."""

from pathlib import Path

from bench.core.storage import shipped

__path__ = [str(shipped("algorithms"))]

# In a checkout, a user's plug-ins share that folder. These modules are the ones whose names no other may take.
BUILT_IN = (
    "als",
    "ease",
    "graph_filter",
    "pure_svd",
    "ranking_knn",
    "bayes_mf",
    "cross_mf",
    "fast_knn",
    "floors",
    "implicit_als",
    "interpolated_knn",
    "knn",
    "sequence.knn",
    "sequence.mf",
    "sgd_mf",
    "svd",
)


def files_of(module: str) -> list[Path]:
    """A built-in's own file, and then the others of its folder, if it has one to itself."""
    own = shipped("algorithms") / f"{module.replace('.', '/')}.py"
    return [own, *sorted(set(own.parent.glob("*.py")) - {own})] if "." in module else [own]
