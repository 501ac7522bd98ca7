"""Nothing that a job's children do reaches another job, or outlasts their own."""

import os
import sys
from pathlib import Path

import pytest
from support import is_gone, plugin, reused, rows, run, write

from bench.isolation import memory

pytestmark = pytest.mark.skipif(os.name != "posix", reason="forks")

FORKERS = {
    "child-exits": "os.waitpid(pid, 0) if (pid := os.fork()) else sys.exit(0)",
    "child-raises": "os.waitpid(pid, 0) if (pid := os.fork()) else 1 / 0",
    "child-returns": "self.mean += 0 if os.fork() else 9",
    "child-is-late": "os.fork() or (time.sleep(0.2), sys.exit(0))",
}


@pytest.mark.slow
@pytest.mark.parametrize("start_method", ["default", "spawn"])
def test_a_forked_child_shifts_no_row(ratings, start_method, monkeypatch):
    monkeypatch.setenv("BENCH_START", start_method)
    forkers = [plugin(name, fit=fit) for name, fit in FORKERS.items()]
    alone = rows(run("baseline", "global-mean", data=ratings))["rmse"]
    for fresh in (True, False):  # the second time, from what the first stored
        results = run(forkers, "baseline", "global-mean", data=ratings, fresh=fresh)
        errors = rows(results)["rmse"]
        assert errors["baseline"] == alone["baseline"]
        assert errors[[*FORKERS, "global-mean"]].tolist() == [alone["global-mean"]] * 5
    assert reused(results) == ["baseline", "global-mean"]


@pytest.mark.slow
@pytest.mark.parametrize("start_method", ["default", "spawn"])
def test_a_detached_child_ends_with_its_job(ratings, start_method, monkeypatch):
    monkeypatch.setenv("BENCH_START", start_method)
    write(
        "daemon.py",
        """
        import os, time

        def start():
            if os.fork() == 0:
                os.setsid()
                if pid := os.fork():
                    open("pids", "a").write(f"{pid} ")
                else:
                    time.sleep(99)
                os._exit(0)
            os.wait()
        """,
    )
    ends = plugin("ends", top="import daemon", fit="daemon.start()")
    hangs = plugin("hangs", top="import daemon", fit="daemon.start(); time.sleep(99)")
    table = rows(run(ends, hangs, data=ratings, timeout=3))
    assert table["status"].to_dict() == {"ends": "ok", "hangs": "failed"}
    pids = list(map(int, Path("pids").read_text().split()))
    assert len(pids) >= 3 and all(map(is_gone, pids))


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="only Linux divides shared pages")
def test_pages_that_children_share_count_once(ratings):
    write(
        "sharing.py",
        """
        import os, time
        import numpy as np

        def work():
            table = np.ones(25_000_000)  # 200 MB
            for _ in range(5):
                if os.fork() == 0:
                    time.sleep(1.2)
                    os._exit(0)
            for _ in range(5):
                os.wait()
        """,
    )
    sharer = plugin("sharer", top="import sharing", fit="len(train) > 1000 and sharing.work()")
    assert run(sharer, data=ratings, memory="700MB").ok


def test_the_peak_is_known_without_vmhwm(monkeypatch):
    monkeypatch.setattr(memory, "STATUS", Path(write("status", "VmRSS: 5 kB")))
    assert 10 * 2**20 < memory.peak_bytes() < 100 * 2**30
