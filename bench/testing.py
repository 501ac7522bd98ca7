"""For pytest: contract checks and benchmarks of any algorithm, in one line each.

test_contract = checks("algorithms/my_idea.py")
test_speed = benchmarks("algorithms/my_idea.py")
"""

from collections.abc import Callable
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np
import pytest

from bench.core.algorithm import Algorithm
from bench.core.answers import ask_predictions
from bench.core.ratings import Ratings
from bench.data.assemble import sample_users
from bench.data.load import load
from bench.experiment.seeds import nth_seed
from bench.jobs import start_isolator
from bench.metrics.metric import Answer, Truth, metrics
from bench.metrics.rating_errors import as_scored
from bench.plugins.catalog import Catalog
from bench.plugins.checks import CHECKS
from bench.plugins.selection import select
from bench.plugins.spec import Spec
from bench.splits.protocol import Protocol
from bench.splits.split import Split
from bench.toolkit.lists import top_items

SIZES = ("small", "large")
_MOST_PAIRS = 10_000
_SEEDS = 3
_TOP = 10


def _for_each(algorithms: tuple[Any, ...]) -> Any:
    """Parametrise over names, paths, classes or instances; with none, over everything that `--all` finds."""
    with start_isolator() as isolator:
        specs = select(
            Catalog(isolator), algorithms, everything=not algorithms, task="ratings" if algorithms else "lists"
        )
    return pytest.mark.parametrize("spec", specs, ids=[spec.label for spec in specs])


def checks(*algorithms: Any) -> Callable[..., None]:
    """A test that runs the checks of `bench check`."""

    @pytest.mark.parametrize("check", CHECKS)
    @_for_each(algorithms)
    def test(spec: Spec, check: str) -> None:
        if spec.error:
            pytest.fail(spec.error)
        CHECKS[check](spec)

    return test


@cache
def benchmark_ratings(size: str) -> Ratings:
    """`small` is 500 users of jester-2k, `large` is synthetic-1m, and anything else is loaded by name."""
    if size == "small":
        return sample_users(load("jester-2k", quiet=True), 500, seed=0)
    return load("synthetic-1m" if size == "large" else size, quiet=True)


@cache
def benchmark_split(size: str) -> Split:
    ratings = benchmark_ratings(size)
    split = next(Protocol("per-user" if ratings.implicit else "given").splits(ratings))
    return replace(split, test=split.test.subset(np.arange(len(split.test)) < _MOST_PAIRS))


def benchmarks(*algorithms: Any, data: tuple[str, ...] = SIZES, top: int | None = None) -> Callable[..., None]:
    """A pytest-benchmark test of fit and of predict, which also records the scores of a few seeds for `bench perf`.

    A ranker's lists take the place of predictions. With `top`, every algorithm's lists are measured as well.
    """

    @pytest.mark.benchmark(min_rounds=2, max_time=0.3, min_time=0.002)
    @pytest.mark.parametrize("stage", ["fit", "predict", "rank"])
    @pytest.mark.parametrize("size", data)
    @_for_each(algorithms)
    def test(benchmark: Any, spec: Spec, size: str, stage: str) -> None:
        if spec.error:
            pytest.fail(spec.error)
        split = benchmark_split(size)
        if spec.traits.needs_order and split.train.times is None:
            pytest.skip("it needs timestamps")
        predicts = spec.traits.predicts and not split.train.implicit
        if stage == "fit":
            benchmark(_fitted, spec, split, seed=0)
            return
        if (stage == "predict" and not predicts) or (stage == "rank" and predicts and not top):
            pytest.skip("there is nothing to ask at this stage")
        length = (top or _TOP) if stage == "rank" else 0
        answers = [benchmark(_answer, _fitted(spec, split, seed=0), split, length)]
        if not (spec.traits.deterministic or benchmark.disabled):
            for seed in (nth_seed(0, number) for number in range(1, _SEEDS)):
                answers.append(_answer(_fitted(spec.reseeded(seed), split, seed), split, length))
        benchmark.extra_info.update(_scores(answers, split, length))

    return test


def _fitted(spec: Spec, split: Split, seed: int) -> Algorithm:
    model = spec.build(seed)
    model.fit(split.train.fresh())
    return model


def _answer(model: Algorithm, split: Split, top: int) -> Answer:
    if top:
        return Answer(lists=top_items(model, split.train, np.unique(split.test.users), top, seed=0).items)
    return Answer(ask_predictions(model, split.test.users, split.test.items, split.test.times))


def _scores(answers: list[Answer], split: Split, top: int) -> dict[str, Any]:
    """By each metric: the first seed's score, and every seed's."""
    train, truth = split.train, Truth.of(split.train, split.test, top)
    found: dict[str, Any] = {}
    for metric in metrics().values():
        if metric.judges and (metric.needs == "lists") == bool(top):
            scores = [metric.score(truth, as_scored(answer, train.mean, train.scale)) for answer in answers]
            found |= {metric.name: scores[0], f"{metric.name}_by_seed": scores}
    return found
