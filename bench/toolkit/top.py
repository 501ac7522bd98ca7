"""The best items of each row of scores."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from bench.core.pairs import NO_ITEM
from bench.splits.candidates import Candidates
from bench.toolkit.heap import add, best_first, is_worse
from bench.toolkit.kernel import kernel
from bench.toolkit.threads import each

_BLOCK_CELLS = 2**22
_CHUNK = 128  # scores that are tested at once; nearly every chunk has none that is high enough
_CELLS_PER_TASK = 2**19


class Lists(NamedTuple):
    items: np.ndarray  # users x top
    scores: np.ndarray
    unscored: np.ndarray  # for each user, how many of their candidates had NaN or minus infinity


class _Choice(NamedTuple):
    """Candidates as the kernels take them."""

    starts: np.ndarray
    items: np.ndarray
    catalogue: np.ndarray
    barred: np.ndarray  # the items outside it


def top_lists(
    scores_of: Callable[[np.ndarray], np.ndarray],
    users: np.ndarray,
    candidates: Candidates,
    top: int,
    seed: int = 0,
    block_cells: int = _BLOCK_CELLS,
    salts: np.ndarray | None = None,
) -> Lists:
    """The best of each user's candidates, asking for the scores of a block of users at a time.

    Unscored items rank last. Ties fall by a hash of the seed, the item and the user's code or salt: no algorithm gains
    from the order of the ids, and a list does not depend on who else has one.
    """
    n_items = len(candidates.catalogue)
    shape = len(users), min(top, n_items)
    lists = Lists(np.full(shape, NO_ITEM, np.int32), np.full(shape, np.nan), np.zeros(len(users), np.int64))
    parts = candidates.starts, candidates.items.view(np.uint32), candidates.catalogue
    choice = _Choice(*map(_read_only, (*parts, np.flatnonzero(~candidates.catalogue))))
    select = _select_within if candidates.are_listed else _select_outside
    users, salts = users.astype(np.int64), (users if salts is None else salts).astype(np.uint64)
    step = max(1, block_cells // n_items)
    for first in range(0, len(users), step):
        block = slice(first, first + step)
        problem = _rows(scores_of(users[block].astype(np.int32))), users[block], salts[block], choice, np.uint64(seed)
        _select_block(select, problem, Lists(*(part[block] for part in lists)))
    return lists


def _read_only(array: np.ndarray) -> np.ndarray:
    """So that one compiled kernel serves."""
    view = array.view()
    view.setflags(write=False)
    return view


def _rows(scores: np.ndarray) -> np.ndarray:
    if scores.strides[0] == 0:  # one row that was broadcast
        scores = scores[:1]
    return _read_only(np.ascontiguousarray(scores, np.float32 if scores.dtype == np.float32 else np.float64))


def _select_block(select: Callable[..., None], problem: tuple, out: Lists) -> None:
    scores, count = problem[0], len(out.items)
    step = max(1, _CELLS_PER_TASK // scores.shape[1])

    def run(first: int) -> None:
        ties, floor = np.empty(out.items.shape[1], np.uint64), np.empty(1, scores.dtype)
        select(*problem, first, min(first + step, count), out, ties, floor)

    each(run, range(0, count, step))


@kernel(exact=True)
def _select_outside(
    scores: np.ndarray,
    users: np.ndarray,
    salts: np.ndarray,
    choice: _Choice,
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
        line, seen = scores[min(row, len(scores) - 1)], choice.items[choice.starts[user] : choice.starts[user + 1]]
        items, best = out.items[row], out.scores[row]
        salt = _mixed(_mixed(seed) + salts[row])
        found = unscored = passed = 0
        floor[0] = -np.inf
        lowest = floor[0]
        for start in range(0, len(line), _CHUNK):
            chunk, least = line[start : start + _CHUNK], floor[0]
            high, finite = np.int32(0), np.int32(0)
            for n in range(len(chunk)):
                high = np.int32(high + np.int32(chunk[n] >= least))
                finite = np.int32(finite + np.int32(chunk[n] > lowest))
            unscored += len(chunk) - int(finite)
            if not high and least > lowest:
                continue
            for n in range(len(chunk)):
                if chunk[n] < floor[0] or (floor[0] > lowest and not chunk[n] > lowest):
                    continue
                score, item = chunk[n] if chunk[n] > lowest else lowest, start + n
                tie = _mixed(salt + np.uint64(item))
                if (found == top and score == floor[0] and tie < ties[0]) or not choice.catalogue[item]:
                    continue
                while passed < len(seen) and seen[passed] < item:
                    passed += 1
                if passed < len(seen) and seen[passed] == item:
                    continue
                found = add(items, best, ties, found, item, score, tie)
                if found == top:
                    floor[0] = best[0]
        best_first(items, best, ties, found)
        if unscored:
            for item in seen:
                unscored -= choice.catalogue[item] and not line[item] > lowest
            for item in choice.barred:
                unscored -= not line[item] > lowest
        out.unscored[row] = unscored


@kernel(exact=True)
def _select_within(
    scores: np.ndarray,
    users: np.ndarray,
    salts: np.ndarray,
    choice: _Choice,
    seed: int,
    first: int,
    last: int,
    out: Lists,
    ties: np.ndarray,
    floor: np.ndarray,
) -> None:
    for row in range(first, last):
        line, items, best = scores[min(row, len(scores) - 1)], out.items[row], out.scores[row]
        salt, found = _mixed(_mixed(seed) + salts[row]), 0
        for item in choice.items[choice.starts[users[row]] : choice.starts[users[row] + 1]]:
            is_scored = line[item] > -np.inf
            score, tie = line[item] if is_scored else -np.inf, _mixed(salt + np.uint64(item))
            out.unscored[row] += not is_scored
            if found < len(ties) or is_worse(best[0], ties[0], score, tie):
                found = add(items, best, ties, found, item, score, tie)
        best_first(items, best, ties, found)


@kernel(exact=True, inline=True)
def _mixed(bits: np.uint64) -> np.uint64:
    """SplitMix64's last step."""
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))
