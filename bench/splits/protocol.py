"""A way of splitting with its options, and the splits that it makes."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cache
from itertools import pairwise

import numpy as np

from bench.core.errors import BenchError, counted, unknown
from bench.core.parts import parts_in
from bench.core.ratings import Ratings
from bench.splits.split import Split

FIXED = "fixed"  # the kind where the test ratings come from a file


@dataclass(frozen=True)
class SplitKind:
    """A value of `--split`. Each file of this folder that defines one adds it."""

    name: str
    describe: Callable[["Protocol"], str]
    make: Callable[["Protocol", Ratings, np.random.Generator], Iterator[Split]]  # one repeat's splits
    options: tuple[str, ...] = ("test_size", "folds")  # those that it heeds
    # A slice of a split's training ratings, where `make` on them would not do.
    validate: Callable[["Protocol", Split, np.random.Generator], Split] | None = None


@cache
def split_kinds() -> dict[str, SplitKind]:
    return {kind.name: kind for kind in parts_in("bench.splits", SplitKind)}


def split_kind(name: str) -> SplitKind:
    if name not in split_kinds():
        raise unknown("split", name, split_kinds())
    return split_kinds()[name]


@dataclass(frozen=True)
class Protocol:
    kind: str = "given"
    test_size: float = 0.2
    given: tuple[int, ...] = (15,)
    folds: int = 1
    repeats: int = 1
    fold_in: bool = False
    seed: int = 0
    last: int = 1
    at: float | None = None

    def __post_init__(self) -> None:
        if not 0 < self.test_size < 1:
            raise BenchError("--test-size must lie between 0 and 1, such as 0.2")
        if 0 in self.given or len(set(self.given)) < len(self.given):
            raise BenchError("--given takes different whole numbers other than 0")
        if self.fold_in and not self.heeds("fold_in"):
            raise BenchError("--fold-in needs test users, so it works with --split given only")

    def heeds(self, option: str) -> bool:
        return self.kind != FIXED and option in split_kind(self.kind).options

    def __len__(self) -> int:
        """The number of splits."""
        sweep = len(self.given) if self.heeds("given") else 1
        return self.repeats * self.folds * sweep

    def describe(self) -> str:
        files = "a file" if self.folds == 1 else f"{self.folds} files, pooled as folds"
        parts = [f"test ratings from {files}" if self.kind == FIXED else split_kind(self.kind).describe(self)]
        if self.repeats > 1:
            parts.append(f"{self.repeats} repeats")
        return ", ".join([*parts, f"seed {self.seed}"])

    def shares(self) -> str:
        """Such as "80/20" or "5 folds"."""
        if self.folds > 1:
            return f"{self.folds} folds"
        return f"{100 - 100 * self.test_size:g}/{100 * self.test_size:g}"

    def splits(self, ratings: Ratings, test: Ratings | None = None) -> Iterator[Split]:
        for repeat in range(self.repeats):
            if test is not None:
                yield Split(ratings, test, repeat=repeat)
                continue
            rng = np.random.default_rng([self.seed, repeat])
            for split in split_kind(self.kind).make(self, ratings, rng):
                yield replace(split, repeat=repeat)

    def validation(self, split: Split) -> Split:
        """A slice of a split's training ratings, made the same way as the split itself."""
        kind = split_kind("random" if self.kind == FIXED else self.kind)
        inner = replace(self, kind=kind.name, folds=1, repeats=1, at=None)
        rng = np.random.default_rng([self.seed, split.repeat, split.fold, 1])
        if kind.validate:
            return kind.validate(inner, split, rng)
        return next(kind.make(inner, split.train, rng))

    def tested_ranges(self, count: int, noun: str, untested_parts: int = 0) -> list[tuple[int, int]]:
        """For each fold, the (first, last) of `count` ordered things that it tests.

        With folds, `untested_parts` further parts at the start are never tested.
        """
        parts = self.folds + untested_parts
        if count < max(2, parts):
            raise BenchError(f"{counted(count, noun)} cannot be split in {parts if parts > 2 else 'two'}")
        if self.folds == 1:
            tested = int(np.clip(round(self.test_size * count), 1, count - 1))
            return [(count - tested, count)]
        edges = [count * part // parts for part in range(untested_parts, parts + 1)]
        return list(pairwise(edges))

    def tested_keys(self, keys: np.ndarray, untested_parts: int = 0) -> list[tuple[float, float]]:
        """For each fold, the keys from `low` up to but not including `high` that it tests. Equal keys stay together."""
        ordered = np.append(np.sort(keys), np.inf)
        ranges = self.tested_ranges(len(keys), "rating(s)", untested_parts)
        return [(ordered[first], ordered[last]) for first, last in ranges]
