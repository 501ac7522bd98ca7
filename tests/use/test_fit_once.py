"""A run's winner, the cache of fits, pickles, and threads."""

import os
import pickle
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from support import ROOT, cli, make_log, make_ratings, plugin, run_here, start, write

import bench
from bench.toolkit.validation import Validation
from bench.use import pickling, setup
from bench.use.fitting import Fitter

KNN = "ranking-knn:k=20,popularity=0.2"
REUSED = "Reused the fit"


@pytest.fixture
def log():
    make_log().to_csv("log.csv", index=False)
    return "log.csv"


@dataclass
class Chooser(bench.Algorithm):
    """It chooses how many rows it was fitted on."""

    rows: int | None = None
    mode: int = 1

    def fit(self, train):
        self.searched, self.own = self.rows is None, train.by_user.toarray()
        self.record(rows=self.rows or len(train), mode="no value of it", other=3)

    def score_items(self, users, n_items):
        return self.own[users] + np.arange(n_items) / 999


def test_the_winner_brings_what_it_chose_in_the_latest_window_unless_the_question_changes(log):
    results = run_here(
        Chooser,
        data=log,
        implicit=True,
        horizon="10d",
        folds=3,
        candidates="all",
        seeds=1,
        exclude="popularity,trending,history",
    )
    latest = results.manifest["jobs"][-1]["recorded"]["rows"]
    for same in ({}, {"candidates": "all", "horizon": "10d", "implicit": True}, {"except_items": "i0"}):
        fitted = bench.fit(results.best, **same).algorithm
        assert (fitted.rows, fitted.mode, fitted.searched) == (latest, 1, False)
    for other in ({"candidates": "new"}, {"split": "latest"}, {"metric": "recall"}):
        assert bench.fit(results.best, **other).algorithm.searched


def test_a_built_in_winner_does_not_search_again(log):
    run_here("ease", data=log, implicit=True, seeds=1, exclude="popularity").save("run")
    searches = Validation.made
    assert cli("recommend", "--from", "run").status == 0 and Validation.made == searches


def test_the_runs_options_hold_for_other_data_under_those_that_are_typed():
    frame = make_ratings(scale=(1, 5)).to_frame().astype({"user": str}).assign(user=lambda rows: "u" + rows["user"])
    for name in ("old.csv", "new.csv"):
        frame[["item", "user", "rating"]].to_csv(name, index=False, header=False)
    pd.DataFrame({"item": range(40), "size": range(40)}).to_csv("items.csv", index=False)
    reading = {"columns": "item,user,rating", "core": 21, "scale": (0, 6), "item_features": "items.csv"}
    run_here(KNN, data="old.csv", split="per-user", top=5, exclude="popularity", **reading).save("run")
    best = bench.open_run("run").best
    ratings = bench.fit(best, "new.csv").ratings
    assert ratings.user_ids[0].startswith("u") and ratings.user_counts.min() == 21
    assert ratings.scale == (0, 6) and ratings.item_features is not None
    assert bench.fit(best, core=15).ratings.user_counts.min() < 21
    assert "nosuch.csv" in cli("recommend", "--from", "run", "--core", 15, "--user-features", "nosuch.csv").err


def test_the_winner_is_fitted_on_all_the_files_of_a_pooled_run_with_their_times():
    frame = make_log().drop_duplicates(["user", "item"])
    parts = np.array_split(np.random.default_rng(0).permutation(len(frame)), 4)
    for name, part in zip("abcd", parts, strict=True):
        frame.iloc[part, : 3 if name in "bd" else 4].to_csv(f"{name}.csv", index=False)
    results = run_here("baseline", data=["a.csv", "c.csv"], test=["b.csv", "d.csv"], pool=True)
    ratings = bench.fit(results.best).ratings
    assert len(ratings) == len(frame) and len(np.unique(ratings.times)) > 50


def test_a_second_call_neither_reads_nor_fits(log, monkeypatch):
    make_log().assign(title="thing").to_csv(log, index=False)
    command = "recommend", "ease", "--data", log, "--implicit", "--horizon", "20d", "--names", "title"
    first, searches = cli(*command), Validation.made
    for owner, name in ((Fitter, "fit"), (setup, "_all_ratings"), (setup, "understand")):
        monkeypatch.setattr(owner, name, None, raising=False)
    second = cli(*command)
    assert second.out == first.out and REUSED in second.err and REUSED not in first.err
    for flags in (["--basket", "i1,i2"], ["--top", 3, "--items", "i1,i2", "--recent", "9d", "--why"], ["--similar"]):
        assert REUSED in cli(*command, *flags).err
    assert Validation.made == searches


def test_a_fit_is_not_reused_after_anything_that_it_follows_from_has_changed(monkeypatch):
    Path("log").mkdir()
    make_log().to_csv("log/a.csv", index=False)
    write("card.toml", 'file = "log"\nimplicit = true\nitem_features = "items.csv"\n')
    write("items.csv", "item,kind\n" + "".join(f"i{n},k{n % 3}\n" for n in range(31)))

    def is_reused(*flags, name=KNN):
        done = cli("recommend", name, "--data", "card.toml", *flags)
        assert done.status == 0, done.err
        return REUSED in done.err

    assert [is_reused(), is_reused(), is_reused("--fresh"), is_reused(name=KNN + "5")] == [False, True, False, False]
    for flags in (["--seed", 1], ["--core", 9], ["--horizon", "9d"], ["--candidates", "all"], ["--good", 2]):
        assert not is_reused(*flags)
    changes = [
        lambda: make_log(seed=1).to_csv("log/b.csv", index=False),
        lambda: write("log/b.csv", Path("log/b.csv").read_text().replace("u1,", "u2,", 1)),
        lambda: write("items.csv", Path("items.csv").read_text().replace("k0", "k1", 1)),
        lambda: write("card.toml", Path("card.toml").read_text() + "min_rating = 2\n"),
        lambda: monkeypatch.setattr("bench.jobs.executor.own_source", lambda: "edited"),
        lambda: [path.write_bytes(b"damaged") for path in Path(os.environ["BENCH_CACHE_DIR"], "fits").iterdir()],
    ]
    for change in changes:
        change()
        assert [is_reused(), is_reused()] == [False, True]


def test_another_accounts_file_in_the_cache_is_not_unpickled(log, monkeypatch):
    cli("recommend", "popularity", "--data", log)
    other = os.getuid() + 1
    monkeypatch.setattr(os, "getuid", lambda: other)
    monkeypatch.setattr(pickle, "loads", None)
    assert cli("recommend", "popularity", "--data", log).status == 0


@pytest.mark.slow
def test_a_plug_ins_fit_is_reused_only_while_its_code_and_what_it_read_are_the_same(csv):
    write("level.txt", "1")
    path = plugin("reader", fit="self.mean = float(open('level.txt').read())")

    def call():
        """In a process of its own, since the import path that other tests leave is part of what a fit depends on."""
        out, err = start("recommend", path, "--data", csv, "--only", "1", "--top", "1").communicate()
        return float(out.splitlines()[1].split(",")[3]), REUSED in err

    assert [call(), call()] == [(1, False), (1, True)]
    write("level.txt", "2")
    assert call() == (2, False)
    plugin("reader", fit="self.mean = 1 + float(open('level.txt').read())")
    assert call() == (3, False)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("fit", "words"), [("os.system('true')", "starts other processes"), ("self.g = (n for n in [1])", "be pickled")]
)
def test_a_fit_that_cannot_be_kept_still_gives_lists(csv, fit, words):
    first, second = (cli("recommend", plugin("odd", fit=fit), "--data", csv) for _ in range(2))
    assert first.out == second.out != "" and words in first.err and REUSED not in second.err


def test_a_model_from_this_release_opens_and_gives_the_same_lists():
    """Never make the fixture again: a new format adds a folder."""
    folder = ROOT / "tests/fixtures/model-1"
    with pytest.warns(UserWarning, match="fitted again with the settings that it had chosen"):
        model = pickle.loads((folder / "model.pickle").read_bytes())
    assert model.algorithm.regularisation is not None and model.ratings.item_features is not None
    expected = pd.read_csv(folder / "lists.csv")
    found = model.recommend(top=3)[expected.columns]
    assert len(found) == len(expected) and len(found.merge(expected)) > 0.9 * len(expected)


def test_a_pickle_keeps_the_ratings_and_all_that_goes_with_them():
    features = pd.DataFrame({"item": ["i1", "i2", "i3", "new"], "kind": ["a", None, "a", "b"], "size": [1, 2, None, 4]})
    options = {
        "min_rating": 2,
        "horizon": "9d",
        "except_items": "i4",
        "item_features": features,
        "names": {"i1": "Mug"},
    }
    model = bench.fit(KNN, make_log(), implicit=True, **options)
    again = pickle.loads(pickle.dumps(model))
    assert setup.identity_of(again.ratings) == setup.identity_of(model.ratings)
    pd.testing.assert_frame_equal(again.ratings.item_features, model.ratings.item_features)
    for ask in (lambda one: one.recommend(), lambda one: one.recommend_for(make_log(seed=1))):
        pd.testing.assert_frame_equal(ask(again), ask(model))


def test_a_pickle_from_a_later_format_says_so(ratings):
    plain = pickling.as_plain(bench.fit("baseline", ratings))
    with pytest.raises(bench.BenchError, match="upgrade bench"):
        pickling.reopened(plain | {"format": pickling.FORMAT + 1})


@pytest.mark.slow
def test_own_code_and_other_libraries_travel_in_a_pickle(ratings):
    import joblib

    class Local(bench.Algorithm):
        def fit(self, train):
            self.counts = train.item_counts

        def predict(self, users, items):
            return self.counts[items] / 10

    path = plugin("travels", fit="self.mean = 3")
    models = [bench.fit(one, ratings) for one in (path, Local, "surprise.SVD", "implicit.CosineRecommender")]
    joblib.dump(models, "models.joblib")
    Path(path).unlink()
    code = "import joblib; print([m.recommend(1)['score'].tolist() for m in joblib.load('models.joblib')])"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert done.stdout.strip() == str([model.recommend(1)["score"].tolist() for model in models]), done.stderr
    assert "fitted again" not in done.stderr


def test_recommend_and_study_keep_to_their_threads(csv, monkeypatch):
    from threadpoolctl import threadpool_info

    from bench.toolkit.threads import thread_limit

    seen = []

    def note(*_):
        seen.append({thread_limit(), *(library["num_threads"] for library in threadpool_info())})
        raise bench.BenchError("far enough")

    monkeypatch.setattr(Fitter, "fit", note)
    monkeypatch.setattr("bench.studies.topor.study", note)
    monkeypatch.setattr("bench.regressions.perf.pin", note)
    monkeypatch.setattr("bench.regressions.perf.check", note)
    monkeypatch.setattr(
        "bench.cli.explore.run_and_print", lambda plan, prefix: seen.append({plan.settings.threads}) or sys.exit()
    )
    before = dict(os.environ)
    commands = ["recommend", "als", "--data", csv], ["study", "topor", "--data", csv], ["study", "families"]
    for command in (*commands, ["perf", "pin"], ["perf", "check"]):
        cli(*command, "--threads", 1)
    assert seen == [{1}] * 5 and dict(os.environ) == before
