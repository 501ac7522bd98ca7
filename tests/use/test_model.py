"""`bench.fit` and `bench recommend`."""

from io import StringIO
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from support import cli, make_interactions, make_ratings, plugin, run, start, wait_for, write

import bench
from bench.use import folding, tables


def shop():
    frame = make_interactions().to_frame()
    return pd.DataFrame({"user": frame["user"].map("{:04}".format), "item": "=" + frame["item"].astype(str)})


@pytest.mark.parametrize("name", ["ranking-knn", "bayes-mf:epochs=10", "popularity", "fast-item-knn", "als+ease"])
@pytest.mark.slow
def test_the_lists_are_those_that_a_run_scores(name, ratings, monkeypatch):
    monkeypatch.setattr(tables, "_ROWS_PER_BLOCK", 50)
    train, test = ratings.holdout(0)
    results = run(name, data=train, test=test, top=5, seeds=1, out="run")
    scored = pd.read_parquet(f"run/{results.manifest['jobs'][-1]['ranking']}")
    model = bench.fit(name, train, top=5)
    listed = model.recommend(scored["user"], top=5)
    assert listed[["user", "rank", "item"]].to_numpy().tolist() == scored.to_numpy().tolist()


def test_an_unknown_user_gets_the_popular_items_marked_as_such():
    log = shop()
    lists = bench.fit("ease", log).recommend(["nobody", "0007"], top=3)
    assert lists["fallback"].tolist() == [True] * 3 + [False] * 3 and lists["user"].tolist()[2:4] == ["nobody", "0007"]
    assert lists["score"][:3].tolist() == log["item"].value_counts()[:3].tolist()


@pytest.mark.parametrize(
    "name", ["ranking-knn", "implicit-als:rank=4", "ease+implicit-als:rank=4", "implicit.CosineRecommender"]
)
def test_new_users_get_their_own_lists_and_change_nothing(name, monkeypatch):
    monkeypatch.setattr(folding, "SPARE_USERS", 2)
    model = bench.fit(name, shop())
    before = model.recommend()
    rows = [(user, f"={item}") for user, first in (("a", 1), ("b", 2), ("d", 3)) for item in range(first, 24, 4)]
    new = pd.DataFrame([*rows, ("b", "unknown"), ("c", "unknown")], columns=["user", "item"])
    for lists in (model.recommend_for(new, top=3), model.recommend_for(new, top=3)):
        groups = lists.assign(group=lists["item"].str[1:].astype(int) % 4).query("~fallback").groupby("user")["group"]
        assert groups.agg(set).to_dict() == {"a": {1}, "b": {2}, "d": {3}}
        assert lists.attrs["unknown_items"] == 2 and set(lists.query("fallback")["user"]) == {"c"}
        assert not len(lists.merge(new))
    pd.testing.assert_frame_equal(model.recommend(), before)


@pytest.mark.parametrize(
    "name", ["als", "bayes-mf:epochs=20", "sgd-mf", "interpolated-knn", "baseline-svd", "fast-user-knn"]
)
def test_a_new_user_with_a_known_users_ratings_gets_like_scores(name):
    frame = make_ratings(300).to_frame()
    model = bench.fit(name, frame)
    known, new = model.recommend(5, top=40), model.recommend_for(frame.query("user == 5").assign(user="x"), top=40)
    both = known.merge(new, on="item")
    assert len(both) == len(known) and both["score_x"].corr(both["score_y"]) > 0.9


@pytest.mark.parametrize("name", ["ranking-knn", "ease", "implicit-als:rank=4", "pure-svd+baseline"])
def test_similar_items_are_of_the_same_group(name):
    similar = bench.fit(name, make_interactions(400)).similar_items(top=3)
    assert list(similar) == ["item", "rank", "similar", "score"] and len(similar) == 180
    assert (similar["item"] != similar["similar"]).all() and (
        similar["item"] % 4 == similar["similar"] % 4
    ).mean() > 0.95


@pytest.mark.parametrize(
    "name",
    [
        "als",
        "sgd-mf",
        "bayes-mf",
        "baseline-svd",
        "energy-svd",
        "fast-item-knn:similarity=pearson",
        "cross-mf:epochs=60",
    ],
)
@pytest.mark.slow
def test_an_items_twin_is_among_its_most_similar(name):
    frame = make_ratings(300).to_frame()
    model = bench.fit(name, pd.concat([frame, frame.query("item == 3").assign(item=99)]))
    assert 99 in model.similar_items(3, top=3)["similar"].tolist()


def test_predictions_keep_their_pairs_order_and_columns(ratings):
    model = bench.fit("baseline", ratings)
    found = model.predict(pd.DataFrame({"item": [3, 3, 999], "user": ["7", 2, 2], "note": [*"abc"]}))
    expected = [*model.algorithm.predict(np.array([7, 2]), np.array([3, 3])), ratings.mean]
    assert found["prediction"].tolist() == pytest.approx(expected) and found["fallback"].tolist() == [
        False,
        False,
        True,
    ]
    assert found["note"].tolist() == [*"abc"]


@pytest.mark.parametrize(
    ("name", "flags", "words"),
    [
        ("item-knn", ["--for", "ratings.csv"], "ranking-knn and als can"),
        ("baseline", ["--similar"], "ranking-knn and als have"),
        ("als", ["--why"], "ranking-knn and ease can"),
    ],
)
def test_an_algorithm_that_cannot_names_one_that_can(csv, name, flags, words):
    done = cli("recommend", name, "--data", csv, *flags, "--out", "out.csv")
    assert done.status == 2 and words in done.err and not list(Path().glob("*out*"))


def test_files_keep_ids_as_typed_and_are_never_replaced_unasked():
    shop().to_csv("log.csv", index=False)
    command = "recommend", "ranking-knn", "--data", "log.csv", "--top", 2, "--out"
    assert "of the 60 items" in cli(*command, "a.csv").err and cli(*command, "a.parquet").status == 0
    text, typed = pd.read_csv("a.csv", dtype=str), pd.read_parquet("a.parquet")
    assert text["user"].tolist() == typed["user"].tolist() and text["user"][0] == "0000"
    assert text["item"].tolist() == ("'" + typed["item"]).tolist()
    Path("a.csv").write_text("mine")
    assert cli(*command, "a.csv").status == 2 and Path("a.csv").read_text() == "mine"
    assert cli(*command, "a.csv", "--force", "--only", "0003,0001").status == 0 and len(pd.read_csv("a.csv")) == 4


def test_what_a_plug_in_prints_or_raises_stays_out_of_the_table(csv):
    done = cli("recommend", plugin("talker", fit="print('hello')"), "--data", csv)
    assert len(pd.read_csv(StringIO(done.out))) > 700 and "hello" in done.err
    done = cli("recommend", plugin("broken", fit="1 / 0"), "--data", csv)
    assert done.status == 2 and "broken failed: ZeroDivisionError" in done.err


@pytest.mark.slow
def test_an_interrupted_command_leaves_no_half_of_a_file(csv):
    process = start(
        "recommend", plugin("slow", predict="open('begun', 'w'); time.sleep(60)"), "--data", csv, "--out", "a.csv"
    )
    wait_for(Path("begun").exists)
    process.terminate()
    process.communicate()
    assert not [path for path in Path().iterdir() if path.name == "a.csv" or path.suffix == ".partial"]


@pytest.mark.slow
def test_the_winner_comes_with_its_tuned_parameters_and_its_data(tmp_path_factory, monkeypatch):
    shop().to_csv("log.csv", index=False)
    cli("new", "co-likes", "--ranker")
    results = run("co-likes", data="log.csv", tune=4, seeds=1, out="run")
    tuned = results.manifest["jobs"][-1]["tuned"]["discount"]
    assert bench.fit(results.best).algorithm.discount == float(tuned)
    assert "bench recommend --from run --top 10" in Path("run/report.md").read_text().splitlines()[-1]
    expected, home = cli("recommend", f"co-likes:discount={tuned}", "--data", "log.csv").out, Path.cwd()
    monkeypatch.chdir(tmp_path_factory.mktemp("elsewhere"))
    assert cli("recommend", "--from", home / "run").out == expected
    write(home / "algorithms/co_likes.py", (home / "algorithms/co_likes.py").read_text() + "# edited")
    assert "has changed since it won" in cli("recommend", "--from", home / "run").err


@pytest.mark.slow
def test_a_winner_on_rating_error_is_not_used_for_lists(csv):
    cli("run", "als", "--data", csv, "--out", "run")
    assert "--top" in cli("recommend", "--from", "run").err
    assert "prediction" in cli("recommend", "--from", "run", "--pairs", csv).out
