"""Keep an executor fed, reuse what is stored, and store each job the moment that it ends."""

from collections.abc import Callable
from concurrent.futures import FIRST_COMPLETED, Future, wait
from typing import NamedTuple

from bench.jobs.executor import Executor
from bench.jobs.inputs import Inputs
from bench.jobs.job import Job, Limits, Outcome
from bench.jobs.store import Store


class _Running(NamedTuple):
    job: Job
    inputs: Inputs
    finish: Callable[[Outcome], None]


class JobQueue:
    def __init__(self, executor: Executor, limits: Limits, fresh: bool):
        self.executor, self.fresh = executor, fresh
        self.store = Store(executor, limits)
        self.running: dict[Future[Outcome], _Running] = {}

    def add(self, job: Job, inputs: Inputs, finish: Callable[[Outcome], None]) -> None:
        """Returns once there is room for another. `finish` is called on this thread."""
        if job.spec.error:
            finish(Outcome("failed", job.spec.error))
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
                self.store.put(job, inputs.checksum, future.result())
                finish(future.result())
            if not done:
                self.executor.watch()
