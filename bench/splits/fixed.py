"""A training and a test file as a split, and which question they ask as far as their rows show it."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from bench.core.ratings import Ratings
from bench.splits.protocol import Protocol
from bench.splits.split import Split


def splits_of_files(protocol: Protocol, train: Ratings, test: Ratings, fold: int, repeat: int) -> Iterator[Split]:
    window = None
    if protocol.like == "temporal":
        window = float(test.event_times.min()), float(test.event_times.max())
    return protocol.sweep_of(Split(train, test, fold=fold, repeat=repeat, window=window))


def like_the_files(protocol: Protocol, train: Ratings, test: Ratings) -> Protocol:
    """With the kind of split that would have made them, if that is more than a shuffle."""
    if _lies_after(train, test):
        return replace(protocol, like="temporal")
    if not train.item_counts[test.items].any():
        return replace(protocol, like="new-items")
    if _lies_after_for_each_user(train, test):
        return replace(protocol, like="latest", last=int(np.median(test.user_counts[test.user_counts > 0])))
    return protocol


def _lies_after(train: Ratings, test: Ratings) -> bool:
    """Each file numbers its own rows, so places say nothing of how one user's lie among another's."""
    if train.times is None or test.times is None or train.times_are_places:
        return False
    return bool(test.event_times.min() >= train.times.max() and test.times.max() > train.event_times.min())


def _lies_after_for_each_user(train: Ratings, test: Ratings) -> bool:
    if train.times is None or test.times is None:
        return False
    ends = np.full(train.n_users, -np.inf)
    np.maximum.at(ends, train.users, train.times)
    users, _, _, times = test.rows()
    return bool((times >= ends[users]).all() and (np.isfinite(ends[users]) & (times > ends[users])).any())
