"""The latest ratings are hidden, from one moment on for all users."""

from collections.abc import Iterator

import numpy as np

from bench.core.errors import BenchError
from bench.core.ratings import Ratings
from bench.splits.protocol import Protocol, SplitKind
from bench.splits.split import Split


def times_of(ratings: Ratings, kind: str) -> np.ndarray:
    if ratings.times is None:
        cause = ratings.origin.time_problem or f"{ratings.origin.name} has none"
        raise BenchError(f"--split {kind} needs timestamps, and {cause}")
    return ratings.times


def _describe(protocol: Protocol) -> str:
    return f"ratings split by time, {protocol.shares() if protocol.at is None else f'at {_date(protocol.at)}'}"


def _make(protocol: Protocol, ratings: Ratings, rng: np.random.Generator) -> Iterator[Split]:
    name, times = ratings.origin.name, times_of(ratings, "temporal")
    if protocol.at is None:  # the earliest part is only ever trained on
        periods = protocol.tested_keys(times, untested_parts=1)
    elif times.min() < protocol.at <= times.max():
        periods = [(protocol.at, np.inf)]
    else:
        span = f"{_date(times.min())} to {_date(times.max())}"
        raise BenchError(f"--at {_date(protocol.at)} leaves one side empty: the times of {name} run from {span}")
    for fold, (start, end) in enumerate(periods):
        seen = times < start
        hidden = (start <= times) & (times < end)
        if not (seen.any() and hidden.any()):
            raise BenchError(f"too many ratings of {name} share one timestamp; try --split random")
        yield Split.of(ratings, seen, hidden, fold)


def _date(seconds: float) -> str:
    """Small numbers are a clock of the file's own."""
    if not 1e7 < abs(seconds) < 1e11:
        return f"{seconds:.12g}"
    return str(np.datetime64(int(seconds), "s")).removesuffix("T00:00:00")


TEMPORAL = SplitKind("temporal", _describe, _make, options=("test_size", "folds", "at"))
