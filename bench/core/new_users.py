"""Hold every algorithm's `fold_in` to its terms: new users only, under the codes of the fit.

Ratings that were loaded apart number their users from 0, and would overwrite the users who have those codes.
"""

import copy
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import wraps
from types import FunctionType
from typing import Any, TypeVar

import numpy as np

from bench.core.errors import BenchError
from bench.core.ratings import Ratings

Fitted = TypeVar("Fitted")


@dataclass(frozen=True)
class _Known:
    user_ids: np.ndarray
    item_ids: np.ndarray
    has_ratings: np.ndarray  # a mask over the users

    def joined_by(self, given: Ratings) -> "_Known":
        if not (_are_same(given.user_ids, self.user_ids) and _are_same(given.item_ids, self.item_ids)):
            raise BenchError(
                "fold_in needs ratings under the same codes as the fit: load all the ratings together, "
                "and part them with Ratings.subset"
            )
        is_given = given.user_counts > 0
        if len(again := self.user_ids[is_given & self.has_ratings]):
            raise BenchError(f"fold_in takes new users only, and the model already knows user {str(again[0])!r}")
        return _Known(self.user_ids, self.item_ids, self.has_ratings | is_given)

    def __deepcopy__(self, memo: dict) -> "_Known":
        return self  # nothing in it ever changes


def _are_same(first: np.ndarray, second: np.ndarray) -> bool:
    return first is second or np.array_equal(first, second)


def guard_fold_in(cls: type) -> None:
    for name, guard in (("fit", _remembering), ("fold_in", _checking)):
        if isinstance(method := vars(cls).get(name), FunctionType):
            setattr(cls, name, guard(method))


def without_users(model: Fitted) -> Fitted:
    """For `for_new_users`: a copy that shares the model's arrays, and whose `fold_in` takes users under any codes."""
    twin = copy.copy(model)
    vars(twin).pop("_known_users", None)
    return twin


def latest_time(model: Any) -> float | None:
    """Of the ratings that it was fitted to. Lists are made as of then, and so tell nothing of when a user came back."""
    return vars(model).get("_latest_time")


def _remembering(fit: Callable[..., Any]) -> Callable[..., Any]:
    @wraps(fit)
    def guarded(self: Any, *arguments: Any, **options: Any) -> Any:
        train = _ratings_among(arguments, options)
        with _outermost(self):
            answer = fit(self, *arguments, **options)
        if train is not None:
            vars(self)["_known_users"] = _Known(train.user_ids, train.item_ids, train.user_counts > 0)
            vars(self)["_latest_time"] = None if train.times is None or not len(train) else train.times.max()
        return answer

    return guarded


def _checking(fold_in: Callable[..., Any]) -> Callable[..., Any]:
    @wraps(fold_in)
    def guarded(self: Any, *arguments: Any, **options: Any) -> Any:
        given = _ratings_among(arguments, options)
        known = vars(self).get("_known_users")
        with _outermost(self) as is_outermost:
            if is_outermost and known and given is not None:
                vars(self)["_known_users"] = known.joined_by(given)
            return fold_in(self, *arguments, **options)

    return guarded


def _ratings_among(arguments: tuple, options: dict[str, Any]) -> Ratings | None:
    return next((value for value in (*arguments, *options.values()) if isinstance(value, Ratings)), None)


@contextmanager
def _outermost(model: Any) -> Iterator[bool]:
    """A model may call its own methods, or its parent's, as it likes."""
    is_outermost = "_at_work" not in vars(model)
    vars(model)["_at_work"] = True
    try:
        yield is_outermost
    finally:
        if is_outermost:
            vars(model).pop("_at_work", None)
