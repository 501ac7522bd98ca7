"""The built-ins' scores with their defaults, on real data. Prints Markdown.

python -m benchmarks.accuracy [ratings] [context]
"""

import os
import sys
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import bench
from bench.report import formats

_SEED = 7  # the defaults were chosen on seeds from 100 up
_AT_RANDOM = {"split": "random", "test_size": 0.1, "repeats": 5}


def published_split(name: str) -> dict[str, Any]:
    folder = Path(os.environ["BENCH_DATA_DIR"]) / name
    return {"data": folder / "train.csv.gz", "test": folder / "test.csv.gz", "repeats": 3}


def without_times(name: str) -> bench.Ratings:
    return replace(bench.load(name, quiet=True), times=None)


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
        "ml-latest-small": {"data": without_times("ml-latest-small"), **_AT_RANDOM},
        "amazon-music": {"data": without_times("amazon-music"), **_AT_RANDOM},
    }
    scores([*algorithms, "bayes-mf+interpolated-knn"], "rmse", problems)


def context() -> None:
    plain, timed = without_times("ml-latest-small"), bench.load("ml-latest-small", quiet=True)
    rng = np.random.default_rng(0)
    noise = pd.DataFrame(
        {
            "item": plain.item_ids,
            "number": rng.normal(size=plain.n_items),
            "category": rng.choice([*"abcdefgh"], plain.n_items),
        }
    )
    films = bench.load("ml-latest-small", features=True, quiet=True).item_features
    assert films is not None
    films = films.assign(item=plain.item_ids)
    inputs = {
        "ratings alone": {"data": plain},
        "times": {"data": timed},
        "genres and years": {"data": plain, "item_features": films},
        "columns of noise": {"data": plain, "item_features": noise},
    }
    splits = {
        "at random": (_AT_RANDOM, list(inputs)),
        "by time": ({"split": "temporal", "folds": 3}, ["times"]),
        "new items": ({"split": "new-items", "folds": 5}, ["ratings alone", "genres and years"]),
    }
    problems = {
        f"{split}, {name}": {**options, **inputs[name]} for split, (options, names) in splits.items() for name in names
    }
    scores(["bayes-mf", "interpolated-knn"], "rmse", problems)
    scores(["bayes-mf:times=false", "interpolated-knn:times=false"], "rmse", {"by time": problems["by time, times"]})


if __name__ == "__main__":
    for part in sys.argv[1:] or ["ratings", "context"]:
        globals()[part]()
