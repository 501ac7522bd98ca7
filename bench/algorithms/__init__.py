"""The built-in algorithms: the files of the project's top-level `algorithms` folder."""

from bench.core.storage import shipped

__path__ = [str(shipped("algorithms"))]

# In a checkout, a user's plug-ins share that folder. These files are the ones whose names no other may take.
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
    "sgd_mf",
    "svd",
)
