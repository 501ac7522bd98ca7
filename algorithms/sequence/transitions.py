"""How often each item comes shortly after each other one."""

from typing import NamedTuple

import numpy as np

from bench.toolkit.kernel import kernel
from bench.toolkit.pruned import Scratch, keep_largest, pruned_rows
from bench.toolkit.rows import Rows

from .histories import Histories

_LONGEST_WINDOW = 200  # events on each side. It keeps the work linear, however long a history or a basket is
_FAINTEST = 1e-6  # of the fades, since a sum must be above zero to be found again


class _Walk(NamedTuple):
    occurrences: Rows  # each item's events, with their weights
    users: np.ndarray
    starts: np.ndarray
    items: np.ndarray
    places: np.ndarray  # in half steps back, since a basket's items all stand at its middle
    weights: np.ndarray  # of each event as the one that is led to
    fades: np.ndarray  # by the half steps from one event on to another, with zero in the middle
    window: int


class Transitions:
    """What counting needs of the histories, whatever the settings."""

    def __init__(self, histories: Histories):
        # The window may cut a basket, and must not do so by the order of the ids.
        self.histories = histories = histories.shuffled(np.random.default_rng(0))
        self.shares = 1 / histories.repeats().counts
        self.places = 2 * histories.steps_back + histories.basket_sizes[histories.baskets]
        self.user_counts = np.bincount(histories.users, self.shares, histories.n_users).clip(1).astype(np.float32)
        self.item_counts = np.bincount(histories.items, self.shares, histories.n_items).clip(1).astype(np.float32)
        by_event = Rows(np.arange(len(histories) + 1), histories.items, self.shares)
        self.occurrences = by_event.transposed(histories.n_items)

    def strongest(self, k: int, reach: float, backward: float, activity: float, damping: float) -> Rows:
        """The k largest entries in each row of T d^-damping. SequenceKNN says what T is."""
        histories = self.histories
        window = window_of(reach)
        weights = self.shares * (self.user_counts**-activity)[histories.users]
        weights *= (self.item_counts**-damping)[histories.items]
        fades = _fades(reach, backward, 2 * (window + int(histories.basket_sizes.max(initial=0))))
        walk = _Walk(
            self.occurrences, histories.users, histories.starts, histories.items, self.places, weights, fades, window
        )
        return pruned_rows(_fill, walk, work=2 * window * self.occurrences.counts, k=k)


def window_of(reach: float) -> int:
    """The steps after which about a tenth of the weight is left."""
    return round(2.2 / max(1 - reach, 2.2 / _LONGEST_WINDOW))


def _fades(reach: float, backward: float, most_half_steps: int) -> np.ndarray:
    half_steps = np.arange(-most_half_steps, most_half_steps + 1)
    directions = np.interp(half_steps, [-1, 1], [backward, 1])
    return (directions * reach ** (abs(half_steps) / 2)).clip(_FAINTEST).astype(np.float32)


@kernel
def _fill(walk: _Walk, out: Rows, counts: np.ndarray, first: int, last: int, scratch: Scratch) -> None:
    occurrences, users, starts, items, places, weights, fades, window = walk
    sums, met = scratch.sums, scratch.met
    for item in range(first, last):
        count = 0
        sums[item] = 1  # so that it is never met
        for n in range(occurrences.starts[item], occurrences.starts[item + 1]):
            event, share = np.int64(occurrences.columns[n]), occurrences.values[n]
            user, middle = users[event], len(fades) // 2 + places[event]
            for other in range(max(starts[user], event - window), min(starts[user + 1], event + window + 1)):
                column = met[count] = items[other]
                count += sums[column] == 0
                sums[column] += share * weights[other] * fades[middle - places[other]]
        sums[item] = 0
        counts[item] = keep_largest(count, out, item, scratch)
