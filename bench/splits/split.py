"""One division of ratings into those that an algorithm sees and those that it is scored on."""

from dataclasses import dataclass, field
from typing import Self

import numpy as np

from bench.core.ratings import Ratings
from bench.splits.candidates import Candidates


@dataclass(frozen=True)
class Tally:
    """What a split hid, before any of it was set aside."""

    rows: int = 0
    users: int = 0
    known_users: int = 0  # those with a training row
    set_aside: dict[str, int] = field(default_factory=dict)  # rows that are not scored, by the reason
    tied_users: int = 0  # whose hidden rows were drawn from among several of one moment


@dataclass(frozen=True)
class Split:
    train: Ratings
    test: Ratings
    test_users: np.ndarray | None = None  # a mask over users, scored or not, where the protocol has test users
    given: int | None = None
    fold: int = 0
    repeat: int = 0
    window: tuple[float, float] | None = None  # where one cut in time holds for all: the test's start and end
    train_share: float | None = None  # of a sweep over the amount of training data
    tally: Tally = Tally()
    candidates: Candidates | None = None  # by default, all that a user has not had

    @classmethod
    def of(cls, ratings: Ratings, seen: np.ndarray, hidden: np.ndarray, fold: int) -> Self:
        """From two masks over the ratings. All the events of a pair go together."""
        return cls(ratings.subset(seen).with_own_scale(), ratings.subset(hidden), fold=fold)
