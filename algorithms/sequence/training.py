"""Train a network on batches of random events, each to be told from the events before it."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from bench import Ratings
from bench.toolkit.threads import each, one_blas_thread

from .descent import Descent
from .histories import Histories
from .network import Network
from .softmax import NEGATIVES, Sampler, Slopes, slopes_of
from .sums import DECAYS, WINDOW, Examples

_PART = 512  # the examples that share their negatives, and a thread
_LARGEST_BATCH, _SMALLEST_BATCH, _FEWEST_BATCHES = 2 * _PART, 64, 32  # the last in an epoch
_DROPOUT_STARTS = 2**18  # a part's dropout is a stretch of one long draw, from any of this many places
_OVERHEAD = 400  # of an example, for each of a vector's numbers


class Design(NamedTuple):
    rank: int
    hidden: int
    dropout: float
    ahead: float
    step: float

    def cost(self, n_items: int, mean_length: float) -> float:
        """Of one example, in multiplications of the forward pass. The rest of its work is given as their equal."""
        products = len(DECAYS) * (self.rank + self.hidden) + self.hidden + NEGATIVES
        lookup = np.interp(n_items, [4000, 30_000, 200_000], [5, 11, 25])  # large tables miss the cache
        return self.rank * (products + _OVERHEAD + float(lookup) * min(mean_length, WINDOW))


class Training:
    """`has_repeats` says that a user's own items may come again. Otherwise they are neither targets nor negatives."""

    def __init__(self, histories: Histories, design: Design, has_repeats: bool, seed: int):
        self.histories, self.design, self.has_repeats = histories, design, has_repeats
        self.rng = np.random.default_rng(seed)
        self.targets = self._targets(histories)
        self.epoch_size = len(self.targets)
        self.batch_size = int(np.clip(self.epoch_size // _FEWEST_BATCHES, _SMALLEST_BATCH, _LARGEST_BATCH))
        self.examples_done = 0

        item_counts = np.bincount(histories.items, minlength=histories.n_items)
        self.network = Network(item_counts, design.rank, design.hidden, self.rng)
        self.descent, self.sampler = Descent(self.network), Sampler(item_counts)
        self.inputs = len(self.network.layers.direct)
        is_kept = self.rng.random(_DROPOUT_STARTS + _PART * self.inputs) >= design.dropout
        self.kept = (is_kept / (1 - design.dropout)).astype(np.float32)
        self.part_rngs = self.rng.spawn(_LARGEST_BATCH // _PART)
        self.batches = self._batches()

    @classmethod
    def on(cls, ratings: Ratings, design: Design, seed: int) -> "Training":
        return cls(Histories.of(ratings, ratings.least_hit), design, ratings.question.has_repeats, seed)

    def run_until(self, epochs: float, cools: bool = False) -> None:
        """Go on until this many are done in all. If it `cools`, the step falls to zero over the second half."""
        wanted = epochs * self.epoch_size
        with one_blas_thread():
            while self.examples_done < wanted:
                share = min(1, 2 * (1 - self.examples_done / wanted)) if cools else 1
                self._learn(*next(self.batches), share * self.design.step)

    def _learn(self, items: np.ndarray, events: np.ndarray, step: float) -> None:
        parts: dict[int, Slopes] = {}

        def find_slopes(n: int) -> None:
            rng, own = self.part_rngs[n], events[n * _PART : (n + 1) * _PART]
            kept = self.kept[rng.integers(_DROPOUT_STARTS) :][: len(own) * self.inputs]
            examples = self._examples(items, own, rng)
            parts[n] = slopes_of(self.network, examples, self.sampler.draw(rng), kept, not self.has_repeats)

        numbers = range(-(-len(events) // _PART))
        each(find_slopes, numbers)
        self.descent.step([parts[n] for n in numbers], step)
        self.examples_done += len(events)

    def _examples(self, items: np.ndarray, events: np.ndarray, rng: np.random.Generator) -> Examples:
        """A history ends some events short of its target: `ahead` of them on average."""
        firsts = self.histories.starts[self.histories.users[events]]
        skipped = rng.geometric(1 / (1 + self.design.ahead), len(events)) - 1
        return Examples(items, firsts, np.maximum(events - skipped, firsts + 1), items[events])

    def _batches(self) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """The items in an epoch's order, and a batch of the places of its targets."""
        while True:
            histories = self.histories.shuffled(self.rng)
            targets = self.rng.permutation(self.targets if histories is self.histories else self._targets(histories))
            for events in np.array_split(targets, -(-len(targets) // self.batch_size)):
                yield histories.items, events

    def _targets(self, histories: Histories) -> np.ndarray:
        is_target = np.ones(len(histories), bool) if self.has_repeats else histories.repeats().is_first
        is_target[histories.starts[:-1][np.diff(histories.starts) > 0]] = False  # nothing comes before these
        return np.flatnonzero(is_target)
