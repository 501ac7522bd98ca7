"""How long ago each row was, and what it then counts for.

Ages and half-lives are in days where the data has dates, and otherwise in the unit of its own times.
"""

from typing import Annotated, Literal

import numpy as np
from scipy.sparse import csr_array

from bench.core.arrays import offsets
from bench.core.parameters import Range
from bench.core.ratings import Ratings
from bench.core.times import DAY
from bench.toolkit.likes import likes

HalfLife = Annotated[float, Range(1e-9)] | Literal["never"]
_MOST_HALF_LIVES = 2000  # in the span of the data
_MOST_OVERLAPS = 0.1  # the share of users whose rows reach past the next one's first, in a file grouped by user


def decayed(ages: np.ndarray, half_life: HalfLife) -> np.ndarray:
    return np.ones(len(ages)) if half_life == "never" else np.exp2(ages / -half_life)


def half_lives(ages: np.ndarray) -> list[HalfLife]:
    """Round ones that suit these ages, from the shortest up, and then `never`."""
    if not ages.any():
        return ["never"]
    span = np.quantile(ages[ages > 0], 0.99)
    shortest = max(span / _MOST_HALF_LIVES, ages[ages > 0].min() / 2)
    rungs = (float(f"{digit}e{power}") for power in range(-8, 15) for digit in (1, 2, 5))
    return [*(rung for rung in rungs if shortest <= rung <= span), "never"]


def unit_of(ratings: Ratings) -> float:
    return DAY if ratings.has_dates else 1


def ages(ratings: Ratings) -> np.ndarray:
    """For each pair, how long before the data's end its last event was.

    The order of a file that is grouped by user is no clock. There it is the steps back within the user's own events.
    """
    if ratings.times is None or not len(ratings):
        return np.zeros(len(ratings))
    if ratings.times_are_places and ratings.question.split != "temporal" and _is_grouped(ratings):
        return steps_back(ratings)
    early, late = np.quantile(ratings.times, [0.01, 0.99])
    end = ratings.times[ratings.times <= 2 * late - early].max()  # a mistyped year must not make all the rest old
    return (end - ratings.times).clip(0) / unit_of(ratings)


def own_ages(ratings: Ratings, unit: float) -> np.ndarray:
    """For each pair, how long before its user's last event its own last one was."""
    if ratings.times is None:
        return np.zeros(len(ratings))
    return (_latest_times(ratings)[ratings.users] - ratings.times) / unit


def steps_back(ratings: Ratings) -> np.ndarray:
    """For each pair, how many of its user's events came after its last one. Those of one moment are level."""
    steps, events = np.zeros(len(ratings)), ratings.events
    if events is None or not len(events):
        return steps
    user_ends = offsets(np.bincount(events.users))[1:][events.users]
    closes_moment = np.ones(len(events), bool)
    if not ratings.ordered:
        closes_moment[:-1] = (events.times[1:] != events.times[:-1]) | (events.users[1:] != events.users[:-1])
    moment_ends = np.flatnonzero(closes_moment) + 1
    steps[ratings.event_pairs] = user_ends - np.repeat(moment_ends, np.diff(moment_ends, prepend=0))
    return steps


def histories(ratings: Ratings, least: float, half_life: HalfLife, unit: float) -> csr_array:
    """Users x items: the events of each liked pair, decayed by how long before the user's last event they were.

    Interactions without times have only their weights to tell how often they happened.
    """
    events = ratings.events
    if events is None:
        return likes(ratings, least, ratings.values if ratings.implicit else None)
    event_ages = (_latest_times(ratings)[events.users] - events.times) / unit
    sums = np.bincount(ratings.event_pairs, decayed(event_ages, half_life), len(ratings))
    return likes(ratings, least, sums.clip(1e-30))


def _latest_times(ratings: Ratings) -> np.ndarray:
    assert ratings.times is not None
    latest, has_rows = np.zeros(ratings.n_users), ratings.user_counts > 0
    latest[has_rows] = np.maximum.reduceat(ratings.times, offsets(ratings.user_counts)[:-1][has_rows])
    return latest


def _is_grouped(ratings: Ratings) -> bool:
    assert ratings.times is not None
    starts = offsets(ratings.user_counts)[:-1][ratings.user_counts > 0]
    firsts, lasts = np.minimum.reduceat(ratings.times, starts), np.maximum.reduceat(ratings.times, starts)
    order = np.argsort(firsts)
    return bool((lasts[order][:-1] > firsts[order][1:]).sum() <= _MOST_OVERLAPS * len(starts))
