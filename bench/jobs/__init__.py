"""One algorithm on one split: fitted, asked and timed in a process of its own, here or on a cluster."""

from bench.isolation.process import Isolator


def start_isolator(threads: int | None = None) -> Isolator:
    """One whose processes start with the libraries that jobs need."""
    return Isolator(threads, preload=["bench.jobs.preload"])
