"""What every built-in has in common."""

from dataclasses import replace
from unittest.mock import Mock

import numpy as np
import pytest
from support import make_ratings, predictions, score
from threadpoolctl import threadpool_limits

from bench.algorithms.als import ALS
from bench.algorithms.bayes_mf import BayesMF
from bench.algorithms.cross_mf import CrossMF
from bench.algorithms.fast_knn import FastItemKNN, FastUserKNN
from bench.algorithms.floors import Baseline, GlobalMean
from bench.algorithms.implicit_als import ImplicitALS
from bench.algorithms.interpolated_knn import InterpolatedKNN
from bench.algorithms.knn import ItemKNN, UserKNN
from bench.algorithms.sgd_mf import SgdMF
from bench.algorithms.svd import BaselineSVD, EnergySVD
from bench.core.parameters import parameters_of
from bench.testing import checks
from bench.toolkit import threads

OURS = [
    ALS,
    BayesMF,
    InterpolatedKNN,
    CrossMF,
    FastItemKNN,
    FastUserKNN,
    Baseline,
    ImplicitALS,
    SgdMF,
    BaselineSVD,
    EnergySVD,
]
OTHER_VALUE = {
    **{
        "fill": "mean",
        "similarity": "msd",
        "normalisation": "centred",
        "compare": "raw",
        "init": "small",
        "optimiser": "sgd",
    },
    **{"min_support": 15, "memory_mb": 1, "energy": 0.5, "max_rank": 1, "batch": 50, "steps": 1},
    **{"agreement": 0.1, "overlap": 5, "shrinkage": 300, "neighbours": "items", "regularisation": 0.5, "alpha": 7},
}

test_every_built_in_passes_the_checks = checks()


@pytest.mark.parametrize(("kind", "name"), [(k, n) for k in (*OURS, UserKNN, ItemKNN) for n in parameters_of(k)])
def test_each_parameter_changes_the_result(kind, name, ratings):
    if (kind, name) == (InterpolatedKNN, "memory_mb") or name in ("times", "features"):
        pytest.skip("it changes only the speed, or is tested in test_context.py")
    train, test = ratings.holdout(0)
    base = kind(normalisation="centred", compare="normalised") if (kind, name) == (FastItemKNN, "compare") else kind()
    old = getattr(base, name)
    new = OTHER_VALUE.get(name, not old if isinstance(old, bool) else 5 if name in ("rank", "epochs", "k") else None)
    changed = replace(base, **{name: 3 * old + 0.02 if new is None else new})
    assert not np.allclose(predictions(base, train, test), predictions(changed, train, test), atol=1e-6)


@pytest.mark.parametrize("kind", OURS)
@pytest.mark.slow
def test_results_do_not_depend_on_the_thread_count(kind, monkeypatch):
    """The data is large enough to be cut into tasks. The baseline has none, and the SVDs' threads are BLAS's."""
    train, test = make_ratings(2500, 320, 0.3).holdout(0)
    model = kind(epochs=3) if "epochs" in parameters_of(kind) else kind()
    found, helpers = [], Mock(wraps=threads._pool)
    monkeypatch.setattr(threads, "_pool", helpers)
    for count in (1, 3):
        monkeypatch.setenv("BENCH_THREADS", str(count))
        with threadpool_limits(count):
            model.fit(train)
            calls_in_fit = helpers.call_count
            found.append(model.predict(np.tile(test.users, 25), np.tile(test.items, 25)))
    assert calls_in_fit or kind not in (ALS, BayesMF, CrossMF, SgdMF)
    assert helpers.call_count > calls_in_fit or kind is Baseline
    np.testing.assert_allclose(*found, atol=1e-5 if kind in (BaselineSVD, EnergySVD, ImplicitALS) else 1e-9)


@pytest.mark.parametrize("kind", [k for k in OURS if k is not FastItemKNN])
def test_folded_in_users_are_predicted_nearly_as_well_as_trained_ones(kind):
    train, test = make_ratings(300).holdout(0)
    test, model = test.subset(test.users < 40), kind()
    model.fit(train.subset(train.users >= 40))
    model.fold_in(train.subset(train.users < 40))
    error = np.sqrt(np.mean((model.predict(test.users, test.items).clip(-10, 10) - test.values) ** 2))
    assert error < 1.15 * score(kind(), train, test)["rmse"]


@pytest.mark.parametrize("kind", OURS)
def test_new_users_with_opposite_ratings_get_different_predictions(kind, ratings):
    values = ratings.values.copy()
    given = (ratings.users < 2) & np.isin(
        ratings.items, np.intersect1d(*(ratings.items[ratings.users == u] for u in (0, 1)))
    )
    values[given & (ratings.users == 1)] = -values[given & (ratings.users == 0)]
    both, model = replace(ratings, values=values), kind()
    model.fit(both.subset(both.users >= 2))
    model.fold_in(both.subset(given))
    first, second = model.score_items(np.array([0, 1]), ratings.n_items)
    assert np.abs(first - second).max() > 0.01


@pytest.mark.parametrize("kind", [*OURS, GlobalMean, UserKNN, ItemKNN])
@pytest.mark.parametrize("shape", [(1, 5), (5, 1), (2, 2), (30, 20)])
def test_tiny_or_constant_data_is_predicted(kind, shape):
    flat = make_ratings(*shape, density=1)
    flat = replace(flat, values=np.full(len(flat), 4.0), scale=(1, 5))
    found = predictions(kind(), flat, flat)
    assert np.isfinite(found).all() and (kind is CrossMF or np.abs(found - 4).max() < 0.6)


@pytest.mark.parametrize("kind", [SgdMF, ALS, BayesMF, CrossMF, BaselineSVD])
@pytest.mark.parametrize("scale", [(0, 1), (0, 100), (-1000, 1000)])
def test_defaults_learn_on_any_scale(kind, scale):
    train, test = make_ratings(200, scale=scale).holdout(0)
    assert score(kind(), train, test)["rmse"] < (0.8 if kind is CrossMF else 0.7) * test.spread


@pytest.mark.parametrize("kind", [SgdMF, ALS, BayesMF])
def test_one_wild_rating_among_ones_does_not_diverge(kind):
    ratings = make_ratings(300, 60)
    values = np.ones(len(ratings))
    values[77] = 660
    ratings = replace(ratings, values=values, scale=(1, 660))
    assert np.median(np.abs(predictions(kind(), ratings, ratings) - 1)) < 0.5


@pytest.mark.parametrize("kind", [SgdMF, FastUserKNN, CrossMF])
def test_a_code_out_of_range_is_an_error_and_not_a_crash(kind, ratings):
    model = kind()
    model.fit(ratings)
    with pytest.raises(IndexError):
        model.predict(np.array([0]), np.array([10**6]))
