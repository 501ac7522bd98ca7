"""Time and memory from 2 to 20 million synthetic ratings, and the readers at that size. Prints Markdown.

python -m benchmarks.scale [algorithms] [times] [rankers] [shapes] [readers]
"""

import sys
import tempfile
from pathlib import Path
from time import perf_counter

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import csv

import bench
from bench.data.synthetic import generate
from bench.isolation.memory import peak_bytes
from bench.jobs import start_isolator
from bench.splits.protocol import Protocol

_ON_SURPRISE = ("user-knn", "item-knn")


def algorithms() -> None:
    sizes = generate(13_849, 27_278, 2_000_000), "synthetic-20m"
    small, large = (
        bench.run(data=data, exclude=_ON_SURPRISE, fresh=True, seeds=1).timing.set_index("algorithm") for data in sizes
    )
    print("| Algorithm | 2 million, s | 20 million, s | Ratio | 2 million, MB | 20 million, MB |\n|---|" + "--:|" * 5)
    for name in sorted(large.index):
        few, many = (table.loc[name, "fit_s"] + table.loc[name, "predict_s"] for table in (small, large))
        peaks = " | ".join(f"{table.loc[name, 'peak_mb']:,.0f}" for table in (small, large))
        print(f"| {name} | {few:.2f} | {many:.1f} | {many / few:.0f} | {peaks} |")


def times() -> None:
    """What using the times costs, on a split that asks about every user."""
    rows = ["bayes-mf", "bayes-mf:times=false"]
    print(bench.run(rows, data="synthetic-20m", split="random", test_size=0.1, fresh=True, seeds=1).timing.iloc[:, :4])


def rankers() -> None:
    """Every rating is an interaction, and every user gets a list."""
    timing = bench.run(data="synthetic-20m", implicit=True, split="latest", fresh=True, seeds=1).timing
    print("| Ranker | Fit, s | Lists, s | Peak, MB |\n|---|--:|--:|--:|")
    for row in timing.sort_values("algorithm").itertuples():
        print(f"| {row.algorithm} | {row.fit_s:.1f} | {row.rank_s:.1f} | {row.peak_mb:,.0f} |")


def with_one_busy_user(events: int) -> pd.DataFrame:
    """A crawler, say, which has had each of so many items, among 5,000 users with 20 rows each."""
    rng = np.random.default_rng(0)
    users = np.concatenate([np.zeros(events, int), np.repeat(np.arange(1, 5001), 20)])
    items = np.concatenate([rng.permutation(events), (2000 * rng.random(100_000) ** 2).astype(int)])
    return _rated(users, items, rng)


def with_rare_items() -> pd.DataFrame:
    """200,000 items with two rows each, from 20,000 users."""
    rng = np.random.default_rng(0)
    return _rated(rng.integers(0, 20_000, 400_000), np.repeat(np.arange(200_000), 2), rng)


def _rated(users: np.ndarray, items: np.ndarray, rng: np.random.Generator) -> pd.DataFrame:
    times = 1_600_000_000 + 60 * rng.permutation(len(users))
    frame = pd.DataFrame({"user": users, "item": items, "rating": rng.integers(1, 6, len(users)), "timestamp": times})
    return frame.drop_duplicates(["user", "item"])


def shapes() -> None:
    """Each built-in's fit and answers, in seconds, on data of awkward shapes. A job that is stopped shows as nan."""
    frames = {
        "A user with 10,000": with_one_busy_user(10_000),
        "A user with 100,000": with_one_busy_user(100_000),
        "200,000 items": with_rare_items(),
    }
    seconds = {name: _seconds_of_all(frame) for name, frame in frames.items()}
    print("| Algorithm |", " | ".join(frames), "|\n|---|" + "--:|" * len(frames))
    for name, row in pd.DataFrame(seconds).sort_index().iterrows():
        print(f"| {name} |", " | ".join(f"{value:.1f}" for value in row), "|")


def _seconds_of_all(frame: pd.DataFrame) -> pd.Series:
    options: dict = {"data": frame, "fresh": True, "seeds": 1, "timeout": 120}
    for_ratings = bench.run(split="random", exclude=_ON_SURPRISE, **options).timing
    for_lists = bench.run(split="latest", implicit=True, **options).timing
    timing = pd.concat([for_ratings, for_lists]).drop_duplicates("algorithm", keep="last").set_index("algorithm")
    return timing[["fit_s", "predict_s", "rank_s"]].sum(axis=1, min_count=1)


def load_and_split(source: str) -> tuple[float, float, float]:
    """Runs in a process of its own."""
    start = perf_counter()
    is_log = source.endswith("log.csv")
    ratings = bench.load(source, quiet=True, implicit=is_log or None)
    loaded = perf_counter()
    next(Protocol("temporal" if is_log else "given").splits(ratings))
    return loaded - start, peak_bytes() / 2**20, perf_counter() - loaded


def readers() -> None:
    print("| Input | Load, s | Peak, MB | Split, s |\n|---|--:|--:|--:|")
    table = pa.Table.from_pandas(bench.load("synthetic-20m", quiet=True).to_frame().astype({"timestamp": int}))
    with tempfile.TemporaryDirectory() as scratch, start_isolator() as process:
        ordered, shuffled, colons = (Path(scratch) / name for name in ("ordered.csv", "shuffled.csv", "colons.dat"))
        plain = csv.WriteOptions(quoting_style="none")
        csv.write_csv(table, ordered, plain)
        csv.write_csv(table.take(np.random.default_rng(0).permutation(len(table))), shuffled, plain)
        colons.write_bytes(ordered.read_bytes().partition(b"\n")[2].replace(b",", b"::"))
        log = Path(scratch) / "log.csv"  # shuffled, and a third of its events are repeats
        events = table.take(np.random.default_rng(0).integers(0, len(table), len(table)))
        csv.write_csv(events.set_column(3, "timestamp", table["timestamp"]), log, plain)
        reviews = Path(scratch) / "reviews.jsonl"
        names = ["reviewerID", "asin", "overall", "unixReviewTime"]
        with reviews.open("w") as stream:
            for batch in table.rename_columns(names).to_batches(2**20):
                frame = batch.to_pandas().astype({"reviewerID": str, "asin": str})
                frame.assign(reviewerID="A" + frame["reviewerID"], verified=True).to_json(
                    stream, orient="records", lines=True
                )
        for source in (ordered, shuffled, colons, reviews, log, "synthetic-20m"):
            load_s, peak_mb, split_s = process.call(load_and_split, (str(source),), 600)
            print(f"| {Path(source).name} | {load_s:.1f} | {peak_mb:,.0f} | {split_s:.1f} |", flush=True)


if __name__ == "__main__":
    from benchmarks import scale  # so that job processes can find its functions

    for part in sys.argv[1:] or ("algorithms", "times", "rankers", "shapes", "readers"):
        getattr(scale, part)()
