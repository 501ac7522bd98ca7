import subprocess
import sys
from pathlib import Path

import pytest
from support import cli

from bench.core.quotas import cores
from bench.regressions import load_probe
from bench.regressions.suite import Figures, Suite

BASELINE = Path(".benchmarks/baseline.json")


@pytest.fixture
def measured(monkeypatch):
    """Stands in for pytest: a list of (seconds, RMSE, perhaps "busy") for successive processes. The last repeats."""
    Path("tests/perf").mkdir(parents=True)
    figures = [(1.0, 4.0)]

    def measure(suite, ids=()):
        seconds, rmse, *busy = figures.pop(0) if len(figures) > 1 else figures[0]
        errors = rmse if isinstance(rmse, list) else [rmse]
        return {"test": Figures(seconds, errors[0], errors, busy=bool(busy))}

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
        ([(1.6, 4.0, "busy")], 2),
        ([(1.6, 4.0), (1.6, 4.0, "busy")], 2),
        ([(1.6, 4.0, "busy"), (1.6, 4.0)], 1),
        ([(1.6, 4.04, "busy")], 1),
        ([(1.05, 4.0, "busy")], 0),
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


def test_times_from_a_busy_machine_never_let_a_slowdown_pass(measured):
    measured[:] = [(1.8, 4.0, "busy")]
    refused = cli("perf", "pin")
    assert refused.status == 2 and "machine is busy" in refused.err and not BASELINE.exists()
    assert "only their scores" in cli("perf", "pin", "--accept").out
    measured[:] = [(1.8, 4.0)]
    done = cli("perf", "check")
    assert done.status == 2 and "cannot judge the time of test" in done.err
    assert cli("perf", "check", "--accuracy-only").status == 0


def test_a_passing_burst_of_other_work_is_left_out_of_the_baseline(measured):
    measured[:] = [(1.8, 4.0, "busy")] * 3 + [(1.0, 4.0)]
    assert cli("perf", "pin").status == 0
    measured[:] = [(1.8, 4.0)]
    assert "time +80%" in cli("perf", "check").out


@pytest.mark.parametrize(("share", "is_busy"), [(1.0, False), (0.6, True)])
def test_the_probe_sets_cpu_time_against_the_clock(share, is_busy, monkeypatch):
    clock = [0.0]
    monkeypatch.setenv("BENCH_THREADS", "1")
    monkeypatch.setattr(load_probe, "_spin_until", clock.append)
    monkeypatch.setattr(load_probe, "perf_counter", lambda: clock[-1])
    monkeypatch.setattr(load_probe, "process_time", lambda: share * clock[-1])
    assert load_probe.is_busy() == is_busy


@pytest.mark.slow
def test_a_suite_that_runs_beside_other_work_is_marked(capfd):
    Path("test_it.py").write_text("def test_it(benchmark): benchmark.pedantic(int, rounds=1)")
    others = [subprocess.Popen([sys.executable, "-c", "while True: pass"]) for _ in range(2 * cores())]
    try:
        (figures,) = Suite(Path("test_it.py")).measure().values()
    finally:
        for process in others:
            process.kill()
            process.wait()
    assert figures.busy


def test_a_new_benchmark_is_reported_and_passes(measured, monkeypatch):
    cli("perf", "pin")
    monkeypatch.setattr(Suite, "measure", lambda *_: {"test": Figures(1.0, 4.0), "added": Figures(9.0, 5.0)})
    done = cli("perf", "check")
    assert done.status == 0 and "added: new" in done.out and "No regression in 1 benchmark " in done.out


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
