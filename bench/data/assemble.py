"""Put ratings into the one form that does not depend on the file or on its row order."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np

from bench.core.arrays import sort_keeping_order
from bench.core.errors import BenchError
from bench.core.ratings import Origin, Ratings


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun.replace('(s)', '' if number == 1 else 's')}"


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


def assemble(raw: Ratings) -> Ratings:
    """Sort the ids and the ratings, and keep the later rating of a pair that has several."""
    if not len(raw):
        raise BenchError(f"{raw.origin.name} holds no ratings")
    (user_ids, user_codes), (item_ids, item_codes) = sort_ids(raw.user_ids), sort_ids(raw.item_ids)
    users, items, values, times = user_codes[raw.users], item_codes[raw.items], raw.values, raw.times
    keys, origin = pair_keys(users, items, len(item_ids)), raw.origin
    if not (keys[1:] > keys[:-1]).all():
        order = sort_keeping_order(keys)
        repeated = keys[1:] == keys[:-1]
        if repeated.any():
            order, keys = _latest(order, repeated, raw), keys[np.append(~repeated, True)]
            note = counted(int(repeated.sum()), "earlier rating(s) of a repeated pair")
            origin = replace(origin, set_aside=(*origin.set_aside, note))
        users, items = np.divmod(keys, len(item_ids), out=(users[: len(keys)], items[: len(keys)]), casting="unsafe")
        del keys
        with ThreadPoolExecutor(1) as pool:  # each waits on memory, so two take no longer than one
            sorted_values = pool.submit(values.take, order)
            times, values = None if times is None else times.take(order), sorted_values.result()
    ratings = Ratings(users, items, values, user_ids, item_ids, raw.scale, times, origin).with_own_scale()
    return ratings if ratings.user_counts.all() and ratings.item_counts.all() else ratings.compact()


def _latest(order: np.ndarray, repeated: np.ndarray, raw: Ratings) -> np.ndarray:
    """The rows to keep: the latest of each pair by time, and then by place in the file."""
    superseded = np.append(repeated, False)
    involved = np.flatnonzero(superseded | np.roll(superseded, 1))
    rows, pair = order[involved], np.cumsum(~np.roll(superseded, 1)[involved])
    if raw.times is not None:
        order[involved] = rows[np.lexsort((raw.times[rows], pair))]
    elif raw.origin.time_problem and np.diff(raw.values[rows])[np.diff(pair) == 0].any():
        problem = raw.origin.time_problem
        raise BenchError(f"{raw.origin.name} rates some pairs twice, and cannot say which is later: {problem}")
    return order[~superseded]


def share_ids(first: Ratings, second: Ratings) -> tuple[Ratings, Ratings]:
    """Both sets of ratings under the same codes."""
    (user_ids, user_codes), (item_ids, item_codes) = (
        sort_ids(np.concatenate([a, b] if a.dtype == b.dtype else [a.astype(str), b.astype(str)]))
        for a, b in ((first.user_ids, second.user_ids), (first.item_ids, second.item_ids))
    )

    def recoded(ratings: Ratings, user_start: int, item_start: int) -> Ratings:
        users, items = user_codes[user_start:][ratings.users], item_codes[item_start:][ratings.items]
        return replace(ratings, users=users, items=items, user_ids=user_ids, item_ids=item_ids)

    return recoded(first, 0, 0), recoded(second, first.n_users, first.n_items)


def stack_users(parts: Sequence[Ratings], origin: Origin) -> Ratings:
    """One set from parts that have different users and the same items. Users are numbered from 1."""
    user_starts = np.cumsum([0, *(part.n_users for part in parts)])
    item_starts = np.cumsum([0, *(part.n_items for part in parts)])
    raw = Ratings(
        np.concatenate([part.users + start for part, start in zip(parts, user_starts, strict=False)]),
        np.concatenate([part.items + start for part, start in zip(parts, item_starts, strict=False)]),
        np.concatenate([part.values for part in parts]),
        np.arange(1, user_starts[-1] + 1),
        np.concatenate([part.item_ids for part in parts]),
        (min(part.scale[0] for part in parts), max(part.scale[1] for part in parts)),
        origin=replace(origin, scale_declared=all(part.origin.scale_declared for part in parts)),
    )
    return assemble(raw)


def sample_users(ratings: Ratings, count: int, seed: int) -> Ratings:
    if not 1 <= count <= ratings.n_users:
        raise BenchError(f"--users must be 1 to {ratings.n_users:,} for {ratings.origin.name}, not {count:,}")
    chosen = np.zeros(ratings.n_users, bool)
    chosen[np.random.default_rng([seed, count]).choice(ratings.n_users, count, replace=False)] = True
    return ratings.subset(chosen[ratings.users]).compact().with_own_scale()
