"""For kernels: the k best entries so far, as a heap with the worst first. Of equal scores, the higher tie is better."""

import numpy as np

from bench.toolkit.kernel import kernel


@kernel(exact=True, inline=True)
def add(items: np.ndarray, best: np.ndarray, ties: np.ndarray, size: int, item: int, score: float, tie: int) -> int:
    """In place of the worst entry if the heap is full. Returns its new size."""
    if size < len(ties):
        _rise(items, best, ties, size, item, score, tie)
    else:
        _sink(items, best, ties, size, item, score, tie)
    return min(size + 1, len(ties))


@kernel(exact=True, inline=True)
def best_first(items: np.ndarray, best: np.ndarray, ties: np.ndarray, found: int) -> None:
    for size in range(found - 1, 0, -1):  # the heap's worst goes to its end
        item, score, tie = items[size], best[size], ties[size]
        items[size], best[size] = items[0], best[0]
        _sink(items, best, ties, size, item, score, tie)


@kernel(exact=True, inline=True)
def is_worse(score: float, tie: int, other_score: float, other_tie: int) -> bool:
    return score < other_score or (score == other_score and tie < other_tie)


@kernel(exact=True, inline=True)
def _rise(items: np.ndarray, best: np.ndarray, ties: np.ndarray, at: int, item: int, score: float, tie: int) -> None:
    """Add to a heap that has its worst entry first."""
    while at and is_worse(score, tie, best[(at - 1) // 2], ties[(at - 1) // 2]):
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
        if child + 1 < size and is_worse(best[child + 1], ties[child + 1], best[child], ties[child]):
            child += 1
        if not is_worse(best[child], ties[child], score, tie):
            break
        items[at], best[at], ties[at] = items[child], best[child], ties[child]
        at = child
    items[at], best[at], ties[at] = item, score, tie
