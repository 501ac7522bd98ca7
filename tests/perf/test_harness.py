import pytest

import bench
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
    """From stored predictions to the table of scores, intervals and tests, as a run does it."""
    record = bench.run("global-mean", "baseline", "als", data=benchmark_ratings(size), quiet=True).record
    table = benchmark(lambda: bench.Results(record).accuracy)
    assert (table["rmse_low"] < table["rmse"]).all() and (table["rmse"] < table["rmse_high"]).all()
