"""Whole items are hidden, so that only their features can say anything about them."""

from collections.abc import Iterator

import numpy as np

from bench.core.ratings import Ratings
from bench.splits.protocol import Protocol, SplitKind
from bench.splits.split import Split


def _make(protocol: Protocol, ratings: Ratings, rng: np.random.Generator) -> Iterator[Split]:
    shuffled = rng.permutation(np.flatnonzero(ratings.item_counts))
    for fold, (first, last) in enumerate(protocol.tested_ranges(len(shuffled), "item(s)")):
        hidden = np.isin(ratings.items, shuffled[first:last])
        yield Split.of(ratings, ~hidden, hidden, fold)


NEW_ITEMS = SplitKind(
    "new-items",
    lambda protocol: f"whole items split, {protocol.shares()}",
    _make,
    samples_items=True,
    unseen_items="only",
)
