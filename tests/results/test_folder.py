"""A run never costs the user a file."""

import errno
import json
from pathlib import Path

import pandas as pd
import pytest
from support import ROOT, cli, run

import bench
from bench import BenchError
from bench.results.folder import RunFolder


@pytest.fixture
def results():
    return bench.open_run(ROOT / "tests/fixtures/format-1")


def contents(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def test_a_second_run_replaces_the_first_and_leaves_other_files(results, ratings):
    results.save("out")
    Path("out/predictions/notes.txt").write_text("mine")
    run("baseline", data=ratings, out="out")
    assert sorted(p.name for p in Path("out/predictions").iterdir()) == ["000-baseline.parquet", "notes.txt"]
    assert bench.open_run("out").accuracy["algorithm"].tolist() == ["baseline"]


@pytest.mark.parametrize("edited", [False, True])
def test_a_users_file_is_never_overwritten(results, csv, edited):
    results.save("out") if edited else Path("out").mkdir()
    Path("out/report.md").write_text("mine")
    before = contents("out")
    done = cli("run", "baseline", "--data", csv, "--out", "out")
    assert done.status == 2 and "report.md was" in done.err and "RMSE" not in done.err and contents("out") == before


def test_two_runs_cannot_share_a_folder(results):
    with RunFolder(Path("out")), pytest.raises(BenchError, match="another run is writing"):
        results.save("out")
    assert not Path("out").exists()


def test_a_full_disk_leaves_the_earlier_run_whole(results, monkeypatch):
    def full(*arguments, **options):
        raise OSError(errno.ENOSPC, "No space left on device")

    before = contents(results.save("out"))
    monkeypatch.setattr(pd.DataFrame, "to_csv", full)
    with pytest.raises(BenchError, match="No space left"):
        results.save("out")
    assert contents("out") == before


@pytest.mark.slow
def test_a_stop_while_files_move_in_leaves_no_result_and_blocks_nothing(results, monkeypatch):
    def stop_at_timing(self, target, move=Path.replace):
        if self.name == "timing.csv":
            raise KeyboardInterrupt
        return move(self, target)

    results.save("out")
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Path, "replace", stop_at_timing)
        results.save("out")
    with pytest.raises(BenchError, match="not a finished run"):
        bench.open_run("out")
    assert bench.open_run(results.save("out")).verdict == results.verdict


def test_an_unwritable_cache_is_no_obstacle(csv, monkeypatch):
    monkeypatch.setenv("BENCH_CACHE_DIR", f"{csv}/cache")
    done = cli("run", "baseline", "--data", csv)
    assert done.status == 0 and "Set BENCH_CACHE_DIR" in done.err


def test_a_later_format_or_a_damaged_run_is_explained(results):
    manifest = results.save("out") / "run.json"
    next(Path("out/predictions").iterdir()).write_text("x")
    assert "is damaged" in cli("report", "out").err
    manifest.write_text(json.dumps({"format": 99}))
    assert "later release" in cli("report", "out").err
