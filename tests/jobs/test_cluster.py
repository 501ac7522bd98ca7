"""A real Dask scheduler and its worker processes, all on loopback."""

import os
import shutil
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pandas as pd
import psutil
import pytest
from support import ROOT, make_ratings, notes, plugin, run, wait_for

from bench import BenchError

distributed = pytest.importorskip("distributed")


class Loopback:
    def __init__(self, home):
        self.home, self.processes = home, []

    def launch(self, role, *arguments, **variables):
        command = [sys.executable, "-m", f"distributed.cli.dask_{role}", "--host", "127.0.0.1", "--no-dashboard"]
        command += ["--dashboard-address", "127.0.0.1:0", "--scheduler-file", "scheduler.json", *arguments]
        process = subprocess.Popen(command, cwd=self.home, stderr=subprocess.DEVNULL, env=os.environ | variables)
        self.processes.append(process)
        return process

    def add_worker(self, name, source=ROOT):
        """Its jobs find the name in their environment."""
        flags = "--no-nanny", "--nthreads", "1", "--memory-limit", "0"
        before = len(self.client.nthreads())
        process = self.launch("worker", *flags, WORKER=name, PYTHONPATH=str(source))
        self.client.wait_for_workers(before + 1, timeout=60)
        return process


@pytest.fixture
def loopback(tmp_path_factory):
    dask = Loopback(tmp_path_factory.mktemp("cluster"))
    try:
        dask.launch("scheduler", "--port", "0")
        scheduler_file = str(dask.home / "scheduler.json")
        with distributed.Client(scheduler_file=scheduler_file, timeout=60, set_as_default=False) as dask.client:
            dask.address = dask.client.scheduler.address
            yield dask
    finally:
        for process in dask.processes:
            process.kill()
            process.wait()


@pytest.fixture
def cluster(loopback):
    return loopback.address, [loopback.add_worker(name) for name in ("first", "second")]


def copy_of_bench(added=""):
    for folder in ("bench", "algorithms"):
        shutil.copytree(ROOT / folder, Path("copy") / folder)
    with Path("copy/bench/jobs/job.py").open("a") as source:
        source.write(added)
    return Path("copy").resolve()


def gated_plugins(count):
    """Each says which worker has it, and then waits for the file `go`."""
    here = Path.cwd()
    fit = (
        f"name = os.environ['WORKER']; self.record(on=name); open(os.path.join({str(here)!r}, name), 'w'); "
        f"any(time.sleep(0.02) for _ in iter(lambda: os.path.exists({str(here / 'go')!r}), True))"
    )
    return [plugin(f"gated{number}", fit=fit) for number in range(count)]


@pytest.mark.slow
def test_a_late_worker_is_used_unless_its_source_differs(loopback, ratings, capsys):
    loopback.add_worker("first")
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(run, gated_plugins(8), data=ratings, cluster=loopback.address, seeds=1)
        try:
            wait_for(Path("first").exists)
            loopback.add_worker("other", copy_of_bench(added="EDITED = True\n"))
            loopback.add_worker("late")
            wait_for(Path("late").exists)
        finally:
            Path("go").touch()
    assert set(notes(running.result()).values()) == {"on=first", "on=late"}
    assert capsys.readouterr().err.count("is refused: its copy of bench differs") == 1


@pytest.mark.slow
def test_a_worker_whose_source_is_edited_during_a_run_hands_over(loopback, ratings):
    loopback.add_worker("first", copy_of_bench())
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(run, gated_plugins(3), data=ratings, cluster=loopback.address, seeds=1)
        try:
            wait_for(Path("first").exists)
            Path("copy/bench/added.py").write_text("")
        finally:
            Path("go").touch()
        late = loopback.add_worker("late")
    assert notes(running.result()) == {"gated0": "on=first", "gated1": "on=late", "gated2": "on=late"}
    late.kill()
    wait_for(lambda: len(loopback.client.nthreads()) == 1)
    with pytest.raises(BenchError, match="needs workers with the same bench"):
        run("baseline", data=ratings, cluster=loopback.address)


@pytest.mark.slow
def test_a_cluster_gives_the_local_scores_though_a_worker_is_lost(cluster):
    (address, workers), marker = cluster, Path("running").resolve()
    Path("helper.py").write_text("SHIFT = 0.5")
    note_pid = f"open({str(marker)!r}, 'a').write(f'{{os.getpid()}} '); time.sleep(0.3)"
    travelling = plugin("travelling", top="import helper", fit=f"self.mean += helper.SHIFT; {note_pid}")
    algorithms = [travelling, "als:rank=2/4", "sgd-mf", plugin("crashing", fit="os.abort()")]
    options = {"data": [make_ratings(), make_ratings(seed=1)], "repeats": 2, "top": 3}
    local, killed = run(algorithms, **options), []
    marker.unlink()

    def kill_the_busy_worker():
        while not (marker.exists() and marker.read_text()):
            time.sleep(0.01)
        Path("helper.py").unlink()  # from here on the workers have only the source that was sent
        busy = {parent.pid for parent in psutil.Process(int(marker.read_text().split()[0])).parents()}
        killed.extend(worker for worker in workers if worker.pid in busy)
        killed[0].kill()

    threading.Thread(target=kill_the_busy_worker, daemon=True).start()
    remote = run(algorithms, cluster=address, **options)
    assert len(killed) == 1
    pd.testing.assert_frame_equal(local.accuracy, remote.accuracy, atol=1e-6)
    assert (remote.timing.dropna(subset="fit_s")["host"] != "").all()


@pytest.mark.slow
def test_a_cluster_reuses_a_job_only_while_what_it_read_there_stands(cluster, ratings):
    shift = Path("shift.txt").resolve()
    reader = plugin("reader", fit=f"self.record(x=open({str(shift)!r}).read())")
    found = []
    for text in "112":
        shift.write_text(text)
        found.append(notes(run(reader, data=ratings, cluster=cluster[0]))["reader"])
    assert found == ["x=1", "x=1; reused", "x=2"]


def test_the_documented_worker_has_no_memory_limit_of_dasks():
    """Dask would give a worker of one thread the memory of one core."""
    assert "--nthreads 1 --memory-limit 0" in (ROOT / "docs/running.md").read_text()
