"""Time bench's algorithms against their fastest peers, side by side, and print a Markdown table.

pip install ".[peers]"
python -m benchmarks.peers [WORD ...]     # only the rows that contain every word
"""

import sys
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from time import perf_counter
from typing import NamedTuple

import numpy as np

import bench
from bench.core.machine import hardware
from bench.data.assemble import sample_users
from bench.isolation.process import Stopped
from bench.jobs import start_isolator
from bench.metrics.rating_errors import rating_errors
from bench.plugins.catalog import Catalog
from bench.plugins.selection import resolve
from bench.splits.protocol import Protocol
from bench.splits.split import Split
from benchmarks import peer_models as peers

DENSE, SPARSE = ("jester-2k", "jester-3"), ("ml-latest-small", "synthetic-1m")
_SECONDS_EACH, _MOST_RUNS = 4, 7
# Against LensKit: its own method on dense data, and on sparse data the shrunk baseline form, which is better there.
_ON_DENSE = "similarity=full-cosine,normalisation=centred"
_ON_SPARSE = "similarity=cosine,normalisation=baseline,compare=normalised,shrinkage=100"
_TYPED_KNN = "interpolated-knn:agreement=1,overlap=0.5,shrinkage=30"


class Race(NamedTuple):
    ours: str
    peer: str
    prepare: Callable[..., peers.Stages]
    data: tuple[str, ...] = (*DENSE, *SPARSE)
    fit_alone: bool = False


RACES = (
    Race(
        "fast-user-knn:similarity=msd",
        "Surprise KNNWithZScore",
        partial(peers.surprise, estimator="KNNWithZScore", k=25),
    ),
    Race(
        "fast-item-knn",
        "Surprise KNNBasic",
        partial(peers.surprise, estimator="KNNBasic", k=30, sim_options={"name": "cosine", "user_based": False}),
        SPARSE,
    ),
    Race("fast-user-knn:{}", "LensKit user KNN", partial(peers.lenskit, scorer="UserKNNScorer", k=25)),
    Race("fast-item-knn:{}", "LensKit item KNN", partial(peers.lenskit, scorer="ItemKNNScorer", k=30)),
    Race(_TYPED_KNN, "LensKit item KNN", partial(peers.lenskit, scorer="ItemKNNScorer", k=30)),
    Race("sgd-mf:rank=100,epochs=20", "Cornac MF", partial(peers.cornac, rank=100, epochs=20), fit_alone=True),
    Race("als:rank=50,epochs=15", "cmfrec CG", partial(peers.cmfrec, rank=50, epochs=15), fit_alone=True),
    Race("bayes-mf:rank=10,epochs=100", "myFM", partial(peers.myfm, rank=10, epochs=100)),
)


def split_of(data: str) -> Split:
    ratings = bench.load(data, quiet=True)
    if data == "jester-3":
        ratings = sample_users(ratings, 10_000, seed=0)
    return next((Protocol() if data in DENSE else Protocol("random", 0.1)).splits(ratings))


def ours(train: bench.Ratings, test: bench.Ratings, typed: str) -> peers.Stages:
    (spec,) = resolve(Catalog(), typed)

    def fit() -> bench.Algorithm:
        model = spec.build(seed=0)
        model.fit(replace(train))
        return model

    return fit, lambda model: model.predict(test.users, test.items)


def measure(prepare: Callable[..., peers.Stages], split: Split, fit_alone: bool) -> tuple[float, float]:
    """The best time of a few runs, which leaves warm-up out, and the RMSE. Runs in a process of its own."""
    fit, predict = prepare(split.train, split.test)
    seconds: list[float] = []
    while len(seconds) < _MOST_RUNS and (sum(seconds) < _SECONDS_EACH or (len(seconds) < 3 and sum(seconds) < 15)):
        start = perf_counter()
        model = fit()
        fitted = perf_counter()
        predictions = np.asarray(predict(model), float)
        seconds.append((fitted if fit_alone else perf_counter()) - start)
        del model
    return min(seconds), rating_errors(predictions, split.train, split.test)["rmse"]


def main(words: list[str]) -> None:
    print(f"{hardware()}\n")
    print("| Ours | Peer | Data | Ours, s | Peer, s | Ratio | Our RMSE | Peer's RMSE |")
    print("|---|---|---|--:|--:|--:|--:|--:|")
    with start_isolator() as process:
        for race, data in ((one, name) for one in RACES for name in one.data):
            row = f"| {race.ours.partition(':')[0]} | {race.peer} | {data} |"
            if not all(word in row for word in words):
                continue
            try:
                spec = race.ours.format(_ON_DENSE if data in DENSE else _ON_SPARSE)
                split, mine = split_of(data), partial(ours, typed=spec)
                (our_s, our_rmse), (peer_s, peer_rmse) = (
                    process.call(measure, (prepare, split, race.fit_alone), 1800) for prepare in (mine, race.prepare)
                )
            except (bench.BenchError, Stopped) as error:
                print(row, "not run:", error, "|", flush=True)
                continue
            times = f"{our_s:.3f} | {peer_s:.3f} | {peer_s / our_s:.1f}"
            print(row, f"{times} | {our_rmse:.4f} | {peer_rmse:.4f} |", flush=True)


if __name__ == "__main__":
    from benchmarks.peers import main as importable_main  # so that job processes can find its functions

    importable_main(sys.argv[1:])
