import json
import pickle
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from support import cli, from_rows, make_ratings, plugin, rows, run, run_here

import bench
from bench import Algorithm, BenchError
from bench.algorithms.als import ALS
from bench.data.synthetic import generate
from bench.jobs.inputs import Inputs
from bench.results.stored import lists_table
from bench.splits.protocol import Protocol, split_kinds


@dataclass
class Shifted(Algorithm):
    shift: float = 3.0

    def fit(self, train):
        self.value = train.mean + self.shift

    def predict(self, users, items):
        return np.full(len(users), self.value)


def test_the_main_job_writes_its_folder(csv):
    done = cli("run", "--all", "--data", csv, "--out", "out")
    assert done.status == 0 and "\x1b" not in done.out + done.err and "lowest RMSE" in done.out
    accuracy, timing = pd.read_csv("out/accuracy.csv"), pd.read_csv("out/timing.csv")
    assert list(accuracy.columns[:7]) == ["algorithm", "status", "rmse", "mse", "mae", "coverage", "n"]
    assert list(timing.columns[:4]) == ["algorithm", "fit_s", "predict_s", "peak_mb"]
    assert len(accuracy) >= 13 and set(accuracy["status"]) == {"ok"} and (timing["peak_mb"] > 10).all()
    manifest = json.loads(Path("out/run.json").read_text())
    assert manifest["command"] == "bench run --data ratings.csv --all"
    for job in manifest["jobs"]:
        stored = pd.read_parquet(Path("out") / job["predictions"])
        rmse = accuracy.set_index("algorithm").loc[job["algorithm"], "rmse"]
        assert np.sqrt(((stored["rating"] - stored["prediction"]) ** 2).mean()) == pytest.approx(rmse)


@pytest.mark.slow
@pytest.mark.parametrize("split", split_kinds())
def test_changing_every_hidden_rating_changes_no_prediction(ratings, split):
    frame = ratings.to_frame().assign(timestamp=np.random.default_rng(0).permutation(len(ratings)))
    features = pd.DataFrame({"item": range(40), "price": np.arange(40) % 7})
    hidden = next(Protocol(split).splits(bench.load(frame))).test.to_frame().set_index(["user", "item"]).index
    is_hidden = frame.set_index(["user", "item"]).index.isin(hidden)
    changed = frame.assign(rating=frame["rating"].mask(is_hidden, 200 - 9 * frame["rating"]))
    options = {"split": split, "item_features": features, "top": 3, "good": 0, "metric": "rmse", "seeds": 1}
    first, second = (
        run_here("surprise.SVD", all=True, data=data, tune=2 if split == "given" else None, **options)
        for data in (frame, changed)
    )
    assert first.ok and len(first.accuracy) >= 15
    for name in first.accuracy.dropna(subset="rmse")["algorithm"]:
        a, b = first.predictions(name), second.predictions(name)
        assert (a["rating"] != b["rating"]).all() and a["prediction"].equals(b["prediction"]), name
    assert lists_of(first).equals(lists_of(second))


@pytest.mark.slow
@pytest.mark.parametrize("split", ["given", "per-user", "new-items"])
def test_changing_the_hidden_times_changes_no_list(ratings, split):
    frame = ratings.to_frame().assign(timestamp=np.random.default_rng(0).permutation(len(ratings)))
    hidden = next(Protocol(split).splits(bench.load(frame))).test.to_frame().set_index(["user", "item"]).index
    changed = frame.assign(
        timestamp=frame["timestamp"].mask(frame.set_index(["user", "item"]).index.isin(hidden), 9999)
    )
    first, second = (run_here(all=True, data=data, split=split, top=3, seeds=1) for data in (frame, changed))
    assert first.ok and lists_of(first).equals(lists_of(second))


def lists_of(results):
    answers = results.record.answers  # a predictor that has nothing for new items gives no lists
    return pd.concat(lists_table(results.record, job) for job in sorted(answers) if answers[job].lists is not None)


class Memoiser(Algorithm):
    """Ranks first whatever it has been asked to predict."""

    asked = set()  # shared by all its fits in a process

    def fit(self, train):
        self.mean = train.mean

    def predict(self, users, items):
        self.asked.update(zip(users.tolist(), items.tolist(), strict=True))
        return np.full(len(users), self.mean)

    def score_items(self, users, n_items):
        return np.array([[(user, item) in self.asked for item in range(n_items)] for user in users.tolist()])


@pytest.mark.parametrize("metric", ["rmse", "ndcg"])
def test_no_list_depends_on_which_pairs_are_hidden(metric):
    train, test = make_ratings(150).holdout(0, 0.6)
    halves = [test.subset(np.arange(len(test)) % 2 == half) for half in (0, 1)]
    first, second = (run(Memoiser, "als", data=train, test=half, top=5, metric=metric) for half in halves)
    assert first.ok and lists_of(first).equals(lists_of(second))
    if metric == "ndcg":  # nor do those of further seeds, which would score near 1 for each user if they remembered
        (job,) = (job for job in first.record.jobs if job.algorithm == "memoiser")
        assert len(job.other_seeds) >= 2 and max(other.total for other in job.other_seeds) < 0.5 * train.n_users


def test_a_jobs_inputs_hold_no_hidden_value(ratings):
    protocol = Protocol(fold_in=True)
    split = next(protocol.splits(replace(ratings, values=np.random.default_rng(0).random(len(ratings)))))
    sent = pickle.dumps(Inputs.of(split))
    assert split.train.values[0].tobytes() in sent
    assert not any(value.tobytes() in sent for value in split.test.values)


def test_a_missing_prediction_is_scored_as_the_training_mean():
    train, test = from_rows(("a", "z", 1), ("b", "z", 5)), from_rows(("a", "007", 1), ("b", "7", 5))
    results = run(plugin("half", predict="return np.where(users == 0, -9.0, np.nan)"), data=train, test=test)
    assert rows(results).loc["half", ["rmse", "coverage", "n"]].tolist() == pytest.approx([1.414, 0.5, 2], abs=1e-3)
    assert results.predictions("half")["item"].tolist() == ["007", "7"]


@pytest.mark.slow
def test_scores_do_not_depend_on_order_threads_or_jobs(ratings):
    names, frame = ["sgd-mf", "bayes-mf", "implicit-als", "surprise.SVD"], ratings.to_frame()
    first = run(names, data=frame, seed=4, threads=2)
    second = run(names[::-1], data=frame.sample(frac=1, random_state=1), seed=4, jobs=2)
    pd.testing.assert_series_equal(rows(first)["rmse"], rows(second)["rmse"], rtol=1e-6)
    assert second.timing["shared_cores"].all() and not first.timing["shared_cores"].any()


@pytest.mark.slow
def test_60_000_users_skip_surprise_and_run_the_blocked_filter():
    results = run("user-knn", "fast-user-knn", data=generate(60_000, 3000, 1_200_000), test_size=0.002, memory="8GB")
    table = rows(results)
    assert results.ok and table["status"].to_dict() == {"fast-user-knn": "ok", "user-knn": "skipped"}
    assert table.loc["user-knn", "note"].startswith("needs about 27.")


@pytest.mark.slow
def test_grids_sweeps_folds_and_several_data_sets(ratings):
    results = run("als:rank=2/4,epochs=3", data=[ratings, make_ratings(seed=1)], given="5/10", folds=2, out="out")
    table = results.accuracy
    assert len(table) == 8 and set(table["algorithm"]) == {"als:rank=2,epochs=3", "als:rank=4,epochs=3"}
    assert table.groupby("data")["n"].nunique().tolist() == [1, 1] and len(results.manifest["jobs"]) == 16
    assert "Sweep: rank" in Path("out/report.md").read_text()


def test_repeats_of_the_same_ratings_are_not_new_evidence(ratings):
    train, test = ratings.holdout(0)
    once, many = (rows(run("baseline", "global-mean", data=train, test=test, repeats=n)) for n in (1, 5))
    columns = ["rmse_low", "rmse_high", "delta_low", "p_holm"]
    np.testing.assert_allclose(once[columns], many[columns], rtol=1e-6)


def test_twins_are_tied_and_the_floor_is_not(ratings):
    results = run("fast-user-knn", "user-knn", "global-mean", data=ratings)
    assert rows(results)["standing"].tolist() == ["best", "tied", "worse"]
    assert "cannot be told from" in results.verdict and results.differences["significant"].sum() == 2


def test_fold_in_fits_without_the_test_users(ratings):
    spy = plugin("spy", fit="self.record(users=len(set(train.users)))")
    Path(spy).write_text(Path(spy).read_text() + "\n    def fold_in(self, given): self.record(given=len(given))\n")
    results = run(spy, "user-knn", "als", data=ratings, fold_in=True, given=5, top=3)
    table = rows(results)
    assert table.loc["spy", "note"] == "users=64, given=80" and "cannot fold in" in table.loc["user-knn", "note"]
    assert results.timing.set_index("algorithm").loc["als", "fold_in_s"] > 0


def test_top_n_adds_a_popularity_floor(ratings):
    table = rows(run("als", data=ratings, top=5, good=3))
    assert table.loc["als", "ndcg"] > 1.5 * table.loc["popularity", "ndcg"]


def test_instances_and_local_classes_run_and_show_in_a_notebook(ratings):
    class Local(Shifted):
        pass

    results = run(Local, ALS(rank=3), "als:rank=3", data=ratings.to_frame())
    table = rows(results)
    assert table.loc["als:rank=3", "rmse"] == table.loc["als:rank=3 #2", "rmse"] < table.loc["local", "rmse"]
    assert "<table>" in results._repr_html_() and not list(Path().iterdir())
    with pytest.raises(BenchError, match="did you mean 'repeats'"):
        run(repeat=3)


def test_a_recorded_nan_leaves_valid_json(ratings):
    run(plugin("odd", fit="self.record(x=float('nan'), y=np.float32('inf'), z=np.int8(3))"), data=ratings, out="out")
    document = json.loads(Path("out/run.json").read_text(), parse_constant=pytest.fail)
    assert document["jobs"][0]["recorded"] == {"x": "nan", "y": "inf", "z": 3}
