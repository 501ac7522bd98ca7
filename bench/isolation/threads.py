"""`--threads`, for this process and for those that it starts."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

THREAD_VARIABLES = (
    "BENCH_THREADS",
    "VECLIB_MAXIMUM_THREADS",
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "NUMBA_NUM_THREADS",
    "LOKY_MAX_CPU_COUNT",  # joblib's n_jobs=-1
    "LK_NUM_THREADS",  # LensKit's own pool, and its PyTorch's
    "LK_NUM_BACKEND_THREADS",
)


@contextmanager
def limited_threads(count: int | None) -> Iterator[None]:
    """A library that loads later reads the variables, and one that has loaded is told."""
    if count is None:
        yield
        return
    from threadpoolctl import threadpool_limits

    before = {name: os.environ[name] for name in THREAD_VARIABLES if name in os.environ}
    os.environ.update(dict.fromkeys(THREAD_VARIABLES, str(count)))
    try:
        with threadpool_limits(count):
            yield
    finally:
        for name in THREAD_VARIABLES:
            os.environ.pop(name, None)
        os.environ.update(before)
