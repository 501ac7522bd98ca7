"""Real ratings. The exact values were computed with R, NumPy and Surprise, apart from this project."""

import numpy as np
import pytest
from support import score

import bench
from bench.algorithms.als import ALS
from bench.algorithms.bayes_mf import BayesMF
from bench.algorithms.fast_knn import FastItemKNN, FastUserKNN
from bench.algorithms.floors import Baseline, GlobalMean
from bench.algorithms.knn import ItemKNN
from bench.algorithms.sgd_mf import SgdMF
from bench.algorithms.svd import BaselineSVD, EnergySVD
from bench.data.pairs import pair_files
from bench.splits.protocol import Protocol
from bench.studies.topor import follow_recipe


@pytest.fixture(scope="module")
def fixed_split(real_data):
    return pair_files(
        *(bench.load(real_data / f"jester-3-split/{n}.csv.gz", scale="-10:10") for n in ("train", "test"))
    )


@pytest.mark.parametrize(
    ("model", "rmse", "mae"),
    [
        (GlobalMean(), 5.4450, 4.6303),
        (EnergySVD(published=True), 5.3519, 4.5519),
        (EnergySVD(), 4.5486, 3.5761),
        (FastUserKNN(), 4.5536, 3.5301),
        (ItemKNN(), 4.5311, 3.5533),
        (FastItemKNN(), 4.5311, 3.5533),
    ],
)
def test_reference_values_hold(fixed_split, model, rmse, mae):
    found = score(model, *fixed_split)
    assert (found["rmse"], found["mae"]) == pytest.approx((rmse, mae), abs=1e-4)


@pytest.mark.slow
@pytest.mark.parametrize(("model", "bound"), [(BaselineSVD(), 4.47), (SgdMF(), 4.43), (ALS(), 4.43), (BayesMF(), 4.37)])
def test_strong_baselines_reach_their_bounds(fixed_split, model, bound):
    assert score(model, *fixed_split)["rmse"] <= bound


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["given", "random"])
def test_defaults_beat_the_baseline_on_movielens(real_data, kind):
    splits = list(Protocol(kind, folds=5).splits(bench.load("ml-latest-small")))
    models = Baseline(), BaselineSVD(), SgdMF(), ALS()
    floor, *others = (np.mean([score(model, s.train, s.test)["mse"] for s in splits]) for model in models)
    assert max(others) < floor


@pytest.mark.slow
def test_topors_recipe_on_all_of_part_three(real_data):
    ratings = bench.load("jester-3")
    assert (ratings.n_users, len(ratings)) == (24_938, 616_912)
    figures = follow_recipe(ratings).figures
    names = [f"Energy at {n}" for n in (6, 12, 20)] + [f"SVD {m} on its training ratings" for m in ("RMSE", "MAE")]
    assert [figures[name] for name in names] == pytest.approx(
        [0.473088, 0.613719, 0.741734, 1.599031, 0.524601], abs=2e-6
    )
    assert figures["Rank at 90% energy"] == 47
