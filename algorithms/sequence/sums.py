"""The loops of `sequence-mf` over histories and items. The dense products between them are BLAS's."""

from typing import NamedTuple

import numpy as np

from bench.toolkit.kernel import kernel
from bench.toolkit.lanes import LANES, load, load_one, splat, store

DECAYS = (0.0, 0.6, 0.9, 0.99)
WINDOW = 128  # the latest events, which are all that the sums hold
_MASKED = 512  # the latest events, whose items are no negatives

# Steps back x sums. Weights that are too small to matter are zero.
WEIGHTS = np.array(DECAYS, np.float32) ** np.arange(WINDOW, dtype=np.float32)[:, None]
WEIGHTS[WEIGHTS < 1e-3] = 0
_SHORT = int(np.count_nonzero(WEIGHTS[:, 1]))  # after which only the two slow sums are left


class Examples(NamedTuple):
    """Example n asks for targets[n] after the history items[firsts[n] : ends[n]], which is never empty."""

    items: np.ndarray
    firsts: np.ndarray
    ends: np.ndarray
    targets: np.ndarray


@kernel
def decayed_sums(examples: Examples, weights: np.ndarray, units: np.ndarray, out: np.ndarray) -> None:
    """For each example, the four sums of its history's rows of `units`, side by side."""
    items, firsts, ends, _ = examples
    width = units.shape[1]
    for row in range(len(ends)):
        latest, length = ends[row] - 1, min(ends[row] - firsts[row], WINDOW)
        for f in range(0, width, LANES):
            quick = slow = slowest = splat(0)
            for back in range(length):
                vector = load(units, items[latest - back], f)
                quick += load_one(weights, back, 1) * vector
                slow += load_one(weights, back, 2) * vector
                slowest += load_one(weights, back, 3) * vector
            store(out, row, f, load(units, items[latest], f))
            store(out, row, width + f, quick)
            store(out, row, 2 * width + f, slow)
            store(out, row, 3 * width + f, slowest)


@kernel
def spread_sums(
    examples: Examples, weights: np.ndarray, slopes: np.ndarray, out: np.ndarray, first: int, last: int
) -> None:
    """The transpose of `decayed_sums`: add the sums' slopes to their items' rows of `out`, in these columns."""
    items, firsts, ends, _ = examples
    width = out.shape[1]
    for row in range(len(ends)):
        for back in range(min(ends[row] - firsts[row], WINDOW)):
            item = items[ends[row] - 1 - back]
            slow, slowest = load_one(weights, back, 2), load_one(weights, back, 3)
            for f in range(first, last, LANES):
                slope = slow * load(slopes, row, 2 * width + f) + slowest * load(slopes, row, 3 * width + f)
                if back < _SHORT:
                    slope += load_one(weights, back, 0) * load(slopes, row, f)
                    slope += load_one(weights, back, 1) * load(slopes, row, width + f)
                store(out, item, f, load(out, item, f) + slope)


@kernel
def mark_histories(examples: Examples, is_touched: np.ndarray) -> None:
    items, firsts, ends, _ = examples
    for row in range(len(ends)):
        for event in range(max(firsts[row], ends[row] - WINDOW), ends[row]):
            is_touched[items[event]] = True


@kernel
def add_rows(rows: np.ndarray, slopes: np.ndarray, out: np.ndarray, first: int, last: int) -> None:
    """out[rows] += slopes in these columns, where a row may come twice."""
    for n in range(len(rows)):
        for f in range(first, last, LANES):
            store(out, rows[n], f, load(out, rows[n], f) + load(slopes, n, f))


@kernel
def mask(examples: Examples, masks_history: bool, columns: np.ndarray, odds: np.ndarray) -> None:
    """Clear the odds of negatives that are none. `columns` gives each item's column of them, or -1."""
    items, firsts, ends, targets = examples
    for row in range(len(ends)):
        if columns[targets[row]] >= 0:
            odds[row, columns[targets[row]]] = 0
        if masks_history:
            for event in range(max(firsts[row], ends[row] - _MASKED), ends[row]):
                if columns[items[event]] >= 0:
                    odds[row, columns[items[event]]] = 0
