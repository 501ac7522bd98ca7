"""What a Dask worker is asked to do. It runs jobs as this machine would, one at a time."""

import pickle
import platform
import threading
from functools import cache
from importlib import invalidate_caches

from bench.core.quotas import cores
from bench.isolation.process import Isolator, surroundings_for
from bench.isolation.reads import Reads
from bench.jobs import start_isolator
from bench.jobs.executor import fingerprint, own_source
from bench.jobs.job import Job, Limits, Outcome
from bench.jobs.local import run_job

_one_at_a_time = threading.Lock()
_source_at_start = cache(own_source)


def host_if_it_has(source: str) -> str | None:
    """A worker whose files were updated under it still has the old code in memory."""
    return platform.node() if source == _source_at_start() == own_source() else None


def run(source: str, job: Job, inputs: bytes, limits: Limits, workers_by_host: dict[str, int]) -> Outcome | None:
    """None if its bench is no longer the caller's."""
    if host_if_it_has(source) is None:
        return None
    threads, sharers = _threads(limits, workers_by_host), workers_by_host.get(platform.node(), 1)
    with _one_at_a_time:
        outcome = run_job(_isolator(threads), job, pickle.loads(inputs), limits, sharers)
    outcome.reads.worker = _fingerprint(threads)
    return outcome


def would_read_the_same(reads: Reads, limits: Limits, workers_by_host: dict[str, int]) -> bool:
    invalidate_caches()
    threads = _threads(limits, workers_by_host)
    return reads.worker == _fingerprint(threads) and reads.still_hold(surroundings_for(threads))


@cache
def _isolator(threads: int) -> Isolator:
    return start_isolator(threads)


def _threads(limits: Limits, workers_by_host: dict[str, int]) -> int:
    return limits.threads or max(1, cores() // workers_by_host.get(platform.node(), 1))


def _fingerprint(threads: int) -> str:
    return f"{fingerprint()} {threads}"
