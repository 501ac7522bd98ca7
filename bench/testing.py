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

from bench.core.ratings import Ratings
from bench.data.assemble import sample_users
from bench.data.load import load
from bench.isolation.process import JobProcess
from bench.jobs.fitting import as_predictions, instance
from bench.metrics.rating_errors import errors, settle
from bench.plugins.catalog import Catalog
from bench.plugins.checks import CHECKS
from bench.plugins.selection import Choice, select
from bench.splits.protocol import Protocol, Split

SIZES = ("small", "large")
_MOST_PAIRS = 10_000


def _for_each(algorithms: tuple[Any, ...]) -> Any:
    """Parametrise over names, paths, classes or instances; with none, over everything that `--all` finds."""
    with JobProcess() as process:
        choices = select(Catalog(process), algorithms, not algorithms, (), ranking=not algorithms)
    return pytest.mark.parametrize("choice", choices, ids=[choice.label for choice in choices])


def _maker(choice: Choice) -> Callable[[], Any]:
    if choice.entry.error:
        pytest.fail(choice.entry.error)
    algorithm = choice.entry.source.load()[choice.entry.name]
    return lambda: instance(algorithm, choice.parameters, seed=0)


def checks(*algorithms: Any) -> Callable[..., None]:
    """A test that runs the checks of `bench check`."""

    @pytest.mark.parametrize("check", CHECKS)
    @_for_each(algorithms)
    def test(choice: Choice, check: str) -> None:
        CHECKS[check](_maker(choice))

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
    """A pytest-benchmark test of fit and of predict, which also records the RMSE for `bench perf`."""

    @pytest.mark.benchmark(min_rounds=2, max_time=0.3, min_time=0.002)
    @pytest.mark.parametrize("stage", ["fit", "predict"])
    @pytest.mark.parametrize("size", data)
    @_for_each(algorithms)
    def test(benchmark: Any, choice: Choice, size: str, stage: str) -> None:
        make, split = _maker(choice), benchmark_split(size)
        train, test = split.train, split.test

        def fit() -> Any:
            model = make()
            model.fit(replace(train))
            return model

        if stage == "fit":
            benchmark(fit)
        else:
            predictions = as_predictions(benchmark(fit().predict, test.users, test.items), len(test))
            benchmark.extra_info["rmse"] = errors(settle(predictions, train.mean, train.scale), test.values)["rmse"]

    return test
