"""A model's lists. A run scores these, and `bench recommend` writes them."""

import numpy as np

from bench.core.algorithm import Algorithm
from bench.core.ratings import Ratings
from bench.plugins.answers import ask_scores
from bench.toolkit.rows import Rows
from bench.toolkit.top import Lists, top_lists

# A matrix product wants many users at once, whereas `predict` takes tens of bytes for each pair.
# Past 32 MB each block would be mapped afresh, and would not stay in the cache.
_CELLS_FOR_SCORES, _CELLS_FOR_PREDICTIONS = 6_000_000, 2**22


def top_items(model: Algorithm, seen: Ratings, users: np.ndarray, top: int, seed: int) -> Lists:
    """Among the items that each user has no rating of in `seen`."""
    has_own_scores = type(model).score_items is not Algorithm.score_items
    cells = _CELLS_FOR_SCORES if has_own_scores else _CELLS_FOR_PREDICTIONS
    rows = Rows.of(seen, seen.values)
    return top_lists(lambda block: ask_scores(model, block, seen.n_items), users, rows, seen.n_items, top, seed, cells)
