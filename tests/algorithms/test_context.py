"""Times and features, from the file to the algorithms. The ratings are synthetic."""

import re
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from support import ROOT, cli, make_ratings, notes, plugin, reused, rows, run, run_here, write

import bench
from bench.splits.protocol import Protocol
from bench.toolkit import drift
from bench.toolkit.features import feature_matrix

USERS = ["bayes-mf:rank=4,epochs=60", "interpolated-knn:k=500"]


def with_context(useful):
    """Each sitting has a mood, and each genre a worth; or neither has."""
    ratings, rng = make_ratings(150, 200, 0.25), np.random.default_rng(1)
    sittings, genres = rng.integers(5, size=len(ratings)), rng.integers(6, size=200)
    effects = 2 * rng.normal(size=(150, 5))[ratings.users, sittings] + 2 * (genres[ratings.items] - 2.5)
    times = 1e9 + 1e6 * sittings + rng.integers(300, size=len(ratings))
    features = pd.DataFrame({"genre": [f"g{genre}" for genre in genres], "noise": rng.normal(size=200)})
    return replace(
        ratings, values=ratings.values + useful * effects, scale=(-30, 30), times=times, item_features=features
    )


@pytest.mark.parametrize("name", USERS)
@pytest.mark.parametrize(("switch", "split"), [("times", "random"), ("features", "new-items")])
@pytest.mark.parametrize("useful", [True, False])
@pytest.mark.slow
def test_context_helps_where_it_says_something_and_else_costs_little(name, switch, split, useful):
    off = f"{name},{switch}=false"
    results = run_here(name, off, data=with_context(useful), split=split, seeds=1)
    ratio = rows(results).loc[name, "rmse"] / rows(results).loc[off, "rmse"]
    assert ratio < 0.95 if useful else abs(ratio - 1) < 0.02
    word = "times" if switch == "times" else "genre"
    assert word in notes(results)[name] and word not in notes(results)[off]


def test_nearby_means_are_their_definition():
    rng = np.random.default_rng(0)
    users, times, values = rng.integers(4, size=60), rng.integers(500, size=60).astype(float), rng.normal(size=60)
    is_other = np.equal.outer(users, users) & ~np.eye(60, dtype=bool)
    found = drift.nearby_means(users, times, values, np.ones(60))
    for column, (span, damping) in enumerate(zip(drift.SPANS, drift._DAMPINGS, strict=True)):
        weights = is_other * np.exp(-np.abs(np.subtract.outer(times, times)) / span)
        np.testing.assert_allclose(found[:, column], weights @ values / (weights.sum(axis=1) + damping), atol=1e-6)


@dataclass
class Clock(bench.Algorithm):
    def fit(self, train):
        pass

    def predict(self, users, items, times):
        return np.sin(times * (items + 1))


def test_predictions_get_their_pairs_times_and_lists_do_not():
    train, test = with_context(False).holdout(0)
    found = [run_here(Clock, data=train, test=replace(test, times=test.times + shift), top=5) for shift in (0, 777)]
    predicted = found[0].predictions("clock")["prediction"]
    np.testing.assert_allclose(predicted, np.sin(test.times * (test.items + 1)))
    np.testing.assert_array_equal(*(results.record.answers[1].lists for results in found))


def test_an_optional_third_parameter_is_not_taken_for_times():
    class Old(bench.Algorithm):
        def fit(self, train):
            pass

        def predict(self, users, items, level=2.0):
            return np.full(len(users), 1.0) * level

    assert set(run_here(Old, data=with_context(False)).predictions("old")["prediction"]) == {2}


def test_new_items_are_hidden_whole_and_each_once(ratings):
    splits = list(Protocol("new-items", folds=4).splits(ratings))
    assert not any((split.train.item_counts * split.test.item_counts).any() for split in splits)
    np.testing.assert_array_equal(sum(split.test.item_counts for split in splits), ratings.item_counts)


def test_a_feature_table_becomes_a_matrix():
    table = pd.DataFrame(
        {"n": [1, 3, np.nan], "kind": ["a", "a", None], "tags": ["x|y", "y", "x|z"], "title": [*"pqr"]}
    )
    half = 0.5**0.5
    np.testing.assert_allclose(feature_matrix(table).toarray(), [[-1, 1, half, half], [1, 1, 0, 1], [0, 0, 1, 0]], 1e-6)


def features_of(source):
    return bench.load(write("r.csv", "user,item,rating\n1,7,4\n1,007,2\n2,9,5\n"), item_features=source, quiet=True)


@pytest.mark.parametrize(
    "source",
    [
        'movieId,title,genres\n007,"Up, Up (2009)",a|b|c\n7,Heat (1995),b|c|d\n8,Big (1988),a|b|e\n',
        "Our films\ngenres;title;id;avg_rating\na|b|c;Up, Up (2009);007;3,5\nb|c|d;Heat (1995); 7;4\n",
        pd.DataFrame({"title": ["Up, Up (2009)", "Heat (1995)"], "genres": [[*"abc"], [*"bcd"]]}, index=["007", "7"]),
    ],
)
def test_features_are_matched_by_id(source):
    ratings = features_of(write("f.csv", source) if isinstance(source, str) else source)
    found = ratings.item_features.set_axis(ratings.item_ids)
    assert set(found) == {"title", "genres", "year"} and found.loc["9"].isna().all()
    assert found.loc[["007", "7"], ["genres", "year"]].to_numpy().tolist() == [["a|b|c", 2009], ["b|c|d", 1995]]
    assert "features of 2 of 3 items" in repr(ratings)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("item,kind\nA,x\nB,y\n", "no id in"),
        ("item,kind\n7,x\n7,y\n", "different rows"),
        ("user,age\n7,30\n9,31\n", "no id in"),
    ],
)
def test_features_that_do_not_fit_are_refused(text, words):
    with pytest.raises(bench.BenchError, match=words):
        features_of(write("f.csv", text))


def test_movielens_cards_bring_their_features_on_request(monkeypatch):
    monkeypatch.setenv("BENCH_DATA_DIR", str(Path.cwd()))
    write("ml-1m/ratings.dat", "1::1::5::978300760\n2::2::3::978302109\n")
    write("ml-1m/users.dat", "1::F::1::10::48067\n2::M::56::16::70072\n")
    Path("ml-1m/movies.dat").write_text("1::Café, Le (1995)::A|B|C\n2::Jumanji (1996)::A|C|D\n", "latin-1")
    assert bench.load("ml-1m").item_features is None
    ratings = bench.load("ml-1m", features=True)
    assert ratings.item_features.iloc[0].tolist() == ["Café, Le (1995)", "A|B|C", 1995]
    assert ratings.user_features.iloc[1].tolist() == ["M", 56, "16"]


@pytest.mark.slow
def test_features_are_part_of_a_jobs_identity_and_follow_a_sample(ratings):
    reader = plugin("reader", fit="assert (train.user_features['twice'] == 2 * train.user_ids).all()")
    table = pd.DataFrame({"user": range(80), "twice": range(0, 160, 2), "other": 0})
    runs = [run(reader, data=ratings, user_features=table.assign(other=other), users=50) for other in (0, 0, 1)]
    assert all(results.ok for results in runs) and list(map(reused, runs)) == [[], ["reader"], []]


@pytest.mark.slow
def test_the_content_based_example_passes_its_checks():
    (example,) = re.findall(r"(?s)```python\n(.*?)```", (ROOT / "docs/features.md").read_text())
    assert cli("check", write("by_content.py", example)).status == 0


def test_drift_is_the_same_for_a_few_users_at_a_time(monkeypatch):
    train, test = with_context(True).holdout(0)
    fitted = drift.Drift(train, lambda ratings: ratings.values - train.mean)
    whole = fitted.predict(test.users, test.times)
    monkeypatch.setattr(drift, "_RATINGS_AT_ONCE", 500)
    np.testing.assert_allclose(fitted.predict(test.users, test.times), whole, atol=1e-5)
