"""The SVDs against dense NumPy statements of them."""

import tracemalloc

import numpy as np
import pytest
from support import dense, make_ratings, predictions

from bench.algorithms.floors import Baseline
from bench.algorithms.svd import BaselineSVD, EnergySVD
from bench.data.synthetic import generate


def truncated(matrix, rank):
    left, singular, right = np.linalg.svd(matrix, full_matrices=False)
    return left[:, :rank] * singular[:rank] @ right[:rank]


@pytest.mark.parametrize("shape", [(60, 25), (25, 60), (420, 380)])
@pytest.mark.parametrize(
    "options", [{}, {"published": True}, {"fill": "mean"}, {"fill": "zero"}, {"rank": 3}, {"energy": 0.5}]
)
def test_energy_svd_follows_its_definition(shape, options):
    train, test = make_ratings(*shape, density=0.2, scale=(-2, 10)).holdout(0)
    matrix, mean = dense(train), train.values.mean()
    known = ~np.isnan(matrix)
    power = 2 if options.get("published") else 1
    user, item = (np.nansum(matrix - mean, axis) / np.maximum(known.sum(axis), 1) ** power for axis in (1, 0))
    fills = {"baseline": (mean + user[:, None] + item).clip(-2, 10), "mean": mean, "zero": 0}
    filled = np.where(known, matrix, fills[options.get("fill", "baseline")])
    has_user, has_item = known.any(axis=1), known.any(axis=0)
    left, singular, right = np.linalg.svd(filled[has_user][:, has_item], full_matrices=False)
    shares = np.cumsum(singular**2) / (singular**2).sum()
    rank = options.get("rank") or max(1, np.argmax(shares >= options.get("energy", 0.9)) + 2 - power)
    model = EnergySVD(**options)
    found = predictions(model, train, test)
    assert model.kept == rank
    # Among the rated this is the truncated SVD, on which any other row or column is projected.
    expected = filled[:, has_item] @ right[:rank].T / singular[:rank] @ left[:, :rank].T @ filled[has_user]
    np.testing.assert_allclose(found, expected[test.users, test.items], atol=2e-3)
    np.testing.assert_allclose(model.score_items(np.arange(shape[0]), shape[1]), expected, atol=5e-3)


def test_the_fill_is_clipped_at_both_ends():
    ratings = make_ratings(50, 30, 0.08, scale=(0, 1))
    model = EnergySVD()
    model.fit(ratings)
    matrix = model.filled(ratings)
    unclipped = ratings.mean + model.user_bias(ratings)[:, None] + model.item_bias
    expected = np.where(np.isnan(dense(ratings)), unclipped.clip(0, 1), dense(ratings))
    assert unclipped.min() < 0 and unclipped.max() > 1
    np.testing.assert_allclose(matrix @ np.eye(30), expected, atol=1e-12)
    np.testing.assert_allclose(matrix.H @ np.eye(50), expected.T, atol=1e-12)
    assert matrix.energy == pytest.approx((expected**2).sum())


@pytest.mark.parametrize("shape", [(60, 25), (350, 400)])
def test_baseline_svd_factors_the_baselines_residuals(shape):
    train, test = make_ratings(*shape).holdout(0)
    baseline = Baseline()
    baseline.fit(train)
    level = baseline.score_items(np.arange(shape[0]), shape[1])
    expected = level + truncated(np.nan_to_num(dense(train) - level), 4)
    np.testing.assert_allclose(
        predictions(BaselineSVD(rank=4), train, test), expected[test.users, test.items], atol=2e-3
    )


def test_baseline_svd_finds_the_true_rank():
    model = BaselineSVD()
    model.fit(make_ratings(300, 80))
    assert model.vectors.shape[1] == 2


def test_baseline_is_the_ridge_solution(ratings):
    design = np.hstack([np.eye(ratings.n_users)[ratings.users], np.eye(ratings.n_items)[ratings.items]])
    biases = np.linalg.solve(
        design.T @ design + 3 * np.eye(design.shape[1]), design.T @ (ratings.values - ratings.mean)
    )
    np.testing.assert_allclose(predictions(Baseline(), ratings, ratings), ratings.mean + design @ biases, atol=5e-3)


@pytest.mark.parametrize("model", [EnergySVD(), BaselineSVD(rank=3)])
def test_a_large_matrix_is_never_built(model):
    ratings = generate(20_000, 5_000, 400_000)
    tracemalloc.start()
    model.fit(ratings)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 20_000 * 5_000
