"""A score's sums, spread over the hidden rows, so that they can be gathered by item as well as by user."""

from dataclasses import replace

import numpy as np

from bench.core.pairs import NO_ITEM, pair_keys
from bench.metrics.hits import gains
from bench.metrics.metric import Answer, Metric, Truth, UserSums


def sums_by_row(metric: Metric, truth: Truth, answer: Answer) -> UserSums:
    """A total and a count for each hidden row. A user's rows add up to that user's own."""
    if metric.needs == "predictions":
        return metric.sums(replace(truth, users=np.arange(len(truth.users))), answer)
    assert answer.lists is not None
    of_users = metric.sums(truth, answer)
    is_good = truth.values >= truth.good
    earned = _gains_of_rows(truth, answer.lists[:, : metric.cut or truth.top]) * is_good
    return UserSums(_shared_out(of_users.totals, earned, truth), _shared_out(of_users.counts, is_good, truth))


def _gains_of_rows(truth: Truth, lists: np.ndarray) -> np.ndarray:
    """More, the higher that a row's item stands in its user's list; 0 where it is not there."""
    n_items = max(int(truth.items.max()), int(lists.max(initial=0))) + 1
    hidden = pair_keys(truth.user_rows, truth.items, n_items)
    listed = np.arange(len(lists))[:, None] * n_items + lists
    rows = np.searchsorted(hidden, listed).clip(max=len(hidden) - 1)
    is_hidden = (hidden[rows] == listed) & (lists != NO_ITEM)
    found = np.zeros(len(hidden))
    found[rows[is_hidden]] = np.broadcast_to(gains(lists.shape[1]), lists.shape)[is_hidden]
    return found


def _shared_out(amounts: np.ndarray, weights: np.ndarray, truth: Truth) -> np.ndarray:
    """Each user's amount over their rows, by weight; evenly, where all of those are 0."""
    weights = np.where(truth.sum_by_user(weights)[truth.user_rows] > 0, weights, 1.0)
    return weights * (amounts / truth.sum_by_user(weights))[truth.user_rows]
