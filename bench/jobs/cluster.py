"""Run the same jobs on a Dask cluster. Each worker runs them as this machine would, one at a time."""

import logging
import pickle
import platform
import threading
import time
import warnings
from collections import Counter
from concurrent.futures import Future
from functools import cache
from typing import Any

from bench import __version__
from bench.core.errors import BenchError, one_line
from bench.core.machine import cores, fingerprint
from bench.isolation.process import JobProcess
from bench.jobs.job import Inputs, Job, Limits, Outcome
from bench.jobs.local import run_job

_WAIT_FOR_WORKERS = 60
_one_at_a_time = threading.Lock()


@cache
def _process(threads: int) -> JobProcess:
    return JobProcess(threads)


def _introduce() -> tuple[str, str, str]:
    return __version__, platform.node(), fingerprint()


def _run_on_worker(job: Job, inputs: Inputs, limits: Limits, workers_by_host: dict[str, int]) -> Outcome:
    sharers = workers_by_host.get(platform.node(), 1)
    with _one_at_a_time:
        outcome = run_job(_process(limits.threads or max(1, cores() // sharers)), job, inputs, limits, sharers)
    outcome.depends = {}  # paths on a worker mean nothing to the run; the job's key covers its source
    return outcome


class Cluster:
    def __init__(self, address: str, limits: Limits):
        from distributed import Client

        logging.getLogger("distributed").setLevel(logging.CRITICAL)
        self.address, self.limits, self.last_seen = address, limits, time.monotonic()
        self.sent: tuple[Inputs, Any] | None = None
        self.running: set[Any] = set()
        try:
            self.client = Client(address, timeout=10, set_as_default=False)
        except Exception as error:
            raise BenchError(f"no Dask scheduler answers at {address}: {one_line(str(error), 150)}") from None
        try:
            self.client.wait_for_workers(1, timeout=_WAIT_FOR_WORKERS)
            versions, hosts, prints = zip(*self.client.run(_introduce).values(), strict=True)
            if set(versions) != {__version__}:
                raise BenchError(f"they have {', '.join(set(versions))}")
        except Exception as error:
            self.close()
            raise BenchError(f"{address} needs workers with bench {__version__}: {one_line(str(error), 150)}") from None
        self.workers_by_host, self.slots = dict(Counter(hosts)), 4 * len(hosts)
        self.fingerprint = f"cluster {sorted(prints)} {limits.threads}"

    def submit(self, job: Job, inputs: Inputs) -> "Future[Outcome]":
        # The inputs are a task and not scattered data, so that they outlive the workers that hold them.
        if self.sent is None or self.sent[0] is not inputs:
            with warnings.catch_warnings(action="ignore"):  # about the size of the graph
                self.sent = (inputs, self.client.submit(pickle.loads, pickle.dumps(inputs, protocol=5), pure=False))
        remote = self.client.submit(_run_on_worker, job, self.sent[1], self.limits, self.workers_by_host, pure=False)
        self.running.add(remote)  # Dask cancels a task whose future nobody holds
        future: Future[Outcome] = Future()

        def finish(done: Any) -> None:
            try:
                future.set_result(done.result())
            except BaseException as error:
                future.set_result(Outcome("failed", one_line(f"lost on the cluster: {type(error).__name__}: {error}")))
            self.running.discard(done)

        remote.add_done_callback(finish)
        return future

    def watch(self) -> None:
        """Dask would wait for ever for a worker."""
        if self.client.status == "running" and self.client.nthreads():
            self.last_seen = time.monotonic()
        elif time.monotonic() - self.last_seen > _WAIT_FOR_WORKERS:
            raise BenchError(f"{self.address} has had no worker for {_WAIT_FOR_WORKERS} s; the same command resumes")

    def close(self) -> None:
        self.client.close()
