"""Keep an executor fed, reuse what is stored, and store each job the moment that it ends."""

from collections.abc import Callable
from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import replace
from typing import NamedTuple

from bench.core.storage import digest
from bench.jobs.executor import Executor
from bench.jobs.inputs import Inputs
from bench.jobs.job import Job, Limits, Outcome
from bench.jobs.store import Store

_OF_THE_PROCESS = ("peak_mb", "threads", "shared_cores", "host", "hardware", "reads", "imported")


class _Running(NamedTuple):
    job: Job
    inputs: Inputs
    finish: Callable[[Outcome], None]


class JobQueue:
    def __init__(self, executor: Executor, limits: Limits, fresh: bool):
        self.executor, self.fresh = executor, fresh
        self.store = Store(executor, limits)
        self.running: dict[Future[Outcome], _Running] = {}
        self.done_ahead: dict[str, Outcome] = {}  # in the process of an earlier seed

    def add(self, job: Job, inputs: Inputs, finish: Callable[[Outcome], None]) -> None:
        """Returns once there is room for another. `finish` is called on this thread."""
        if job.spec.error:
            finish(Outcome("failed", job.spec.error))
        elif outcome := self.done_ahead.pop(_key(job, inputs), None):
            finish(outcome)
        elif not self.fresh and (kept := self.store.get(job, inputs.checksum)):
            finish(kept)
        else:
            self.running[self.executor.submit(job, inputs)] = _Running(job, inputs, finish)
            self.wait(still_running=self.executor.slots - 1)

    def wait(self, still_running: int = 0) -> None:
        while len(self.running) > still_running:
            done, _ = wait(self.running, timeout=2, return_when=FIRST_COMPLETED)
            for future in done:
                job, inputs, finish = self.running.pop(future)
                self._keep(job, inputs, future.result())
                finish(future.result())
            if not done:
                self.executor.watch()

    def _keep(self, job: Job, inputs: Inputs, outcome: Outcome) -> None:
        self.store.put(job, inputs.checksum, outcome)
        for seed, own in outcome.next_seeds.items():
            later = job.with_seed(seed, outcome if job.is_first_seed else None)
            own = replace(own, **{name: getattr(outcome, name) for name in _OF_THE_PROCESS})
            self.store.put(later, inputs.checksum, own)
            self.done_ahead[_key(later, inputs)] = own


def _key(job: Job, inputs: Inputs) -> str:
    return digest(replace(job, next_seeds=()), inputs.checksum)
