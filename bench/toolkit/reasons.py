"""Which of a user's own items did most to put an item on their list."""

from collections.abc import Callable

import numpy as np
from scipy.sparse import csr_array

from bench.core.pairs import NO_ITEM
from bench.toolkit.lists import CELLS_FOR_SCORES, FLAT


def strongest_voters(
    profiles: csr_array, items: np.ndarray, votes_of: Callable[[np.ndarray], np.ndarray]
) -> np.ndarray:
    """For each of a row's `items`, the other item of its profile whose weight x vote is highest, if any is positive.

    `votes_of` gives, for each of some items, the scores of a user who has that one alone. It is asked once for each.
    """
    by_item = profiles.tocsc()
    voters = np.flatnonzero(np.diff(by_item.indptr)).astype(np.int32)
    reasons, strengths = np.full(items.shape, NO_ITEM), np.full(items.shape, FLAT)
    step = max(1, CELLS_FOR_SCORES // profiles.shape[1])
    for block in (voters[first : first + step] for first in range(0, len(voters), step)):
        for voter, votes in zip(block, votes_of(block), strict=True):
            entries = slice(by_item.indptr[voter], by_item.indptr[voter + 1])
            rows, weights = by_item.indices[entries], by_item.data[entries].clip(0)
            parts = weights[:, None] * votes[items[rows]]
            is_stronger = (parts > strengths[rows]) & (items[rows] != voter)
            strengths[rows] = np.where(is_stronger, parts, strengths[rows])
            reasons[rows] = np.where(is_stronger, voter, reasons[rows])
    return reasons


def themselves_where_had(had: csr_array, items: np.ndarray, otherwise: np.ndarray | int = NO_ITEM) -> np.ndarray:
    """For a model that favours repeats: the reason for an item in a row of `had` is that item."""
    rows = np.repeat(np.arange(len(items)), items.shape[1])
    return np.where(had[rows, items.ravel()].reshape(items.shape) > 0, items, otherwise)
