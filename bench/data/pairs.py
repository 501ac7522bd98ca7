"""Training and test ratings that come from files of their own."""

from dataclasses import replace

import numpy as np

from bench.core.errors import BenchError, counted
from bench.core.pairs import pair_keys
from bench.core.ratings import Ratings
from bench.data.assemble import share_ids


def pair_files(train: Ratings, test: Ratings) -> tuple[Ratings, Ratings]:
    """A training and a test set under the same codes. A rating that is in both is a leak.

    An interaction may well happen again, but no list can hold it, so it is set aside.
    """
    names = f"{train.origin.name} and {test.origin.name}"
    _check_spelling(train.user_ids, test.user_ids, names)
    _check_spelling(train.item_ids, test.item_ids, names)
    train, test = share_ids(train, test)
    seen = pair_keys(train.users, train.items, train.n_items)
    asked = pair_keys(test.users, test.items, train.n_items)
    nearest = seen[np.searchsorted(seen, asked).clip(max=len(seen) - 1)]
    leaks = np.flatnonzero(nearest == asked)
    if train.implicit and 0 < len(leaks) < len(test):
        set_aside = (*test.origin.set_aside, counted(len(leaks), "pair(s) that the training file has too"))
        return train, replace(test.subset(nearest != asked), origin=replace(test.origin, set_aside=set_aside))
    if len(leaks):
        user = str(test.user_ids[test.users[leaks[0]]])
        item = str(test.item_ids[test.items[leaks[0]]])
        raise BenchError(
            f"leak: {counted(len(leaks), 'pair(s)')} in both {names}, first user {user!r} with item {item!r}"
        )
    return train, test


def _check_spelling(train_ids: np.ndarray, test_ids: np.ndarray, names: str) -> None:
    """pandas writes 1 as 1.0 in a column with a gap, and then no id would match."""
    known = set(map(str, train_ids.tolist()))
    asked = set(map(str, test_ids.tolist()))
    if known & asked:
        return
    if both := {text.removesuffix(".0") for text in known} & {text.removesuffix(".0") for text in asked}:
        raise BenchError(f"{names} write ids differently: {min(both)} in one is {min(both)}.0 in the other")
