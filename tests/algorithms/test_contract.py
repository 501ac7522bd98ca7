"""What every built-in has in common."""

from contextlib import suppress
from dataclasses import replace
from functools import cache
from unittest.mock import Mock

import numpy as np
import pandas as pd
import pytest
from support import START, built_ins, make_log, make_ratings, predictions, score
from threadpoolctl import threadpool_limits

import bench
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
from bench.core.algorithm import Traits
from bench.core.answers import ask_predictions, ask_scores
from bench.core.parameters import Range, parameters_of
from bench.testing import checks
from bench.toolkit import threads
from bench.toolkit.on_surprise import SurpriseAlgorithm
from bench.toolkit.ranking import ProfileRanker
from bench.toolkit.ranking.context_search import OF_PROFILES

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
BUILT_INS = built_ins()
# Settings without which a parameter has nothing to act on.
NEEDS = {
    "compare": {"normalisation": "centred"},
    "trend_half_life": {"trend": 1},
    "history_half_life": {"history": 1},
    "history_trend": {"history": 1},
}
ONLY_SPEED = {("interpolated-knn", "memory_mb")}
SHORT_FIT = {"epochs": 3, "hidden": 16}  # with one design typed, sequence-mf trains no other
CONTEXT = parameters_of(ProfileRanker).keys()

test_every_built_in_passes_the_checks = checks()


@cache
def data_for(kind, users=80, items=40, density=0.6):
    """With all that a model may need: times and features, and for a ranker, weights and repeats."""
    if Traits.of(kind).ranker:
        log = make_log(users, items, events=int(users * items * density / 2))
        ratings = bench.load(log, implicit=True, quiet=True)
    else:
        ratings = make_ratings(users, items, density)
        values = ratings.values + 3 * (ratings.users % 3 == ratings.items % 3)
        ratings = replace(ratings, values=values, scale=(-10, 13), times=START + 600.0 * values.round())
    ratings = replace(ratings, item_ids=np.append(ratings.item_ids, ratings.item_ids.max() * 2))  # it has no row
    kinds = pd.DataFrame({"kind": [f"k{code % 3}" for code in range(ratings.n_items)]})
    return replace(ratings, item_features=kinds)


def answers(model, ratings, copies=1):
    """Its scores and predictions for the first users, as one vector."""
    users, traits, found = np.arange(40, dtype=np.int32), Traits.of(type(model)), []
    if traits.ranker:
        found.append(ask_scores(model, users, ratings.n_items).ravel())
    if traits.predicts:
        asked = np.tile(np.arange(0, len(ratings), 10), copies)
        found.append(ask_predictions(model, ratings.users[asked], ratings.items[asked], ratings.times[asked]))
    return np.concatenate(found)


def other_values(kind, name):
    """Whatever its type and its tuning space suggest."""
    parameter, default = parameters_of(kind)[name], getattr(kind(), name)
    space = kind.space.get(name, ())
    values = [*parameter.allowed.choices, *((space.low, space.high) if isinstance(space, Range) else space)]
    for value in [*values, True, False, 1, 5, 0.5, 15, 300, 0]:
        with suppress(bench.BenchError):
            if parameter.check(value) != default:
                yield parameter.check(value)


def every_parameter():
    for label, kind in BUILT_INS.items():
        marks = [pytest.mark.slow] if Traits.of(kind).ranker else []  # each fit is a search
        names = [name for name in parameters_of(kind) if (label, name) not in ONLY_SPEED]
        if issubclass(kind, ProfileRanker):
            names.remove("times")  # it only bars a search, which test_recency.py tries
            names = [name for name in names if not (kind.needs_order and name in OF_PROFILES)]  # those are refused
        yield from (pytest.param(label, name, marks=marks) for name in names)


@cache
def own_choices(kind):
    model = kind()
    model.fit(data_for(kind))
    return {name: value for name, value in model.chosen.items() if name not in CONTEXT}


@pytest.mark.parametrize(("label", "name"), list(every_parameter()))
@pytest.mark.slow
def test_each_parameter_changes_the_result(label, name):
    kind = BUILT_INS[label]

    others = {key: value for key, value in NEEDS.get(name, {}).items() if key in parameters_of(kind)}
    if issubclass(kind, ProfileRanker):  # so that nothing else is searched for again
        own = own_choices(kind)
        others |= own if name in CONTEXT else dict.fromkeys(("content", "cold_start"), 0)

    def result(**settings):
        model = kind(**others, **settings)
        model.fit(data_for(kind))
        return answers(model, data_for(kind))

    usual = result()
    np.testing.assert_allclose(result(), usual, atol=1e-6)  # or any change would prove nothing
    changed = (result(**{name: value}) for value in other_values(kind, name))
    assert any(not np.allclose(found, usual, atol=1e-6, equal_nan=True) for found in changed)


@pytest.mark.parametrize("label", BUILT_INS)
@pytest.mark.slow
def test_results_do_not_depend_on_the_thread_count(label, monkeypatch):
    """The data is large enough to be cut into tasks. BLAS's own threads may change the last digits of a float32."""
    kind = BUILT_INS[label]
    ratings = data_for(kind, 2500, 320, 0.3)
    is_slow = issubclass(kind, SurpriseAlgorithm)  # one Python call for each prediction
    found, helpers = [], Mock(wraps=threads._pool)
    monkeypatch.setattr(threads, "_pool", helpers)
    for count in (1, 3):
        monkeypatch.setenv("BENCH_THREADS", str(count))
        model = kind(**{name: value for name, value in SHORT_FIT.items() if name in parameters_of(kind)})
        with threadpool_limits(count):
            model.fit(ratings)
            calls_in_fit = helpers.call_count
            found.append(answers(model, ratings, copies=1 if is_slow else 25))
    assert calls_in_fit or kind not in (ALS, BayesMF, CrossMF, SgdMF)
    assert helpers.call_count > calls_in_fit or kind not in OURS or kind in (Baseline, ImplicitALS)
    uses_blas = kind in (BaselineSVD, EnergySVD) or Traits.of(kind).ranker
    np.testing.assert_allclose(*found, atol=5e-5 * max(1, np.nanstd(found[0])) if uses_blas else 1e-9)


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
