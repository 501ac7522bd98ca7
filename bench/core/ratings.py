"""Ratings: the one data type that readers produce and algorithms receive."""

from __future__ import annotations

from dataclasses import dataclass, fields, replace
from functools import cached_property
from hashlib import sha256
from typing import TYPE_CHECKING, Any

import numpy as np

from bench.core.arrays import is_among, offsets
from bench.core.errors import BenchError
from bench.core.events import Events, Log, by_user_and_time, gathered
from bench.core.pairs import are_in_order, pair_keys
from bench.core.question import Question
from bench.core.times import is_date

if TYPE_CHECKING:
    import pandas as pd
    from scipy.sparse import csr_array

    from bench.toolkit.validation import Validation


@dataclass(frozen=True)
class Origin:
    """Where ratings came from, and what the reader understood."""

    name: str = "ratings"
    layout: str = ""
    set_aside: tuple[str, ...] = ()
    scale_declared: bool = True
    time_problem: str = ""
    synthetic: bool = False
    features: tuple[str, ...] = ()  # what each side's were, and how many matched
    activity: str = ""  # such as purchases, where the columns' names show it


@dataclass(frozen=True, eq=False, repr=False)
class Ratings:
    """Read-only ratings, one per (user, item) pair, sorted by user and then by item.

    `users` and `items` are codes into `user_ids` and `item_ids`, which may also hold ids
    that have no rating here. Arrays that are given in another order are sorted. Of a repeated pair
    the later rating is kept, and interactions add up; `events` has every row.
    """

    users: np.ndarray
    items: np.ndarray
    values: np.ndarray
    user_ids: np.ndarray
    item_ids: np.ndarray
    scale: tuple[float, float]
    times: np.ndarray | None = None
    origin: Origin = Origin()
    implicit: bool = False  # rows are interactions, and `values` their weights
    good: float | None = None  # the lowest rating that a list is to find, where the run names one
    user_features: pd.DataFrame | None = None  # a row for each code
    item_features: pd.DataFrame | None = None
    ordered: bool = False  # the order of the file's rows settles ties in time
    times_are_places: bool = False  # and stands in for the times, which it lacks
    question: Question = Question()
    log: Log | None = None  # only where it says more than the pairs do

    def __post_init__(self) -> None:
        columns: dict[str, np.ndarray] = {
            "users": np.ascontiguousarray(self.users, np.int32),
            "items": np.ascontiguousarray(self.items, np.int32),
            "values": np.ascontiguousarray(self.values, np.float64),
        }
        if self.times is not None:
            columns["times"] = np.asarray(self.times)
        self._check(columns)
        if not are_in_order(columns["users"], columns["items"]):
            rows = columns["users"], columns["items"], columns["values"], columns.get("times")
            found = gathered(*rows, self.implicit, self.ordered)
            object.__setattr__(self, "log", found["log"])
            columns = {name: found[name] for name in columns}
        if self.log is not None and (self.times is None or not self.log.says_more_than(len(columns["users"]))):
            object.__setattr__(self, "log", None)
        ids = {"user_ids": np.asarray(self.user_ids), "item_ids": np.asarray(self.item_ids)}
        for name, array in (columns | ids).items():
            array.setflags(write=False)
            object.__setattr__(self, name, array)

    def _check(self, columns: dict[str, np.ndarray]) -> None:
        """Kernels use the codes as indices without looking."""
        if any(column.shape != (len(columns["users"]),) for column in columns.values()):
            raise BenchError(f"Ratings needs {', '.join(columns)} of one length")
        for name, count in (("users", self.n_users), ("items", self.n_items)):
            codes = columns[name]
            if len(codes) and not 0 <= codes.min() <= codes.max() < count:
                raise BenchError(f"Ratings' {name} must be codes from 0 to {count - 1}, one for each id")
        for name, features, count in (
            ("user", self.user_features, self.n_users),
            ("item", self.item_features, self.n_items),
        ):
            if features is not None and len(features) != count:
                raise BenchError(f"Ratings' {name}_features must have {count:,} rows, one for each id")

    def __reduce__(self) -> tuple[Any, ...]:
        return Ratings, tuple(getattr(self, field.name) for field in fields(self))

    def __deepcopy__(self, memo: dict) -> Ratings:
        return self.fresh()  # the arrays are read-only

    def __len__(self) -> int:
        return len(self.values)

    def __repr__(self) -> str:
        origin, (low, high) = self.origin, self.scale
        values = f"scale {low:g} to {high:g}" + ("" if origin.scale_declared else " (as observed)")
        if self.implicit:
            values = f"weights {low:g} to {high:g}" if low < high else ""
        events = f" from {self.n_events:,} events" if self.n_events > len(self) else ""
        parts = [
            "synthetic" if origin.synthetic else origin.layout,
            f"{len(self):,} {self.noun}s{events}, {self.n_users:,} users, {self.n_items:,} items",
            values,
            "set aside: " + ", ".join(origin.set_aside) if origin.set_aside else "",
            origin.time_problem and f"times unused: {origin.time_problem}",
            *origin.features,
        ]
        return f"{origin.name}: " + "; ".join(filter(None, parts))

    @property
    def noun(self) -> str:
        return "interaction" if self.implicit else "rating"

    @property
    def least_hit(self) -> float:
        """The lowest value that a list is to find: `good`, or else any interaction, or the middle of the scale."""
        if self.good is not None:
            return self.good
        return 0.0 if self.implicit else float(sum(self.scale) / 2)

    @property
    def n_users(self) -> int:
        return len(self.user_ids)

    @property
    def n_items(self) -> int:
        return len(self.item_ids)

    @property
    def n_events(self) -> int:
        return len(self if self.log is None else self.log)

    @property
    def has_dates(self) -> bool:
        """Whether the times are seconds since 1970. Small numbers are a clock of the file's own."""
        return self.times is not None and not self.times_are_places and is_date(self.times.max(initial=0))

    @cached_property
    def events(self) -> Events | None:
        """Every row, repeats too, by user and then by time. None where the data has no order."""
        if self.times is None:
            return None
        log = self._whole_log
        return Events(self.users[log.pairs], self.items[log.pairs], log.values, log.times)

    @property
    def event_pairs(self) -> np.ndarray:
        """For each of `events`, the place of its pair among the rows."""
        return self._whole_log.pairs

    @cached_property
    def _whole_log(self) -> Log:
        assert self.times is not None
        if self.log is not None:
            return self.log
        order = by_user_and_time(self.users, self.times)
        return Log(order, self.values[order], self.times[order])

    @cached_property
    def mean(self) -> float:
        return float(self.values.mean())

    @cached_property
    def spread(self) -> float:
        """The standard deviation, or 1 where all ratings are equal, so that it can divide."""
        return float(self.values.std()) if np.ptp(self.values) else 1.0

    @cached_property
    def user_counts(self) -> np.ndarray:
        return np.diff(np.searchsorted(self.users, np.arange(self.n_users + 1, dtype=np.int32)))

    @cached_property
    def item_counts(self) -> np.ndarray:
        return np.bincount(self.items, minlength=self.n_items)

    @cached_property
    def by_user(self) -> csr_array:
        """Users x items. A rating of zero is a stored zero."""
        return self.matrix(self.values)

    @cached_property
    def by_item(self) -> csr_array:
        """Items x users. A rating of zero is a stored zero."""
        return self.by_user.T.tocsr()

    def matrix(self, values: np.ndarray) -> csr_array:
        """A sparse users x items matrix that holds one of `values` in place of each rating."""
        from scipy.sparse import csr_array

        starts = offsets(self.user_counts).astype(np.int32)
        return csr_array((values, self.items, starts), shape=(self.n_users, self.n_items))

    def subset(self, keep: np.ndarray) -> Ratings:
        """The ratings where the mask is true, under the same codes."""
        times = None if self.times is None else self.times[keep]
        users, items, values = self.users[keep], self.items[keep], self.values[keep]
        log = None
        if self.log is not None:
            has_pair = np.zeros(len(self), bool)
            has_pair[keep] = True
            log = self.log.subset(has_pair[self.log.pairs], has_pair)
        return replace(self, users=users, items=items, values=values, times=times, log=log)

    def subset_of_events(self, keep: np.ndarray) -> Ratings:
        """The events where the mask is true, added up anew."""
        has_pair = np.zeros(len(self), bool)
        has_pair[self._whole_log.pairs[keep]] = True
        if self.log is None:
            return self.subset(has_pair)
        users, items = self.users[has_pair], self.items[has_pair]
        totals = self.log.subset(keep, has_pair).added_up(len(users), self.implicit)
        return replace(self, users=users, items=items, **totals)

    def between(self, start: float, end: float) -> Ratings:
        """The events from `start` up to but not including `end`."""
        times = self.event_times
        is_within = (start <= times) & (times < end)
        return self.subset(is_within) if self.log is None else self.subset_of_events(is_within)

    @property
    def event_times(self) -> np.ndarray:
        """In no stated order, which spares a sort."""
        assert self.times is not None
        return self.times if self.log is None else self.log.times

    def rows(self) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray | None]:
        """The users, items, values and times from which these ratings can be made again."""
        source = self.events if self.log is not None and self.events else self
        return source.users, source.items, source.values, source.times

    def joined(self, other: Ratings) -> Ratings:
        """With ratings under the same codes. Those that have no times are taken to follow the rest."""
        *first, first_times = self.rows()
        *second, second_times = other.rows()
        users, items, values = map(np.concatenate, zip(first, second, strict=True))
        times = None
        if first_times is not None:
            latest = np.full(len(second[0]), first_times.max(initial=0))
            times = np.concatenate([first_times, latest if second_times is None else second_times])
        return replace(self, **gathered(users, items, values, times, self.implicit, self.ordered))

    def has(self, users: np.ndarray, items: np.ndarray) -> np.ndarray:
        """Whether each of these pairs has a row."""
        return is_among(pair_keys(users, items, self.n_items), pair_keys(self.users, self.items, self.n_items))

    def validation(self, seed: int) -> Validation:
        """A slice of these ratings that asks the run's question, with a way to score a model on it."""
        from bench.toolkit.validation import Validation

        return Validation.of(self, seed)

    def holdout(self, seed: int, share: float = 0.1) -> tuple[Ratings, Ratings]:
        """Ratings to fit on and a random share of the others, whatever the run asks."""
        held = np.zeros(len(self), bool)
        size = min(max(1, round(share * len(self))), len(self) - 1)
        held[np.random.default_rng(seed).choice(len(self), size, replace=False)] = True
        return self.subset(~held), self.subset(held)

    def transposed(self) -> Ratings:
        """With the items in the users' place, so that a method for one serves for the other."""
        return replace(
            self,
            items=self.users,
            item_ids=self.user_ids,
            item_features=self.user_features,
            users=self.items,
            user_ids=self.item_ids,
            user_features=self.item_features,
            log=None,
        )

    def compact(self) -> Ratings:
        """The same ratings without the ids that have none."""
        if self.user_counts.all() and self.item_counts.all():
            return self
        return self.with_only_ids(self.user_counts > 0, self.item_counts > 0)

    def with_only_ids(self, has_user: np.ndarray, has_item: np.ndarray) -> Ratings:
        """The same ratings under the ids that two masks keep. Every id with a rating must be among them."""
        return replace(
            self,
            users=(np.cumsum(has_user, dtype=np.int32) - 1)[self.users],
            items=(np.cumsum(has_item, dtype=np.int32) - 1)[self.items],
            user_ids=self.user_ids[has_user],
            item_ids=self.item_ids[has_item],
            user_features=_rows(self.user_features, has_user),
            item_features=_rows(self.item_features, has_item),
        )

    def fresh(self) -> Ratings:
        """A copy that has nothing cached, and features that may be changed."""
        users, items = (None if frame is None else frame.copy() for frame in (self.user_features, self.item_features))
        return replace(self, user_features=users, item_features=items)

    def with_own_scale(self) -> Ratings:
        """Observe an undeclared scale anew, so that it says nothing about ratings that were removed."""
        if self.origin.scale_declared:
            return self
        return replace(self, scale=(float(self.values.min()), float(self.values.max())))

    def to_frame(self) -> pd.DataFrame:
        import pandas as pd

        columns = {"user": self.user_ids[self.users], "item": self.item_ids[self.items], "rating": self.values}
        return pd.DataFrame(columns if self.times is None else {**columns, "timestamp": self.times})

    @cached_property
    def checksum(self) -> str:
        """Equal for equal ratings, whatever file or row order they came from."""
        hashed = sha256(repr([list(map(str, ids.tolist())) for ids in (self.user_ids, self.item_ids)]).encode())
        log = () if self.log is None else vars(self.log).values()
        for array in (self.users, self.items, self.values, self.times, *log):
            if array is not None:
                hashed.update(np.ascontiguousarray(array).data)
        for flag in ("implicit", "ordered", "times_are_places"):
            if getattr(self, flag):
                hashed.update(flag.encode())
        return hashed.hexdigest()

    @cached_property
    def features_checksum(self) -> str:
        frames = self.user_features, self.item_features
        return sha256(
            repr([None if frame is None else frame.to_dict("split") for frame in frames]).encode()
        ).hexdigest()


def _rows(features: pd.DataFrame | None, keep: np.ndarray) -> pd.DataFrame | None:
    return None if features is None else features[keep].reset_index(drop=True)
