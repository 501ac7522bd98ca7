"""interpolated-knn against a dense statement of it."""

from dataclasses import replace

import numpy as np
import pytest
from support import dense, make_ratings, predictions, score

from bench.algorithms.floors import Baseline
from bench.algorithms.interpolated_knn import InterpolatedKNN
from bench.core.question import Question
from bench.toolkit import interpolation
from bench.toolkit.biases import Biases
from bench.toolkit.interpolation import Interpolator, Terms
from bench.toolkit.interpolation.covariance import fitted_covariance
from bench.toolkit.pooled_biases import pooled_biases
from bench.toolkit.rows import Rows

COSINES = Terms(0.8, 0.4, 20, 2, level=0.3, rarity=0, agreement_trust=0, overlap_trust=0)


def kriged(train, biases, user, terms):
    """All of one user's predictions, from a K that is built without that user."""
    matrix = dense(train)
    rated = ~np.isnan(matrix)
    deviations = (matrix - biases.mean - biases.item) / train.spread
    residuals = deviations - biases.user[:, None] / train.spread
    presence = np.where(rated, (rated.sum(axis=1, keepdims=True) + 10) ** -0.5, np.nan)

    def cosine(values, shrinkage):
        others = np.nan_to_num(np.delete(values, user, axis=0))
        sums = others.T @ others
        norms = np.sqrt(sums.diagonal() + shrinkage)
        return sums / np.outer(norms, norms)

    kernel = terms.level + terms.agreement * cosine(residuals / np.nanstd(residuals), terms.agreement_shrinkage)
    kernel += terms.overlap * cosine(presence / np.sqrt(np.nanmean(presence**2)), terms.overlap_shrinkage)
    known = rated[user]
    without_own_pull = deviations[user] + residuals[user] / (rated.sum(axis=0) + 2)
    weights = np.linalg.solve(kernel[known][:, known] + np.eye(known.sum()), without_own_pull[known])
    return biases.mean + biases.item + train.spread * kernel[:, known] @ weights


@pytest.mark.parametrize("most_bytes", [1e9, 800, 0])
def test_predictions_are_the_krigings_however_many_sums_are_tabled(most_bytes):
    train = make_ratings(50, 45, 0.3)
    biases = Biases.fit(train, 3, 3)
    interpolator, items = Interpolator(train, biases, 1000, most_bytes), np.arange(45)
    for user in (0, 7, 49):
        found = interpolator.predict(np.full(45, user), items, COSINES)
        np.testing.assert_allclose(found, kriged(train, biases, user, COSINES), atol=0.01)


@pytest.mark.slow
def test_the_slopes_are_those_of_the_validation_error(ratings):
    train, validation = ratings.holdout(0)
    interpolator = Interpolator(train, Biases.fit(train, 3, 3), 1000, 1e9)
    ((batch, targets),) = interpolation._lessons(interpolator, validation)
    _, *slopes = batch.loss_and_slopes(Terms(), targets)
    for place, name in enumerate(Terms._fields):
        value = Terms()[place]
        size = 0.3 if place < 6 else 0.05  # well above the solver's tolerance
        moved = [value * np.exp(step) if place < 6 else value + step for step in (-size, size)]
        low, high = (batch.loss_and_slopes(Terms()._replace(**{name: one}), targets)[0] for one in moved)
        assert slopes[place] == pytest.approx((high - low) / (2 * size), rel=0.05, abs=0.05), name


@pytest.mark.parametrize("known", [0.3, 0.8])
def test_a_covariance_is_recovered_from_rows_with_gaps(known):
    rng = np.random.default_rng(0)
    mixing = rng.normal(size=(9, 9)) / 3
    values = rng.normal(size=(20_000, 9)) @ mixing
    is_known = rng.random(values.shape) < known
    rows = Rows(np.append(0, is_known.sum(axis=1).cumsum()), np.nonzero(is_known)[1], values[is_known])
    np.testing.assert_allclose(fitted_covariance(rows, 9, 60), mixing.T @ mixing, atol=0.1)


def test_pooled_biases_are_a_gaussian_process_mean():
    train = make_ratings(30, 20, 0.3)
    rated = train.matrix(np.ones(len(train))).toarray()

    def covariance(rated, codes):
        counts = rated.sum(axis=1)
        shared = rated / np.sqrt(np.maximum(counts, 1))[:, None]
        trend = np.log1p(counts) - np.average(np.log1p(counts), weights=counts)
        whole = 0.2 * np.eye(len(counts)) + 0.04 * shared @ shared.T + 0.1 * np.outer(trend, trend) + 1
        return whole[codes][:, codes]

    kernel = covariance(rated, train.users) + covariance(rated.T, train.items)
    expected = train.mean + kernel @ np.linalg.solve(kernel + np.eye(len(train)), train.values - train.mean)
    np.testing.assert_allclose(pooled_biases(train).predict(train.users, train.items), expected, atol=1e-3)


def test_typed_settings_leave_nothing_to_chance(ratings):
    train, test = ratings.holdout(0)
    first, second = (InterpolatedKNN(agreement=1, overlap=0.5, shrinkage=20) for _ in range(2))
    second.seed = 1
    np.testing.assert_array_equal(predictions(first, train, test), predictions(second, train, test))


def test_new_users_get_items_as_neighbours_where_the_fit_used_users_alone():
    train, test = make_ratings(200).holdout(0)
    test, model = test.subset(test.users < 30), InterpolatedKNN(neighbours="users")
    model.fit(train.subset(train.users >= 30))
    model.fold_in(train.subset(train.users < 30))
    error = np.sqrt(np.mean((model.predict(test.users, test.items) - test.values) ** 2))
    assert error < 0.8 * score(Baseline(), train, test)["rmse"]


def test_drift_that_helps_only_on_shuffled_ratings_is_not_trusted_by_time():
    """Each user has an early and a late sitting, an hour apart, in opposite moods."""
    ratings, rng = make_ratings(200, 60, 0.5), np.random.default_rng(0)
    is_late = rng.random(len(ratings)) < 0.2
    moods = np.where(is_late, -3, 3) * rng.normal(size=200)[ratings.users]
    times = 1e9 + 3600 * is_late + rng.integers(60, size=len(ratings))
    ratings = replace(ratings, values=ratings.values + moods, scale=(-30, 30), times=times)
    trust = {}
    for split in ("random", "temporal"):
        model = InterpolatedKNN()
        model.fit(replace(ratings, question=Question(split)))
        trust[split] = model.weights["drift"]
    assert trust["random"] > 0.5 and trust["temporal"] < 0.1


def test_an_unrated_item_gets_the_users_level_where_a_covariance_is_fitted():
    ratings = make_ratings(400, 21, 0.9)
    train, test = ratings.subset(ratings.items < 20), ratings.subset(ratings.items == 20)
    model = InterpolatedKNN()
    found = predictions(model, train, test)
    assert model.covariance_side == "items"
    assert np.corrcoef(found, np.nanmean(dense(train), axis=1)[test.users])[0, 1] > 0.9
