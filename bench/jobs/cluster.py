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
from importlib import invalidate_caches
from typing import Any

from bench.core.errors import BenchError, one_line
from bench.core.quotas import cores
from bench.isolation.process import Isolator, surroundings_for
from bench.isolation.reads import Reads
from bench.jobs import start_isolator
from bench.jobs.executor import fingerprint, own_source
from bench.jobs.inputs import Inputs
from bench.jobs.job import Job, Limits, Outcome
from bench.jobs.local import run_job

_WAIT_FOR_WORKERS = 60
_one_at_a_time = threading.Lock()


@cache
def _isolator(threads: int) -> Isolator:
    return start_isolator(threads)


def _introduce() -> tuple[str, str, str]:
    return own_source(), platform.node(), fingerprint()


def _threads(limits: Limits, workers_by_host: dict[str, int]) -> int:
    return limits.threads or max(1, cores() // workers_by_host.get(platform.node(), 1))


def _run_on_worker(job: Job, inputs: Inputs, limits: Limits, workers_by_host: dict[str, int]) -> Outcome:
    sharers = workers_by_host.get(platform.node(), 1)
    with _one_at_a_time:
        return run_job(_isolator(_threads(limits, workers_by_host)), job, inputs, limits, sharers)


def _hold_on_worker(reads: Reads, limits: Limits, workers_by_host: dict[str, int]) -> bool:
    invalidate_caches()
    return reads.still_hold(surroundings_for(_threads(limits, workers_by_host)))


class Cluster:
    def __init__(self, address: str, limits: Limits):
        from distributed import Client

        logging.getLogger("distributed").setLevel(logging.CRITICAL)
        self.address, self.limits = address, limits
        self.last_seen = time.monotonic()
        self.sent: tuple[Inputs, Any] | None = None
        self.running: set[Any] = set()
        try:
            self.client = Client(address, timeout=10, set_as_default=False)
        except Exception as error:
            raise BenchError(f"no Dask scheduler answers at {address}: {one_line(str(error), 150)}") from None
        try:
            self.client.wait_for_workers(1, timeout=_WAIT_FOR_WORKERS)
            sources, hosts, fingerprints = zip(*self.client.run(_introduce).values(), strict=True)
            if set(sources) != {own_source()}:
                raise BenchError("their copy of bench differs from this one")
        except Exception as error:
            self.close()
            raise BenchError(f"{address} needs workers with the same bench: {one_line(str(error), 150)}") from None
        self.workers_by_host = dict(Counter(hosts))
        self.slots = 4 * len(hosts)
        self.fingerprint = f"cluster {sorted(fingerprints)} {limits.threads}"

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

    def would_read_the_same(self, reads: Reads) -> bool:
        """On any worker, since the job could have gone to any."""
        answers = self.client.run(_hold_on_worker, reads, self.limits, self.workers_by_host, on_error="ignore")
        return any(answers.values())

    def watch(self) -> None:
        """Dask would wait for ever for a worker."""
        if self.client.status == "running" and self.client.nthreads():
            self.last_seen = time.monotonic()
        elif time.monotonic() - self.last_seen > _WAIT_FOR_WORKERS:
            raise BenchError(f"{self.address} has had no worker for {_WAIT_FOR_WORKERS} s; the same command resumes")

    def close(self) -> None:
        self.client.close()
