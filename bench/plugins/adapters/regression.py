"""Ratings as a table for any regressor: the features, and biases that have not seen the row's own rating."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from bench.core.ratings import Ratings
from bench.toolkit.biases import Biases
from bench.toolkit.features import commonest_columns, feature_matrix

_FOLDS, _DAMPING = 5, 3
_MOST_FEATURES = 100  # on each side, the commonest


@dataclass(frozen=True)
class Design:
    """A row for each user and for each item: its bias, the logarithm of its count, and its features."""

    users: np.ndarray
    items: np.ndarray

    @classmethod
    def of(cls, ratings: Ratings, features: tuple[np.ndarray, np.ndarray]) -> "Design":
        biases = Biases.fit(ratings, _DAMPING, _DAMPING)
        users = np.column_stack([biases.user, np.log1p(ratings.user_counts), features[0]])
        items = np.column_stack([biases.item, np.log1p(ratings.item_counts), features[1]])
        return cls(users.astype(np.float32), items.astype(np.float32))

    def rows(self, users: np.ndarray, items: np.ndarray) -> np.ndarray:
        of_users, of_items = self.users[users], self.items[items]
        return np.column_stack([of_users[:, 0] + of_items[:, 0], of_users, of_items])


def training_table(train: Ratings, seed: int) -> tuple[np.ndarray, np.ndarray, Design]:
    """The rows, their targets, and the design for predictions.

    A bias that had seen a rating would give it away, and the regressor would trust it too far.
    """
    rng = np.random.default_rng(seed)
    features = dense_features(train)
    new_shares = _new_shares(train, seed)
    if train.implicit:
        train = _with_zeros(train, rng)
    folds = _folds(train.compact(), new_shares, rng)
    rows, targets = [], []
    for fold in range(_FOLDS):
        held = train.subset(folds == fold)
        rows.append(Design.of(train.subset(folds != fold), features).rows(held.users, held.items))
        targets.append(held.values)
    return np.vstack(rows), np.concatenate(targets), Design.of(train, features)


def dense_features(train: Ratings) -> tuple[np.ndarray, np.ndarray]:
    return _dense(train.user_features, train.user_counts > 0), _dense(train.item_features, train.item_counts > 0)


def _dense(features: Any, is_rated: np.ndarray) -> np.ndarray:
    if features is None:
        return np.empty((len(is_rated), 0), np.float32)
    matrix = feature_matrix(features, basis=is_rated)
    return matrix[:, commonest_columns(matrix[is_rated], _MOST_FEATURES)].toarray()


def _new_shares(train: Ratings, seed: int) -> tuple[float, float]:
    """The shares of the pairs to be asked whose user is new, and whose item is, as a validation slice has them."""
    if not (train.question.split == "new-items" or train.question.is_about_the_future):
        return 0.0, 0.0
    validation = train.compact().validation(seed)
    rest, hidden = validation.train, validation.hidden
    new_users = np.count_nonzero(rest.user_counts[hidden.users] == 0)
    new_items = np.count_nonzero(rest.item_counts[hidden.items] == 0)
    return new_users / max(1, len(hidden)), new_items / max(1, len(hidden))


def _folds(rated: Ratings, new_shares: tuple[float, float], rng: np.random.Generator) -> np.ndarray:
    """Those shares of the users and of the items lie whole in one fold, so that the regressor meets new ones too."""
    folds = rng.permutation(len(rated)) % _FOLDS
    for codes, count, share in zip((rated.users, rated.items), (rated.n_users, rated.n_items), new_shares, strict=True):
        is_whole = rng.random(count) < share
        folds = np.where(is_whole[codes], rng.permutation(count)[codes] % _FOLDS, folds)
    return folds


def _with_zeros(train: Ratings, rng: np.random.Generator) -> Ratings:
    """Interactions alone leave nothing to tell apart. Each is a 1, and its user gets a 0 for a random other item."""
    drawn = rng.choice(np.flatnonzero(train.item_counts), len(train))
    is_free = ~train.has(train.users, drawn)
    users, items = np.append(train.users, train.users[is_free]), np.append(train.items, drawn[is_free])
    values = np.append(np.ones(len(train)), np.zeros(is_free.sum()))
    return replace(train, users=users, items=items, values=values, times=None, log=None)
