"""Training and test ratings that come from files of their own."""

from dataclasses import replace

import numpy as np

from bench.core.errors import BenchError, counted
from bench.core.ratings import Ratings
from bench.data.assemble import share_ids


def pair_files(train: Ratings, test: Ratings, drop_overlap: bool = False) -> tuple[Ratings, Ratings]:
    """A training and a test set under the same codes.

    A rating that is in both is a leak. An interaction may well happen again, and is then a repeat.
    """
    names = f"{train.origin.name} and {test.origin.name}"
    train, test = share_ids(train, _following(train, test))
    in_both = train.has(test.users, test.items)
    if drop_overlap:
        if in_both.all():
            raise BenchError(f"--drop-overlap leaves nothing: every test pair is in both {names}")
        return train, _without(test, in_both, "pair(s) that the training file has too")
    leaks = np.flatnonzero(_are_leaks(train, test, in_both))
    if len(leaks):
        user = str(test.user_ids[test.users[leaks[0]]])
        item = str(test.item_ids[test.items[leaks[0]]])
        raise BenchError(
            f"leak: {counted(len(leaks), 'pair(s)')} in both {names}, first user {user!r} with item {item!r}; "
            "--drop-overlap takes them out of the test"
        )
    if train.implicit:
        test = _without(test, _are_copies(train, test, in_both), "pair(s) whose last event is in both files")
    return train, test


def _following(train: Ratings, test: Ratings) -> Ratings:
    """Each file counts its rows from 1, but the test file's come later."""
    if not test.times_are_places:
        return test
    assert train.times is not None and test.times is not None
    end = train.times.max()
    log = test.log and replace(test.log, times=test.log.times + end)
    return replace(test, times=test.times + end, log=log)


def _are_leaks(train: Ratings, test: Ratings, in_both: np.ndarray) -> np.ndarray:
    """Interactions are taken for repeats, unless the test file has nothing else and nothing shows it to be later."""
    if not train.implicit:
        return in_both
    has_times = train.times is not None and test.times is not None and not test.times_are_places
    suspects = _are_copies(train, test, in_both) if has_times else in_both
    return suspects & suspects.all()


def _are_copies(train: Ratings, test: Ratings, in_both: np.ndarray) -> np.ndarray:
    """The test pairs whose latest event is the training file's own, and so is no repeat."""
    copies = np.zeros(len(test), bool)
    if train.times is not None and test.times is not None:
        copies[in_both] = test.times[in_both] == train.times[test.has(train.users, train.items)]
    return copies


def _without(test: Ratings, dropped: np.ndarray, noun: str) -> Ratings:
    if not dropped.any():
        return test
    set_aside = (*test.origin.set_aside, counted(int(dropped.sum()), noun))
    return replace(test.subset(~dropped), origin=replace(test.origin, set_aside=set_aside))
