"""A random share of the ratings is hidden."""

from collections.abc import Iterator

import numpy as np

from bench.core.ratings import Ratings
from bench.splits.protocol import Protocol, SplitKind
from bench.splits.split import Split


def _make(protocol: Protocol, ratings: Ratings, rng: np.random.Generator) -> Iterator[Split]:
    keys = rng.integers(0, 2**35, len(ratings)).astype(np.float64)
    for fold, (low, high) in enumerate(protocol.tested_keys(keys)):
        hidden = (low <= keys) & (keys < high)
        yield Split.of(ratings, ~hidden, hidden, fold)


RANDOM = SplitKind("random", lambda protocol: f"ratings split at random, {protocol.shares()}", _make)
