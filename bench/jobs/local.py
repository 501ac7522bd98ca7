"""Run jobs on this machine."""

import platform
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from importlib import invalidate_caches
from queue import SimpleQueue
from typing import Protocol

from bench.core.machine import format_bytes, hardware
from bench.isolation.output import Listener
from bench.isolation.process import Isolator, Stopped, default_memory
from bench.isolation.reads import Reads
from bench.jobs import start_isolator
from bench.jobs.execute import execute
from bench.jobs.executor import fingerprint
from bench.jobs.inputs import Inputs
from bench.jobs.job import Job, Limits, Outcome


class Audience(Protocol):
    """Is told, by a job's label, each line that it prints and each step of its tuning."""

    def printed(self, label: str, line: str) -> None: ...

    def advanced(self, label: str, words: str) -> None: ...


def run_job(
    isolator: Isolator,
    job: Job,
    inputs: Inputs,
    limits: Limits,
    sharers: int,
    on_line: Listener | None = None,
    on_progress: Listener | None = None,
) -> Outcome:
    """Run one job while `sharers` jobs, itself included, may be using this machine."""
    memory = limits.memory or default_memory() / sharers
    arguments = job, inputs, replace(limits, memory=memory), isolator.surroundings
    try:
        outcome = isolator.call(execute, arguments, limits.timeout, memory, on_line, on_progress)
    except Stopped as reason:
        outcome = Outcome("failed", str(reason))
    if (outcome.peak_mb or 0) * 2**20 > memory:  # a peak that fell between two of the supervisor's looks
        outcome = Outcome("failed", f"passed the memory limit of {format_bytes(memory)}")
    outcome.output = isolator.printed()
    outcome.threads = outcome.threads or isolator.threads
    outcome.shared_cores = sharers > 1
    outcome.host = platform.node()
    outcome.hardware = hardware()
    return outcome


class Local:
    def __init__(self, first: Isolator, limits: Limits, slots: int, audience: Audience):
        self.audience = audience
        self.limits, self.slots = limits, slots
        self.fingerprint = f"{fingerprint()} {first.threads} {slots}"
        self.pool = ThreadPoolExecutor(slots)
        self.isolators = [first]
        self.idle: SimpleQueue[Isolator] = SimpleQueue()
        self.idle.put(first)
        invalidate_caches()  # of where imports lead

    def submit(self, job: Job, inputs: Inputs) -> "Future[Outcome]":
        if self.idle.empty() and len(self.isolators) < self.slots:
            self.isolators.append(start_isolator(self.isolators[0].threads))
            self.idle.put(self.isolators[-1])
        return self.pool.submit(self._run, self.idle.get(), job, inputs)

    def _run(self, isolator: Isolator, job: Job, inputs: Inputs) -> Outcome:
        try:
            listeners = partial(self.audience.printed, job.spec.label), partial(self.audience.advanced, job.spec.label)
            return run_job(isolator, job, inputs, self.limits, self.slots, *listeners)
        finally:
            self.idle.put(isolator)

    def would_read_the_same(self, reads: Reads) -> bool:
        return reads.still_hold(self.isolators[0].surroundings)

    def watch(self) -> None:
        """Nothing can go missing here."""

    def close(self) -> None:
        self.pool.shutdown(wait=False, cancel_futures=True)
        for isolator in self.isolators:
            isolator.close()
