"""What was read -> the ratings or interactions that the user asked for."""

from dataclasses import replace

import numpy as np

from bench.core.errors import BenchError, counted
from bench.core.ratings import Origin, Ratings
from bench.data.assemble import RawRatings, assemble
from bench.data.options import ReadOptions


def prepared(raw: RawRatings, options: ReadOptions) -> Ratings:
    """Values that are all equal rate nothing, so they are interactions unless the options deny it."""
    if options.implicit or raw.implicit or (options.implicit is None and _is_constant(raw.values)):
        ratings = assemble(_as_interactions(raw, options.min_rating))
    elif options.min_rating is None:
        ratings = assemble(raw)
    else:  # of two ratings of a pair it is the later that has to be high enough
        latest = RawRatings.of(assemble(raw))
        return prepared(_at_least(latest, options.min_rating), replace(options, min_rating=None))
    return k_core(ratings, options.core) if options.core else ratings


def _is_constant(values: np.ndarray) -> bool:
    return len(values) > 1 and 0 < values.min() == values.max()


def _as_interactions(raw: RawRatings, least: float | None) -> RawRatings:
    if least is not None:
        raw = _at_least(raw, least)
    if (lowest := raw.values.min(initial=0)) < 0:
        raise BenchError(
            f"{raw.origin.name} has a value of {lowest:g}, which is no weight; --min-rating 0 keeps the rest"
        )
    raw = _kept(raw, raw.values > 0, "row(s) with a weight of 0")
    return replace(raw, implicit=True, origin=replace(raw.origin, scale_declared=False))


def _at_least(raw: RawRatings, least: float) -> RawRatings:
    if len(raw.values) and raw.values.max() < least:
        raise BenchError(
            f"--min-rating {least:g} leaves nothing: the highest value of {raw.origin.name} is {raw.values.max():g}"
        )
    return _kept(raw, raw.values >= least, f"row(s) below {least:g}")


def _kept(raw: RawRatings, keep: np.ndarray, the_others: str) -> RawRatings:
    if keep.all():
        return raw
    times = None if raw.times is None else raw.times[keep]
    origin = _noting(raw.origin, keep, the_others)
    return replace(
        raw, users=raw.users[keep], items=raw.items[keep], values=raw.values[keep], times=times, origin=origin
    )


def k_core(ratings: Ratings, least: int) -> Ratings:
    """Dropping an item may take a user below the limit, and so on."""
    rows = np.arange(len(ratings))
    while len(rows):
        users, items = ratings.users[rows], ratings.items[rows]
        stays = (np.bincount(users) >= least)[users] & (np.bincount(items) >= least)[items]
        if stays.all():
            keep = np.zeros(len(ratings), bool)
            keep[rows] = True
            origin = _noting(ratings.origin, keep, f"row(s) outside the {least}-core")
            return replace(ratings.subset(keep), origin=origin).compact().with_own_scale()
        rows = rows[stays]
    raise BenchError(f"--core {least} leaves nothing of {ratings.origin.name}")


def _noting(origin: Origin, keep: np.ndarray, the_others: str) -> Origin:
    dropped = int((~keep).sum())
    return replace(origin, set_aside=(*origin.set_aside, counted(dropped, the_others))) if dropped else origin
