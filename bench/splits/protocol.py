"""A way of splitting with its options, and the splits that it makes."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cache
from itertools import pairwise
from typing import Any

import numpy as np

from bench.core.errors import BenchError, counted, unknown
from bench.core.parts import parts_in
from bench.core.question import ItemRule, Question
from bench.core.ratings import Ratings
from bench.core.storage import digest
from bench.data.filters import Thinning
from bench.splits.candidates import candidate_kind
from bench.splits.posing import SET_ASIDE, UnseenItems, posed, thinned
from bench.splits.split import Split

FIXED = "fixed"  # the kind where the test ratings come from a file
_MOST_VALIDATED = 0.2  # so that what suits the rest suits the whole


@dataclass(frozen=True)
class SplitKind:
    """A value of `--split`. Each file of this folder that defines one adds it."""

    name: str
    describe: Callable[["Protocol"], str]
    make: Callable[["Protocol", Ratings, np.random.Generator], Iterator[Split]]  # one repeat's splits
    options: tuple[str, ...] = ("test_size", "folds")  # those that it heeds
    # A slice of a split's training ratings, where `make` on them would not do.
    validate: Callable[["Protocol", Ratings, np.random.Generator], Split] | None = None
    samples_items: bool = False  # as well as users, so that a difference has to outlast other items too
    unseen_items: UnseenItems = "none"
    cuts_events: bool = False  # so that one pair may be on both sides
    is_one_cut: bool = False  # in time, for all users: nothing after it may change anything before it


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
    horizon: float | None = None
    known_users: bool = False
    candidates: str = "new"
    items: ItemRule = ItemRule()
    metric: str = ""
    top: int = 0
    train_share: tuple[float, ...] = ()
    like: str = ""  # where the test ratings come from a file: the kind of split that it amounts to

    @classmethod
    def of(cls, question: Question) -> "Protocol":
        shared = {name: value for name, value in vars(question).items() if name not in ("split", "given")}
        return cls(question.split, given=(question.given,), **shared)

    def question(self, given: int | None = None) -> Question:
        """What its splits ask, or that one of a sweep."""
        share = self.test_size if self.folds == 1 else 1 / self.folds
        own: dict[str, Any] = {
            "split": self.like if self.kind == FIXED else self.kind,
            "given": given or self.given[0],
            "test_size": min(share, _MOST_VALIDATED),
        }
        return Question(**{name: getattr(self, name) for name in vars(Question()).keys() - own.keys()}, **own)

    def __post_init__(self) -> None:
        if not 0 < self.test_size < 1:
            raise BenchError("--test-size must lie between 0 and 1, such as 0.2")
        if 0 in self.given or len(set(self.given)) < len(self.given):
            raise BenchError("--given takes different whole numbers other than 0")
        if self.fold_in and not self.heeds("fold_in"):
            raise BenchError("--fold-in needs test users, so it works with --split given only")
        may_repeat = self.kind == FIXED or split_kind(self.kind).cuts_events
        if not (candidate_kind(self.candidates)[0].scores_the_rest or may_repeat):
            raise BenchError(
                f"--candidates {self.candidates} scores only repeats, and --split {self.kind} hides all the events "
                "of a pair together; use --split temporal or latest"
            )

    def heeds(self, option: str) -> bool:
        return self.kind != FIXED and option in split_kind(self.kind).options

    def __len__(self) -> int:
        """The number of splits."""
        sweep = len(self.given) if self.heeds("given") else 1
        return self.repeats * self.folds * sweep * max(1, len(self.train_share))

    def describe(self) -> str:
        files = "a file" if self.folds == 1 else f"{self.folds} files, pooled as folds"
        parts = [f"test ratings from {files}" if self.kind == FIXED else split_kind(self.kind).describe(self)]
        if self.train_share:
            parts.append(f"training shares {'/'.join(f'{share:g}' for share in self.train_share)}")
        if self.known_users:
            parts.append("known users only")
        if self.candidates != "new":
            parts.append(f"candidates {self.candidates}")
        if self.items:
            parts.append(f"chosen items only ({digest(self.items)[:8]})")
        if self.repeats > 1:
            parts.append(f"{self.repeats} repeats")
        return ", ".join([*parts, f"seed {self.seed}"])

    def shares(self) -> str:
        """Such as "80/20" or "5 folds"."""
        if self.folds > 1:
            return f"{self.folds} folds"
        return f"{100 - 100 * self.test_size:g}/{100 * self.test_size:g}"

    def splits(self, ratings: Ratings, thinning: Thinning | None = None) -> Iterator[Split]:
        """`thinning` is applied to each side of each split."""
        for repeat in range(self.repeats):
            rng = np.random.default_rng([self.seed, repeat])
            for split in split_kind(self.kind).make(self, ratings, rng):
                split = thinned(split, thinning) if thinning and thinning.does_anything else split
                yield from self.sweep_of(replace(split, repeat=repeat))

    def sweep_of(self, split: Split) -> Iterator[Split]:
        """Posed, and with each share of its training rows. A smaller lies within a larger, and given ones all stay."""
        split = self.posed(split)
        if not self.train_share:
            yield split
            return
        train = split.train
        draws = np.random.default_rng([self.seed, split.repeat, split.fold, 3]).permutation(len(train))
        if split.test_users is not None:
            draws[split.test_users[train.users]] = 0
        for share in self.train_share:
            yield replace(split, train=train.subset(draws < share * len(train)).with_own_scale(), train_share=share)

    def posed(self, split: Split) -> Split:
        """With its candidates, and without the hidden rows that its question sets aside."""
        rng = np.random.default_rng([self.seed, split.repeat, split.fold, 2])
        question = self.question(split.given)
        split = posed(split, question, split_kind(question.split or "random").unseen_items, rng)
        if not len(split.test):
            causes = ", ".join(counted(rows, SET_ASIDE[reason]) for reason, rows in split.tally.set_aside.items())
            raise BenchError(
                f"no hidden row is left to score with --candidates {self.candidates}, "
                f"after setting aside {causes or 'those below --min-rating'}"
            )
        return split

    def validation(self, train: Ratings, rng: np.random.Generator) -> Split:
        """A slice of training ratings, made as this protocol's own splits are. It is not yet posed."""
        kind = split_kind(self.kind)
        return kind.validate(self, train, rng) if kind.validate else next(kind.make(self, train, rng))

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
