"""A share of each user's ratings is hidden at random, or each user's latest ones."""

from collections.abc import Iterator

import numpy as np

from bench.core.arrays import offsets, random_turns
from bench.core.errors import BenchError, counted
from bench.core.events import Events
from bench.core.ratings import Ratings
from bench.splits.protocol import Protocol, SplitKind
from bench.splits.split import Split, Tally
from bench.splits.temporal import check_order


def _at_random(protocol: Protocol, ratings: Ratings, rng: np.random.Generator) -> Iterator[Split]:
    """A user always keeps a rating. Shares are rounded up or down at random, so that they hold on average."""
    has_rows = ratings.user_counts > 0  # nothing is drawn for the others
    counts = ratings.user_counts[has_rows]
    turns = random_turns(counts, rng)
    if protocol.folds == 1:
        hidden_counts = np.minimum(np.floor(protocol.test_size * counts + rng.random(len(counts))), counts - 1)
        folds = np.where(turns < np.repeat(hidden_counts, counts), 0, -1)
    else:
        folds = (turns + np.repeat(rng.integers(protocol.folds, size=len(counts)), counts)) % protocol.folds
        folds[np.repeat(counts == 1, counts)] = -1
    for fold in range(protocol.folds):
        hidden = folds == fold
        _check_some(hidden, ratings, least=1)
        yield Split.of(ratings, ~hidden, hidden, fold)


def _latest(protocol: Protocol, ratings: Ratings, rng: np.random.Generator) -> Iterator[Split]:
    check_order(ratings, "latest")
    events = ratings.events
    assert events is not None
    counts = np.bincount(events.users, minlength=ratings.n_users)
    ends = offsets(counts)[1:][counts > protocol.last]
    hidden = np.zeros(len(events), bool)
    for back in range(1, protocol.last + 1) if len(ends) else ():
        hidden[ends - back] = True
    _check_some(hidden, ratings, least=protocol.last)
    tied_users = 0 if ratings.ordered else _draw_among_ties(events, hidden, ends - protocol.last, rng)
    train = ratings.subset_of_events(~hidden).with_own_scale()
    yield Split(train, ratings.subset_of_events(hidden), tally=Tally(tied_users=tied_users))


def _draw_among_ties(events: Events, hidden: np.ndarray, firsts: np.ndarray, rng: np.random.Generator) -> int:
    """Where a user's first hidden event shares its moment with a shown one, draw anew which of that moment are hidden.

    Returns the number of such users.
    """
    firsts = firsts[events.times[firsts] == events.times[firsts - 1]]
    moments = np.full(events.users[-1] + 1, np.nan)
    moments[events.users[firsts]] = events.times[firsts]
    tied = np.flatnonzero(events.times == moments[events.users])
    groups = np.searchsorted(events.users[firsts], events.users[tied])
    hidden[tied] = random_turns(np.bincount(groups), rng) < np.bincount(groups, hidden[tied])[groups]
    return len(firsts)


def _check_some(hidden: np.ndarray, ratings: Ratings, least: int) -> None:
    if not hidden.any():
        raise BenchError(
            f"too few users of {ratings.origin.name} have more than {counted(least, f'{ratings.noun}(s)')}, "
            "so there is nothing to score; try --split random"
        )


PER_USER = SplitKind("per-user", lambda protocol: f"each user's rows split at random, {protocol.shares()}", _at_random)
LATEST = SplitKind(
    "latest", lambda protocol: f"each user's latest {protocol.last} hidden", _latest, ("last",), cuts_events=True
)
