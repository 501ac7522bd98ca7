"""Stochastic gradient descent on biased factor tables, in threads that never race."""

from collections.abc import Iterator
from itertools import count
from typing import NamedTuple

import numpy as np

from bench.core.ratings import Ratings
from bench.toolkit.factors import FIRST_FACTOR, ITEM_BIAS, USER_BIAS, dot
from bench.toolkit.kernel import kernel
from bench.toolkit.lanes import LANES, load, load_one, splat, store, table
from bench.toolkit.rows import Rows
from bench.toolkit.threads import each, even_cuts

# In standard deviations. It keeps one wild rating from throwing its rows out of range.
_MAX_ERROR = np.float32(5)
_RATINGS_FOR_EIGHT_BLOCKS = 2**21
_USER_STEP, _USER_KEEP, _ITEM_STEP, _ITEM_KEEP = range(4)


class Steps(NamedTuple):
    """For an error e, p becomes p + factors x (e q - regularisation x p). So does q, and a bias by its own step."""

    factors: float
    biases: float
    regularisation: float
    move_items: bool = True


def descend(
    ratings: Ratings,
    values: np.ndarray,
    user_rows: np.ndarray,
    item_rows: np.ndarray,
    steps: Steps,
    rng: np.random.Generator,
) -> Iterator[int]:
    """Fit the tables to `values`, one for each rating, yielding each epoch's number once it is done.

    Users and items are cut into blocks, and the pairs of blocks that run together share neither.
    """
    rates = _rates(steps)
    rows = Rows.of(ratings, values)
    blocks = 2 if len(ratings) < _RATINGS_FOR_EIGHT_BLOCKS else 8
    groups = np.split(np.arange(ratings.n_users), even_cuts(ratings.user_counts, blocks)[1:-1])
    starts = np.empty((blocks + 1, ratings.n_users), np.int64)
    _find_block_starts(rows, even_cuts(ratings.item_counts, blocks), starts)

    def visit(pair: tuple[int, int]) -> None:
        user_block, item_block = pair
        _update(
            groups[user_block], starts[item_block], starts[item_block + 1], rows, user_rows, item_rows, rates, epoch
        )

    for epoch in count(1):
        for group in groups:
            rng.shuffle(group)
        for shift in rng.permutation(blocks).tolist():
            pairs = [(block, (block + shift) % blocks) for block in range(blocks)]
            # In this order a thread tends to stay with its part of the larger table, which stays in its cache.
            each(visit, sorted(pairs, key=lambda pair: pair[ratings.n_items > ratings.n_users]))
        yield epoch


def _rates(steps: Steps) -> np.ndarray:
    """The first eight columns' step and decay, for users and for items. Constant columns have neither."""
    rates = table(4, LANES)
    rates[_USER_STEP, FIRST_FACTOR:] = steps.factors
    rates[_USER_STEP, USER_BIAS] = steps.biases
    if steps.move_items:
        rates[_ITEM_STEP, FIRST_FACTOR:] = steps.factors
        rates[_ITEM_STEP, ITEM_BIAS] = steps.biases
    rates[[_USER_KEEP, _ITEM_KEEP]] = 1 - steps.regularisation * rates[[_USER_STEP, _ITEM_STEP]]
    return rates


@kernel
def _find_block_starts(rows: Rows, item_cuts: np.ndarray, starts: np.ndarray) -> None:
    for user in range(starts.shape[1]):
        n = rows.starts[user]
        for block in range(len(item_cuts)):
            while n < rows.starts[user + 1] and rows.columns[n] < item_cuts[block]:
                n += 1
            starts[block, user] = n


@kernel
def _update(
    users: np.ndarray,
    first: np.ndarray,
    last: np.ndarray,
    rows: Rows,
    user_rows: np.ndarray,
    item_rows: np.ndarray,
    rates: np.ndarray,
    epoch: int,
) -> None:
    items, values = rows.columns, rows.values
    # Past the first eight columns there are only factors, whose rates are all the same.
    user_step, user_keep = (load_one(rates, _USER_STEP, FIRST_FACTOR), load_one(rates, _USER_KEEP, FIRST_FACTOR))
    item_step, item_keep = (load_one(rates, _ITEM_STEP, FIRST_FACTOR), load_one(rates, _ITEM_KEEP, FIRST_FACTOR))
    for user in users:
        length = last[user] - first[user]
        # Each visit starts elsewhere in the user's ratings, so that no item is always the latest.
        n = first[user] + (user + 1) * epoch * 2654435761 % max(length, 1)
        for _ in range(length):
            n = n + 1 if n + 1 < last[user] else first[user]
            item = items[n]
            miss = values[n] - dot(user_rows, user, item_rows, item)
            error = splat(min(max(miss, -_MAX_ERROR), _MAX_ERROR))
            p, q = load(user_rows, user, 0), load(item_rows, item, 0)
            store(user_rows, user, 0, load(rates, _USER_KEEP, 0) * p + load(rates, _USER_STEP, 0) * error * q)
            store(item_rows, item, 0, load(rates, _ITEM_KEEP, 0) * q + load(rates, _ITEM_STEP, 0) * error * p)
            user_pull, item_pull = user_step * error, item_step * error
            for block in range(1, user_rows.shape[1] // LANES):
                f = block * LANES
                p, q = load(user_rows, user, f), load(item_rows, item, f)
                store(user_rows, user, f, user_keep * p + user_pull * q)
                store(item_rows, item, f, item_keep * q + item_pull * p)
