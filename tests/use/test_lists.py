"""What a list may hold, what it says of each entry, and rows that come after the fit."""

import importlib
import random
import sys
from io import StringIO
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from support import START, cli, make_interactions, make_log, make_ratings, plugin, start, wait_for, write

import bench
from bench.use import tables

KNN = "ranking-knn:k=20,popularity=0.2"


def listed(*arguments):
    done = cli("recommend", *arguments)
    assert done.status == 0, done.err
    return pd.read_csv(StringIO(done.out))


@pytest.fixture
def films():
    return make_ratings(scale=(1, 5)).to_frame().round()


@pytest.mark.parametrize("filters", [{"min_rating": 4}, {"min_rating": 4, "core": 4}, {"core": 22}])
@pytest.mark.parametrize("implicit", [True, None])
def test_a_row_that_a_filter_set_aside_is_still_not_new(films, filters, implicit):
    model = bench.fit(KNN, films, implicit=implicit, **filters)
    lists = model.recommend(films["user"].unique(), top=5)
    assert lists["user"].nunique() > 70 and lists.merge(films).empty
    assert model.recommend_for(films.head(1).assign(rating=5), top=99).merge(films, on=["user", "item"]).empty
    again = model.recommend(candidates="again").merge(films)
    assert len(again) and again["rating"].min() >= filters.get("min_rating", 1)


def test_a_negative_rating_that_was_set_aside_is_not_new_either(ratings):
    lists = bench.fit(KNN, ratings.to_frame(), implicit=True, min_rating=2).recommend()
    assert len(lists) and lists.merge(ratings.to_frame()).empty


@pytest.mark.parametrize("implicit", [True, None])
@pytest.mark.parametrize("others", [[], [("bo", 3, 5), ("bo", 4, 1)]])
def test_a_new_user_with_only_low_ratings_gets_the_shared_list_without_them(films, implicit, others):
    model = bench.fit(KNN, films, implicit=implicit, min_rating=4)
    best = model.recommend("nobody", top=3)["item"].tolist()
    new = pd.DataFrame([("ann", best[0], 2), *others], columns=["user", "item", "rating"])
    lists = model.recommend_for(new, top=2)
    assert lists.query("user == 'ann' and fallback")["item"].tolist() == best[1:]
    assert model.recommend_for(new, top=99).merge(new).empty
    assert not model.recommend_for(new[["user", "item"]])["fallback"].any()  # bare pairs are favourites


def test_a_new_rating_off_the_scale_is_refused(films):
    new = pd.DataFrame({"user": "ann", "item": [1, 2], "rating": [4, 90]})
    with pytest.raises(bench.BenchError, match="rating of 90"):
        bench.fit("baseline", films).recommend_for(new)
    with pytest.raises(bench.BenchError, match="rating of 5.5"):
        bench.fit("baseline", films, scale=(1, 5)).recommend_for(new.replace(90, 5.5))
    assert len(bench.fit("baseline", films).recommend_for(new.replace(90, 0.5))) == 10


@pytest.mark.parametrize("candidates", ["new", "all", "again"])
def test_a_list_has_n_items_or_all_that_remain(candidates):
    log, allowed = make_log(), {f"i{n}" for n in range(1, 13)}
    lists = bench.fit(KNN, log, implicit=True).recommend(None, 6, candidates, [*allowed, "i0"], ["i0"])
    for user, own in log.groupby("user")["item"].agg(set).items():
        remaining = {"new": allowed - own, "all": allowed, "again": allowed & own}[candidates]
        items = lists.loc[lists["user"] == user, "item"]
        assert set(items) <= remaining and len(items) == items.nunique() == min(6, len(remaining))


def test_an_item_that_only_the_features_name_can_be_listed():
    features = pd.DataFrame({"item": range(61), "kind": [f"kind {n % 4}" for n in range(61)]})
    model = bench.fit(KNN, make_interactions().to_frame(), item_features=features)
    assert model.recommend([0, 1], items=[60])["item"].tolist() == [60, 60]


def test_recent_keeps_to_what_has_sold_lately():
    log = make_log()
    log = log[~log["item"].isin(["i1", "i2"]) | (log["timestamp"] < START + 60 * 86_400)]
    log.to_csv("log.csv", index=False)
    command = KNN, "--data", "log.csv", "--implicit", "--candidates", "all", "--top", 99
    assert set(listed(*command)["item"]) - set(listed(*command, "--recent", "30d")["item"]) == {"i1", "i2"}
    assert "--recent needs a unit" in cli("recommend", *command, "--recent", "30").err
    with pytest.raises(bench.BenchError, match="--recent needs timestamps"):
        bench.fit(KNN, make_interactions()).recommend(recent="30d")


def test_the_reason_is_the_own_item_whose_loss_would_cost_most():
    frame = make_interactions().to_frame()
    model, own = bench.fit("ease:regularisation=20", frame), frame.query("user == 3")["item"].tolist()
    lists = model.recommend(3, why=True).set_index("item")
    without = {
        item: model.recommend_for([other for other in own if other != item], top=99).set_index("item")["score"]
        for item in own
    }
    assert pd.DataFrame(without).loc[lists.index].idxmin(axis=1).tolist() == lists["why"].tolist()
    assert model.recommend("nobody", why=True)["why"].isna().all()


@pytest.mark.parametrize("names", ["Description", "products.csv", "bare.csv"])
def test_names_come_from_a_table_or_from_the_logs_own_column(names):
    log = make_log().assign(Description=lambda log: "The " + log["item"])
    log.loc[log.drop_duplicates("item").index, "Description"] = "damaged"
    log.to_csv("log.csv", index=False)
    products = pd.DataFrame({"sku": log["item"].unique(), "price": 3}).assign(title=lambda rows: "The " + rows["sku"])
    products.to_csv("products.csv", index=False)
    products[["sku", "title"]].to_csv("bare.csv", index=False, header=False)
    command = KNN, "--data", "log.csv", "--implicit", "--names", names
    lists, similar = listed(*command, "--why", "--items", "i1,i2,i3"), listed(*command, "--similar", "--only", "i1")
    assert list(lists) == ["user", "rank", "item", "name", "score", "fallback", "why", "why_name"]
    assert lists["name"].equals("The " + lists["item"]) and lists["why_name"].equals("The " + lists["why"])
    assert set(similar["name"]) == {"The i1"} and similar["similar_name"][0] == "The " + similar["similar"][0]


def test_names_from_python_and_names_that_are_wrong():
    log = make_log().assign(label="thing")
    model = bench.fit(KNN, log, implicit=True, names="label")
    assert set(model.recommend()["name"]) == {"thing"}
    named = model.recommend("nobody", items=["i1", "i2"], names={"i1": "Mug"}).sort_values("item")
    assert named["name"].fillna("").tolist() == ["Mug", ""]
    for names, words in (("labl", "did you mean 'label'"), ({"x": "y"}, "none of"), ("no.csv", "no such file")):
        with pytest.raises(bench.BenchError, match=words):
            bench.fit(KNN, log, implicit=True, names=names)


def test_a_file_in_blocks_may_start_without_reasons(monkeypatch):
    monkeypatch.setattr(tables, "_ROWS_PER_BLOCK", 10)
    make_log().to_csv("log.csv", index=False)
    cli("recommend", KNN, "--data", "log.csv", "--implicit", "--only", "nobody,u9", "--why", "--out", "a.parquet")
    assert pd.read_parquet("a.parquet").groupby("user")["why"].count().astype(bool).tolist() == [False, True]


def test_a_basket_is_a_guests_rows():
    make_interactions().to_frame().to_csv("log.csv", index=False)
    write("new.csv", "user,item\nguest,1\nguest,5\nguest,999\n")
    command = KNN, "--data", "log.csv"
    pd.testing.assert_frame_equal(listed(*command, "--basket", "5,1,999"), listed(*command, "--for", "new.csv"))
    assert bench.fit(KNN, "log.csv").recommend_for([], top=3)["fallback"].tolist() == [True] * 3


def test_a_ranker_scores_pairs(csv):
    write("pairs.csv", "user,item\n1,2\nnobody,2\n1,nothing\n")
    scored = listed(KNN, "--data", csv, "--pairs", "pairs.csv")
    assert scored["fallback"].tolist() == [False, True, True] and scored["score"].isna().tolist() == [
        False,
        False,
        True,
    ]


def test_predictions_keep_their_index_across_blocks(ratings, monkeypatch):
    monkeypatch.setattr(tables, "_ROWS_PER_BLOCK", 100)
    pairs = ratings.to_frame().sample(250, random_state=0)
    assert bench.fit("baseline", ratings).predict(pairs).index.equals(pairs.index)


def test_factors_are_those_of_numpys_svd(ratings):
    model = bench.fit("pure-svd:rank=3", ratings)
    left, values, right = np.linalg.svd((ratings.matrix(1.0 * (ratings.values >= 0))).toarray())
    np.testing.assert_allclose(model.singular_values, values[:3], rtol=1e-2)
    np.testing.assert_allclose(
        model.user_factors @ model.item_factors.T, left[:, :3] * values[:3] @ right[:3], atol=0.05
    )
    model = bench.fit("energy-svd:rank=3,fill=zero", ratings)
    np.testing.assert_allclose(model.singular_values, np.linalg.svd(ratings.by_user.toarray())[1][:3], rtol=1e-4)


@pytest.mark.parametrize("name", ["als:rank=3", "sgd-mf:rank=3,epochs=20", "baseline-svd:rank=3"])
def test_a_prediction_is_the_factors_product_plus_biases(name, ratings):
    model = bench.fit(name, ratings)
    users, items = np.indices((80, 40)).reshape(2, -1)
    rest = (
        model.algorithm.predict(users, items).reshape(80, 40) - (model.user_factors @ model.item_factors.T).to_numpy()
    )
    np.testing.assert_allclose(rest - rest[:1] - rest[:, :1] + rest[0, 0], 0, atol=1e-4)


def test_a_subclass_with_scores_of_its_own_is_not_answered_for_by_its_parent(ratings):
    from bench.algorithms.als import ALS

    class Contrary(ALS):
        def fold_in(self, given):
            self.user_rows[given.user_counts > 0] = 0

    assert not bench.fit(Contrary, ratings).recommend_for([1, 2])["score"].any()


@pytest.mark.parametrize("name", ["baseline", "user-knn", "baseline+global-mean"])
def test_fit_leaves_the_callers_generators_alone(name, ratings):
    def draws(between):
        random.seed(5)
        np.random.seed(5)
        between()
        return random.random(), np.random.random()

    assert draws(lambda: bench.fit(name, ratings).recommend()) == draws(lambda: None)
    assert draws(lambda: bench.fit("baseline", ratings).recommend_for([1])) == draws(lambda: None)


@pytest.mark.parametrize("by_file", [True, False])
def test_fit_leaves_the_callers_modules_alone(by_file, ratings, monkeypatch, tmp_path):
    stem = f"own_{by_file}".lower()
    write(f"{stem}_helper.py", "fits = []\n")
    path = plugin(stem, top=f"import {stem}_helper as helper", fit="helper.fits.append(1)")
    monkeypatch.syspath_prepend(tmp_path)
    module = importlib.import_module(stem)
    method, folders = module.Model.fit, sys.path.copy()
    bench.fit(path if by_file else module.Model, ratings)
    assert sys.modules[stem] is module and sys.modules[f"{stem}_helper"] is module.helper
    assert module.Model.fit is method and module.helper.fits == [1] and sys.path == folders


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--good", 40], "leaves nothing to find"),
        *(
            ([flag, ""], f"{flag} is empty")
            for flag in ("--only", "--for", "--pairs", "--basket", "--items", "--names")
        ),
        (["--only", " , "], "no user is named"),
        (["--similar", "--why"], "--why would do nothing"),
        (["--pairs", "ratings.csv", "--top", 3], "--top would do nothing"),
        (["--basket", "1", "--similar"], "choose one"),
    ],
)
def test_a_call_that_makes_no_sense_is_refused(csv, flags, words):
    done = cli("recommend", KNN, "--data", csv, *flags)
    assert (done.status, done.out) == (2, "") and words in done.err


@pytest.mark.slow
def test_the_half_that_a_killed_command_left_is_cleared_and_a_live_ones_is_not(csv):
    slow = plugin("slow", predict="open('begun', 'w'); time.sleep(60)")
    process = start("recommend", slow, "--data", csv, "--out", "a.csv")
    try:
        wait_for(Path("begun").exists)
        assert cli("recommend", "baseline", "--data", csv, "--out", "b.csv").status == 0
    finally:
        process.kill()
        process.communicate()
    assert len(list(Path().glob(".*.partial"))) == 1
    assert cli("recommend", "baseline", "--data", csv, "--out", "a.csv").status == 0
    assert not list(Path().glob(".*.partial"))


@pytest.mark.parametrize("name", ["ranking-knn:k=9,popularity=0.3", "sequence-mf:epochs=1"])
def test_barred_items_add_up_and_are_never_a_reason(name):
    model = bench.fit(name, make_log(), implicit=True, except_items=["i0", "i1"], candidates="all")
    lists = model.recommend(except_items="i2", why=True)
    assert not {"i0", "i1", "i2"} & {*lists["item"], *lists["why"]}
    assert model.recommend(why=True)["why"].notna().mean() > 0.95  # the next strongest stands in


@pytest.mark.parametrize("command", [("recommend", "popularity"), ("run", "popularity", "--top", 3)])
def test_a_barred_id_that_is_no_item_is_named(command, csv):
    done = cli(*command, "--data", csv, "--except-items", "1,PSOT")
    assert done.status == 0 and "bars nothing by PSOT:" in done.err
