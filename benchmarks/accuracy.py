"""The built-ins' scores with their defaults, on real data. Prints Markdown.

python -m benchmarks.accuracy [ratings]
"""

import os
import sys
from pathlib import Path
from typing import Any

import pandas as pd

import bench
from bench.report import formats

_SEED = 7  # the defaults were chosen on seeds from 100 up
_AT_RANDOM = {"split": "random", "test_size": 0.1, "repeats": 5}


def published_split(name: str) -> dict[str, Any]:
    folder = Path(os.environ["BENCH_DATA_DIR"]) / name
    return {"data": folder / "train.csv.gz", "test": folder / "test.csv.gz", "repeats": 3}


def scores(algorithms: list[str], metric: str, problems: dict[str, dict[str, Any]]) -> None:
    """A row for each problem, and a column for each algorithm."""
    rows = {}
    for name, options in problems.items():
        results = bench.run(algorithms, **{"seed": _SEED, "seeds": 1, "timing_budget": 0, "quiet": True, **options})
        rows[name] = results.accuracy.set_index("algorithm")[metric].reindex(algorithms).map("{:.4f}".format)
    print(formats.markdown(pd.DataFrame(rows).T.reset_index(names="Data")), end="\n\n", flush=True)


def ratings() -> None:
    algorithms = ["baseline", "fast-item-knn", "als", "sgd-mf", "bayes-mf", "interpolated-knn"]
    problems = {
        "jester-2k": {"data": "jester-2k", "folds": 5},
        "jester-3-split": published_split("jester-3-split"),
        "jester": {"data": "jester"},
        "ml-latest-small": {"data": "ml-latest-small", **_AT_RANDOM},
        "amazon-music": {"data": "amazon-music", **_AT_RANDOM},
        "flixster-split": published_split("flixster-split"),
    }
    scores([*algorithms, "bayes-mf+interpolated-knn"], "rmse", problems)


if __name__ == "__main__":
    for part in sys.argv[1:] or ["ratings"]:
        globals()[part]()
