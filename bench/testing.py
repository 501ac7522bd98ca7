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
from bench.core.ratings import Ratings
from bench.data.assemble import sample_users
from bench.data.load import load
from bench.experiment.seeds import nth_seed
from bench.jobs import start_isolator
from bench.metrics.rating_errors import rating_errors
from bench.plugins.answers import ask_predictions
from bench.plugins.catalog import Catalog
from bench.plugins.checks import CHECKS
from bench.plugins.selection import select
from bench.plugins.spec import Spec
from bench.splits.protocol import Protocol
from bench.splits.split import Split

SIZES = ("small", "large")
_MOST_PAIRS = 10_000
_SEEDS = 3


def _for_each(algorithms: tuple[Any, ...]) -> Any:
    """Parametrise over names, paths, classes or instances; with none, over everything that `--all` finds."""
    with start_isolator() as isolator:
        specs = select(Catalog(isolator), algorithms, everything=not algorithms, ranking=not algorithms)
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
    split = next(Protocol().splits(benchmark_ratings(size)))
    return replace(split, test=split.test.subset(np.arange(len(split.test)) < _MOST_PAIRS))


def benchmarks(*algorithms: Any, data: tuple[str, ...] = SIZES) -> Callable[..., None]:
    """A pytest-benchmark test of fit and of predict, which also records the RMSE of a few seeds for `bench perf`."""

    @pytest.mark.benchmark(min_rounds=2, max_time=0.3, min_time=0.002)
    @pytest.mark.parametrize("stage", ["fit", "predict"])
    @pytest.mark.parametrize("size", data)
    @_for_each(algorithms)
    def test(benchmark: Any, spec: Spec, size: str, stage: str) -> None:
        if spec.error:
            pytest.fail(spec.error)
        split = benchmark_split(size)
        if stage == "fit":
            benchmark(_fitted, spec, split, seed=0)
            return
        if not spec.traits.predicts:
            pytest.skip("it predicts no ratings")
        model = _fitted(spec, split, seed=0)
        benchmark(model.predict, split.test.users, split.test.items)
        errors = [_rmse(model, split)]
        if not (spec.traits.deterministic or benchmark.disabled):
            for seed in (nth_seed(0, number) for number in range(1, _SEEDS)):
                errors.append(_rmse(_fitted(spec.reseeded(seed), split, seed), split))
        benchmark.extra_info.update(rmse=errors[0], rmse_by_seed=errors)

    return test


def _fitted(spec: Spec, split: Split, seed: int) -> Algorithm:
    model = spec.build(seed)
    model.fit(replace(split.train))
    return model


def _rmse(model: Algorithm, split: Split) -> float:
    predictions = ask_predictions(model, split.test.users, split.test.items)
    return rating_errors(predictions, split.train, split.test)["rmse"]
