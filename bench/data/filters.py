"""What was read -> the ratings or interactions that the user asked for."""

from dataclasses import dataclass, replace

import numpy as np

from bench.core.errors import BenchError, counted
from bench.core.ratings import Origin, Ratings
from bench.data.assemble import RawRatings, assemble
from bench.data.read_options import ReadOptions

EVERY_ROW = -1e300  # as the lowest rating, it keeps each row as it is, even one that could be no interaction


class NothingLeft(BenchError):
    """No row is high enough."""


def prepared(raw: RawRatings, options: ReadOptions) -> Ratings:
    """Only with the filters that look at one row at a time. `Thinning` has the others.

    Values that are all equal rate nothing, so they are interactions unless the options deny it.
    """
    if options.ordered and not raw.ordered:
        places = np.arange(1.0, len(raw.values) + 1) if raw.times is None else None
        times = raw.times if places is None else places
        raw = replace(raw, times=times, ordered=True, times_are_places=places is not None)
    if options.min_rating == EVERY_ROW:
        return assemble(replace(raw, origin=replace(raw.origin, time_problem="")))
    if options.implicit or raw.implicit or (options.implicit is None and _is_constant(raw.values)):
        raw = _as_interactions(raw, options.min_rating)
    return assemble(raw)


def _is_constant(values: np.ndarray) -> bool:
    return len(values) > 1 and 0 < values.min() == values.max()


def _as_interactions(raw: RawRatings, least: float | None) -> RawRatings:
    if least is not None:
        _check_something_is_left(raw, least)
        raw = _kept(raw, raw.values >= least, f"row(s) below {least:g}")
    if (lowest := raw.values.min(initial=0)) < 0:
        raise BenchError(
            f"{raw.origin.name} has a value of {lowest:g}, which is no weight; --min-rating 0 keeps the rest"
        )
    raw = _kept(raw, raw.values > 0, "row(s) with a weight of 0")
    return replace(raw, implicit=True, origin=replace(raw.origin, scale_declared=False))


def _check_something_is_left(rows: RawRatings | Ratings, least: float) -> None:
    if len(rows.values) and rows.values.max() < least:
        raise NothingLeft(
            f"--min-rating {least:g} leaves nothing: the highest value of {rows.origin.name} is {rows.values.max():g}"
        )


def _kept(raw: RawRatings, keep: np.ndarray, the_others: str) -> RawRatings:
    if keep.all():
        return raw
    times = None if raw.times is None else raw.times[keep]
    origin = _noting(raw.origin, keep, the_others)
    return replace(
        raw, users=raw.users[keep], items=raw.items[keep], values=raw.values[keep], times=times, origin=origin
    )


@dataclass(frozen=True)
class Thinning:
    """The filters that judge a row by other rows. Under a split by time they have to wait for the cut."""

    min_rating: float | None = None  # of two ratings of a pair, it is the later that has to be high enough
    core: int | None = None
    makes_interactions: bool = False  # since the ratings that are high enough are all equal

    @classmethod
    def of(cls, ratings: Ratings, options: ReadOptions) -> "Thinning":
        if ratings.implicit or options.min_rating is None:
            return cls(core=options.core)
        are_equal = options.implicit is None and _is_constant(ratings.values[ratings.values >= options.min_rating])
        return cls(options.min_rating, options.core, are_equal)

    @property
    def does_anything(self) -> bool:
        return self.min_rating is not None or self.core is not None

    def of_all(self, ratings: Ratings) -> Ratings:
        """What is left, without the ids that have no row left."""
        return self.of_training(ratings).compact() if self.does_anything else ratings

    def of_training(self, ratings: Ratings) -> Ratings:
        """What is left, under the same codes."""
        if self.min_rating is not None:
            _check_something_is_left(ratings, self.min_rating)
        ratings = self.high_enough(ratings)
        return (k_core(ratings, self.core) if self.core else ratings).with_own_scale()

    def high_enough(self, ratings: Ratings) -> Ratings:
        if self.min_rating is None:
            return ratings
        keep = ratings.values >= self.min_rating
        origin = _noting(ratings.origin, keep, f"row(s) below {self.min_rating:g}")
        ratings = ratings.subset(keep)
        if ratings.log is not None:
            ratings = ratings.subset_of_events(ratings.log.values >= self.min_rating)
        if self.makes_interactions:
            return replace(ratings, implicit=True, log=None, origin=replace(origin, scale_declared=False))
        return replace(ratings, origin=origin)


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
            return replace(ratings.subset(keep), origin=origin)
        rows = rows[stays]
    raise BenchError(f"--core {least} leaves nothing of {ratings.origin.name}")


def _noting(origin: Origin, keep: np.ndarray, the_others: str) -> Origin:
    dropped = int((~keep).sum())
    return replace(origin, set_aside=(*origin.set_aside, counted(dropped, the_others))) if dropped else origin
