"""The one order of ids, and of (user, item) pairs."""

from typing import NamedTuple

import numpy as np

from bench.core.arrays import sort_keeping_order

NO_ITEM = -1  # in a list, where the user had no item left


def sort_ids(ids: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The distinct ids in order, and the code of each given one. Shorter ids come first, so 9 precedes 10."""
    texts = [str(label) for label in ids.tolist()]
    position_of = {text: position for position, text in enumerate(texts)}
    ordered = sorted(sorted(position_of), key=len)
    code_of = {text: code for code, text in enumerate(ordered)}
    return ids[[position_of[text] for text in ordered]], np.array([code_of[text] for text in texts], np.int32)


def pair_keys(users: np.ndarray, items: np.ndarray, n_items: int) -> np.ndarray:
    keys = users.astype(np.int64)
    keys *= n_items
    keys += items
    return keys


def are_in_order(users: np.ndarray, items: np.ndarray) -> bool:
    """Whether the pairs rise by user and then by item, with none repeated."""
    same_user_next_item = (users[1:] == users[:-1]) & (items[1:] > items[:-1])
    return bool(((users[1:] > users[:-1]) | same_user_next_item).all())


class Ordering(NamedTuple):
    rows: np.ndarray  # the rows to keep, in order
    superseded: np.ndarray  # the other rows of repeated pairs
    superseding: np.ndarray  # for each of those, the next later row of its pair


def order_pairs(keys: np.ndarray, times: np.ndarray | None) -> Ordering:
    """Sort the keys in place. Of a repeated pair, the latest row is kept: by time, and then by place."""
    order = sort_keeping_order(keys)
    has_later = np.append(keys[1:] == keys[:-1], False)
    if not has_later.any():
        return Ordering(order, order[:0], order[:0])
    has_earlier = np.roll(has_later, 1)
    if times is not None:
        repeated = np.flatnonzero(has_later | has_earlier)
        rows = order[repeated]
        order[repeated] = rows[np.lexsort((times[rows], keys[repeated]))]
    return Ordering(order[~has_later], order[has_later], order[has_earlier])
