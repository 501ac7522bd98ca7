"""Put ratings into the one form that does not depend on the file or on its row order."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from bench.core.errors import BenchError, counted
from bench.core.events import gathered
from bench.core.pairs import pair_keys, sort_ids
from bench.core.ratings import Origin, Ratings


@dataclass(frozen=True)
class RawRatings:
    """Ratings as a reader found them: ids in any order, and rows in the file's, perhaps repeated."""

    users: np.ndarray
    items: np.ndarray
    values: np.ndarray
    user_ids: np.ndarray
    item_ids: np.ndarray
    scale: tuple[float, float]
    times: np.ndarray | None = None
    origin: Origin = Origin()
    implicit: bool = False
    ordered: bool = False
    times_are_places: bool = False

    @classmethod
    def of(cls, ratings: Ratings) -> "RawRatings":
        users, items, values, times = ratings.rows()
        facts = ratings.origin, ratings.implicit, ratings.ordered, ratings.times_are_places
        return cls(users, items, values, ratings.user_ids, ratings.item_ids, ratings.scale, times, *facts)


def assemble(raw: RawRatings) -> Ratings:
    """Sort the ids and the rows. Where rows have times, every one stays as an event."""
    if not len(raw.values):
        raise BenchError(f"{raw.origin.name} holds no ratings")
    user_ids, user_codes = sort_ids(raw.user_ids)
    item_ids, item_codes = sort_ids(raw.item_ids)
    columns = gathered(user_codes[raw.users], item_codes[raw.items], raw.values, raw.times, raw.implicit, raw.ordered)
    ratings = Ratings(
        **columns,
        user_ids=user_ids,
        item_ids=item_ids,
        scale=raw.scale,
        origin=_noting_repeats(raw, len(raw.values) - len(columns["values"])),
        implicit=raw.implicit,
        ordered=raw.ordered,
        times_are_places=raw.times_are_places,
    ).with_own_scale()
    return ratings if ratings.user_counts.all() and ratings.item_counts.all() else ratings.compact()


def _noting_repeats(raw: RawRatings, repeats: int) -> Origin:
    """Repeats that have times are events, which the summary counts by itself."""
    origin = raw.origin
    if not repeats or raw.times is not None:
        return origin
    if raw.implicit:
        return replace(origin, layout=f"{origin.layout}, {counted(repeats, 'repeat(s)')} added up")
    if origin.time_problem and _rates_a_pair_in_two_ways(raw, repeats):
        raise BenchError(f"{origin.name} rates some pairs twice, and cannot say which is later: {origin.time_problem}")
    return replace(origin, set_aside=(*origin.set_aside, counted(repeats, "earlier rating(s) of a repeated pair")))


def _rates_a_pair_in_two_ways(raw: RawRatings, repeats: int) -> bool:
    keys = pair_keys(raw.users, raw.items, len(raw.item_ids))
    return len(np.unique(keys + 1j * raw.values)) > len(keys) - repeats


def with_more_ids(ratings: Ratings, user_ids: np.ndarray, item_ids: np.ndarray) -> Ratings:
    """The same ratings under codes that cover these ids too. They have no features yet."""
    user_ids, user_codes = _united(ratings.user_ids, user_ids)
    item_ids, item_codes = _united(ratings.item_ids, item_ids)
    users, items = user_codes[ratings.users], item_codes[ratings.items]
    return replace(ratings, users=users, items=items, user_ids=user_ids, item_ids=item_ids)


def _united(own: np.ndarray, more: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    if len(more) and own.dtype != more.dtype:
        own, more = (ids.astype(str).astype(object) for ids in (own, more))
    return sort_ids(np.concatenate([own, more]) if len(more) else own)


def share_ids(first: Ratings, second: Ratings) -> tuple[Ratings, Ratings]:
    """Both sets of ratings under the same codes."""
    first = with_more_ids(first, second.user_ids, second.item_ids)
    return first, with_more_ids(second, first.user_ids, first.item_ids)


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


def sample_users(ratings: Ratings, count: int, seed: int, before: float | None = None) -> Ratings:
    """With `before`, so many of those who came before that moment, and the same share of those who came later."""
    is_early = ratings.user_counts > 0 if before is None else ratings.between(-np.inf, before).user_counts > 0
    early, late = np.flatnonzero(is_early), np.flatnonzero(~is_early & (ratings.user_counts > 0))
    if not 1 <= count <= len(early):
        raise BenchError(f"--users must be 1 to {len(early):,} for {ratings.origin.name}, not {count:,}")
    rng = np.random.default_rng([seed, count])
    chosen = np.zeros(ratings.n_users, bool)
    chosen[early[rng.choice(len(early), count, replace=False)]] = True
    chosen[late] = rng.random(len(late)) < count / len(early)
    sample = ratings.subset(chosen[ratings.users]).with_own_scale()
    is_named = ratings.item_counts == 0  # only by a table of features
    if ratings.item_features is not None and before is not None:
        is_named = ratings.item_features.notna().any(axis=1).to_numpy()
    return sample.with_only_ids(sample.user_counts > 0, (sample.item_counts > 0) | is_named)
