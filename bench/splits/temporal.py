"""The latest ratings are hidden, from one moment on for all users."""

from collections.abc import Iterator

import numpy as np

from bench.core.errors import BenchError
from bench.core.ratings import Ratings
from bench.splits.protocol import Protocol, SplitKind
from bench.splits.split import Split


def _make(protocol: Protocol, ratings: Ratings, rng: np.random.Generator) -> Iterator[Split]:
    name, times = ratings.origin.name, ratings.times
    if times is None:
        raise BenchError(f"--split temporal needs timestamps, and {ratings.origin.time_problem or f'{name} has none'}")
    # The earliest part is only ever trained on.
    for fold, (start, end) in enumerate(protocol.tested_keys(times, untested_parts=1)):
        seen = times < start
        hidden = (start <= times) & (times < end)
        if not (seen.any() and hidden.any()):
            raise BenchError(f"too many ratings of {name} share one timestamp; try --split random")
        yield Split.of(ratings, seen, hidden, fold)


TEMPORAL = SplitKind("temporal", lambda protocol: f"ratings split by time, {protocol.shares()}", _make)
