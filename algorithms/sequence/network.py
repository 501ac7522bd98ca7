"""The weights of `sequence-mf`: from a history's sums to scores, and from the scores' slopes back again."""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array, hstack

from bench.toolkit.factors import as_table
from bench.toolkit.sparse import rows_of, scaled, times_dense

from .histories import Histories
from .sums import DECAYS, WEIGHTS, WINDOW

TINY = 1e-12  # added to a mean square, so that a vector of zeros stays one
_FIRST_SPREAD = 0.02
# By a history's length less one: what makes each of its sums a weighted mean.
TO_MEANS = 1 / np.cumsum(WEIGHTS, axis=0)


def profiles_of(histories: Histories) -> csr_array:
    """Users x (sums x items): the weights of each user's four means, side by side."""
    to_means = TO_MEANS[np.diff(histories.starts).clip(1, WINDOW) - 1]
    blocks = [scaled(histories.decayed(np.trim_zeros(WEIGHTS[:, n])), to_means[:, n]) for n in range(len(DECAYS))]
    return hstack(blocks, format="csr")


def blocks_of(profiles: csr_array) -> list[csr_array]:
    """Users x items, for each of the means."""
    n_items = profiles.shape[1] // len(DECAYS)
    return [profiles[:, n * n_items : (n + 1) * n_items] for n in range(len(DECAYS))]


class Pass(NamedTuple):
    """What a forward pass leaves for the backward one. Each has a row for each history."""

    means: np.ndarray
    hidden: np.ndarray
    scales: np.ndarray  # by which the users' vectors were normalised
    users: np.ndarray


class Layers(NamedTuple):
    """users = normalised(means direct + relu(means inward) outward). Without a hidden layer two of them are empty."""

    direct: np.ndarray
    inward: np.ndarray
    outward: np.ndarray

    def forward(self, means: np.ndarray, rank: int) -> Pass:
        hidden = np.maximum(means @ self.inward, 0)
        users = means @ self.direct
        if hidden.size:
            users += hidden @ self.outward
        scales = _normalising_scales(users, rank)
        return Pass(means, hidden, scales, users * scales)

    def backward(self, done: Pass, by_users: np.ndarray, rank: int) -> tuple["Layers", np.ndarray]:
        """From the loss's slopes by the users' vectors, those by these weights and by the means."""
        along = np.einsum("ij,ij->i", by_users, done.users)[:, None] / rank
        by_raw = done.scales * (by_users - along * done.users)
        by_hidden = by_raw @ self.outward.T
        by_hidden *= done.hidden > 0
        by_means = by_raw @ self.direct.T
        if by_hidden.size:
            by_means += by_hidden @ self.inward.T
        return Layers(done.means.T @ by_raw, done.means.T @ by_hidden, done.hidden.T @ by_raw), by_means


class Network:
    """A scorer of `profiles_of`. Its tables are padded with columns of zeros, which training leaves at zero."""

    def __init__(self, item_counts: np.ndarray, rank: int, hidden: int, rng: np.random.Generator):
        """It starts as the items' popularity, with a leaning to those whose vectors are like the history's."""
        self.rank = rank
        self.vectors = as_table(rng.normal(0, _FIRST_SPREAD, (len(item_counts), rank)) * (item_counts > 0)[:, None])
        self.units = as_table(self.vectors * _normalising_scales(self.vectors, rank))
        self.biases = np.log((item_counts + 0.1) / (item_counts.mean() + 0.1)).astype(np.float32)

        is_real = np.arange(self.vectors.shape[1]) < rank
        is_input = np.tile(is_real, len(DECAYS))
        mean_of_means = np.tile(np.diag(is_real), (len(DECAYS), 1)) / len(DECAYS)
        self.layers = Layers(
            direct=mean_of_means.astype(np.float32) + _random_weights(is_input, is_real, 0.3, rng),
            inward=_random_weights(is_input, np.ones(hidden), 1, rng),
            outward=_random_weights(np.ones(hidden), is_real, 0.3, rng),
        )

    def __call__(self, profiles: csr_array) -> np.ndarray:
        """Each item's chance of being the next."""
        odds = self.user_vectors(profiles) @ self.vectors.T
        odds += self.biases
        odds -= odds.max(axis=1, keepdims=True)
        np.exp(odds, out=odds)
        odds /= odds.sum(axis=1, keepdims=True)
        return odds

    def user_vectors(self, profiles: csr_array) -> np.ndarray:
        means = np.hstack([times_dense(rows_of(block), self.units) for block in blocks_of(profiles)])
        return self.layers.forward(means, self.rank).users


def _normalising_scales(vectors: np.ndarray, rank: int) -> np.ndarray:
    """A column of the factors that give each row a mean square of 1."""
    return 1 / np.sqrt(np.einsum("ij,ij->i", vectors, vectors)[:, None] / rank + TINY)


def _random_weights(has_input: np.ndarray, has_output: np.ndarray, gain: float, rng: np.random.Generator) -> np.ndarray:
    spreads = gain / np.sqrt(max(1, has_input.sum())) * np.outer(has_input, has_output)
    return rng.normal(0, spreads).astype(np.float32)
