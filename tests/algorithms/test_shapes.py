"""No built-in fails on tall, wide or very sparse data. All of it is synthetic."""

import tracemalloc
from functools import cache

import pytest
from support import make_ratings, score

import bench

pytestmark = pytest.mark.slow


@cache
def shaped(shape):
    if shape == "sparse":
        return make_ratings(3000, 2000, 0.001).holdout(0)
    tall = make_ratings(20_000, 20, 0.5)
    return (tall if shape == "tall" else tall.transposed()).holdout(0)


@cache
def error(name, shape):
    return score(bench.build(name), *shaped(shape))["rmse"]


@pytest.mark.parametrize("shape", ["tall", "wide"])
@pytest.mark.parametrize("name", ["sgd-mf", "als", "bayes-mf:epochs=30", "interpolated-knn", "baseline-svd"])
def test_tastes_are_learned_from_a_narrow_matrix(name, shape):
    assert error(name, shape) < (0.9 if name == "baseline-svd" else 0.65) * error("baseline", shape)


def test_sgd_keeps_up_with_als_among_hundreds_of_thousands_of_users():
    train, test = make_ratings(300_000, 30, 0.3).holdout(0)
    sgd, als = (score(bench.build(name), train, test)["rmse"] for name in ("sgd-mf:epochs=25", "als"))
    assert sgd < 1.05 * als


@pytest.mark.parametrize("name", ["sgd-mf", "als", "bayes-mf", "interpolated-knn", "baseline-svd"])
def test_very_sparse_data_costs_little_against_the_baseline(name):
    assert error(name, "sparse") < 1.03 * error("baseline", "sparse")


@pytest.mark.parametrize("typed", ["energy-svd", "energy-svd:rank=100", "energy-svd:fill=zero"])
def test_energy_svd_estimates_its_memory(typed):
    train, model = make_ratings(3000, 600, 0.1), bench.build(typed)
    tracemalloc.start()
    model.fit(train)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak / 3 < model.memory(train) < 3 * peak
