"""A share of each user's ratings is hidden at random, or each user's latest ones."""

from collections.abc import Iterator

import numpy as np

from bench.core.arrays import offsets, random_turns
from bench.core.errors import BenchError, counted
from bench.core.ratings import Ratings
from bench.splits.protocol import Protocol, SplitKind
from bench.splits.split import Split
from bench.splits.temporal import times_of


def _at_random(protocol: Protocol, ratings: Ratings, rng: np.random.Generator) -> Iterator[Split]:
    """A user always keeps a rating. Shares are rounded up or down at random, so that they hold on average."""
    counts = ratings.user_counts
    turns = random_turns(counts, rng)
    if protocol.folds == 1:
        hidden_counts = np.minimum(np.floor(protocol.test_size * counts + rng.random(len(counts))), counts - 1)
        folds = np.where(turns < hidden_counts[ratings.users], 0, -1)
    else:
        folds = (turns + rng.integers(protocol.folds, size=len(counts))[ratings.users]) % protocol.folds
        folds[counts[ratings.users] == 1] = -1
    for fold in range(protocol.folds):
        yield _split(ratings, folds == fold, fold, least=1)


def _latest(protocol: Protocol, ratings: Ratings, rng: np.random.Generator) -> Iterator[Split]:
    """Ratings of one moment fall in a random order."""
    times, counts = times_of(ratings, "latest"), ratings.user_counts
    order = np.lexsort((random_turns(counts, rng), times, ratings.users))
    from_end = offsets(counts)[1:][ratings.users] - np.arange(len(ratings))
    hidden = np.zeros(len(ratings), bool)
    hidden[order] = (from_end <= protocol.last) & (counts[ratings.users] > protocol.last)
    yield _split(ratings, hidden, fold=0, least=protocol.last)


def _split(ratings: Ratings, hidden: np.ndarray, fold: int, least: int) -> Split:
    if not hidden.any():
        raise BenchError(
            f"too few users of {ratings.origin.name} have more than {counted(least, f'{ratings.noun}(s)')}, "
            "so there is nothing to score; try --split random"
        )
    return Split.of(ratings, ~hidden, hidden, fold)


PER_USER = SplitKind("per-user", lambda protocol: f"each user's rows split at random, {protocol.shares()}", _at_random)
LATEST = SplitKind("latest", lambda protocol: f"each user's latest {protocol.last} hidden", _latest, options=("last",))
