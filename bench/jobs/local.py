"""Run jobs on this machine."""

import platform
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from importlib import invalidate_caches
from queue import SimpleQueue

from bench.core.machine import format_bytes, hardware
from bench.isolation.process import Isolator, Stopped, default_memory
from bench.isolation.reads import Reads
from bench.jobs import start_isolator
from bench.jobs.execute import execute
from bench.jobs.executor import fingerprint
from bench.jobs.job import Inputs, Job, Limits, Outcome


def run_job(isolator: Isolator, job: Job, inputs: Inputs, limits: Limits, sharers: int) -> Outcome:
    """Run one job while `sharers` jobs, itself included, may be using this machine."""
    memory = limits.memory or default_memory() / sharers
    arguments = job, inputs, replace(limits, memory=memory), isolator.surroundings
    try:
        outcome = isolator.call(execute, arguments, limits.timeout, memory)
    except Stopped as reason:
        outcome = Outcome("failed", str(reason))
    if (outcome.peak_mb or 0) * 2**20 > memory:  # a peak that fell between two of the supervisor's looks
        outcome = Outcome("failed", f"passed the memory limit of {format_bytes(memory)}")
    outcome.threads = isolator.threads
    outcome.shared_cores = sharers > 1
    outcome.host = platform.node()
    outcome.hardware = hardware()
    return outcome


class Local:
    def __init__(self, first: Isolator, limits: Limits, slots: int):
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
            return run_job(isolator, job, inputs, self.limits, self.slots)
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
