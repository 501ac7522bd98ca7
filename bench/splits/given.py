"""Users are split. Each test user reveals a few ratings, and the rest are hidden."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from bench.core.arrays import random_turns
from bench.core.errors import BenchError
from bench.core.ratings import Ratings
from bench.splits.protocol import Protocol, SplitKind
from bench.splits.split import Split


def _describe(protocol: Protocol) -> str:
    sweep = "/".join(str(given) if given > 0 else f"all but {-given}" for given in protocol.given)
    words = f"users split {protocol.shares()}, given {sweep}"
    return f"{words}, folded in" if protocol.fold_in else words


def _make(protocol: Protocol, ratings: Ratings, rng: np.random.Generator) -> Iterator[Split]:
    return _splits(protocol, ratings, rng, users=ratings.user_counts > 0)


def _validate(protocol: Protocol, train: Ratings, rng: np.random.Generator) -> Split:
    """Among those who can be scored, which a run's own test users cannot: they have only their given ratings."""
    return next(_splits(protocol, train, rng, users=train.user_counts > most_ratings_unscored(protocol.given)))


def _splits(protocol: Protocol, ratings: Ratings, rng: np.random.Generator, users: np.ndarray) -> Iterator[Split]:
    counts = ratings.user_counts
    # For each `given` of the sweep, how many ratings each user would reveal.
    revealed = np.array([np.full(len(counts), given) if given > 0 else counts + given for given in protocol.given])
    most_revealed = revealed.max(axis=0)
    # A user is scored only if every `given` reveals something and leaves something hidden.
    scorable = (revealed.min(axis=0) > 0) & (most_revealed < counts)
    if not scorable.any():
        raise _nothing_to_score("user", protocol, ratings)
    shuffled = rng.permutation(np.flatnonzero(users))
    for fold, (first, last) in enumerate(protocol.tested_ranges(len(shuffled), "user(s)")):
        test_users = np.zeros(len(counts), bool)
        test_users[shuffled[first:last]] = True
        if not (test_users & scorable).any():
            raise _nothing_to_score("test user", protocol, ratings)
        rows = np.flatnonzero(test_users[ratings.users])
        owners = ratings.users[rows]
        turns = random_turns(counts[test_users], rng)
        hidden = np.zeros(len(ratings), bool)
        hidden[rows] = scorable[owners] & (turns >= most_revealed[owners])
        for given, shown in zip(protocol.given, revealed, strict=True):
            seen = np.ones(len(ratings), bool)
            seen[rows] = turns < np.where(shown > 0, shown, counts)[owners]
            yield replace(Split.of(ratings, seen, hidden, fold), test_users=test_users, given=given)


def most_ratings_unscored(sweep: tuple[int, ...]) -> int:
    """A test user needs more ratings than this to be scored."""
    return max(0, *sweep) - min(0, *sweep)


def _nothing_to_score(who: str, protocol: Protocol, ratings: Ratings) -> BenchError:
    return BenchError(
        f"no {who} of {ratings.origin.name} has more than {most_ratings_unscored(protocol.given)} ratings, "
        "so there is nothing to score; lower --given, or use --split random"
    )


GIVEN = SplitKind("given", _describe, _make, options=("test_size", "folds", "given", "fold_in"), validate=_validate)
