"""The filters against stock Surprise, and against a plain statement of the Euclidean one."""

from dataclasses import replace

import numpy as np
import pytest
from support import dense, from_rows, make_ratings, predictions

from bench.algorithms.fast_knn import FastItemKNN, FastUserKNN
from bench.algorithms.knn import ItemKNN, UserKNN
from bench.plugins.adapters.surprise import adapt

STOCK = {"raw": "KNNBasic", "centred": "KNNWithMeans", "z-score": "KNNWithZScore", "baseline": "KNNBaseline"}


@pytest.mark.parametrize("density", [0.6, 0.08])
@pytest.mark.parametrize("kind", [FastUserKNN, FastItemKNN])
@pytest.mark.parametrize("normalisation", STOCK)
@pytest.mark.parametrize("similarity", ["msd", "cosine", "pearson", "pearson_baseline"])
def test_fast_filters_match_stock_surprise(kind, normalisation, similarity, density):
    ratings = make_ratings(70, 60, density, scale=(1, 9))
    train, test = replace(ratings, values=ratings.values.round()).holdout(0, 0.2)
    stock = adapt(f"surprise.{STOCK[normalisation]}")(
        k=5, name=similarity, user_based=kind is FastUserKNN, min_support=2
    )
    ours = kind(5, similarity.replace("pearson_baseline", "cosine"), normalisation, min_support=2)
    if similarity == "pearson_baseline":
        ours = replace(ours, normalisation="baseline", compare="normalised", shrinkage=100)
        stock = adapt("surprise.KNNBaseline")(**vars(stock))
    np.testing.assert_allclose(predictions(ours, train, test), predictions(stock, train, test), atol=1e-9)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize(("fast", "slow"), [(FastUserKNN, UserKNN), (FastItemKNN, ItemKNN)])
def test_the_twins_agree(fast, slow, seed):
    train, test = make_ratings(90, 70, [0.6, 0.3, 0.05, 0.02][seed], seed).holdout(0, 0.3)
    np.testing.assert_allclose(predictions(fast(), train, test), predictions(slow(), train, test), atol=1e-9)


def test_user_knn_follows_its_definition(ratings):
    train, test = ratings.holdout(0)
    matrix = dense(train)
    means, spreads = np.nanmean(matrix, axis=1), np.nanstd(matrix, axis=1)
    scores, expected = (matrix - means[:, None]) / spreads[:, None], []
    for user, item in zip(test.users, test.items, strict=True):
        similarity = 1 / (1 + np.sqrt(train.n_items * np.nanmean((scores - scores[user]) ** 2, axis=1)))
        near = sorted(np.flatnonzero(~np.isnan(matrix[:, item])), key=lambda other: -similarity[other])[:25]
        expected.append(means[user] + spreads[user] * np.average(scores[near, item], weights=similarity[near]))
    np.testing.assert_allclose(predictions(UserKNN(), train, test), expected, atol=1e-9)


@pytest.mark.parametrize("kind", [ItemKNN, FastItemKNN])
def test_a_zero_norm_gives_similarity_zero(kind):
    ratings, model = from_rows(("u1", "i1", 0), ("u2", "i1", 1), ("u2", "i2", 0)), kind()
    model.fit(ratings)
    own, unrelated = model.predict(np.array([1, 0]), np.array([0, 1]))
    assert own == 1  # the zero-norm neighbour has no weight
    assert np.isnan(unrelated)  # no neighbour, so the harness scores the training mean


@pytest.mark.parametrize("model", [UserKNN(), FastUserKNN(), FastUserKNN(similarity="pearson")])
def test_a_user_who_always_gives_9_98_is_treated_as_one_who_always_gives_5(model, ratings):
    (train, test), found = ratings.holdout(0, 0.3), []
    for constant in (9.98, 5.0):
        flat = replace(train, values=np.where(train.users == 0, constant, train.values))
        answers = predictions(model, flat, test)
        found.append(np.where(test.users == 0, (answers - constant) / flat.spread, answers))
    np.testing.assert_allclose(*found, atol=1e-9)


def test_a_stock_fit_that_diverges_is_an_error():
    ratings = make_ratings(scale=(0, 1000))
    with pytest.raises(FloatingPointError):
        predictions(adapt("surprise.SVD")(), ratings, ratings)


def test_the_full_cosine_takes_missing_cells_as_zero(ratings):
    train, test = ratings.holdout(0)
    means = np.nanmean(dense(train), axis=0)
    centred = np.nan_to_num(dense(train) - means)
    unit = centred / np.linalg.norm(centred, axis=0)
    weights = (unit.T @ unit).clip(0)
    expected = means + centred @ weights / (~np.isnan(dense(train)) @ weights)
    found = predictions(FastItemKNN(40, "full-cosine", "centred"), train, test)
    np.testing.assert_allclose(found, expected[test.users, test.items], atol=1e-9)


@pytest.mark.parametrize("stock", STOCK.values())
def test_baseline_options_reach_every_stock_filter(stock, ratings):
    train, test = ratings.holdout(0)
    plain, damped = (adapt(f"surprise.{stock}")(name="pearson_baseline", reg_u=reg_u) for reg_u in (None, 500))
    assert not np.allclose(predictions(plain, train, test), predictions(damped, train, test))
