"""From an experiment file, and predictions that were made outside, to a paper's table."""

import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from support import (
    ROOT,
    assert_fits_an_article,
    cli,
    make_interactions,
    make_ratings,
    notes,
    plugin,
    rows,
    run,
    run_here,
    write,
)

import bench
from bench.experiment.plan import read_plan
from bench.splits.protocol import Protocol

pytestmark = pytest.mark.slow

EXPERIMENT = """
    timing_budget = 0
    seeds = 1
    tune = 3

    [[data]]
    label = "Folds & co"
    data = ["0.base", "1.base", "2.base"]
    test = ["0.test", "1.test", "2.test"]
    pool = true

    [[data]]
    data = "0.base"
    implicit = true
    min_rating = 1

    [[algorithms]]
    name = "baseline"
    label = "Biases_1"
    space = { user_damping = { low = 40, high = 50 } }

    [[algorithms]]
    name = "als"
    label = "ALS"
    parameters = { rank = [2, 3], epochs = 5 }
    space = {}
    """


def write_folds(ratings, folder=Path()):
    folder.mkdir(exist_ok=True)
    for split in Protocol("random", folds=3).splits(ratings):
        split.train.to_frame().to_csv(folder / f"{split.fold}.base", index=False)
        split.test.to_frame().to_csv(folder / f"{split.fold}.test", index=False)


def test_an_experiment_file_runs_from_anywhere_and_its_run_repeats_itself(ratings):
    write_folds(ratings, Path("paper"))
    assert cli("run", write("paper/e.toml", EXPERIMENT), "--out", "first").status == 0
    first = bench.open_run("first")
    table = first.accuracy.query("data == 'Folds & co'").set_index("algorithm")
    assert set(table.index) == {"Biases_1", "ALS:rank=2", "ALS:rank=3"} and (table["n"] == len(ratings)).all()
    assert "user_damping" in table.loc["Biases_1", "note"] and "item_damping" not in table.loc["Biases_1", "note"]
    again = run("first/experiment.toml")
    pd.testing.assert_frame_equal(again.accuracy.drop(columns="note"), first.accuracy.drop(columns="note"))


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("fold = 3", "did you mean 'folds'"),
        ('[[data]]\ndata = "x"\nscael = "1:5"', "did you mean 'scale'"),
        ('[[data]]\ndata = "x"\ntune = 3', "top of the file"),
        ('[[algorithms]]\nname = "als"\nparameters = { rnak = 2 }', "did you mean 'rank'"),
        ("folds = ", "e.toml"),
    ],
)
def test_a_wrong_experiment_file_is_explained(text, words):
    done = cli("run", write("e.toml", text))
    assert done.status == 2 and words in done.err


def test_each_test_file_goes_with_its_data(ratings):
    write_folds(ratings)
    flags = "--data 0.base --test 0.test --data 1.base --test 1.test".split()
    assert cli("run", "baseline", *flags, "--out", "run").status == 0
    assert list(bench.open_run("run").accuracy["data"]) == ["0.base", "1.base"]
    assert "each --data needs its own --test" in cli("run", "baseline", *flags[:2], *flags[2:4], *flags[6:]).err


def test_a_run_records_its_code_and_keeps_what_it_printed(csv):
    subprocess.run(
        "git init -q && git -c user.name=t -c user.email=t@t commit -q --allow-empty -m t", shell=True, check=True
    )
    talker, broken = plugin("talker", fit="print('hello')", top="import scipy"), plugin("broken", fit="{}['key']")
    quiet, loud = (
        cli("run", talker, broken, "--data", csv, "--out", "run", *flags) for flags in ([], ["--verbose", "--fresh"])
    )
    assert "hello" not in quiet.err and "talker | hello" in loud.err and "broken | Traceback" in loud.err
    assert (
        "hello" in Path("run/logs/000-talker.txt").read_text()
        and "KeyError" in Path("run/logs/001-broken.txt").read_text()
    )
    manifest = bench.open_run("run").manifest
    assert len(manifest["git_commit"]) == 40 and "scipy" in manifest["code"]["talker"]["imported"]
    assert len(manifest["code"]["talker"]["checksums"]["talker.py"]) == 64


def test_tuning_shows_its_trials(csv):
    assert "baseline: trial 3 of 3, best RMSE" in cli("run", "baseline", "--data", csv, "--tune", 3, "--verbose").err


@pytest.mark.parametrize(
    ("hint", "typed", "values"),
    [
        ("str", "r/u2.csv", ["r/u2.csv"]),
        ("Path", "r/u2", ["r/u2"]),
        ("str", "a/b", ["a", "b"]),
        ("str", "'a/b'/'c'", ["a/b", "c"]),
    ],
)
def test_a_parameter_can_hold_a_path(hint, typed, values, ratings):
    source = f"""
        from dataclasses import dataclass
        from pathlib import Path
        from bench.algorithms.floors import GlobalMean

        @dataclass
        class Reader(GlobalMean):
            file: {hint} = "x"
        """
    results = run_here(f"{write('reader.py', source)}:file={typed}", data=ratings)
    assert [job["parameters"]["file"] for job in results.manifest["jobs"]] == values


def item_means(folder):
    means = pd.read_csv(folder / "train.csv").groupby("item")["rating"].mean()
    pairs = pd.read_csv(folder / "pairs.csv")
    assert "rating" not in pairs
    return pairs.assign(prediction=pairs["item"].map(means)).sample(frac=1, random_state=0)


@pytest.mark.parametrize("flags", [[], ["--split", "random", "--repeats", "2"]])
def test_predictions_from_outside_score_as_the_same_model_inside(csv, flags):
    assert cli("split", "--data", csv, *flags, "--out", "splits").status == 0
    folders = sorted(Path("splits").glob("split-*")) or [Path("splits")]
    pd.concat(map(item_means, folders)).to_csv("from-r.csv")
    inside = plugin(
        "inside",
        "self.means = train.to_frame().groupby('item')['rating'].mean().reindex(train.item_ids).to_numpy()",
        "return self.means[items]",
    )
    done = cli("run", inside, "--data", csv, *flags, "--predictions", "from-r.csv", "--out", "run")
    results = bench.open_run("run")
    assert rows(results).loc["from-r", "rmse"] == pytest.approx(rows(results).loc["inside", "rmse"])
    assert "made outside" in notes(results)["from-r"] and "Made outside" in done.out
    assert results.timing.set_index("algorithm")["fit_s"].isna().to_dict() == {"from-r": True, "inside": False}
    assert cli("compare", "run", "run").status == 0
    other = cli("run", "--data", csv, *flags, "--seed", 1, "--predictions", "from-r.csv")
    assert other.status == 2 and "another split" in other.err


def test_lists_from_outside_are_scored_and_never_see_the_pairs():
    make_interactions().to_frame().to_csv("log.csv", index=False)
    cli("split", "--data", "log.csv", "--out", "splits")
    assert sorted(path.name for path in Path("splits").glob("*.csv")) == ["items.csv", "train.csv", "users.csv"]
    ease = "ease:regularisation=50"
    assert (
        cli(
            "recommend",
            ease,
            "--data",
            "splits/train.csv",
            "--implicit",
            "--only",
            "splits/users.csv",
            "--out",
            "theirs.csv",
        ).status
        == 0
    )
    assert cli("run", ease, "--data", "log.csv", "--predictions", "theirs.csv", "--out", "run").status == 0
    table = rows(bench.open_run("run"))
    assert table.loc["theirs", "ndcg"] == pytest.approx(table.loc[ease, "ndcg"])
    assert "another split" in cli("run", "--data", "log.csv", "--seed", 1, "--predictions", "theirs.csv").err


def test_the_table_has_its_marks_and_compiles():
    odd = plugin("odd")
    write(odd, Path(odd).read_text().replace("'odd'", r"'[a]_&%$#{\\'"))
    results = run("als", "baseline", odd, data=[make_ratings(200), make_ratings(200, seed=1)], folds=3, seeds=2)
    lines = {
        line.split()[1]: line for line in results.markdown(against="baseline").splitlines() if line.startswith("| ")
    }
    assert lines["als"].count("(+)") == 4 and lines["als"].count("**") == 8 and "(" not in lines["baseline"]
    assert "±" in lines["als"] and "3 folds" in results.latex()
    assert_fits_an_article(results.latex("baseline"))


def test_slices_are_the_scores_of_their_ratings_and_say_where_the_winner_changes():
    data = make_ratings(400, 60)
    data = data.subset((data.items < 50) | (data.users < 25))
    on_rare = plugin(
        "on_rare",
        "self.counts = train.item_counts",
        "return np.where(self.counts[items] < 160, self.mean + 9, self.mean)",
    )
    results = run("als", on_rare, data=data, split="random", out="run", seeds=1)
    table, found = results.slices.set_index(["slice", "algorithm"]), results.predictions("als")
    counts = next(Protocol("random").splits(data)).train.item_counts[found["item"]]
    rare = found[(counts > 0) & (counts <= np.median(counts))]
    row = table.loc["rare items", "als"]
    assert row["n"] == len(rare) and row["low"] < row["score"] < row["high"]
    assert row["score"] == pytest.approx(np.sqrt(np.mean((rare["prediction"] - rare["rating"]) ** 2)))
    assert "No row is significantly ahead" in Path("run/report.md").read_text()
    assert {path.stem for path in Path("run/plots").glob("*.pdf")} == {
        path.stem for path in Path("run/plots").glob("*.png")
    }
    shifted = plugin(
        "shifted",
        "import bench; self.als = bench.build('als'); self.als.fit(train); self.counts = train.item_counts",
        "return self.als.predict(users, items) + 4.0 * (self.counts[items] > np.median(self.counts[:50]))",
    )
    flipped = plugin(
        "flipped",
        "import bench; self.als = bench.build('als'); self.als.fit(train); self.counts = train.item_counts",
        "return self.als.predict(users, items) + 1.5 * (self.counts[items] <= np.median(self.counts[:50]))",
    )
    changes = run(shifted, flipped, data=data, split="random", seeds=1).leaderboards[0].changes_of_winner()
    assert "shifted on rare items" in changes


@pytest.mark.parametrize("scale", [(0, 0.001), (0, 1e6)])
def test_tables_fit_a_terminal_and_show_enough_digits(scale):
    ratings = make_ratings(scale=(0, 100))
    frame = ratings.to_frame().assign(rating=ratings.values * scale[1] / 100)
    results = run_here(
        "fast-item-knn:similarity=cosine,normalisation=baseline,compare=normalised,shrinkage=100",
        "als",
        data=frame,
        top=5,
        metric="rmse",
        tune=2,
    )
    tables = repr(results).removesuffix(results.verdict)
    assert max(map(len, tables.splitlines())) <= 100 and tables.startswith("DataFrame")
    shown = next(line.split()[2] for line in tables.splitlines() if line.startswith("als "))
    assert float(shown) == pytest.approx(rows(results).loc["als", "rmse"], rel=0.005) and len(shown) < 10


def test_the_families_study_names_only_cards_and_leaves_out_what_is_not_at_hand(monkeypatch):
    plan = read_plan(ROOT / "studies/families.toml")
    assert all((ROOT / f"datasets/{entry.options['data']}.toml").exists() for entry in plan.entries)
    monkeypatch.delenv("BENCH_DATA_DIR", raising=False)
    entries = '[[data]]\ndata = "jester-2k"\nusers = 200\n' * 2 + '[[data]]\ndata = "ml-1m"\noptional = true'
    done = cli("run", write("e.toml", f'algorithms = ["als", "fast-item-knn"]\n{entries}'), "--out", "run")
    assert "ml-1m is not at hand" in done.err and "SVD's lead" in done.out
    assert len(pd.read_csv("run/families.csv")) == 2 and Path("run/plots/1-families.png").exists()
