import numpy as np
import pytest

import bench
from bench.metrics.rating_errors import errors, settle
from bench.metrics.statistics import intervals
from bench.splits.protocol import Protocol
from bench.testing import SIZES, benchmark_ratings

pytestmark = [pytest.mark.parametrize("size", SIZES), pytest.mark.benchmark(min_rounds=3, max_time=0.5)]


def test_load(benchmark, size, tmp_path):
    ratings = benchmark_ratings(size)
    ratings.to_frame().to_csv(tmp_path / "ratings.csv", index=False)
    assert len(benchmark(bench.load, tmp_path / "ratings.csv", quiet=True)) == len(ratings)


def test_split(benchmark, size):
    ratings = benchmark_ratings(size)
    split = benchmark(lambda: next(Protocol().splits(ratings)))
    assert len(split.train) + len(split.test) == len(ratings)


def test_score(benchmark, size):
    test = next(Protocol().splits(benchmark_ratings(size))).test.compact()

    def score():
        predictions = settle(np.full(len(test), np.nan), test.mean, test.scale)
        squared = np.bincount(test.users, (predictions - test.values) ** 2)
        return errors(predictions, test.values)["mse"], intervals(squared[:, None], test.user_counts)[:, 0]

    mse, (low, high) = benchmark(score)
    assert low < mse < high
