"""Which items the lists hold, hits or not. These describe a model and cannot judge it: random lists reach furthest."""

import numpy as np

from bench.core.pairs import NO_ITEM
from bench.metrics.metric import Metric, Truth, UserSums


def _catalogue_coverage(truth: Truth, lists: np.ndarray) -> UserSums:
    """Every user has the share that all the lists cover together."""
    if truth.item_counts is None:
        return _unknown(lists)
    share = np.count_nonzero(np.bincount(lists[lists != NO_ITEM])) / (truth.catalogue_size or len(truth.item_counts))
    return UserSums(np.full(len(lists), share), np.ones(len(lists), np.int64))


def _mean_popularity(truth: Truth, lists: np.ndarray) -> UserSums:
    if truth.item_counts is None:
        return _unknown(lists)
    is_listed = lists != NO_ITEM
    return UserSums((truth.item_counts[lists] * is_listed).sum(axis=1), is_listed.sum(axis=1))


def _unknown(lists: np.ndarray) -> UserSums:
    """A folder of format 1 does not hold the catalogue."""
    return UserSums(np.zeros(len(lists)), np.zeros(len(lists), np.int64))


CATALOGUE_COVERAGE = Metric("catalogue_coverage", "Catalogue", "lists", False, _catalogue_coverage, judges=False)
MEAN_POPULARITY = Metric("mean_popularity", "Popularity", "lists", True, _mean_popularity, judges=False)
