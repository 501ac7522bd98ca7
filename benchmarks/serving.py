"""How quickly a fitted model answers, and what lists for 20 million events cost. Prints Markdown.

python -m benchmarks.serving [basket] [new_user] [everyone]
"""

import os
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from statistics import median
from time import perf_counter
from typing import Any

import bench
from bench.plugins.catalog import Catalog

_SHOP = {"horizon": "30d", "candidates": "all"}
_BASKET = ["85123A", "22423", "47566", "20725", "84879"]


def _command(*arguments: object) -> tuple[float, float]:
    """Its seconds and its peak in MB."""
    start = perf_counter()
    command = [sys.executable, "-m", "bench", *map(str, arguments)]
    _, status, usage = os.wait4(subprocess.Popen(command, stdout=subprocess.DEVNULL).pid, 0)
    if status:
        raise SystemExit(f"{command} failed")
    return perf_counter() - start, usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)


def basket() -> None:
    """A guest's basket from the command line. The target is 2 s."""
    print("| Model | First call, s | Later calls, s |\n|---|--:|--:|")
    shop = "--data", "online-retail", "--horizon", "30d"
    with tempfile.TemporaryDirectory() as scratch:
        run = Path(scratch) / "run"
        _command("run", "ease", "ranking-knn", *shop, "--seeds", 1, "--out", run)
        for label, chosen in {"ease": ("ease", *shop), "--from a run": ("--from", run)}.items():
            command = "recommend", *chosen, "--basket", ",".join(_BASKET), "--names", "Description", "--recent", "30d"
            first = _command(*command, "--fresh")[0]
            print(f"| {label} | {first:.1f} | {median(_command(*command)[0] for _ in range(5)):.2f} |", flush=True)


def _milliseconds(call: Callable[[Any], object], argument: Any) -> float:
    times = []
    for _ in range(50):
        start = perf_counter()
        call(argument)
        times.append(perf_counter() - start)
    return 1000 * median(times)


def new_user() -> None:
    """One new user's list from Python. The targets are 5 ms, and 15 ms for bayes-mf."""
    print("| Model | Data | From a DataFrame, ms | From a list of items, ms |\n|---|---|--:|--:|")
    rankers = [name for name, entry in Catalog().built_in.items() if entry.traits.ranker]
    cases: list[tuple[str, str, dict[str, Any]]] = [(name, "online-retail", _SHOP) for name in rankers]
    cases += [(name, data, {}) for name in ("als", "bayes-mf") for data in ("jester-2k", "ml-latest-small")]
    for name, data, options in cases:
        model = bench.fit(name, data, quiet=True, **options)
        rows = model.ratings.to_frame().head(20).assign(user="new")
        times = (_milliseconds(model.recommend_for, given) for given in (rows, rows["item"].tolist()))
        print(f"| {name} | {data} | {' | '.join(f'{one:.1f}' for one in times)} |", flush=True)


def everyone() -> None:
    """Lists for all the users of 20 million synthetic events, from the command line. The target is 4 GB."""
    print("| Model | First call, s | Peak, MB | Second call, s | Peak, MB |\n|---|--:|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as scratch:
        for name in os.environ.get("MODELS", "ranking-knn pure-svd ease").split():
            out = Path(scratch) / f"{name}.parquet"
            command = "recommend", name, "--data", "synthetic-20m", "--implicit", "--out", out, "--force"
            calls = _command(*command, "--fresh"), _command(*command)
            print(f"| {name} | {' | '.join(f'{seconds:.0f} | {peak:,.0f}' for seconds, peak in calls)} |", flush=True)


if __name__ == "__main__":
    for part in sys.argv[1:] or ("basket", "new_user", "everyone"):
        globals()[part]()
