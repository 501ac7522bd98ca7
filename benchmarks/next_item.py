"""The rankers that know the time, against their targets, with their defaults, on real data. Prints Markdown.

python -m benchmarks.next_item [beauty] [ml-1m] [shop] [shop-again] [new-items] [--sasrec PYTHON]

BENCH_DATA_DIR must hold ml-1m-in-order.csv.gz and online-retail.zip. PYTHON is that of an environment with RecTools.
"""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path
from time import perf_counter
from typing import Any, NamedTuple

import pandas as pd

import bench
from bench.report import formats

KNN, MF, BLEND = "sequence-knn", "sequence-mf", "sequence-knn+sequence-mf"
_RUN: dict[str, Any] = {"top": 10, "seeds": 1, "timing_budget": 0, "timeout": 3600, "fresh": True, "quiet": True}
_RANKERS = ("ranking-knn", "ease", "pure-svd", "implicit-als", "graph-filter", KNN, MF)
_NEW_FILMS = {"data": "ml-latest-small", "features": True, "min_rating": 4, "implicit": True, "split": "new-items"}
_SHOP = {"data": "online-retail", "split": "temporal", "at": "2011-11-01", "known_users": True}


class Task(NamedTuple):
    title: str
    options: dict[str, Any]
    targets: dict[str, str]  # by algorithm


def tasks() -> dict[str, Task]:
    return {
        "beauty": Task(
            "Beauty", {"data": "amazon-beauty"}, {KNN: "0.066 in 10 s", MF: "0.063 in 90 s", BLEND: "above both"}
        ),
        "ml-1m": Task(
            "ml-1m",
            {"data": "ml-1m-in-order", "implicit": True, "split": "latest"},
            {KNN: "0.157 in 30 s", MF: "0.190 in 360 s"},
        ),
        "shop": Task("Gift shop, new items", _SHOP, dict.fromkeys(_RANKERS, "0.15 in each family; the best 0.17")),
        "shop-again": Task(
            "Gift shop, any item", _SHOP | {"candidates": "all"}, dict.fromkeys(_RANKERS, "the best 0.385")
        ),
        "new-items": Task("New films", _NEW_FILMS, dict.fromkeys(_RANKERS[:3], "six times chance")),
    }


def measured(task: Task) -> list[dict[str, str]]:
    """The seconds are those of the fit, with its validation, and of the lists."""
    results = bench.run(list(task.targets), **_RUN, **task.options)
    accuracy, timing = results.accuracy.set_index("algorithm"), results.timing.set_index("algorithm")
    return [
        {
            "Data": task.title,
            "Ranker": name,
            "nDCG@10": f"{accuracy.loc[name, 'ndcg']:.4f}",
            "Seconds": f"{timing.loc[name, 'fit_s'] + timing.loc[name, 'rank_s']:.0f}",
            "Target": target,
        }
        for name, target in task.targets.items()
    ]


def sasrec(python: str, epochs: int) -> dict[str, str]:
    """On Beauty's split, and scored by the same code. Its seconds include its imports, and no validation."""
    with tempfile.TemporaryDirectory() as scratch:
        split, lists = Path(scratch) / "split", Path(scratch) / "sasrec.csv"
        subprocess.run([sys.executable, "-m", "bench", "split", "--data", "amazon-beauty", "--out", split], check=True)
        start = perf_counter()
        subprocess.run([python, "-I", Path(__file__).with_name("sasrec.py"), split, lists, str(epochs)], check=True)
        seconds = perf_counter() - start
        accuracy = bench.run("popularity", data="amazon-beauty", predictions=lists, **_RUN).accuracy
    return {
        "Data": "Beauty",
        "Ranker": f"RecTools' SASRec, {epochs} epochs",
        "nDCG@10": f"{accuracy.set_index('algorithm').loc['sasrec', 'ndcg']:.4f}",
        "Seconds": f"{seconds:.0f}",
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("tasks", nargs="*")
    parser.add_argument("--sasrec", metavar="PYTHON")
    parser.add_argument("--sasrec-epochs", type=int, default=10)
    asked, known = parser.parse_args(), tasks()
    if unknowns := set(asked.tasks) - set(known):
        parser.error(f"{min(unknowns)} is none of {', '.join(known)}")
    rows = [row for name in asked.tasks or known for row in measured(known[name])]
    if asked.sasrec:
        rows.append(sasrec(asked.sasrec, asked.sasrec_epochs))
    print(formats.markdown(pd.DataFrame(rows).fillna("")))


if __name__ == "__main__":
    main()
