"""The best items of each row of scores."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from bench.core.pairs import NO_ITEM
from bench.toolkit.kernel import kernel
from bench.toolkit.rows import Rows
from bench.toolkit.threads import each

_BLOCK_CELLS = 2**22
_CHUNK = 128  # scores that are tested at once; nearly every chunk has none that is high enough
_CELLS_PER_TASK = 2**19


class Lists(NamedTuple):
    items: np.ndarray  # users x top
    scores: np.ndarray
    unscored: np.ndarray  # for each user, how many of the items that they have not seen had NaN or minus infinity


def top_lists(
    scores_of: Callable[[np.ndarray], np.ndarray],
    users: np.ndarray,
    seen: Rows,
    n_items: int,
    top: int,
    seed: int = 0,
    block_cells: int = _BLOCK_CELLS,
) -> Lists:
    """Of the items that are not in a user's row of `seen`, asking for the scores of a block of users at a time.

    Unscored items rank last. Ties fall by a hash of the seed, the user and the item: no algorithm gains from the
    order of the ids, and a list does not depend on who else has one.
    """
    shape = len(users), min(top, n_items)
    lists = Lists(np.full(shape, NO_ITEM, np.int32), np.full(shape, np.nan), np.zeros(len(users), np.int64))
    step = max(1, block_cells // n_items)
    for first in range(0, len(users), step):
        block = slice(first, first + step)
        _select_block(scores_of(users[block]), users[block], seen, seed, Lists(*(part[block] for part in lists)))
    return lists


def _select_block(scores: np.ndarray, users: np.ndarray, seen: Rows, seed: int, out: Lists) -> None:
    if scores.strides[0] == 0:  # one row that was broadcast
        scores = scores[:1]
    scores = np.ascontiguousarray(scores, np.float32 if scores.dtype == np.float32 else np.float64).view()
    scores.setflags(write=False)  # so that one compiled kernel serves
    problem = scores, users.astype(np.int64), seen.starts, seen.columns, np.uint64(seed)
    step = max(1, _CELLS_PER_TASK // scores.shape[1])

    def select(first: int) -> None:
        ties, floor = np.empty(out.items.shape[1], np.uint64), np.empty(1, scores.dtype)
        _select(*problem, first, min(first + step, len(users)), out, ties, floor)

    each(select, range(0, len(users), step))


@kernel(exact=True)
def _select(
    scores: np.ndarray,
    users: np.ndarray,
    starts: np.ndarray,
    seen_items: np.ndarray,
    seed: int,
    first: int,
    last: int,
    out: Lists,
    ties: np.ndarray,
    floor: np.ndarray,
) -> None:
    """`floor` holds the lowest score in a full list, in the scores' own type so that chunks are tested in vectors."""
    top = len(ties)
    for row in range(first, last):
        user = users[row]
        line, seen = scores[min(row, len(scores) - 1)], seen_items[starts[user] : starts[user + 1]]
        items, best = out.items[row], out.scores[row]
        salt = _mixed(_mixed(seed) + np.uint64(user))
        found = scored = passed = 0
        floor[0] = -np.inf
        lowest = floor[0]
        for start in range(0, len(line), _CHUNK):
            chunk, least = line[start : start + _CHUNK], floor[0]
            high, finite = np.int32(0), np.int32(0)
            for n in range(len(chunk)):
                high = np.int32(high + np.int32(chunk[n] >= least))
                finite = np.int32(finite + np.int32(chunk[n] > lowest))
            scored += int(finite)
            if not high and least > lowest:
                continue
            for n in range(len(chunk)):
                if chunk[n] < floor[0] or (floor[0] > lowest and not chunk[n] > lowest):
                    continue
                score, item = chunk[n] if chunk[n] > lowest else lowest, start + n
                tie = _mixed(salt + np.uint64(item))
                if found == top and score == floor[0] and tie < ties[0]:
                    continue
                while passed < len(seen) and seen[passed] < item:
                    passed += 1
                if passed < len(seen) and seen[passed] == item:
                    continue
                if found < top:
                    _rise(items, best, ties, found, item, score, tie)
                    found += 1
                else:
                    _sink(items, best, ties, top, item, score, tie)
                if found == top:
                    floor[0] = best[0]
        for size in range(found - 1, 0, -1):  # the heap's worst goes to its end
            item, score, tie = items[size], best[size], ties[size]
            items[size], best[size] = items[0], best[0]
            _sink(items, best, ties, size, item, score, tie)
        for item in seen:
            scored -= line[item] > lowest
        out.unscored[row] = len(line) - len(seen) - scored


@kernel(exact=True, inline=True)
def _mixed(bits: np.uint64) -> np.uint64:
    """SplitMix64's last step."""
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))


@kernel(exact=True, inline=True)
def _is_worse(score: float, tie: int, other_score: float, other_tie: int) -> bool:
    return score < other_score or (score == other_score and tie < other_tie)


@kernel(exact=True, inline=True)
def _rise(items: np.ndarray, best: np.ndarray, ties: np.ndarray, at: int, item: int, score: float, tie: int) -> None:
    """Add to a heap that has its worst entry first."""
    while at and _is_worse(score, tie, best[(at - 1) // 2], ties[(at - 1) // 2]):
        parent = (at - 1) // 2
        items[at], best[at], ties[at] = items[parent], best[parent], ties[parent]
        at = parent
    items[at], best[at], ties[at] = item, score, tie


@kernel(exact=True, inline=True)
def _sink(items: np.ndarray, best: np.ndarray, ties: np.ndarray, size: int, item: int, score: float, tie: int) -> None:
    """Replace its worst entry."""
    at = 0
    while 2 * at + 1 < size:
        child = 2 * at + 1
        if child + 1 < size and _is_worse(best[child + 1], ties[child + 1], best[child], ties[child]):
            child += 1
        if not _is_worse(best[child], ties[child], score, tie):
            break
        items[at], best[at], ties[at] = items[child], best[child], ties[child]
        at = child
    items[at], best[at], ties[at] = item, score, tie
