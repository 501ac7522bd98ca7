"""Stochastic gradient descent on biased factor tables, in threads that never race."""

from collections.abc import Iterator
from itertools import count
from typing import NamedTuple

import numpy as np

from bench.core.ratings import Ratings
from bench.toolkit.factors import FIRST_FACTOR, ITEM_BIAS, USER_BIAS, dot
from bench.toolkit.kernel import kernel
from bench.toolkit.lanes import LANES, load, load_one, splat, store, table, total
from bench.toolkit.rows import Rows
from bench.toolkit.threads import each, even_cuts

# In standard deviations. It keeps one wild rating from throwing its rows out of range.
_MAX_ERROR = np.float32(5)
_RATINGS_FOR_EIGHT_BLOCKS = 2**21
# A row with more ratings takes shorter steps. At full length its penalty would wipe it out within one epoch, before
# the other side had learned anything to hold it up.
_MOST_FULL_STEPS = 500
_USERS, _ITEMS = range(2)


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
    rates = _Rates.of(steps, ratings)
    rows = Rows.of(ratings, values)
    blocks = 2 if len(ratings) < _RATINGS_FOR_EIGHT_BLOCKS else 8
    # Users without ratings take no part in the shuffles, and are not counted.
    has_ratings = ratings.user_counts > 0
    groups = np.split(np.flatnonzero(has_ratings), even_cuts(ratings.user_counts[has_ratings], blocks)[1:-1])
    ordinals = np.cumsum(has_ratings)
    has_more_items = np.count_nonzero(ratings.item_counts) > ordinals[-1]
    starts = np.empty((blocks + 1, ratings.n_users), np.int64)
    _find_block_starts(rows, even_cuts(ratings.item_counts, blocks), starts)

    def visit(pair: tuple[int, int]) -> None:
        user_block, item_block = pair
        first, last = starts[item_block], starts[item_block + 1]
        _update(groups[user_block], ordinals, first, last, rows, user_rows, item_rows, rates, epoch)

    for epoch in count(1):
        for group in groups:
            rng.shuffle(group)
        for shift in rng.permutation(blocks).tolist():
            pairs = [(block, (block + shift) % blocks) for block in range(blocks)]
            # In this order a thread tends to stay with its part of the larger table, which stays in its cache.
            each(visit, sorted(pairs, key=lambda pair: pair[int(has_more_items)]))
        yield epoch


class _Rates(NamedTuple):
    first_steps: np.ndarray  # of the first eight columns, for users and for items; 0 for a constant column
    user_paces: np.ndarray  # the share of those steps that each row takes
    item_paces: np.ndarray
    regularisation: float

    @classmethod
    def of(cls, steps: Steps, ratings: Ratings) -> "_Rates":
        first_steps = table(2, LANES)
        first_steps[_USERS, FIRST_FACTOR:] = steps.factors
        first_steps[_USERS, USER_BIAS] = steps.biases
        if steps.move_items:
            first_steps[_ITEMS, FIRST_FACTOR:] = steps.factors
            first_steps[_ITEMS, ITEM_BIAS] = steps.biases
        return cls(first_steps, _paces(ratings.user_counts), _paces(ratings.item_counts), float(steps.regularisation))


def _paces(counts: np.ndarray) -> np.ndarray:
    return (_MOST_FULL_STEPS / np.maximum(counts, _MOST_FULL_STEPS)).astype(np.float32)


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
    ordinals: np.ndarray,
    first: np.ndarray,
    last: np.ndarray,
    rows: Rows,
    user_rows: np.ndarray,
    item_rows: np.ndarray,
    rates: _Rates,
    epoch: int,
) -> None:
    items, values = rows.columns, rows.values
    penalty = splat(rates.regularisation)
    for user in users:
        user_pace = splat(rates.user_paces[user])
        user_first = user_pace * load(rates.first_steps, _USERS, 0)
        # Past the first eight columns there are only factors, whose steps are all the same.
        user_step = user_pace * load_one(rates.first_steps, _USERS, FIRST_FACTOR)
        user_keep = splat(1) - penalty * user_step
        length = last[user] - first[user]
        if not length:
            continue
        # Each visit starts elsewhere in the user's ratings, so that no item is always the latest.
        n = first[user] + ordinals[user] * epoch * 2654435761 % length
        prediction = dot(user_rows, user, item_rows, items[n])
        for _ in range(length):
            item = items[n]
            error = splat(min(max(values[n] - prediction, -_MAX_ERROR), _MAX_ERROR))
            n = n + 1 if n + 1 < last[user] else first[user]
            upcoming = items[n]  # its product is summed in the same pass, while the user's new row is at hand

            item_pace = splat(rates.item_paces[item])
            item_first = item_pace * load(rates.first_steps, _ITEMS, 0)
            item_step = item_pace * load_one(rates.first_steps, _ITEMS, FIRST_FACTOR)
            item_keep = splat(1) - penalty * item_step
            p, q = load(user_rows, user, 0), load(item_rows, item, 0)
            moved = p + user_first * (error * q - penalty * p)
            sums = moved * load(item_rows, upcoming, 0)
            store(user_rows, user, 0, moved)
            store(item_rows, item, 0, q + item_first * (error * p - penalty * q))

            user_pull, item_pull = user_step * error, item_step * error
            for block in range(1, user_rows.shape[1] // LANES):
                f = block * LANES
                p, q = load(user_rows, user, f), load(item_rows, item, f)
                moved = user_keep * p + user_pull * q
                sums += moved * load(item_rows, upcoming, f)
                store(user_rows, user, f, moved)
                store(item_rows, item, f, item_keep * q + item_pull * p)
            prediction = total(sums)
