"""Steps of Adam for a network. A batch touches few of the items, and only those are moved.

An item has no momentum: it takes at once the whole step that momentum would spread over the next batches.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from bench.toolkit.factors import dot
from bench.toolkit.kernel import kernel
from bench.toolkit.lanes import LANES, load, root, splat, store, table
from bench.toolkit.threads import each, thread_limit

from .network import TINY, Network
from .softmax import Slopes
from .sums import WEIGHTS, add_rows, mark_histories, spread_sums

_BETA_1, _BETA_2, _EPSILON = 0.9, 0.999, 1e-6
_CACHE_LINE = 2 * LANES


class ItemSlopes(NamedTuple):
    """A batch's slopes by item. Between batches all are zero."""

    by_units: np.ndarray
    by_vectors: np.ndarray
    by_biases: np.ndarray
    is_touched: np.ndarray

    @classmethod
    def of(cls, network: Network) -> "ItemSlopes":
        shape = network.vectors.shape
        return cls(table(*shape), table(*shape), np.zeros(shape[0], np.float32), np.zeros(shape[0], bool))

    def add(self, parts: Sequence[Slopes]) -> None:
        """Threads share out the columns, so that each cell is summed in one order however many they are."""
        width = self.by_units.shape[1]
        strip = _CACHE_LINE * -(-width // (_CACHE_LINE * thread_limit()))

        def add_columns(first: int) -> None:
            last = min(first + strip, width)
            for part in parts:
                spread_sums(part.examples, WEIGHTS, part.by_sums, self.by_units, first, last)
                add_rows(part.scored, part.by_vectors, self.by_vectors, first, last)

        each(add_columns, range(0, width, strip))
        for part in parts:
            np.add.at(self.by_biases, part.scored, part.by_biases)
            self.is_touched[part.scored] = True
            mark_histories(part.examples, self.is_touched)


class _Items(NamedTuple):
    vectors: np.ndarray
    units: np.ndarray
    biases: np.ndarray
    squares: np.ndarray  # Adam's second moments, of the vectors
    bias_squares: np.ndarray
    moved_at: np.ndarray  # the step that each item's moments are up to date with
    rank: int


class Descent:
    def __init__(self, network: Network):
        self.network, self.steps = network, 0
        self.slopes = ItemSlopes.of(network)
        self.moments = [(np.zeros_like(weights), np.zeros_like(weights)) for weights in network.layers]
        count, width = network.vectors.shape
        moments = table(count, width), np.zeros(count, np.float32), np.zeros(count, np.int32)
        self.items = _Items(network.vectors, network.units, network.biases, *moments, network.rank)

    def step(self, parts: Sequence[Slopes], size: float) -> None:
        self.steps += 1
        size *= (1 - _BETA_2**self.steps) ** 0.5
        self.slopes.add(parts)
        shares = np.array_split(np.flatnonzero(self.slopes.is_touched), thread_limit())
        each(lambda touched: _move_items(self.items, self.slopes, touched, self.steps, size), shares)

        def move_layer(n: int) -> None:
            slopes = sum(part.by_layers[n] for part in parts)
            layer = self.network.layers[n], np.asarray(slopes), *self.moments[n]
            _move_weights(*(array.ravel() for array in layer), size / (1 - _BETA_1**self.steps))

        each(move_layer, [n for n, weights in enumerate(self.network.layers) if weights.size])


@kernel
def _move_weights(weights: np.ndarray, slopes: np.ndarray, means: np.ndarray, squares: np.ndarray, size: float) -> None:
    for n in range(len(weights)):
        slope = slopes[n] + np.float32(TINY)  # or a dead unit's moments would fade to denormal numbers
        means[n] += np.float32(1 - _BETA_1) * (slope - means[n])
        squares[n] += np.float32(1 - _BETA_2) * (slope * slope - squares[n])
        if slopes[n] != 0:
            weights[n] -= np.float32(size) * means[n] / (np.sqrt(squares[n]) + np.float32(_EPSILON))


@kernel
def _move_items(items: _Items, slopes: ItemSlopes, touched: np.ndarray, step: int, size: float) -> None:
    """And clear their slopes."""
    vectors, units, biases, squares, bias_squares, moved_at, rank = items
    by_units, by_vectors, by_biases, is_touched = slopes
    for item in touched:
        fade = _BETA_2 ** float(step - moved_at[item])
        moved_at[item], is_touched[item] = step, False

        scale = splat(_normalising_scale(vectors, item, rank))
        along = splat(dot(by_units, item, units, item) / rank)
        for f in range(0, vectors.shape[1], LANES):
            slope = load(by_vectors, item, f) + scale * (load(by_units, item, f) - along * load(units, item, f))
            square = splat(fade) * load(squares, item, f) + splat(1 - _BETA_2) * slope * slope
            store(squares, item, f, square)
            store(vectors, item, f, load(vectors, item, f) - splat(size) * slope / (root(square) + splat(_EPSILON)))
            store(by_units, item, f, splat(0))
            store(by_vectors, item, f, splat(0))

        scale = splat(_normalising_scale(vectors, item, rank))
        for f in range(0, vectors.shape[1], LANES):
            store(units, item, f, scale * load(vectors, item, f))

        bias_squares[item] = fade * bias_squares[item] + (1 - _BETA_2) * by_biases[item] ** 2
        biases[item] -= size * by_biases[item] / (np.sqrt(bias_squares[item]) + _EPSILON)
        by_biases[item] = 0


@kernel(inline=True)
def _normalising_scale(vectors: np.ndarray, row: int, rank: int) -> float:
    return 1 / np.sqrt(dot(vectors, row, vectors, row) / rank + TINY)
