"""Run jobs on this machine."""

import platform
from concurrent.futures import Future, ThreadPoolExecutor
from queue import SimpleQueue

from bench.core.machine import fingerprint, format_bytes, hardware
from bench.isolation.process import JobProcess, Stopped, free_memory
from bench.jobs.execute import execute
from bench.jobs.job import Inputs, Job, Limits, Outcome


def run_job(process: JobProcess, job: Job, inputs: Inputs, limits: Limits, sharers: int) -> Outcome:
    """Run one job while `sharers` jobs, itself included, may be using this machine."""
    memory = limits.memory or free_memory() / sharers
    try:
        outcome = process.call(execute, (job, inputs, memory), limits.timeout, memory)
    except Stopped as reason:
        outcome = Outcome("failed", str(reason))
    if (outcome.peak_mb or 0) * 2**20 > memory:  # a peak that fell between two of the supervisor's looks
        outcome = Outcome("failed", f"passed the memory limit of {format_bytes(memory)}")
    outcome.threads, outcome.shared_cores = process.threads, sharers > 1
    outcome.host, outcome.hardware = platform.node(), hardware()
    return outcome


class Local:
    def __init__(self, first: JobProcess, limits: Limits, jobs: int):
        self.limits, self.slots, self.pool = limits, jobs, ThreadPoolExecutor(jobs)
        self.processes = [first]
        self.idle: SimpleQueue[JobProcess] = SimpleQueue()
        self.idle.put(first)
        self.fingerprint = f"{fingerprint()} {first.threads} {jobs}"

    def submit(self, job: Job, inputs: Inputs) -> "Future[Outcome]":
        if self.idle.empty() and len(self.processes) < self.slots:
            self.processes.append(JobProcess(self.processes[0].threads))
            self.idle.put(self.processes[-1])
        return self.pool.submit(self._run, self.idle.get(), job, inputs)

    def _run(self, process: JobProcess, job: Job, inputs: Inputs) -> Outcome:
        try:
            return run_job(process, job, inputs, self.limits, self.slots)
        finally:
            self.idle.put(process)

    def watch(self) -> None:
        """Nothing can go missing here."""

    def close(self) -> None:
        self.pool.shutdown(wait=False, cancel_futures=True)
        for process in self.processes:
            process.close()
