from pathlib import Path

import pytest
from support import cli

from bench.experiment.perf import Figures, Suite

BASELINE = Path(".benchmarks/baseline.json")


@pytest.fixture
def measured(monkeypatch):
    """Stands in for pytest: a list of (seconds, RMSE) for successive processes, whose last entry repeats."""
    Path("tests/perf").mkdir(parents=True)
    figures = [(1.0, 4.0)]

    def measure(suite, ids=()):
        seconds, rmse = figures.pop(0) if len(figures) > 1 else figures[0]
        return {"test": Figures(seconds, rmse[0], rmse) if isinstance(rmse, list) else Figures(seconds, rmse)}

    monkeypatch.setattr(Suite, "measure", measure)
    return figures


@pytest.mark.parametrize(
    ("later", "status"),
    [
        ([(1.05, 4.0)], 0),
        ([(1.3, 4.0)], 1),
        ([(1.0, 4.04)], 1),
        ([(1.0, float("nan"))], 1),
        ([(1.6, 4.0), (1.0, 4.0)], 0),
    ],
)
def test_check_fails_on_a_lasting_slowdown_or_a_worse_rmse(measured, later, status):
    assert cli("perf", "pin").status == 0
    measured[:] = later
    assert cli("perf", "check").status == status


def test_a_regression_is_not_pinned_unless_accepted(measured):
    cli("perf", "pin")
    before, measured[:] = BASELINE.read_text(), [(2.0, 4.0)]
    assert cli("perf", "pin").status == 1 and BASELINE.read_text() == before
    assert cli("perf", "pin", "--accept").status == cli("perf", "check").status == 0


def test_a_missing_baseline_is_an_error(measured):
    done = cli("perf", "check")
    assert done.status == 2 and "no baseline" in done.err


@pytest.mark.slow
@pytest.mark.parametrize(
    ("body", "flags", "status"), [("benchmark(int); 1 / 0", "", 1), ("benchmark(int)", "--benchmark-disable", 2)]
)
def test_a_failing_or_untimed_suite_is_never_pinned(body, flags, status, monkeypatch, capfd):
    monkeypatch.setenv("PYTEST_ADDOPTS", flags)
    Path("test_it.py").write_text(f"def test_it(benchmark): {body}")
    assert cli("perf", "pin", "test_it.py").status == status and not BASELINE.exists()


@pytest.mark.parametrize(("later", "status"), [([4.05, 3.97, 4.04], 0), ([4.05, 4.08, 4.02], 1)])
def test_a_rise_in_rmse_must_be_more_than_the_seeds_luck(measured, later, status):
    measured[:] = [(1.0, [4.0, 4.03, 3.97])]
    cli("perf", "pin")
    measured[:] = [(1.0, later)]
    assert cli("perf", "check").status == status


@pytest.mark.slow
def test_a_suite_outside_the_working_folder_is_measured_again(tmp_path_factory, capfd):
    """A second look names each test by the id that pytest gave it."""
    folder = tmp_path_factory.mktemp("elsewhere")
    (folder / "test_it.py").write_text("def test_it(benchmark): benchmark.pedantic(int, rounds=1)")
    suite = Suite(folder)
    ids = list(suite.measure())
    assert ids == list(suite.measure(ids)) == ["test_it.py::test_it"]


def test_lists_are_gated_by_ndcg_or_by_the_metric_that_is_named(monkeypatch):
    Path("tests/perf").mkdir(parents=True)
    scores = {"ndcg": [0.4], "recall": [0.3]}
    monkeypatch.setattr(Suite, "measure", lambda *_: {"test": Figures(1.0, others=dict(scores))})
    cli("perf", "pin")
    scores |= {"ndcg": [0.5], "recall": [0.2]}
    assert [cli("perf", "check", *flags).status for flags in ([], ["--metric=recall"], ["--metric=mrr"])] == [0, 1, 2]
    scores["ndcg"] = [0.003]
    assert "nDCG 0.4000 -> 0.0030" in cli("perf", "check").out


def test_accuracy_alone_is_gated_on_any_hardware(measured):
    cli("perf", "pin")
    BASELINE.write_text(BASELINE.read_text().replace('"cores": ', '"cores": 9'))
    measured[:] = [(9.0, 4.0)]
    assert (cli("perf", "check").status, cli("perf", "check", "--accuracy-only").status) == (2, 0)
    measured[:] = [(1.0, 4.1)]
    assert cli("perf", "check", "--accuracy-only").status == 1
