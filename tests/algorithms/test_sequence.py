"""The rankers for the next item as a user meets them. The data is synthetic, but for the last tests."""

import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from support import ROOT, make_interactions, make_walks, notes, rows, run, run_here

import bench
from bench import BenchError, Ratings
from bench.algorithms.sequence import mf
from bench.core.algorithm import take_recorded
from bench.core.parameters import parameters_of
from bench.core.question import Question
from bench.jobs import executor
from bench.plugins.catalog import Catalog, source_of_file
from bench.plugins.selection import select

BOTH = ["sequence-knn", "sequence-mf"]
WEEK = 7 * 86_400
NEXT_ITEM = Question("latest", metric="ndcg", top=10)
TYPED = {
    "sequence-knn": {
        **{"decay": 0.5, "focus": 0.5, "reach": 0.5, "backward": 0.25, "power": 0.5},
        **{"source_damping": 0.5, "target_damping": 0.25, "activity": 0.25, "k": 20},
    },
    "sequence-mf": {"rank": 16, "hidden": 8, "dropout": 0.2, "ahead": 1, "epochs": 4, "step": 0.01},
}


def fitted(name, train, **parameters):
    model = replace(bench.build(name), **parameters)
    model.fit(replace(train, question=NEXT_ITEM))
    return model


def scores(model, train):
    return model.score_items(np.arange(train.n_users), train.n_items)


def remade(train, keep=slice(None), **changes):
    """From some of its events, in that order."""
    columns = {name: column[keep] for name, column in vars(train.events).items()}
    return replace(train, log=None, **columns | changes)


@pytest.mark.slow
def test_they_find_the_next_item_where_a_ranker_blind_to_order_cannot():
    table = rows(run(BOTH, "pure-svd:rank=8", data=make_walks(400, 60), split="latest", top=1, seeds=1))
    assert table.loc[BOTH, "ndcg"].min() > 0.7 and table.loc["pure-svd:rank=8", "ndcg"] < 0.55


@pytest.mark.parametrize(("name", "parameter"), [(name, parameter) for name in BOTH for parameter in TYPED[name]])
@pytest.mark.slow
def test_each_parameter_changes_the_result(name, parameter):
    train, typed = make_walks(), TYPED[name]
    changed = typed | {parameter: type(typed[parameter])(typed[parameter] / 2)}
    assert not np.allclose(scores(fitted(name, train, **typed), train), scores(fitted(name, train, **changed), train))


@pytest.mark.parametrize(("name", "typed"), [(BOTH[0], {"reach": 0.55}), (BOTH[1], {"rank": 12, "dropout": 0.15})])
def test_a_typed_setting_is_kept_and_the_chosen_ones_give_the_same_fit_when_typed(name, typed):
    train = make_walks()
    model = fitted(name, train, **typed)
    chosen = {key: value for key, value in take_recorded(model).items() if key in parameters_of(type(model))}
    assert model.chosen.items() > typed.items() and len(chosen) > 3
    np.testing.assert_array_equal(scores(fitted(name, train, **chosen | typed), train), scores(model, train))


@pytest.mark.parametrize("name", BOTH)
def test_results_do_not_depend_on_the_thread_count(name, monkeypatch):
    train, found = make_walks(4000, 700, 20, basket=2), []
    typed = TYPED[name] | ({"reach": 0.95} if name == "sequence-knn" else {"rank": 40, "epochs": 0.2})
    for count in (1, 3):
        monkeypatch.setenv("BENCH_THREADS", str(count))
        found.append(scores(fitted(name, train, **typed), train))
    np.testing.assert_array_equal(*found)


@pytest.mark.parametrize("name", BOTH)
def test_the_order_within_a_basket_counts_only_in_ordered_data(name):
    train = make_walks(basket=4)
    events = train.events
    turned = np.lexsort((-np.arange(len(events)), events.times, events.users))
    for ordered in (False, True):
        both = (remade(train, order, ordered=ordered) for order in (slice(None), turned))
        first, second = (scores(fitted(name, data, **TYPED[name]), train) for data in both)
        assert np.array_equal(first, second) != ordered


@pytest.mark.parametrize("name", BOTH)
def test_low_ratings_are_not_learned_from(name):
    train = make_walks()
    train = Ratings(train.users, train.items, train.values, train.user_ids, train.item_ids, (1, 5), train.times)
    rated = replace(train, values=np.random.default_rng(0).choice([1.0, 5.0], len(train), p=[0.3, 0.7]))
    everything, liked = (fitted(name, data, **TYPED[name]) for data in (rated, rated.subset(rated.values > 3)))
    np.testing.assert_array_equal(*(model.scores_of(model.profiles_of(rated)) for model in (everything, liked)))


@pytest.mark.parametrize("name", BOTH)
def test_an_interaction_is_good_by_the_sum_of_its_events(name):
    train = replace(make_walks(items=6), good=2)
    assert fitted(name, train, **TYPED[name]).profiles_of(train).sum(axis=1).nonzero()[0].tolist() == sorted(
        set(train.users[train.values >= 2])
    )


@pytest.mark.parametrize("name", BOTH)
def test_new_users_and_strangers_are_scored_by_their_order(name):
    train = make_walks(300)
    model = fitted(name, train.subset(train.users >= 50))
    given, users = train.subset(train.users < 50), np.arange(50)
    as_strangers = model.for_new_users(given).score_items(users, 30)
    model.fold_in(given)
    np.testing.assert_array_equal(model.score_items(users, 30), as_strangers)
    latest = given.events.items.reshape(50, -1)[:, -1]
    is_new = ~given.has(users, (latest + 1) % 30)
    as_strangers[given.users, given.items] = 0
    assert np.mean((as_strangers.argmax(axis=1) == (latest + 1) % 30)[is_new]) > 0.8


@pytest.mark.slow
@pytest.mark.parametrize("name", BOTH)
def test_a_guests_basket_gets_a_list_and_an_item_its_neighbours(name):
    model = bench.fit(name, make_walks(300), split="latest", quiet=True)
    basket = pd.DataFrame({"user": "guest", "item": [11, 10]})
    assert 12 in model.recommend_for(basket, top=2)["item"].tolist()
    similar = model.similar_items([20], top=2).iloc[:, 2].tolist()
    assert set(similar) <= {18, 19, 21, 22}


@pytest.mark.parametrize("name", BOTH)
@pytest.mark.parametrize("shape", [(1, 1, 1), (1, 5, 4), (5, 1, 3), (6, 4, 1), (2, 2, 2)])
def test_tiny_data_is_scored(name, shape):
    train = make_walks(*shape)
    assert np.isfinite(scores(fitted(name, train), train)).all()


@pytest.mark.parametrize("name", BOTH)
def test_data_without_a_like_is_scored(name):
    train = replace(make_walks(), good=99)
    assert np.isfinite(scores(fitted(name, train), train)).all()


@pytest.mark.slow
@pytest.mark.parametrize("name", BOTH)
@pytest.mark.parametrize("basket", [1, 100_000])
def test_one_user_may_have_100_000_events_among_200_000_items(name, basket):
    train = make_walks(1, 200_000, 100_000, basket)
    model = fitted(name, train, **TYPED[name] | ({"epochs": 0.2} if name == "sequence-mf" else {}))
    assert np.isfinite(scores(model, train)).all()


def test_the_budget_bounds_the_epochs_unless_they_are_typed(monkeypatch):
    monkeypatch.setattr(mf, "_FIT_BUDGET", 5e7)
    small, large = (take_recorded(fitted("sequence-mf", make_walks(users)))["epochs"] for users in (100, 400))
    assert small == pytest.approx(4 * large, rel=0.1) and small < 1
    train = make_walks()
    assert not np.allclose(*(scores(fitted("sequence-mf", train, epochs=epochs), train) for epochs in (2, 3)))


@pytest.mark.parametrize(("best", "length"), [(0, 20), (256, 20), (0, 19)])
def test_long_histories_get_the_design_that_validates_best(best, length, monkeypatch):
    tried = []

    def pretend(design, trial, seed):
        tried.append(design.hidden)
        return mf._Found(float(design.hidden == best), design, 0.1, None)

    monkeypatch.setattr(mf, "_try", pretend)
    monkeypatch.setattr(mf, "_LARGE_LOG", 1000)
    assert fitted("sequence-mf", make_walks(length=length)).network.layers.inward.shape[1] == best
    assert tried == ([0, 256] if length == 20 else [0])


def test_it_looks_as_far_ahead_as_the_question():
    found = []
    for question in (NEXT_ITEM, replace(NEXT_ITEM, last=3)):
        model = bench.build("sequence-mf:epochs=1")
        model.fit(replace(make_walks(items=300), question=question))
        found.append(take_recorded(model)["ahead"])
    assert found == [0, 6]


@pytest.mark.parametrize("name", BOTH)
def test_data_without_an_order_is_refused_or_skipped(name):
    with pytest.raises(BenchError, match="--ordered"):
        fitted(name, make_interactions())
    results = run_here(name, f"{name}+pure-svd", data=make_interactions())
    for label in (name, f"{name}+pure-svd"):
        assert rows(results).loc[label, "status"] == "skipped" and "--ordered" in notes(results)[label]


@pytest.mark.parametrize(("split", "joins"), [("latest", True), ("temporal", True), ("per-user", False)])
def test_they_join_all_only_where_the_future_is_asked_for(split, joins):
    labels = {spec.label for spec in select(Catalog(), [], True, task="interactions", question=Question(split))}
    assert "ease" in labels and labels & set(BOTH) == (set(BOTH) if joins else set())


@pytest.mark.slow
@pytest.mark.parametrize(("split", "joins"), [("latest", True), ("per-user", False)])
def test_a_run_tells_the_selection_its_split(split, joins):
    others = [name for name in Catalog().built_in if name not in ("sequence-knn", "popularity")]
    results = run_here(all=True, exclude=others, data=make_walks(), split=split, seeds=1)
    assert ("sequence-knn" in rows(results).index) == joins


def shop_log(seed=0):
    """Ten weekly baskets of each user. Each holds their own staple, and a random item of the fashion of that week."""
    rng = np.random.default_rng(seed)
    users, weeks = np.indices((200, 10)).reshape(2, -1)
    fashions = 200 + 5 * (weeks // 4) + rng.integers(5, size=len(weeks))
    columns = np.tile(users, 2), np.append(users, fashions), np.ones(2 * len(users)), np.arange(200), np.arange(215)
    return Ratings(*columns, (1, 1), 1.6e9 + np.tile(weeks, 2) * WEEK, implicit=True)


@pytest.mark.parametrize("name", BOTH)
def test_they_get_the_trend_and_the_users_own_history_from_their_context(name):
    train, users = shop_log(), np.arange(200)
    question = Question("temporal", horizon=WEEK, candidates="all", metric="ndcg", top=10)

    def scores_with(**context):
        model = replace(bench.build(name), **TYPED[name], **context)
        model.fit(replace(train, question=question))
        return scores(model, train)

    plain = scores_with(trend=0, history=0, novelty=0, best_sellers=0)
    trendy = scores_with(trend=1, history=0, novelty=0, best_sellers=0, trend_half_life=7)
    assert (trendy[:, 210:].sum() / plain[:, 210:].sum()) > 2 * (trendy[:, 200:205].sum() / plain[:, 200:205].sum())
    for history, share in ((-10, 0), (10, 1), (None, 1)):
        has_staple_first = scores_with(history=history).argmax(axis=1) == users
        assert has_staple_first.mean() == pytest.approx(share, abs=0.3)


def test_a_copy_of_the_folder_is_the_built_in_until_any_of_its_files_changes():
    folder = Path(shutil.copytree(ROOT / "algorithms/sequence", "copy"))
    assert source_of_file(folder / "knn.py").location == "bench.algorithms.sequence.knn"
    (folder / "transitions.py").write_text("")
    assert not source_of_file(folder / "knn.py").is_built_in


def test_stored_jobs_are_known_by_every_file_of_the_folder(monkeypatch):
    folder = Path(shutil.copytree(ROOT / "algorithms", "copy"))
    before = executor.own_source()
    monkeypatch.setattr("bench.algorithms.shipped", lambda name: folder)
    assert executor.own_source() == before
    (folder / "sequence/sums.py").write_text("")
    assert executor.own_source() != before


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "task", "low", "high"),
    [
        ("sequence-knn", "beauty", 0.063, 0.072),
        ("sequence-mf", "beauty", 0.063, 0.074),
        ("sequence-knn", "ml-1m", 0.155, 0.18),
        ("sequence-knn", "shop", 0.12, 0.2),
    ],
)
def test_the_defaults_score_within_their_band_on_real_data(name, task, low, high, real_data):
    films = {"data": real_data / "ml-1m-in-order.csv.gz", "implicit": True, "ordered": True, "split": "latest"}
    shop = {"data": "online-retail", "split": "temporal", "at": "2011-11-01", "known_users": True}
    options = {"beauty": {"data": "amazon-beauty"}, "ml-1m": films, "shop": shop}[task]
    assert low < rows(run(name, top=10, seeds=1, **options)).loc[name, "ndcg"] < high
