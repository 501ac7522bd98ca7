"""A real Dask scheduler and two worker processes, all on loopback."""

import json
import subprocess
import sys
import threading
import time
from pathlib import Path

import pandas as pd
import psutil
import pytest
from support import ROOT, make_ratings, notes, plugin, run

distributed = pytest.importorskip("distributed")


@pytest.fixture
def cluster(tmp_path_factory):
    home = tmp_path_factory.mktemp("cluster")

    def launch(role, *arguments):
        command = [sys.executable, "-m", f"distributed.cli.dask_{role}", "--host", "127.0.0.1", "--no-dashboard"]
        command += ["--dashboard-address", "127.0.0.1:0", "--scheduler-file", "scheduler.json", *arguments]
        return subprocess.Popen(command, cwd=home, stderr=subprocess.DEVNULL)

    processes = [
        launch("scheduler", "--port", "0"),
        *(launch("worker", "--no-nanny", "--nthreads", "1", "--memory-limit", "0") for _ in range(2)),
    ]
    try:
        with distributed.Client(scheduler_file=str(home / "scheduler.json"), timeout=60) as client:
            client.wait_for_workers(2, timeout=60)
        yield json.loads((home / "scheduler.json").read_text())["address"], processes[1:]
    finally:
        for process in processes:
            process.kill()
            process.wait()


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
