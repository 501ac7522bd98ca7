"""Each scored user's best items among those that they have not revealed, in bounded memory."""

import numpy as np

from bench.core.algorithm import Algorithm
from bench.core.arrays import offsets
from bench.jobs.job import Inputs
from bench.metrics.metric import NO_ITEM
from bench.plugins.answers import ask_scores

_BLOCK_CELLS = 2**22


def top_items(model: Algorithm, inputs: Inputs, top: int, seed: int) -> np.ndarray:
    seen = inputs.train if inputs.given is None else inputs.given
    users = np.unique(inputs.users)
    starts = offsets(seen.user_counts)
    lists = np.full((len(users), min(top, seen.n_items)), NO_ITEM, np.int32)
    step = max(1, _BLOCK_CELLS // seen.n_items)
    for first in range(0, len(users), step):
        block = users[first : first + step]
        scores = ask_scores(model, block, seen.n_items)
        for row, user in enumerate(block.tolist()):
            revealed = seen.items[starts[user] : starts[user + 1]]
            rng = np.random.default_rng([seed, 2, user])  # so that a list does not depend on who else has one
            best = best_of(scores[row], revealed, top, rng)
            lists[first + row, : len(best)] = best
    return lists


def best_of(scores: np.ndarray, revealed: np.ndarray, top: int, rng: np.random.Generator) -> np.ndarray:
    """Ties fall at random, so that no algorithm gains from the order of the ids. NaN ranks last."""
    scores = np.fmax(scores, -np.finfo(np.float64).max, dtype=np.float64)
    scores[revealed] = -np.inf
    top = min(top, len(scores) - len(revealed))
    if not top:
        return revealed[:0]
    threshold = np.partition(scores, -top)[-top]
    above, tied = np.flatnonzero(scores > threshold), np.flatnonzero(scores == threshold)
    chosen = rng.permutation(np.concatenate([above, rng.choice(tied, top - len(above), replace=False)]))
    return chosen[np.argsort(-scores[chosen], kind="stable")]
