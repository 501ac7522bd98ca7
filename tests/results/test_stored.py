"""A run's folder opens whole, or is refused with its cause. It never gives other figures."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import ROOT, cli

import bench
from bench import BenchError
from bench.results.migrations import FORMAT

FIXTURES = [ROOT / f"tests/fixtures/format-{number}" for number in range(1, FORMAT + 1)]
each_format = pytest.mark.parametrize("fixture", FIXTURES, ids=lambda folder: folder.name)


def copy_of(fixture):
    shutil.rmtree("run", ignore_errors=True)
    return Path(shutil.copytree(fixture, "run", ignore=shutil.ignore_patterns("plots", "report.*", "*.tex")))


def assert_scores_as_written(folder, fixture):
    found, stored = bench.open_run(folder).accuracy, pd.read_csv(fixture / "accuracy.csv")
    assert found["algorithm"].tolist() == stored["algorithm"].tolist()
    for column in ("rmse", "mae", "coverage", "ndcg", "recall", *stored.filter(regex="delta_(rmse|ndcg)")):
        np.testing.assert_allclose(found[column], stored[column], rtol=1e-8, atol=1e-12)


@each_format
def test_a_folder_of_each_format_opens_whole(fixture):
    assert json.loads((fixture / "run.json").read_text())["format"] == int(fixture.name[-1])
    results = bench.open_run(fixture)
    assert set(results.accuracy["status"]) == {"ok", "skipped", "failed"}
    assert_scores_as_written(fixture, fixture)
    np.testing.assert_allclose(results.timing["fit_s"], pd.read_csv(fixture / "timing.csv")["fit_s"], rtol=1e-8)
    assert cli("report", fixture, "--out", "again").status == 0 and bench.compare(fixture, fixture).ok
    assert_scores_as_written(results.save("saved"), fixture)


@each_format
def test_tables_that_were_sorted_and_saved_again_give_the_same_figures(fixture):
    folder = copy_of(fixture)
    for seed, path in enumerate(folder.glob("*/*.parquet")):
        pd.read_parquet(path).sample(frac=1, random_state=seed).to_parquet(path)
    assert_scores_as_written(folder, fixture)


EDITS = {
    "a row dropped": lambda table: table.iloc[1:],
    "a row repeated": lambda table: pd.concat([table.iloc[1:], table.iloc[-1:]]),
    "a column dropped": lambda table: table.drop(columns="item"),
    "an empty cell": lambda table: table.assign(user=table["user"].mask(table.index == 0)),
    "a stranger": lambda table: table.assign(user=table["user"].astype(str).mask(table.index == 0, "nobody")),
    "no rows": lambda table: table.iloc[:0],
}


@each_format
@pytest.mark.parametrize("part", ["predictions", "rankings", "splits"])
@pytest.mark.parametrize("edit", EDITS)
def test_an_edited_table_is_refused(fixture, part, edit):
    path = min(path for path in copy_of(fixture).glob(f"{part}/*") if "user" in pd.read_parquet(path))
    EDITS[edit](pd.read_parquet(path)).to_parquet(path)
    done = cli("report", "run", "--latex")
    assert done.status == 2 and "is damaged or was edited" in done.err


def test_edited_predictions_are_refused():
    path = min(copy_of(FIXTURES[-1]).glob("predictions/*"))
    table = pd.read_parquet(path)
    table.assign(prediction=table["rating"]).to_parquet(path)
    with pytest.raises(BenchError, match="the values in predictions/.* have changed"):
        bench.open_run("run")


def places_in(value):
    keys = range(len(value)) if isinstance(value, list) else value if isinstance(value, dict) else ()
    for key in keys:
        yield value, key
        yield from places_in(value[key])


@each_format
@settings(max_examples=40)
@given(place=st.integers(0, 10**6), value=st.sampled_from(["dropped", None, -1, 0, 1, 99, 0.5, "x", [], {}, True]))
def test_any_edit_of_run_json_gives_tables_or_a_clear_error(fixture, place, value):
    manifest = copy_of(fixture) / "run.json"
    document = json.loads(manifest.read_text())
    places = list(places_in(document))
    holder, key = places[place * 7919 % len(places)]
    if value == "dropped":
        del holder[key]
    else:
        holder[key] = value
    manifest.write_text(json.dumps(document))
    assert cli("report", "run", "--latex").status in (0, 2)


def test_the_optional_parts_of_format_2_open_whole():
    """Two data sets with their own metrics, a catalogue, a row that was made outside, logs and an experiment file."""
    fixture = ROOT / "tests/fixtures/format-2-optional-parts"
    results = bench.open_run(fixture)
    assert_scores_as_written(fixture, fixture)
    for name, column in (("accuracy", "catalogue_coverage"), ("slices", "score")):
        np.testing.assert_allclose(getattr(results, name)[column], pd.read_csv(fixture / f"{name}.csv")[column], 1e-8)
    assert "hello" in "".join(results.record.outputs.values()) and "Made outside" in results.verdict
    saved = results.save("saved")
    assert_scores_as_written(saved, fixture)
    assert "tune = 2" in (saved / "experiment.toml").read_text() and results.winner("synthetic-log.csv").label
