"""The one order of ids, and of (user, item) pairs."""

import numpy as np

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
