"""The floors that know time, and the context that every ranker shares, against plain statements of them."""

import pickle
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import START, make_interactions, make_log, notes, rows, run_here

import bench
from bench.core.algorithm import take_recorded
from bench.core.errors import BenchError
from bench.core.parameters import as_typed
from bench.core.question import Question
from bench.toolkit import ranking, recency, subspace
from bench.toolkit.features import feature_matrix
from bench.toolkit.ranking import Ladder, ProfileRanker, climb
from bench.toolkit.trial import Score

DAY = 86_400
RANKERS = ["ranking-knn", "ease", "pure-svd", "graph-filter", "implicit-als"]
FUTURE = Question("temporal", candidates="all", metric="ndcg", top=5)
EVERY_PART = (
    "weighting=0.5,recency=0.5,half_life=30,trend=0.75,trend_half_life=10,novelty=0.2,best_sellers=0.3,"
    "history=0.4,history_half_life=50,history_trend=0.25,content=0.2,cold_start=0.6"
)
TYPED = {
    "ranking-knn": "k=20,popularity=0.3",
    "ease": "regularisation=20",
    "pure-svd": "rank=4",
    "graph-filter": "k=20,popularity=0.3,rank=4,weight=0.3",
    "implicit-als": "rank=4,regularisation=3,alpha=5",
}


@dataclass
class Overlaps(ProfileRanker):
    """A user's own ranker. Some of its scores are negative."""

    def scorer(self, train):
        weights = (self.profiles.T @ self.profiles).toarray()
        return lambda profiles: profiles @ (weights - weights.mean())


def shop(frame=None, question=FUTURE, **options):
    frame = make_log() if frame is None else frame
    return replace(bench.load(frame, implicit=True, quiet=True, **options), question=question)


def with_kinds(train, unsold=3):
    """With a feature that follows the tastes of `make_log`, and some products that have no sales."""
    ids = np.append(train.item_ids, [f"i{90 + n}" for n in range(unsold)])
    features = pd.DataFrame({"kind": [f"kind {int(name[1:]) % 3}" for name in ids]})
    return replace(train, item_ids=ids, item_features=features)


def fashions(seed=0):
    """Synthetic: each ten days have products of their own, and each user keeps to those of one kind in three."""
    rng = np.random.default_rng(seed)
    day, user = np.sort(rng.integers(0, 120, 4000)), rng.integers(0, 300, 4000)
    item = 3 * (day // 10 + rng.integers(0, 8, 4000)) + user % 3
    return pd.DataFrame({"user": user, "item": item, "timestamp": START + DAY * day})


def fitted(algorithm, train):
    model = bench.build(algorithm)
    model.fit(train)
    return model


def scores(algorithm, train):
    model = fitted(algorithm, train) if isinstance(algorithm, str) else algorithm
    return model.score_items(np.arange(train.n_users), train.n_items)


def plain_tables(train):
    """For each user and item: the days of their events, and the total weight."""
    days = [[[] for _ in range(train.n_items)] for _ in range(train.n_users)]
    for user, item, time in zip(train.events.users, train.events.items, train.events.times, strict=True):
        days[user][item].append(time / DAY)
    return days, train.by_user.toarray()


def plain_trending(train, half_life):
    days, now = plain_tables(train)[0], train.times.max() / DAY
    return np.array([[0.5 ** ((now - max(cell)) / half_life) if cell else 0 for cell in row] for row in days]).sum(0)


def plain_history(train, half_life):
    days = plain_tables(train)[0]
    lasts = [max(max(cell) for cell in row if cell) for row in days]
    return np.array(
        [
            [sum(0.5 ** ((last - day) / half_life) for day in cell) for cell in row]
            for last, row in zip(lasts, days, strict=True)
        ]
    )


@given(st.integers(0, 999), st.sampled_from([0.5, 7, 300]))
def test_the_floors_follow_their_formulas(seed, half_life):
    train = shop(make_log(12, 10, 150, seed))
    trending, own = plain_trending(train, 3), plain_history(train, 10 * half_life)
    np.testing.assert_allclose(scores(f"trending:half_life={half_life}", train)[0], plain_trending(train, half_life))
    found = scores(f"history:half_life={10 * half_life},trend_half_life=3", train)
    np.testing.assert_allclose(found[own > 0], own[own > 0], rtol=1e-5)
    np.testing.assert_allclose(found[own == 0], np.broadcast_to(trending / trending.max() - 2, own.shape)[own == 0])


def test_the_context_follows_its_formula():
    train = with_kinds(shop())
    days, totals = plain_tables(train)
    weights, fades = np.zeros((2, *totals.shape))
    for user, item in zip(*totals.nonzero(), strict=True):
        own_days, own_totals = np.concatenate(days[user]), totals[user][totals[user] > 0]
        weights[user, item] = np.log2(1 + totals[user, item] / np.exp(np.log(own_totals).mean())) ** 0.5
        steps, age = (own_days > max(days[user][item])).sum(), own_days.max() - max(days[user][item])
        fades[user, item] = (1 + steps) ** -0.5 * (0.1 + 0.9 * 0.5 ** (age / 30))
    profiles, counts, trending = weights * fades, (totals > 0).sum(axis=0), plain_trending(train, 10)

    def around_one(factors):
        return factors / np.average(factors, weights=counts)

    own = profiles @ (weights.T @ weights - (weights.T @ weights).mean())
    lifts = around_one(((trending + 0.5) / (counts + 5)) ** 0.75 * counts.clip(1) ** -0.2)
    own = np.where(own > 0, own * lifts, own)
    design = np.column_stack([np.ones(train.n_items), feature_matrix(train.item_features).toarray()])
    sold = design[counts > 0]
    tastes = (design @ np.linalg.solve(sold.T @ sold + np.diag([0, 30, 30, 30]), sold.T @ profiles.T[counts > 0])).T
    added = (
        0.3 * trending / trending.max()
        + 0.4 * plain_history(train, 50) * around_one((trending + 0.5) ** 0.25)
        + np.where(counts > 0, 0.2, 0.6) * tastes / tastes.max(axis=1, keepdims=True)
    )
    model = Overlaps(**{name: float(value) for name, value in (part.split("=") for part in EVERY_PART.split(","))})
    model.fit(train)
    np.testing.assert_allclose(scores(model, train), own + own.max(axis=1, keepdims=True) * added, rtol=1e-3, atol=1e-2)
    assert take_recorded(model) == {"used": "times+weights+kind"}


@pytest.mark.parametrize("shape", [(60, 30), (20, 60)])
def test_ease_and_als_take_weighted_profiles(shape):
    train, typed = shop(make_log(*shape), Question()), "weighting=1,recency=1"
    ease = fitted(f"ease:regularisation=20,{typed}", train)
    weights = train.matrix(ease.context.weights(train, faded=False)).toarray()
    profiles = ease.profiles.toarray()
    inverse = np.linalg.inv(weights.T @ weights + 20 * np.eye(train.n_items))
    np.testing.assert_allclose(scores(ease, train), profiles - profiles @ inverse / inverse.diagonal(), atol=1e-3)

    als = fitted(f"implicit-als:rank=12,regularisation=3,alpha=5,{typed}", train)
    items = als.item_vectors()
    for found, profile in zip(scores(als, train), profiles, strict=True):
        weighted = items.T * (1 + 5 * profile)
        user = np.linalg.solve(weighted @ items + 3 * np.eye(12), weighted @ (profile > 0))
        np.testing.assert_allclose(found, items @ user, atol=5e-3)


@pytest.mark.parametrize("name", RANKERS)
def test_new_users_get_the_scores_of_trained_ones_with_the_same_events(name):
    train = with_kinds(shop())
    roomy = replace(train, user_ids=np.arange(2 * train.n_users))
    model = pickle.loads(pickle.dumps(fitted(f"{name}:{TYPED[name]},{EVERY_PART}", roomy)))
    users, trained = np.arange(train.n_users), scores(model, train)
    np.testing.assert_allclose(model.for_new_users(train).score_items(users, train.n_items), trained, atol=1e-5)
    model.fold_in(replace(roomy, users=train.users + train.n_users))
    np.testing.assert_allclose(model.score_items(users + train.n_users, train.n_items), trained, atol=1e-5)


@pytest.mark.parametrize("name", [*RANKERS, "trending", "history"])
def test_what_was_recorded_gives_the_same_fit_with_no_search(name, monkeypatch):
    monkeypatch.setattr(subspace, "_EXACT_SIDE", 0)
    train = with_kinds(shop())
    model = fitted(name, train)
    typed = ",".join(f"{key}={as_typed(value)}" for key, value in take_recorded(model).items() if key != "used")
    monkeypatch.setattr(ranking.Trial, "__init__", None)
    np.testing.assert_array_equal(scores(f"{name}:{typed}", train), scores(model, train))


@pytest.mark.parametrize("name", [*RANKERS, "trending", "history"])
@pytest.mark.parametrize("question", [FUTURE, Question()], ids=["by time", "shuffled"])
@pytest.mark.slow
def test_ids_without_rows_or_features_change_no_score(name, question, monkeypatch):
    monkeypatch.setattr(subspace, "_EXACT_SIDE", 0)
    train = with_kinds(shop(question=question))
    spread = replace(
        train,
        users=3 * train.users + 1,
        items=3 * train.items + 2,
        user_ids=np.arange(3 * train.n_users),
        item_ids=np.arange(3 * train.n_items),
        item_features=train.item_features.set_axis(range(2, 3 * train.n_items, 3)).reindex(range(3 * train.n_items)),
    )
    np.testing.assert_allclose(scores(name, spread)[1::3, 2::3], scores(name, train), rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize("name", RANKERS)
def test_on_shuffled_data_times_cost_nothing(name, monkeypatch):
    plain = make_interactions()
    timed = replace(plain, times=np.random.default_rng(0).permutation(len(plain)) + START)
    monkeypatch.setattr(ranking, "ContextSearch", None)
    np.testing.assert_array_equal(scores(f"{name}:{TYPED[name]}", timed), scores(f"{name}:{TYPED[name]}", plain))


@pytest.mark.slow
def test_every_ranker_learns_the_trend_and_so_do_a_blend_and_a_users_own():
    blind = [f"{name}:times=false" for name in RANKERS]
    results = run_here(*RANKERS, *blind, Overlaps, "ease+pure-svd", data=fashions(), horizon="5d", top=5, seeds=1)
    ndcg = rows(results)["ndcg"]
    assert ndcg["trending"] > 2 * ndcg["popularity"]
    assert ndcg[[*RANKERS, "overlaps", "ease+pure-svd"]].min() > 1.3 * ndcg[[*blind, "trending"]].max()
    assert all("used=times" in notes(results)[name] for name in RANKERS)
    assert not any("trend" in notes(results)[name] for name in blind)


def test_history_is_trusted_where_users_repeat_and_shunned_where_they_never_do():
    rng = np.random.default_rng(0)
    user, times = rng.integers(0, 100, 2000), START + DAY * np.sort(rng.integers(0, 100, 2000))
    own_items = rng.integers(0, 200, (100, 6))[user, rng.integers(0, 6, 2000)]
    loyal = pd.DataFrame({"user": user, "item": own_items, "timestamp": times})
    assert fitted("pure-svd:rank=2", shop(loyal)).chosen["history"] > 0
    assert fitted("pure-svd:rank=8", shop(fashions().drop_duplicates(["user", "item"]))).chosen["history"] < 0


def test_weights_are_used_where_they_tell_and_only_there():
    """Synthetic: as many strays as own items, which only the play counts tell apart."""
    rng = np.random.default_rng(0)
    is_own = np.equal.outer(np.arange(400) % 8, np.arange(200) % 8)
    user, item = np.nonzero(rng.random(is_own.shape) < np.where(is_own, 0.2, 0.04))
    plays = pd.DataFrame({"user": user, "item": item, "rating": np.where(is_own[user, item], 50, 1)})
    typed = "ease:regularisation=100"
    assert take_recorded(fitted(typed, shop(plays, Question())))["used"] == "weights"
    plays["rating"] = rng.permutation(plays["rating"])
    assert take_recorded(fitted(typed, shop(plays, Question()))) == {"weighting": 0}


@pytest.mark.parametrize("name", RANKERS)
def test_a_product_with_no_sales_is_listed_by_its_features(name):
    train = with_kinds(shop(question=replace(FUTURE, candidates="new")))
    best = scores(f"{name}:{TYPED[name]}", train)[:, -3:].argmax(axis=1)
    assert np.mean(best == [int(user[1:]) % 3 for user in train.user_ids]) > 0.9
    assert not np.ptp(scores(f"{name}:{TYPED[name]},features=false", train)[:, -3:], axis=1).any()


@pytest.mark.parametrize(
    ("typed", "cause"),
    [
        ("ease:trend=1", "trend needs times"),
        ("ease:content=1", "content needs item features"),
        ("ease:weighting=1", "weighting needs interactions"),
        ("trending:half_life=3", "half-life needs times"),
        ("history:half_life=0", "half_life must be at least"),
    ],
)
def test_a_setting_that_cannot_be_applied_is_refused(typed, cause, ratings):
    with pytest.raises(BenchError, match=cause):
        fitted(typed, ratings)


def test_times_that_are_switched_off_cannot_be_asked_for():
    with pytest.raises(BenchError, match="times is false"):
        fitted("ease:times=false,recency=1", shop())


@pytest.mark.parametrize(
    ("options", "floors"),
    [
        ({}, {"popularity"}),
        ({"split": "latest"}, {"popularity", "trending"}),
        ({"split": "temporal", "candidates": "all"}, {"popularity", "trending", "history"}),
        ({"split": "temporal", "candidates": "again"}, {"popularity", "trending", "history"}),
    ],
)
def test_each_floor_joins_the_runs_that_it_suits(options, floors):
    typed = "ease:regularisation=20"
    results = run_here(typed, data=make_log(), implicit=True, seeds=1, **options)
    assert results.ok and set(rows(results).index) == {typed, *floors}


def test_floors_that_are_named_where_they_do_not_apply_are_skipped_or_work():
    results = run_here("trending", "history", data=make_interactions(), seeds=1)
    assert "--ordered" in notes(results)["trending"]
    assert rows(results).loc["history", "mean_popularity"] == pytest.approx(
        rows(results).loc["popularity", "mean_popularity"]
    )
    assert "--top" in notes(run_here("trending", "baseline", data=make_log(), split="temporal"))["trending"]


@pytest.mark.slow
def test_newcomers_get_the_trending_list_in_a_run_from_outside_and_in_recommend():
    frame = fashions()
    is_late = frame["timestamp"] >= START + 115 * DAY
    frame.loc[is_late, "user"] += 1000
    frame.to_csv("log.csv", index=False)
    pd.DataFrame({"user": [0], "rank": 1, "item": frame["item"][~is_late].max()}).to_csv("mine.csv", index=False)
    results = run_here("ease", data="log.csv", horizon="5d", top=5, seeds=1, predictions="mine.csv")
    model = bench.fit("ease", frame[~is_late], split="temporal", horizon="5d", top=5, quiet=True)
    floor = bench.fit("trending", frame[~is_late], split="temporal", horizon="5d", top=5, quiet=True)
    trending = floor.algorithm.scores
    listed = model.recommend([1000], top=5)
    assert listed["score"].tolist() == sorted(trending, reverse=True)[:5]
    assert not np.array_equal(trending, floor.ratings.item_counts)
    counts = floor.ratings.item_counts[np.argsort(-trending)[:5]]
    assert rows(results)["mean_popularity"].tolist() == pytest.approx([counts.mean()] * 4)


@pytest.mark.parametrize("unit", [1, 1000])
def test_half_lives_suit_the_datas_own_clock(unit):
    frame = fashions()
    frame["timestamp"] = (frame["timestamp"] - START) // DAY * unit
    chosen = take_recorded(fitted("trending", shop(frame, replace(FUTURE, horizon=5 * unit))))["half_life"]
    assert unit / 2 <= chosen <= 10 * unit


def test_a_mistyped_year_does_not_make_the_rest_old():
    frame = make_log()
    frame.loc[len(frame)] = ["u0", "late", 1, START + 30_000 * DAY]
    assert recency.ages(shop(frame)).max() < 100


def test_the_order_of_a_file_that_is_grouped_by_user_is_no_clock():
    log, latest = fashions().drop(columns="timestamp"), Question("latest", top=5)
    users = [rows for _, rows in log.groupby("user")]
    first, second = (
        scores("trending:half_life=2", shop(pd.concat(order), latest, ordered=True))[0]
        for order in (users, users[::-1])
    )
    np.testing.assert_allclose(first, second)
    in_time = shop(log, latest, ordered=True)
    np.testing.assert_array_equal(recency.ages(in_time), in_time.times.max() - in_time.times)


def test_a_climb_leaves_its_start_only_for_a_gain_beyond_the_noise():
    def score(gain, step):
        by_user = 1 + step * (gain + np.resize([1.0, -1.0], 100))  # a standard error of 0.1 for each step
        found = Score(by_user.mean())
        found.by_user = by_user
        return found

    assert climb(lambda step: score(0.05, step), {"step": Ladder([0, 1, 2], 0)}) == {"step": 0}
    assert climb(lambda step: score(0.2, step), {"step": Ladder([0, 1, 2], 0)}) == {"step": 2}


@pytest.mark.slow
def test_the_gift_shops_september(real_data):
    options = {"data": "online-retail", "at": "2011-09-01", "horizon": "35d", "known_users": True, "seeds": 1}
    new = rows(run_here("ease", "ease:times=false", **options))["ndcg"]
    assert new["ease"] > 1.05 * new["ease:times=false"] and new["trending"] > new["popularity"]
    any_item = rows(run_here("ranking-knn", candidates="all", **options))["ndcg"]
    assert any_item["ranking-knn"] > any_item["history"] > 2 * any_item["trending"]


@pytest.mark.slow
def test_new_films_are_found_by_their_genres_and_years(real_data):
    options = {"data": "ml-latest-small", "implicit": True, "min_rating": 4, "features": True, "seeds": 1}
    ndcg = rows(run_here("ease", split="new-items", **options))["ndcg"]
    assert ndcg["ease"] > 6 * ndcg["popularity"]
