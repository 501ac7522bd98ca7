"""An item-based filter's votes on every item at once, from similarities that are worked out once and kept."""

from typing import NamedTuple

import numpy as np

from bench.toolkit.heap import add
from bench.toolkit.kernel import kernel
from bench.toolkit.rows import Rows
from bench.toolkit.similarity import Measure, similarities
from bench.toolkit.threads import each, spans

_MOST_KEPT = 2**27  # similarities, at 12 bytes each. The rarest items' are left out, and are quick to work out again


class _Scratch(NamedTuple):
    sums: np.ndarray
    similarity: np.ndarray
    spare: Rows  # room for one row of similarities


class _Best(NamedTuple):
    """For each item, a heap of the k most similar voters so far, the least first."""

    found: np.ndarray
    floors: np.ndarray
    weights: np.ndarray  # items x k
    places: np.ndarray  # in the user's row, negated so that they also break ties


class ItemVotes:
    def __init__(self, measure: Measure, by_item: Rows, by_user: Rows):
        """Both hold the values that are compared."""
        self.problem = measure, by_item, by_user
        self.size = len(by_item.counts)
        met = np.bincount(by_item.entry_rows(), by_user.counts[by_item.columns], self.size)
        room = np.minimum(met, self.size).astype(np.int64)
        by_count = np.argsort(-by_item.counts, kind="stable")
        room[by_count[room[by_count].cumsum() > _MOST_KEPT]] = 0
        self.kept = Rows(np.append(0, room.cumsum()), np.empty(room.sum(), np.uint32), np.empty(room.sum()))
        self.lengths = np.full(self.size, -1)  # of the kept rows
        each(lambda span: _keep(*self.problem, self.kept, self.lengths, *span, self._scratch()), spans(room + 100, 1e5))

    def of(self, votes: Rows, users: np.ndarray, k: int) -> np.ndarray:
        """Users x items: the weighted mean of the votes of the k most similar items in a user's row, or NaN."""
        out = np.empty((len(users), self.size))
        lengths = votes.counts[users]
        k = max(1, min(k, lengths.max(initial=0)))

        def fill(span: tuple[int, int]) -> None:
            heaps = np.empty((self.size, k)), np.empty((self.size, k), np.int32)
            best = _Best(np.empty(self.size, np.int32), np.empty(self.size), *heaps)
            _vote(*self.problem, self.kept, self.lengths, votes, users, out, *span, self._scratch(), best)

        each(fill, spans(lengths + 1, grain=(lengths + 1).sum() / 8.5))
        return out

    def _scratch(self) -> _Scratch:
        spare = Rows(np.zeros(1, np.int64), np.empty(self.size, np.uint32), np.empty(self.size))
        return _Scratch(self.problem[0].scratch(self.size), np.empty(self.size), spare)


@kernel(exact=True)
def _positive(measure: Measure, by_item: Rows, by_user: Rows, item: int, scratch: _Scratch, out: Rows, at: int) -> int:
    """Put an item's similarities above 0 in `out` from this place on, and return how many there are."""
    similarities(measure, by_item, item, by_user, by_item, by_user, scratch.sums, scratch.similarity)
    count = 0
    for other, similarity in enumerate(scratch.similarity):
        if similarity > 0:
            out.columns[at + count], out.values[at + count] = other, similarity
            count += 1
    return count


@kernel(exact=True)
def _keep(
    measure: Measure,
    by_item: Rows,
    by_user: Rows,
    kept: Rows,
    lengths: np.ndarray,
    first: int,
    last: int,
    scratch: _Scratch,
) -> None:
    for item in range(first, last):
        if kept.starts[item] < kept.starts[item + 1]:
            lengths[item] = _positive(measure, by_item, by_user, item, scratch, kept, kept.starts[item])


@kernel(exact=True)
def _vote(
    measure: Measure,
    by_item: Rows,
    by_user: Rows,
    kept: Rows,
    lengths: np.ndarray,
    votes: Rows,
    users: np.ndarray,
    out: np.ndarray,
    first: int,
    last: int,
    scratch: _Scratch,
    best: _Best,
) -> None:
    for row in range(first, last):
        start, end = votes.starts[users[row]], votes.starts[users[row] + 1]
        for item in range(len(best.found)):
            best.found[item] = best.floors[item] = 0
        for place in range(end - start):
            voter = np.int64(votes.columns[start + place])
            source, at, length = kept, kept.starts[voter], lengths[voter]
            if length < 0:
                source, at = scratch.spare, np.int64(0)
                length = _positive(measure, by_item, by_user, voter, scratch, source, at)
            for n in range(at, at + length):
                if source.values[n] > best.floors[source.columns[n]]:
                    _admit(best, np.int64(source.columns[n]), source.values[n], place)
        for item, found in enumerate(best.found):
            weights = weighted = 0.0
            for n in range(found):
                weights += best.weights[item, n]
                weighted += best.weights[item, n] * votes.values[start - best.places[item, n]]
            out[row, item] = weighted / weights if found else np.nan


@kernel(exact=True, inline=True)
def _admit(best: _Best, item: int, weight: float, voter: int) -> None:
    """Voters come in order, and of two that tie the earlier stays."""
    weights, places, place = best.weights[item], best.places[item], np.int32(-voter)
    best.found[item] = add(places, weights, places, best.found[item], place, weight, place)
    if best.found[item] == len(weights):
        best.floors[item] = weights[0]
