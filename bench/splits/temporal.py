"""The latest events are hidden, from one moment on for all users. With folds, it is a rolling backtest."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise

import numpy as np

from bench.core.errors import BenchError
from bench.core.ratings import Ratings
from bench.core.times import DAY, as_date
from bench.splits.protocol import Protocol, SplitKind
from bench.splits.split import Split

Window = tuple[float, float]


def check_order(ratings: Ratings, kind: str) -> None:
    if ratings.times is None:
        cause = ratings.origin.time_problem or f"{ratings.origin.name} has none"
        raise BenchError(f"--split {kind} needs timestamps, and {cause}; if the rows are in order, say --ordered")


def _describe(protocol: Protocol) -> str:
    start = "" if protocol.at is None else f"at {as_date(protocol.at)}"
    if protocol.horizon is None:
        return f"ratings split by time, {start or protocol.shares()}"
    days = protocol.horizon / DAY
    length = f"{days:g}d" if days % 1 == 0 else f"{protocol.horizon:g}"
    windows = f"{protocol.folds} windows of {length}" if protocol.folds > 1 else f"a window of {length}"
    return f"ratings split by time, {windows} {f'starting {start}' if start else 'at the end'}"


def _make(protocol: Protocol, ratings: Ratings, rng: np.random.Generator) -> Iterator[Split]:
    check_order(ratings, "temporal")
    windows = _windows(protocol, ratings)
    for window in windows:  # before any is run
        _check_both_sides(protocol, ratings, window)
    last = float(ratings.event_times.max())
    for fold, (start, end) in enumerate(windows):
        train = ratings.between(-np.inf, start).with_own_scale()
        yield Split(train, ratings.between(start, end), fold=fold, window=(float(start), min(float(end), last)))


def _windows(protocol: Protocol, ratings: Ratings) -> list[Window]:
    if protocol.horizon is not None:
        length = protocol.horizon * protocol.folds
        start = _end(ratings, protocol.horizon) - length if protocol.at is None else protocol.at
        return list(pairwise(start + protocol.horizon * np.arange(protocol.folds + 1)))
    if protocol.at is not None:
        return [(protocol.at, np.inf)]
    return protocol.tested_keys(ratings.event_times, untested_parts=1)  # the earliest part is only ever trained on


def _end(ratings: Ratings, horizon: float) -> float:
    """Just past the last event. Windows of whole days run from midnight to midnight."""
    step = DAY if ratings.has_dates and horizon % DAY == 0 else min(1.0, horizon)
    return float((ratings.event_times.max() // step + 1) * step)


def _check_both_sides(protocol: Protocol, ratings: Ratings, window: Window) -> None:
    name, times, (start, end) = ratings.origin.name, ratings.event_times, window
    has_past = times.min() < start
    if has_past and ((start <= times) & (times < end)).any():
        return
    span = f"the times of {name} run from {as_date(times.min())} to {as_date(times.max())}"
    if protocol.horizon is not None:
        side = "in" if has_past else "before"
        raise BenchError(f"there is no row {side} the window from {as_date(start)} to {as_date(end)}: {span}")
    if protocol.at is not None:
        raise BenchError(f"--at {as_date(start)} leaves one side empty: {span}")
    raise BenchError(f"too many ratings of {name} share one timestamp; try --split random")


def _validate(protocol: Protocol, train: Ratings, rng: np.random.Generator) -> Split:
    """The last window of the past; or its last share, where that window is empty or holds over half of it."""
    check_order(train, "temporal")
    if protocol.horizon is not None:
        ((start, _),) = _windows(protocol, train)
        if not 0 < np.mean(train.event_times >= start) <= 0.5:
            protocol = replace(protocol, horizon=None)
    return next(_make(protocol, train, rng))


TEMPORAL = SplitKind(
    "temporal",
    _describe,
    _make,
    options=("test_size", "folds", "at", "horizon"),
    validate=_validate,
    samples_items=True,  # which items sell in a window is the luck of that window, and all its users share it
    unseen_items="named",
    cuts_events=True,
    is_one_cut=True,
)
