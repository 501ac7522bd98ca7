"""Time bench's algorithms against their fastest peers, side by side, and print a Markdown table.

pip install ".[peers]"
python -m benchmarks.peers [WORD ...]     # only the rows that contain every word
"""

import sys
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from time import perf_counter
from typing import Any, Literal, NamedTuple

import numpy as np

import bench
from bench.core.algorithm import take_recorded
from bench.core.answers import ask_predictions
from bench.core.machine import hardware
from bench.core.parameters import parameters_of
from bench.data.assemble import sample_users
from bench.data.load import card_of, published_pair
from bench.data.read_options import ReadOptions
from bench.isolation.process import Stopped
from bench.jobs import start_isolator
from bench.metrics.hits import RECALL
from bench.metrics.metric import Answer, Truth
from bench.metrics.rating_errors import rating_errors
from bench.plugins.catalog import Catalog
from bench.plugins.resolution import resolve
from bench.splits.protocol import Protocol
from bench.splits.split import Split
from bench.toolkit.lists import top_items
from benchmarks import peer_models as peers
from benchmarks import peer_rankers as rankers

DENSE, SPARSE = ("jester-2k", "jester-3"), ("ml-latest-small", "synthetic-1m")
LISTS = ("gowalla", "lastfm", "ml-latest-small likes")
_WITH_CONTEXT = "ml-latest-small with times and features"
_SECONDS_EACH, _MOST_RUNS = 4, 7
# Against LensKit: its own method on dense data, and on sparse data the shrunk baseline form, which is better there.
_ON_DENSE = "similarity=full-cosine,normalisation=centred"
_ON_SPARSE = "similarity=cosine,normalisation=baseline,compare=normalised,shrinkage=100"
# The peers see ones, and an untyped weighting would be searched for on the clock.
_RANKING_KNN = "ranking-knn:weighting=0,k=200,popularity=0.2,activity=0.5"
_TYPED_KNN = "interpolated-knn:agreement=1,overlap=0.5,shrinkage=30"


class Race(NamedTuple):
    ours: str
    peer: str
    prepare: Callable[..., peers.Stages]
    data: tuple[str, ...] = (*DENSE, *SPARSE)
    timed: Literal["fit", "answer", "both"] = "both"
    # Of the peer's settings. With one, both sides choose theirs on validation data before the clock starts.
    grid: tuple[dict[str, Any], ...] = ()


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
    Race(
        "sgd-mf:rank=100,epochs=20",
        "Cornac MF",
        partial(peers.cornac, rank=100, epochs=20),
        (*DENSE, *SPARSE, "ml-1m-in-order"),
        timed="fit",
    ),
    Race("als:rank=50,epochs=15", "cmfrec CG", partial(peers.cmfrec, rank=50, epochs=15), timed="fit"),
    Race(
        "bayes-mf:rank=10,epochs=100",
        "myFM",
        partial(peers.myfm, rank=10, epochs=100),
        (*DENSE, *SPARSE, _WITH_CONTEXT),
    ),
    Race("bayes-mf", "myFM, against our defaults", partial(peers.myfm, rank=10, epochs=100), (_WITH_CONTEXT,)),
    Race(_RANKING_KNN, "implicit cosine KNN", partial(rankers.implicit, model="cosine", K=200), LISTS),
    Race(
        "ranking-knn:weighting=0",
        "irspack RP3beta",
        partial(rankers.irspack, model="RP3betaRecommender", normalize_weight=True),
        LISTS,
        grid=tuple({"top_k": kept, "beta": beta} for kept in (1000, None) for beta in (0.2, 0.4)),
    ),
    Race(
        "ease:weighting=0,regularisation=300",
        "irspack EASE",
        partial(rankers.irspack, model="DenseSLIMRecommender", reg=300),
        ("epinions", "ml-latest-small likes"),
    ),
    Race(
        "implicit-als:weighting=0,rank=128,regularisation=30,alpha=19",
        "implicit ALS, lists alone",
        partial(rankers.implicit, model="als", factors=128, regularization=30, alpha=20),
        ("gowalla", "epinions"),
        timed="answer",
    ),
)


def split_of(data: str) -> Split:
    if (card := card_of(data)) and card.test:
        return Split(*published_pair(card, ReadOptions()))
    options: dict = {"min_rating": 4, "implicit": True} if data.endswith(" likes") else {}
    ratings = bench.load(data.split()[0], quiet=True, features=data == _WITH_CONTEXT, **options)
    if data != _WITH_CONTEXT:
        ratings = replace(ratings, times=None)
    if data == "jester-3":
        ratings = sample_users(ratings, 10_000, seed=0)
    protocol = Protocol("per-user") if ratings.implicit else Protocol() if data in DENSE else Protocol("random", 0.1)
    return next(protocol.splits(ratings))


def ours(train: bench.Ratings, test: bench.Ratings, typed: str) -> peers.Stages:
    (spec,) = resolve(Catalog(), typed)

    def fit() -> bench.Algorithm:
        model = spec.build(seed=0)
        model.fit(replace(train))
        return model

    if train.implicit:
        return fit, lambda model: top_items(model, train, np.unique(test.users), rankers.TOP, seed=0).items
    return fit, lambda model: ask_predictions(model, test.users, test.items, test.times)


def measure(prepare: Callable[..., peers.Stages], split: Split, timed: str) -> tuple[float, float]:
    """The best time of a few runs, which leaves warm-up out, and the RMSE or recall. Runs in a process of its own."""
    fit, ask = prepare(split.train, split.test)
    seconds: list[float] = []
    began = perf_counter()
    while len(seconds) < _MOST_RUNS and perf_counter() - began < (15 if len(seconds) < 3 else _SECONDS_EACH):
        start = perf_counter()
        model = fit()
        fitted = perf_counter()
        answer = np.asarray(ask(model))
        seconds.append((fitted if timed == "fit" else perf_counter()) - (fitted if timed == "answer" else start))
        del model
    if split.train.implicit:
        return min(seconds), recall(answer, split)
    return min(seconds), rating_errors(answer.astype(float), split.train, split.test)["rmse"]


def recall(lists: np.ndarray, split: Split) -> float:
    return RECALL.score(Truth.of(split.train, split.test, rankers.TOP), Answer(lists=lists))


def best_of_grid(race: Race, train: bench.Ratings) -> dict[str, Any]:
    """A ranker's settings, by their recall on a fifth of the training rows. Runs in a process of its own."""
    inner = next(Protocol("per-user").splits(train))

    def score(settings: dict[str, Any]) -> float:
        fit, ask = race.prepare(inner.train, inner.test, **settings)
        return recall(np.asarray(ask(fit())), inner)

    return max(race.grid, key=score)


def with_own_choice(typed: str, train: bench.Ratings) -> str:
    """With what its own search finds typed as well. Runs in a process of its own."""
    fit, _ = ours(train, train, typed)
    model = fit()
    chosen = [f"{name}={value}" for name, value in take_recorded(model).items() if name in parameters_of(type(model))]
    return ",".join([typed, *chosen])


def main(words: list[str]) -> None:
    print(f"{hardware()}\n")
    print("| Ours | Peer | Data | Ours, s | Peer, s | Ratio | Our score | Peer's score |")
    print("|---|---|---|--:|--:|--:|--:|--:|")
    with start_isolator() as process:
        for race, data in ((one, name) for one in RACES for name in one.data):
            row = f"| {race.ours.partition(':')[0]} | {race.peer} | {data} |"
            if not all(word in row for word in words):
                continue
            try:
                spec = race.ours.format(_ON_DENSE if data in DENSE else _ON_SPARSE)
                split, chosen = split_of(data), {}
                if race.grid:
                    spec = process.call(with_own_choice, (spec, split.train), 1800)
                    chosen = process.call(best_of_grid, (race, split.train), 1800)
                mine, theirs = partial(ours, typed=spec), partial(race.prepare, **chosen)
                (our_s, our_score), (peer_s, peer_score) = (
                    process.call(measure, (prepare, split, race.timed), 1800) for prepare in (mine, theirs)
                )
            except (bench.BenchError, Stopped) as error:
                print(row, "not run:", error, "|", flush=True)
                continue
            times = f"{our_s:.3f} | {peer_s:.3f} | {peer_s / our_s:.1f}"
            print(row, f"{times} | {our_score:.4f} | {peer_score:.4f} |", flush=True)


if __name__ == "__main__":
    from benchmarks.peers import main as importable_main  # so that job processes can find its functions

    importable_main(sys.argv[1:])
