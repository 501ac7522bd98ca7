"""One division of ratings into those that an algorithm sees and those that it is scored on."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from bench.core.ratings import Ratings


@dataclass(frozen=True)
class Split:
    train: Ratings
    test: Ratings
    test_users: np.ndarray | None = None  # a mask over users, scored or not, where the protocol has test users
    given: int | None = None
    fold: int = 0
    repeat: int = 0

    @classmethod
    def of(cls, ratings: Ratings, seen: np.ndarray, hidden: np.ndarray, fold: int) -> Self:
        """From two masks over the ratings."""
        return cls(ratings.subset(seen).with_own_scale(), ratings.subset(hidden), fold=fold)
