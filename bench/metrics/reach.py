"""Which items the lists hold, hits or not. These describe a model and cannot judge it: random lists reach furthest."""

from collections.abc import Callable

import numpy as np

from bench.core.pairs import NO_ITEM
from bench.metrics.metric import Metric, Truth, UserSums

_HEAD = 0.2  # the most popular items, as a share of those with a training row


def _catalogue_coverage(truth: Truth, lists: np.ndarray) -> UserSums:
    return _of_all_lists(truth, lists, lambda times_listed: np.count_nonzero(times_listed) / len(times_listed))


def _gini(truth: Truth, lists: np.ndarray) -> UserSums:
    def gini(times_listed: np.ndarray) -> float:
        count = len(times_listed)
        weights = 2 * np.arange(1, count + 1) - count - 1
        return float(weights @ np.sort(times_listed) / (count * max(1, times_listed.sum())))

    return _of_all_lists(truth, lists, gini)


def _of_all_lists(truth: Truth, lists: np.ndarray, figure_of: Callable[[np.ndarray], float]) -> UserSums:
    """Every user has the figure of all the lists together, from how often each item of the catalogue is listed."""
    if truth.item_counts is None:
        return _unknown(lists)
    listed = np.bincount(lists[lists != NO_ITEM])
    times_listed = np.zeros(truth.catalogue_size or len(truth.item_counts), np.int64)
    times_listed[: np.count_nonzero(listed)] = listed[listed > 0]
    return UserSums(np.full(len(lists), figure_of(times_listed)), np.ones(len(lists), np.int64))


def _mean_popularity(truth: Truth, lists: np.ndarray) -> UserSums:
    if truth.item_counts is None:
        return _unknown(lists)
    is_listed = lists != NO_ITEM
    return UserSums((truth.item_counts[lists] * is_listed).sum(axis=1), is_listed.sum(axis=1))


def _novelty(truth: Truth, lists: np.ndarray) -> UserSums:
    """An item that nobody has had counts as if one user had."""
    if truth.item_counts is None or not truth.training_users:
        return _unknown(lists)
    return _mean_of_each_list(lists, -np.log2(np.maximum(truth.item_counts, 1) / truth.training_users))


def _tail_share(truth: Truth, lists: np.ndarray) -> UserSums:
    """Items that are as popular as the last of the head belong to it."""
    if truth.item_counts is None:
        return _unknown(lists)
    counts = np.sort(truth.item_counts[truth.item_counts > 0])[::-1]
    return _mean_of_each_list(lists, truth.item_counts < counts[int(np.ceil(_HEAD * len(counts))) - 1])


def _diversity(truth: Truth, lists: np.ndarray) -> UserSums:
    """Over the listed items that have features. The cosines of all pairs add up to the length of one sum, squared."""
    from scipy.sparse import csr_array

    if (vectors := truth.item_vectors) is None:
        return _unknown(lists)
    rows, places = np.nonzero((lists != NO_ITEM) & (np.diff(vectors.indptr) > 0)[lists])
    listed = csr_array((np.ones(len(rows)), (rows, lists[rows, places])), shape=(len(lists), vectors.shape[0]))
    sizes = np.bincount(rows, minlength=len(lists))
    cosines = ((listed @ vectors).power(2).sum(axis=1) - sizes) / np.maximum(sizes * (sizes - 1), 1)
    return UserSums((1 - cosines) * (sizes > 1), (sizes > 1).astype(np.int64))


def _mean_of_each_list(lists: np.ndarray, of_items: np.ndarray) -> UserSums:
    is_listed = lists != NO_ITEM
    lengths = is_listed.sum(axis=1)
    return UserSums((of_items[lists] * is_listed).sum(axis=1) / np.maximum(lengths, 1), (lengths > 0).astype(np.int64))


def _unknown(lists: np.ndarray) -> UserSums:
    """The run had no features, or its folder is of a format that did not hold what is needed."""
    return UserSums(np.zeros(len(lists)), np.zeros(len(lists), np.int64))


def _describing(name: str, label: str, sums: Callable[[Truth, np.ndarray], UserSums], meaning: str) -> Metric:
    lower_is_better = name in ("mean_popularity", "gini")
    return Metric(name, label, "lists", lower_is_better, sums, judges=False, meaning=meaning)


CATALOGUE_COVERAGE = _describing(
    "catalogue_coverage", "Catalogue", _catalogue_coverage, "The share of the {item}s that are on anybody's list."
)
MEAN_POPULARITY = _describing(
    "mean_popularity", "Popularity", _mean_popularity, "How many {user}s had had a listed {item}, on average."
)
NOVELTY = _describing(
    "novelty", "Novelty", _novelty, "How rare the listed {item}s are: 1 more for each halving of their {user}s."
)
GINI = _describing(
    "gini", "Gini", _gini, "0 where all {item}s are listed equally often, and near 1 where all get the same few."
)
TAIL_SHARE = _describing(
    "tail_share", "Tail share", _tail_share, "The share of a list that is not among the most popular fifth of {item}s."
)
DIVERSITY = _describing(
    "diversity", "Diversity", _diversity, "How unlike each other a list's {item}s are by their features, from 0."
)
