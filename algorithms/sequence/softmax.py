"""The slopes of a sampled softmax: each example's target stands against negatives that all the examples share."""

from typing import NamedTuple

import numpy as np

from .network import TO_MEANS, Layers, Network
from .sums import WEIGHTS, WINDOW, Examples, decayed_sums, mask

NEGATIVES = 512
_LARGEST_LOGIT = 40.0  # either way. Beyond it the odds would overflow, or be denormal and slow


class Negatives(NamedTuple):
    items: np.ndarray  # distinct
    log_weights: np.ndarray  # of how many items each stands for: the logQ correction


class Sampler:
    """Draws items by the root of their counts, one from each of equal strata. A small catalogue is taken whole."""

    def __init__(self, item_counts: np.ndarray):
        self.items = np.flatnonzero(item_counts)
        roots = np.sqrt(item_counts[self.items])
        self.expected = NEGATIVES * roots / max(1, roots.sum())  # draws of each
        self.bounds = np.cumsum(self.expected)[:-1]

    def draw(self, rng: np.random.Generator) -> Negatives:
        if len(self.items) <= NEGATIVES:
            return Negatives(self.items, np.zeros(len(self.items), np.float32))
        points = np.arange(NEGATIVES) + rng.random(NEGATIVES)
        drawn, times = np.unique(np.searchsorted(self.bounds, points), return_counts=True)
        return Negatives(self.items[drawn], np.log(times / self.expected[drawn]).astype(np.float32))


class Slopes(NamedTuple):
    """Of the sum of the examples' losses."""

    examples: Examples
    by_sums: np.ndarray  # a row for each example
    by_layers: Layers
    scored: np.ndarray  # the negatives and then the targets, each with a row of the next two
    by_vectors: np.ndarray
    by_biases: np.ndarray


def slopes_of(
    network: Network, examples: Examples, negatives: Negatives, kept: np.ndarray, masks_history: bool
) -> Slopes:
    """An example's loss is minus the log of its target's share of the odds. `kept` is dropout's factors."""
    count, width = len(examples.ends), network.units.shape[1]
    lengths = np.minimum(examples.ends - examples.firsts, WINDOW)
    factors = (kept.reshape(count, -1, width) * TO_MEANS[lengths - 1, :, None]).reshape(count, -1)
    sums = np.empty_like(factors)
    decayed_sums(examples, WEIGHTS, network.units, sums)
    done = network.layers.forward(sums * factors, network.rank)

    wrong, right = network.vectors[negatives.items], network.vectors[examples.targets]
    right_logits = np.einsum("ij,ij->i", done.users, right) + network.biases[examples.targets]
    odds = done.users @ wrong.T  # against the target, whose own are then 1
    odds += network.biases[negatives.items] + negatives.log_weights
    odds -= right_logits[:, None]
    np.exp(odds.clip(-_LARGEST_LOGIT, _LARGEST_LOGIT, out=odds), out=odds)
    columns = np.full(len(network.units), -1, np.int16)
    columns[negatives.items] = np.arange(len(negatives.items))
    mask(examples, masks_history, columns, odds)

    chances = 1 / (1 + odds.sum(axis=1, keepdims=True))  # of the targets
    misses = chances - 1
    by_users = chances * (odds @ wrong) + misses * right
    by_layers, by_means = network.layers.backward(done, by_users, network.rank)
    return Slopes(
        examples,
        by_sums=by_means * factors,
        by_layers=by_layers,
        scored=np.concatenate([negatives.items, examples.targets]),
        by_vectors=np.concatenate([odds.T @ (chances * done.users), misses * done.users]),
        by_biases=np.concatenate([chances[:, 0] @ odds, misses[:, 0]]),
    )
