"""Run kernels side by side on plain threads.

They compile faster than numba's parallel loops and survive a fork. Work is cut by the data's
size, never by the thread count, so that results do not depend on it.
"""

import os
import sys
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import AbstractContextManager
from functools import cache
from typing import TypeVar

import numpy as np
from threadpoolctl import ThreadpoolController

from bench.core.quotas import cores

Task = TypeVar("Task")


def thread_limit() -> int:
    """The run's `--threads`; outside a run, BENCH_THREADS or every core."""
    return int(os.environ.get("BENCH_THREADS") or _cores(os.getpid()))


@cache
def _cores(process: int) -> int:
    return cores()  # it reads several files


@cache
def _pool(process: int, size: int) -> ThreadPoolExecutor:
    return ThreadPoolExecutor(size)


def each(work: Callable[[Task], object], tasks: Sequence[Task]) -> None:
    """Call `work` on every task, in any order and on up to `thread_limit()` threads."""
    queue = iter(tasks)

    def drain() -> None:
        for task in queue:
            work(task)

    others = thread_limit() - 1
    helpers = [_pool(os.getpid(), others).submit(drain) for _ in range(min(others, len(tasks) - 1))]
    try:
        drain()
    finally:
        wait(helpers)
    for helper in helpers:
        helper.result()


@cache
def _libraries(modules_loaded: int) -> ThreadpoolController:
    return ThreadpoolController()


def one_blas_thread() -> AbstractContextManager[object]:
    """For BLAS calls that are made from several threads at once."""
    return _libraries(len(sys.modules)).limit(limits=1, user_api="blas")  # looking for libraries is slow


def even_cuts(costs: np.ndarray, parts: int) -> np.ndarray:
    """The parts + 1 boundaries that cut consecutive rows into ranges of about equal cost."""
    midpoints = np.cumsum(costs) - costs / 2
    inner = np.searchsorted(midpoints, costs.sum() * np.arange(1, parts) / parts)
    return np.concatenate(([0], inner, [len(costs)]))


def spans(costs: np.ndarray, grain: float) -> list[tuple[int, int]]:
    """(first, last) ranges of rows that each cost about `grain` or more; at most 64, and a power of two."""
    parts = 2 ** int(np.log2(np.clip(costs.sum() / grain, 1, 64)))
    cuts = even_cuts(costs, parts).tolist()
    return list(zip(cuts, cuts[1:], strict=False))
