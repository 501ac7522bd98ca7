"""A pytest plug-in for `bench perf`: it notes in each benchmark's record whether other work was taking the cores.

A benchmark's own CPU time cannot tell, since it may sleep or use several threads. So a loop that never waits runs
before and after it, and has to get about as much CPU time as passes on the clock.
"""

import os
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from hashlib import sha256
from time import perf_counter, process_time
from typing import Any

import pytest

from bench.core.quotas import cores
from bench.toolkit.threads import thread_limit

BUSY = "machine_was_busy"  # the key in `extra_info`
_LEAST_SHARE = 0.85
_SECONDS, _TRIES = 0.05, 4


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item: Any) -> Iterator[None]:
    benchmark = getattr(item, "funcargs", {}).get("benchmark")
    if benchmark is None:
        return (yield)
    was_busy = is_busy()
    yield
    benchmark.extra_info[BUSY] = was_busy or is_busy()


def is_busy() -> bool:
    """Several tries, so that a moment's other work does not count."""
    threads = min(thread_limit(), cores())
    with ThreadPoolExecutor(threads, initializer=_take_a_core, initargs=(_cores_to_fill(threads),)) as pool:
        return all(_cpu_share(pool, threads) < _LEAST_SHARE for _ in range(_TRIES))


def _cores_to_fill(threads: int) -> set[int]:
    """Even an idle system may keep new threads on one core for a while. With cores to spare, it has to choose."""
    allowed = os.sched_getaffinity(0) if hasattr(os, "sched_getaffinity") else set()
    return allowed if len(allowed) == threads else set()


def _take_a_core(free: set[int]) -> None:
    if free:
        os.sched_setaffinity(0, {free.pop()})  # of this thread alone


def _cpu_share(pool: ThreadPoolExecutor, threads: int) -> float:
    cpu, start = process_time(), perf_counter()
    list(pool.map(_spin_until, [start + _SECONDS] * threads))
    return (process_time() - cpu) / (threads * (perf_counter() - start))


def _spin_until(end: float) -> None:
    block = bytes(2**20)
    while perf_counter() < end:
        sha256(block)  # it lets go of the interpreter's lock
