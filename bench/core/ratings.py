"""Ratings: the one data type that readers produce and algorithms receive."""

from __future__ import annotations

from dataclasses import dataclass, fields, replace
from functools import cached_property
from hashlib import sha256
from typing import TYPE_CHECKING, Any

import numpy as np

from bench.core.arrays import offsets
from bench.core.errors import BenchError
from bench.core.pairs import are_in_order, order_pairs, pair_keys

if TYPE_CHECKING:
    import pandas as pd
    from scipy.sparse import csr_array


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


@dataclass(frozen=True, eq=False, repr=False)
class Ratings:
    """Read-only ratings, one per (user, item) pair, sorted by user and then by item.

    `users` and `items` are codes into `user_ids` and `item_ids`, which may also hold ids
    that have no rating here. Arrays that are given in another order are sorted, and the later rating
    of a repeated pair is kept.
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
            keys = pair_keys(columns["users"], columns["items"], self.n_items)
            rows = order_pairs(keys, columns.get("times")).rows
            columns = {name: column[rows] for name, column in columns.items()}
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
        parts = [
            "synthetic" if origin.synthetic else origin.layout,
            f"{len(self):,} {self.noun}s, {self.n_users:,} users, {self.n_items:,} items",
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
        return replace(self, users=users, items=items, values=values, times=times)

    def holdout(self, seed: int, share: float = 0.1) -> tuple[Ratings, Ratings]:
        """Ratings to fit on and a random validation slice, for choices that an algorithm makes itself."""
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
        )

    def compact(self) -> Ratings:
        """The same ratings without the ids that have none."""
        has_user, has_item = self.user_counts > 0, self.item_counts > 0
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
        for array in (self.users, self.items, self.values, self.times):
            if array is not None:
                hashed.update(np.ascontiguousarray(array).data)
        if self.implicit:
            hashed.update(b"implicit")
        return hashed.hexdigest()

    @cached_property
    def features_checksum(self) -> str:
        frames = self.user_features, self.item_features
        return sha256(
            repr([None if frame is None else frame.to_dict("split") for frame in frames]).encode()
        ).hexdigest()


def _rows(features: pd.DataFrame | None, keep: np.ndarray) -> pd.DataFrame | None:
    return None if features is None else features[keep].reset_index(drop=True)
