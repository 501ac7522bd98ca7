"""Rows for users or items that have no rating, from the rows of those that have."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse

from bench.toolkit.features import commonest_columns

_MOST_FEATURES = 1500  # the commonest
_ROUNDS = 8
_HALF_KNOWN = 10  # ratings


def among_all(rows: np.ndarray, is_rated: np.ndarray, others: np.ndarray | float = 0.0) -> np.ndarray:
    """A row for every code, from those of `Ratings.compact`."""
    if is_rated.all():
        return rows
    whole = np.empty((len(is_rated), rows.shape[1]), rows.dtype)
    whole[is_rated] = rows
    whole[~is_rated] = others
    return whole


def fill_unrated(
    rows: np.ndarray, counts: np.ndarray, blocks: Sequence[sparse.csr_array] = (), are_new: bool = False
) -> None:
    """In place: a typical row, plus a ridge regression on the features in which each block earns its own penalty.

    Unless they `are_new`, the unrated are taken for the tail of the rare ones.
    """
    is_unrated = counts == 0
    if not is_unrated.any():
        return
    typical_weights = _like_the_unrated(counts, are_new)
    rows[is_unrated] = typical_weights @ rows
    if not blocks:
        return
    features = sparse.hstack(blocks, format="csr")
    commonest = commonest_columns(features, _MOST_FEATURES)
    groups = np.repeat(np.arange(len(blocks)), [block.shape[1] for block in blocks])[commonest]
    features = features[:, commonest]
    effects = _ridge(features, rows, (counts / (counts + _HALF_KNOWN)).astype(np.float32), groups)
    rows[is_unrated] += features[is_unrated] @ effects - typical_weights @ features @ effects


def _like_the_unrated(counts: np.ndarray, are_new: bool) -> np.ndarray:
    """A weight for each row. A rare one is like the other rare ones, and a new one like those that get the ratings."""
    weights = counts**0.75 if are_new else (counts > 0) / np.maximum(counts, 1.0) ** 2
    return (weights / weights.sum()).astype(np.float32)


def _ridge(features: sparse.csr_array, targets: np.ndarray, weights: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """With an intercept. The penalties are MacKay's fixed point, so a group that explains nothing is shrunk away."""
    weighted, total = features.T * weights, weights.sum()
    means, target_means = weights @ features / total, weights @ targets / total
    gram = (weighted @ features).toarray().astype(float) - total * np.outer(means, means)
    products = weighted @ targets - total * np.outer(means, target_means)
    noise = (
        weights @ np.einsum("ij,ij->i", targets, targets) - total * target_means @ target_means
    ) / np.count_nonzero(weights)
    penalties = np.full(len(groups), 10.0)
    for _ in range(_ROUNDS):
        inverse = np.linalg.inv(gram + np.diag(penalties))
        effects = inverse @ products
        freedoms = np.bincount(groups, 1 - penalties * inverse.diagonal())
        squares = np.bincount(groups, np.square(effects).sum(axis=1))
        penalties = (noise * freedoms / (squares + 1e-12)).clip(0.1, 1e7)[groups]
    return effects
