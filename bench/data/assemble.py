"""Put ratings into the one form that does not depend on the file or on its row order."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, fields, replace

import numpy as np

from bench.core.errors import BenchError, counted
from bench.core.pairs import are_in_order, order_pairs, pair_keys, sort_ids
from bench.core.ratings import Origin, Ratings


@dataclass(frozen=True)
class RawRatings:
    """Ratings as a reader found them: ids and rows in any order, and perhaps repeated."""

    users: np.ndarray
    items: np.ndarray
    values: np.ndarray
    user_ids: np.ndarray
    item_ids: np.ndarray
    scale: tuple[float, float]
    times: np.ndarray | None = None
    origin: Origin = Origin()
    implicit: bool = False

    @classmethod
    def of(cls, ratings: Ratings) -> "RawRatings":
        return cls(**{field.name: getattr(ratings, field.name) for field in fields(cls)})


def assemble(raw: RawRatings) -> Ratings:
    """Sort the ids and the ratings, and keep the later rating of a pair that has several.

    A pair's interactions add up, and take the time of the last, so that no weight holds anything from after its time.
    """
    if not len(raw.values):
        raise BenchError(f"{raw.origin.name} holds no ratings")
    user_ids, user_codes = sort_ids(raw.user_ids)
    item_ids, item_codes = sort_ids(raw.item_ids)
    users, items = user_codes[raw.users], item_codes[raw.items]
    values, times, origin = raw.values, raw.times, raw.origin
    if not are_in_order(users, items):
        keys = pair_keys(users, items, len(item_ids))
        rows, origin = _rows_to_keep(raw, keys)
        if raw.implicit and len(rows) < len(values):
            values = _added_up(values, pair_keys(users, items, len(item_ids)), rows)
        with ThreadPoolExecutor(1) as pool:  # each waits on memory, so two take no longer than one
            sorted_values = pool.submit(values.take, rows)
            users = users.take(rows)
            items = items.take(rows)
            times = None if times is None else times.take(rows)
            values = sorted_values.result()
    ratings = Ratings(users, items, values, user_ids, item_ids, raw.scale, times, origin, raw.implicit).with_own_scale()
    return ratings if ratings.user_counts.all() and ratings.item_counts.all() else ratings.compact()


def _rows_to_keep(raw: RawRatings, keys: np.ndarray) -> tuple[np.ndarray, Origin]:
    """The rows in order, and the origin with a count of those that are left out."""
    origin = raw.origin
    rows, superseded, superseding = order_pairs(keys, raw.times)
    if not len(superseded):
        return rows, origin
    if raw.implicit:
        return rows, replace(origin, layout=f"{origin.layout}, {counted(len(superseded), 'repeat(s)')} added up")
    if raw.times is None and origin.time_problem and (raw.values[superseded] != raw.values[superseding]).any():
        raise BenchError(f"{origin.name} rates some pairs twice, and cannot say which is later: {origin.time_problem}")
    note = counted(len(superseded), "earlier rating(s) of a repeated pair")
    return rows, replace(origin, set_aside=(*origin.set_aside, note))


def _added_up(values: np.ndarray, keys: np.ndarray, kept_rows: np.ndarray) -> np.ndarray:
    """The values, with each pair's sum in its kept row."""
    sums = values.copy()
    sums[kept_rows] = np.bincount(np.searchsorted(keys[kept_rows], keys), values)
    return sums


def joined(first: Ratings, second: Ratings) -> Ratings:
    """The ratings of two sets that have the same codes."""
    both = {
        name: np.concatenate([getattr(first, name), getattr(second, name)]) for name in ("users", "items", "values")
    }
    times = None if first.times is None or second.times is None else np.concatenate([first.times, second.times])
    return replace(first, times=times, **both).with_own_scale()  # type: ignore[arg-type]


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
    raw = RawRatings(
        np.concatenate([part.users + start for part, start in zip(parts, user_starts, strict=False)]),
        np.concatenate([part.items + start for part, start in zip(parts, item_starts, strict=False)]),
        np.concatenate([part.values for part in parts]),
        np.arange(1, user_starts[-1] + 1),
        np.concatenate([part.item_ids for part in parts]),
        (min(part.scale[0] for part in parts), max(part.scale[1] for part in parts)),
        origin=replace(origin, scale_declared=all(part.origin.scale_declared for part in parts)),
        implicit=parts[0].implicit,
    )
    return assemble(raw)


def sample_users(ratings: Ratings, count: int, seed: int) -> Ratings:
    if not 1 <= count <= ratings.n_users:
        raise BenchError(f"--users must be 1 to {ratings.n_users:,} for {ratings.origin.name}, not {count:,}")
    chosen = np.zeros(ratings.n_users, bool)
    chosen[np.random.default_rng([seed, count]).choice(ratings.n_users, count, replace=False)] = True
    return ratings.subset(chosen[ratings.users]).compact().with_own_scale()
