"""Run the same jobs on a Dask cluster, on those of its workers that have the same bench.

Dask would give a task to any worker, even one that has only just joined. So jobs wait here, and each goes by name to a
worker that has been checked and is idle.
"""

import logging
import pickle
import sys
import threading
import time
import warnings
from collections import Counter, deque
from concurrent.futures import Future
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from bench.core.errors import BenchError, one_line
from bench.isolation.reads import Reads
from bench.jobs import worker
from bench.jobs.executor import own_source
from bench.jobs.inputs import Inputs
from bench.jobs.job import Job, Limits, Outcome

_WAIT_FOR_WORKERS = 60
_JOBS_PER_WORKER = 4  # so that none runs dry while the next split is made
_MOST_LOST_WORKERS = 3  # for one job, which may be what brings them down


@dataclass
class _Task:
    job: Job
    inputs: Inputs
    outcome: "Future[Outcome]" = field(default_factory=Future)
    remote: Any = None  # Dask cancels a task whose future nobody holds
    lost_workers: int = 0


class Cluster:
    def __init__(self, address: str, limits: Limits):
        from distributed import Client

        logging.getLogger("distributed").setLevel(logging.CRITICAL)
        self.address, self.limits = address, limits
        self.source = own_source()
        self.fingerprint = f"cluster {self.source} {limits.threads}"  # a stored job's reads name its own worker's
        self.last_seen = time.monotonic()
        self.sent: tuple[Inputs, Any] | None = None
        self.lock = threading.RLock()  # Dask calls back on a thread of its own
        self.waiting: deque[_Task] = deque()
        # By a worker's address:
        self.hosts: dict[str, str] = {}
        self.refused: dict[str, str] = {}
        self.running: dict[str, _Task] = {}
        try:
            self.client = Client(address, timeout=10, set_as_default=False)
        except Exception as error:
            raise BenchError(f"no Dask scheduler answers at {address}: {one_line(str(error), 150)}") from None
        try:
            self.client.wait_for_workers(1, timeout=_WAIT_FOR_WORKERS)
            self._review_workers()
            if not self.hosts:
                raise BenchError(next(iter(self.refused.values()), "none answers"))
        except Exception as error:
            self.close()
            raise BenchError(f"{address} needs workers with the same bench: {one_line(str(error), 150)}") from None

    @property
    def slots(self) -> int:
        return _JOBS_PER_WORKER * max(1, len(self.hosts))

    def submit(self, job: Job, inputs: Inputs) -> "Future[Outcome]":
        task = _Task(job, inputs)
        self.waiting.append(task)
        self.watch()
        return task.outcome

    def would_read_the_same(self, reads: Reads) -> bool:
        """On any worker, since the job could have gone to any."""
        self.watch()
        with self.lock:
            workers, arguments = list(self.hosts), (reads, self.limits, self._workers_by_host())
        answers = self.client.run(worker.would_read_the_same, *arguments, workers=workers, on_error="ignore")
        return any(answers.values())

    def watch(self) -> None:
        """Dask would wait for ever for a worker."""
        if self.client.status == "running":
            with self.lock:
                self._review_workers()
                self._dispatch()
            if self.hosts:
                self.last_seen = time.monotonic()
        if time.monotonic() - self.last_seen > _WAIT_FOR_WORKERS:
            raise BenchError(f"{self.address} has had no worker for {_WAIT_FOR_WORKERS} s; the same command resumes")

    def close(self) -> None:
        with self.lock:
            self.waiting.clear()
            self.running.clear()
        self.client.close()

    def _workers_by_host(self) -> dict[str, int]:
        return dict(Counter(self.hosts.values()))

    def _review_workers(self) -> None:
        """Take back the jobs of those that have left, and check those that have joined."""
        present = set(self.client.nthreads())
        for address in self.hosts.keys() - present:
            del self.hosts[address]
            if task := self.running.pop(address, None):
                task.remote.cancel()
                self._try_elsewhere(task)
        self.refused = {address: reason for address, reason in self.refused.items() if address in present}
        if joined := sorted(present - self.hosts.keys() - self.refused.keys()):
            answers = self.client.run(worker.host_if_it_has, self.source, workers=joined, on_error="return")
            for address, answer in answers.items():
                if isinstance(answer, str):
                    self.hosts[address] = answer
                elif not isinstance(answer, OSError):  # one that could not be reached is asked again
                    self._refuse(address, answer)

    def _refuse(self, address: str, error: BaseException | None = None) -> None:
        cause = "" if error is None else f" ({one_line(str(error), 80)})"
        self.refused[address] = f"its copy of bench differs from this one{cause}"
        self.hosts.pop(address, None)
        print(f"The worker at {address} is refused: {self.refused[address]}.", file=sys.stderr)

    def _try_elsewhere(self, task: _Task) -> None:
        task.lost_workers += 1
        if task.lost_workers < _MOST_LOST_WORKERS:
            self.waiting.appendleft(task)
        else:
            task.outcome.set_result(Outcome("failed", f"lost on the cluster, with {task.lost_workers} workers"))

    def _dispatch(self) -> None:
        for address in [address for address in self.hosts if address not in self.running][: len(self.waiting)]:
            task = self.running[address] = self.waiting.popleft()
            arguments = self.source, task.job, self._sent(task.inputs, address), self.limits, self._workers_by_host()
            task.remote = self.client.submit(worker.run, *arguments, workers=[address], pure=False)
            task.remote.add_done_callback(partial(self._finish, address, task))

    def _sent(self, inputs: Inputs, address: str) -> Any:
        """A task and not scattered data, so that they outlive the workers that hold them; any worker can hold bytes."""
        if self.sent is None or self.sent[0] is not inputs:
            pickled = pickle.dumps(inputs, protocol=5)
            with warnings.catch_warnings(action="ignore"):  # about the size of the graph
                remote = self.client.submit(bytes, pickled, workers=[address], allow_other_workers=True, pure=False)
            self.sent = inputs, remote
        return self.sent[1]

    def _finish(self, address: str, task: _Task, remote: Any) -> None:
        try:
            outcome = remote.result()
        except BaseException as error:
            outcome = Outcome("failed", one_line(f"lost on the cluster: {type(error).__name__}: {error}"))
        with self.lock:
            if self.running.get(address) is not task or task.remote is not remote:
                return  # it was taken back
            del self.running[address]
            if outcome is None:
                self._refuse(address)
                self.waiting.appendleft(task)
            else:
                task.outcome.set_result(outcome)
            self._dispatch()
