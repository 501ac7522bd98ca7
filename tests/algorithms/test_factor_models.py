"""The numba kernels against plain NumPy statements of them."""

import numpy as np
import pytest
from support import from_rows, make_ratings, predictions, score

from bench import Ratings
from bench.algorithms import sgd_mf
from bench.algorithms.als import ALS
from bench.algorithms.bayes_mf import BayesMF
from bench.algorithms.cross_mf import CrossMF, Descent
from bench.algorithms.implicit_als import ImplicitALS
from bench.algorithms.sgd_mf import SgdMF
from bench.toolkit import adam as lazy_adam
from bench.toolkit import gibbs, priors, sampler, sgd
from bench.toolkit.factors import as_table
from bench.toolkit.lanes import table
from bench.toolkit.rows import Rows


def test_an_sgd_step_is_the_textbook_one():
    ratings, model = from_rows(("a", "x", 5), ("b", "y", 1)), SgdMF(rank=11, step=0.1, regularisation=0.2)
    model._start(ratings)
    model.user_rows[:, 0] = model.item_rows[:, 1] = 0
    model.user_rows[:, 2:13] = np.random.default_rng(0).normal(size=(2, 11))
    p, q = model.user_rows[:, 2:13].copy(), model.item_rows[:, 2:13].copy()
    error = np.array([1, -1]) - (p * q).sum(axis=1)
    next(model._descend(ratings, learn_items=True))
    np.testing.assert_allclose(model.user_rows[:, 2:13], p + 0.1 * (error[:, None] * q - 0.2 * p), atol=1e-6)
    np.testing.assert_allclose(model.item_rows[:, 2:13], q + 0.1 * (error[:, None] * p - 0.2 * q), atol=1e-6)
    bias = 0.1 * sgd_mf._BIAS_STEP * error
    np.testing.assert_allclose(model.user_rows[:, :2], np.column_stack([bias, [1, 1]]), atol=1e-6)
    np.testing.assert_allclose(model.item_rows[:, :2], np.column_stack([[1, 1], bias]), atol=1e-6)


@pytest.mark.parametrize("threshold", [0, 2**21], ids=["eight blocks", "two blocks"])
def test_an_sgd_epoch_visits_every_rating_once(ratings, threshold, monkeypatch):
    monkeypatch.setattr(sgd, "_RATINGS_FOR_EIGHT_BLOCKS", threshold)
    model = SgdMF(rank=1, step=1e-5, regularisation=0)
    model._start(ratings)
    model.user_rows[:, 0] = model.item_rows[:, 1] = 0
    next(model._descend(ratings, learn_items=True))
    expected = np.bincount(ratings.users, (ratings.values - ratings.mean) / ratings.spread)
    np.testing.assert_allclose(model.user_rows[:, 0] / (1e-5 * sgd_mf._BIAS_STEP), expected, atol=0.01)
    expected = np.bincount(ratings.items, (ratings.values - ratings.mean) / ratings.spread)
    np.testing.assert_allclose(model.item_rows[:, 1] / (1e-5 * sgd_mf._BIAS_STEP), expected, atol=0.01)


def test_sgd_in_eight_blocks_learns_as_well_as_in_two_on_any_threads(monkeypatch):
    train, test = make_ratings(400, 100).holdout(0)
    in_two = score(SgdMF(epochs=30), train, test)["rmse"]
    monkeypatch.setattr(sgd, "_RATINGS_FOR_EIGHT_BLOCKS", 0)
    in_eight = set()
    for threads in ("1", "3"):
        monkeypatch.setenv("BENCH_THREADS", threads)
        in_eight.add(score(SgdMF(epochs=30), train, test)["rmse"])
    assert len(in_eight) == 1 and 0 < abs(in_eight.pop() / in_two - 1) < 0.02


def test_sgd_without_biases_is_a_plain_product():
    (train, test), model = make_ratings(200, scale=(1, 5)).holdout(0), SgdMF(bias=False)
    assert score(model, train, test)["rmse"] < 0.7 * test.spread
    assert model.centre == 0 and not model.user_rows[:, 0].any() and not model.item_rows[:, 1].any()


def test_a_diverged_sgd_fit_raises(ratings):
    with pytest.raises(FloatingPointError):
        predictions(SgdMF(step=50, epochs=30), ratings, ratings)


def test_als_rows_solve_their_ridge_problems(ratings):
    model = ALS(rank=7, steps=12, regularisation=0.05)
    model.fit(ratings)
    for item in range(0, ratings.n_items, 7):
        rated = ratings.items == item
        raters = model.user_rows[ratings.users[rated]]
        target = (ratings.values[rated] - ratings.mean) / ratings.spread - raters[:, 0]
        penalty = np.diag([4, *[0.05 * (rated.sum() + 140)] * 7])
        expected = np.linalg.solve(raters[:, 1:9].T @ raters[:, 1:9] + penalty, raters[:, 1:9].T @ target)
        np.testing.assert_allclose(model.item_rows[item, 1:9], expected, atol=1e-4)


@pytest.mark.parametrize("size", [2, 7, 8, 19])
def test_a_gibbs_draw_comes_from_the_exact_conditional(size):
    ratings, rng = make_ratings(11, 400, 0.5), np.random.default_rng(0)
    ratings = ratings.subset(ratings.users != 3)
    rows = Rows.of(ratings, ratings.values.astype(np.float32))
    other, prior = (as_table(rng.normal(size=(n, size)), np.zeros(n)) for n in (400, 11))
    own_trust, trust, precisions = (rng.uniform(0.5, 2, n).astype(np.float32) for n in (11, 400, size))
    noise, draws, means = (rng.standard_normal((11, size), np.float32), table(11, size + 1), table(11, size + 1))
    draws[:, :size] = last = rng.normal(size=(11, size))
    for task in sampler._tasks(rows, size):
        gibbs.draw_rows(rows, other, own_trust, trust, prior, precisions, noise, 0.6, draws, means, *task)
    for user in range(11):
        items, values = ratings.items[ratings.users == user], ratings.values[ratings.users == user]
        design = np.column_stack([np.ones(len(items)), other[items, 1:size]])
        weighted = design.T * (own_trust[user] * trust[items]) ** 2
        precision = weighted @ design + np.diag(precisions)
        mean = np.linalg.solve(precision, weighted @ (values - other[items, 0]) + precisions * prior[user, :size])
        np.testing.assert_allclose(means[user, :size], mean, atol=1e-4)
        jitter = np.linalg.solve(np.linalg.cholesky(precision).T, noise[user])
        np.testing.assert_allclose(draws[user, :size], mean - 0.6 * (last[user] - mean) + 0.8 * jitter, atol=1e-4)


def test_evidence_without_noise_converges_to_ridge_regression(ratings):
    targets, shares = np.random.default_rng(0).normal(size=(80, 8)), priors._shares(ratings.user_counts)
    design = ratings.matrix(shares[ratings.users]).toarray()
    members = Rows.of(ratings, ratings.values.astype(np.float32), by_item=True)
    misses, effects, precisions = as_table(targets), table(40, 8), as_table(np.full((3, 8), [[2], [3], [0]]))
    for _ in range(200):
        gibbs.draw_evidence(members, np.empty(0, np.float32), shares, misses, precisions, table(40, 8), effects)
    expected = np.linalg.solve(2 * design.T @ design + 3 * np.eye(40), 2 * design.T @ targets)
    np.testing.assert_allclose(effects, expected, atol=1e-3)


def test_the_prior_means_are_those_that_its_state_gives_to_new_rows(ratings):
    members = Rows.of(ratings, ratings.values.astype(np.float32), by_item=True)
    rng = np.random.default_rng(0)
    prior, rows = priors.RowPrior(ratings.user_counts, members, 5, rng), as_table(rng.normal(size=(80, 5)))
    for sweep in range(20):
        prior.draw(rows, renew_effects=sweep % 2 == 0)
    rated = ratings.matrix(np.ones(len(ratings)))
    np.testing.assert_allclose(prior.means[:, :5], prior.state().means(rated), atol=1e-4)


def test_evidence_is_not_trusted_where_the_rated_sets_say_nothing():
    """Half of the rows chose their 30 columns by their taste, and the others were given 8 at random."""
    rng = np.random.default_rng(0)
    tastes, traits = rng.normal(size=2000), rng.normal(size=100)
    is_free = np.arange(2000) < 1000
    order = np.argsort(-(is_free * tastes)[:, None] * traits + rng.gumbel(size=(2000, 100)), axis=1)
    users, places = np.nonzero(np.arange(100) < np.where(is_free, 30, 8)[:, None])
    rated = Ratings(users, order[users, places], np.ones(len(users)), np.arange(2000), np.arange(100), (0, 1))
    prior = priors.RowPrior(rated.user_counts, Rows.of(rated, np.ones(len(rated), np.float32), by_item=True), 1, rng)
    for _ in range(60):
        prior.draw(as_table(tastes))
    assert abs(prior.scales[prior.bands[-1]]) < 0.7 * prior.scales[prior.bands[0]]
    assert prior.means[~is_free, 0].std() < 0.3 * prior.means[is_free, 0].std()


def test_bayes_memory_stops_growing_with_the_sweeps(ratings):
    model = BayesMF(epochs=600, memory_mb=1)
    model.fit(ratings)
    kept = model.user_rows.nbytes + model.item_rows.nbytes + sum(prior[1].nbytes for prior in model.user_priors)
    assert 2**19 < kept <= 2**20


def test_bayes_survives_ratings_without_noise():
    exact = from_rows(*((u, i, (u % 7) * (i % 5)) for u in range(300) for i in range(200)))
    assert score(BayesMF(epochs=60), *exact.holdout(0))["rmse"] < 0.1


def ozkans_loss(model, factors, shared, users, items, values, means):
    k = model.rank
    u, v, cross = factors[users], factors[items], shared[:k]
    z = (u * v).sum(1) + np.einsum("nf,fg,ng->n", u, cross, v) + shared[k, 0] * ((u * v) ** 2).sum(1)
    predicted = 0.5 + 4.5 / (1 + np.exp(-z)) if model.sigmoid else z
    pull = ((u - means[users, None]) ** 2).sum() + ((v - means[items, None]) ** 2).sum() + (cross**2).sum()
    return np.sqrt(np.mean((predicted - values) ** 2)) + model.penalty * pull / (len(values) * k)


@pytest.mark.parametrize("sigmoid", [True, False])
@pytest.mark.parametrize("rank", [3, 10])
def test_cross_mf_gradients_match_finite_differences(sigmoid, rank):
    ratings, model = (
        make_ratings(7, 6),
        CrossMF(rank, squared=True, sigmoid=sigmoid, penalty=0.3, optimiser="sgd", step=1),
    )
    model.start(ratings)
    model.shared[rank, 0] = 0.2
    point = [model.factors[:, :rank].astype(float), model.shared[:, :rank].astype(float)]
    descent = Descent(model, ratings, len(ratings))
    descent.step(*descent.columns)
    for values, moved in zip(point, (model.factors, model.shared), strict=True):
        gradient = values - moved[:, :rank]
        for cell in np.ndindex(values.shape):
            losses = []
            for shift in (1e-5, -2e-5):
                values[cell] += shift
                losses.append(ozkans_loss(model, *point, *descent.columns, descent.means))
            values[cell] += 1e-5
            assert gradient[cell] == pytest.approx((losses[0] - losses[1]) / 2e-5, abs=1e-4)


def test_idle_rows_catch_up_to_where_dense_adam_would_have_them():
    rng = np.random.default_rng(0)
    expected = rng.normal(size=(40, 8))
    adam, mean, square = lazy_adam.Adam.of(as_table(expected), 0.01, 300, plain=False), 0, 0
    heads, links, distinct = np.full(40, -1, np.int32), np.empty(5, np.int32), np.empty(5, np.uint32)
    for step in range(1, 301):
        rows, slopes = (40 * rng.random(5) ** 3).astype(np.uint32), as_table(rng.normal(size=(5, 8)))
        touched = distinct[: lazy_adam.chain(rows, 0, heads, links, distinct)]
        lazy_adam.catch_up(adam, touched, step - 1)
        lazy_adam.descend(adam, touched, step, lazy_adam.Gradient(heads, links, slopes, 1.0, table(1, 8), np.zeros(40)))
        gradient = np.eye(40)[rows].T @ slopes
        mean, square = 0.9 * mean + 0.1 * gradient, 0.999 * square + 0.001 * gradient**2
        expected -= 0.01 * np.sqrt(1 - 0.999**step) / (1 - 0.9**step) * mean / (np.sqrt(square) + 1e-8)
    lazy_adam.catch_up(adam, np.arange(40, dtype=np.uint32), 300)
    np.testing.assert_allclose(adam.values, expected, atol=1e-4)


def test_implicit_answers_on_the_rating_scale():
    ratings = make_ratings(300)
    ratings = from_rows(
        *zip(ratings.users, ratings.items, 8 * np.clip(np.round(ratings.values / 4), -1, 1), strict=True)
    )
    train, test = ratings.holdout(0)
    found = predictions(ImplicitALS(), train, test)
    assert np.diff([found[test.values == value].mean() for value in (-8, 0, 8)]).min() > 2
    assert np.mean((found - test.values) ** 2) < 0.8 * test.spread**2
