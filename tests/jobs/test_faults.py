"""A faulty plug-in affects its own row alone, and a killed run leaves nothing behind."""

import os
import signal
from dataclasses import replace
from pathlib import Path

import numpy as np
import psutil
import pytest
from support import cli, is_gone, plugin, rows, run, start, wait_for

FAULTS = {
    "raises": ({"fit": "1 / 0"}, "ZeroDivisionError: division by zero (raises.py, line 11)"),
    "hangs": ({"fit": "sum(range(10**15))"}, "passed the time limit of 3 s"),
    "segfaults": ({"fit": "import ctypes; ctypes.string_at(0)"}, "crashed: Segmentation fault"),
    "hoards": (
        {"fit": "hoard = [np.ones(10**7) for _ in range(25)]; time.sleep(1)"},
        "passed the memory limit of 600 MB",
    ),
    "exits": ({"fit": "sys.exit(0)"}, "called exit(0)"),
    "vanishes": ({"fit": "os._exit(0)"}, "exited with code 0"),
    "asks": ({"fit": "input()"}, "EOFError"),
    "writes": ({"fit": "train.values[:] = 0"}, "read-only"),
    "short": ({"predict": "return np.ones(3)"}, "returned shape (3,)"),
    "column": ({"predict": "return np.ones((len(users), 1))"}, "one number for each"),
    "silent": ({"predict": "pass"}, "returned None"),
    "infinite": ({"predict": "return np.full(len(users), np.inf)"}, "infinite values"),
    "diverged": ({"predict": "return np.full(len(users), np.nan)"}, "every prediction is NaN"),
    "unimportable": ({"top": "import no_such_module"}, "No module named 'no_such_module' (unimportable.py, line 4)"),
    "unparsable": ({"fit": "x = = 1"}, "(unparsable.py, line 11)"),
    "fatal": ({"top": "os.abort()"}, "import failed: crashed"),
}
HARMLESS = {
    "floods": {"fit": "[os.write(fd, b'x' * 2**20) for fd in (1, 2) * 50]"},
    "tampers": {"fit": "import ctypes; ctypes.memset(train.values.ctypes.data, 0, train.values.nbytes)"},
}


@pytest.mark.slow
@pytest.mark.parametrize("start_method", ["default", "spawn"])
def test_each_fault_gets_its_own_row(ratings, start_method, monkeypatch):
    monkeypatch.setenv("BENCH_START", start_method)
    faults = FAULTS if start_method == "default" else {name: FAULTS[name] for name in ("hangs", "segfaults", "hoards")}
    paths = [plugin(name, **parts) for name, (parts, _) in faults.items()] + [
        plugin(n, **p) for n, p in HARMLESS.items()
    ]
    results = run(paths, "global-mean", data=ratings, timeout=3, memory="600MB")
    table = rows(results)
    for name, (_, reason) in faults.items():
        assert table.loc[name, "status"] == "failed" and reason in table.loc[name, "note"], name
    assert table.loc[[*HARMLESS, "global-mean"], "rmse"].nunique(dropna=False) == 1 and not results.ok


def test_a_failed_job_exits_with_1_and_still_gets_a_report(csv):
    assert cli("run", plugin("bad", fit="1 / 0"), "--data", csv, "--out", "out").status == 1
    assert "ZeroDivisionError" in Path("out/report.html").read_text()


def test_imports_stay_off_the_clock(ratings):
    Path("slow_import.py").write_text("import time; time.sleep(1)")
    results = run(
        plugin("lazy", fit="was = 'slow_import' in sys.modules; import slow_import; self.record(warm=was)"),
        data=ratings,
    )
    assert rows(results).loc["lazy", "note"] == "warm=True"


def test_imports_stay_off_the_clock_for_a_model_that_needs_times(ratings):
    Path("slow_import.py").write_text("")
    fit = "train.times.max(); was = 'slow_import' in sys.modules; import slow_import; self.record(warm=was)"
    timed = replace(ratings, times=np.arange(len(ratings), dtype=float))
    assert rows(run(plugin("lazy", fit=fit), data=timed)).loc["lazy", "note"] == "warm=True, used=times"


@pytest.mark.slow
@pytest.mark.skipif(os.name != "posix", reason="sends POSIX signals")
@pytest.mark.parametrize("start_method", ["default", "spawn"])
@pytest.mark.parametrize("stop", ["SIGINT", "SIGKILL"])
def test_a_stopped_run_leaves_no_process_and_resumes(csv, stop, start_method, monkeypatch):
    monkeypatch.setenv("BENCH_START", start_method)
    sleeper = "import subprocess; subprocess.Popen([sys.executable, '-c', 'import time; time.sleep(99)'])"
    slow = plugin("slow", fit=f"if not os.path.exists('started'): {sleeper}; open('started', 'w'); sum(range(10**15))")
    command = "run", "global-mean", slow, "--data", csv, "--out", "out"
    process = start(*command, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL))
    wait_for(Path("started").exists)
    family = psutil.Process(process.pid).children(recursive=True)
    process.send_signal(getattr(signal, stop))
    said = process.communicate()[1]
    wait_for(lambda: all(map(is_gone, family)))
    assert len(family) == 3 and not Path("out/run.json").exists() and "Traceback" not in said
    assert stop == "SIGKILL" or process.returncode == 130
    again = start(*command)
    assert again.communicate()[1].count("reused") == 1 and again.returncode == 0
