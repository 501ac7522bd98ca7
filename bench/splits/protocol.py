"""Ratings -> Split: which ratings an algorithm sees, and which it is scored on."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from bench.core.arrays import offsets, stable_order
from bench.core.errors import BenchError, unknown
from bench.core.ratings import Ratings
from bench.data.assemble import counted, pair_keys, share_ids

KINDS = ("given", "random", "temporal")


@dataclass(frozen=True)
class Split:
    train: Ratings
    test: Ratings
    test_users: np.ndarray | None = None  # a mask over users, scored or not; only the given protocol has it
    given: int | None = None
    fold: int = 0
    repeat: int = 0

    def counts(self) -> dict[str, int]:
        scored = self.test.user_counts > 0
        return {
            "train": len(self.train),
            "test": len(self.test),
            "scored_users": int(scored.sum()),
            "unscored_users": 0 if self.test_users is None else int((self.test_users & ~scored).sum()),
            "cold_user_ratings": int(self.test.user_counts[self.train.user_counts == 0].sum()),
            "cold_item_ratings": int(self.test.item_counts[self.train.item_counts == 0].sum()),
        }


@dataclass(frozen=True)
class Protocol:
    kind: str = "given"  # one of KINDS, or "fixed" where the test ratings come from a file
    test_size: float = 0.2
    given: tuple[int, ...] = (15,)
    folds: int = 1
    repeats: int = 1
    fold_in: bool = False
    seed: int = 0

    def __post_init__(self) -> None:
        if self.kind not in (*KINDS, "fixed"):
            raise unknown("split", self.kind, KINDS)
        faults = {
            "--test-size must lie between 0 and 1, such as 0.2": not 0 < self.test_size < 1,
            "--given takes different whole numbers other than 0": 0 in self.given
            or len({*self.given}) < len(self.given),
            "--folds and --repeats must be at least 1": min(self.folds, self.repeats) < 1,
            "--seed must be 0 to 2,147,483,647": not 0 <= self.seed < 2**31,
            "--fold-in needs test users, so it works with --split given only": self.fold_in and self.kind != "given",
        }
        for message, is_fault in faults.items():
            if is_fault:
                raise BenchError(message)

    def __len__(self) -> int:
        return self.repeats * self.folds * (len(self.given) if self.kind == "given" else 1)

    def describe(self) -> str:
        share = f"{self.folds} folds" if self.folds > 1 else f"{100 - 100 * self.test_size:g}/{100 * self.test_size:g}"
        givens = "/".join(str(n) if n > 0 else f"all but {-n}" for n in self.given)
        words = {
            "given": f"users split {share}, given {givens}" + ", folded in" * self.fold_in,
            "random": f"ratings split at random, {share}",
            "temporal": f"ratings split by time, {share}",
            "fixed": "test ratings from a file",
        }
        return words[self.kind] + f", {self.repeats} repeats" * (self.repeats > 1) + f", seed {self.seed}"

    def splits(self, ratings: Ratings, test: Ratings | None = None) -> Iterator[Split]:
        for repeat in range(self.repeats):
            rng = np.random.default_rng([self.seed, repeat])
            if test is not None:
                made = iter([Split(ratings, test)])
            else:
                made = (self._by_user if self.kind == "given" else self._by_rating)(ratings, rng)
            for split in made:
                yield replace(split, repeat=repeat)

    def validation(self, split: Split) -> Split:
        """A slice of a split's training ratings, made the same way as the split itself."""
        kind = "random" if self.kind == "fixed" else self.kind
        inner = replace(self, kind=kind, given=(split.given or 15,), folds=1, repeats=1)
        rng = np.random.default_rng([self.seed, split.repeat, split.fold, 1])
        if split.test_users is None:
            return next(inner._by_rating(split.train, rng))
        return next(inner._by_user(split.train, rng, among=~split.test_users))

    def _cuts(self, count: int, what: str) -> list[tuple[int, int]]:
        """Which of `count` ordered things each fold tests."""
        parts = self.folds + (self.kind == "temporal")  # the earliest part is only ever trained on
        if count < max(2, parts):
            raise BenchError(f"{counted(count, what)} cannot be split " + (f"in {parts}" if parts > 2 else "in two"))
        if self.folds == 1:
            return [(count - int(np.clip(round(self.test_size * count), 1, count - 1)), count)]
        return list(pairwise(count * n // parts for n in range(parts + 1)))[-self.folds :]

    def _by_rating(self, ratings: Ratings, rng: np.random.Generator) -> Iterator[Split]:
        if self.kind == "random":
            keys = rng.integers(0, 2**35, len(ratings)).astype(np.float64)
        elif ratings.times is not None:
            keys = ratings.times
        else:
            cause = ratings.origin.time_problem or f"{ratings.origin.name} has none"
            raise BenchError(f"--split temporal needs timestamps, and {cause}")
        ordered = np.append(np.sort(keys), np.inf)
        for fold, (first, last) in enumerate(self._cuts(len(ratings), "rating(s)")):
            # Cutting at values keeps ratings of one moment on one side.
            hidden = (keys >= ordered[first]) & (keys < ordered[last])
            seen = ~hidden if self.kind == "random" else keys < ordered[first]
            if not (seen.any() and hidden.any()):
                raise BenchError(f"too many ratings of {ratings.origin.name} share one timestamp; try --split random")
            yield _split(ratings, seen, hidden, fold=fold)

    def _by_user(self, ratings: Ratings, rng: np.random.Generator, among: np.ndarray | None = None) -> Iterator[Split]:
        counts = ratings.user_counts
        # A user is scored only if every `given` of a sweep reveals something and leaves something hidden.
        wanted = np.array([np.full(len(counts), n) if n > 0 else counts + n for n in self.given])
        scorable = (wanted.min(axis=0) > 0) & (wanted.max(axis=0) < counts)
        shuffled = rng.permutation(np.flatnonzero(counts if among is None else counts * among))
        for fold, (first, last) in enumerate(self._cuts(len(shuffled), "user(s)") if scorable.any() else [(0, 0)]):
            tested = np.zeros(len(counts), bool)
            tested[shuffled[first:last]] = True
            if not (tested & scorable).any():
                least = max(0, *self.given) - min(0, *self.given)
                who = "test user" if scorable.any() else "user"
                raise BenchError(
                    f"no {who} of {ratings.origin.name} has more than {least} ratings, so there is nothing "
                    "to score; lower --given, or use --split random"
                )
            rows = np.flatnonzero(tested[ratings.users])
            users, turns = ratings.users[rows], _random_turns(counts[tested], rng)
            hidden = np.zeros(len(ratings), bool)
            hidden[rows] = scorable[users] & (turns >= wanted.max(axis=0)[users])
            for given, revealed in zip(self.given, wanted, strict=True):
                seen = np.ones(len(ratings), bool)
                seen[rows] = turns < np.where(revealed > 0, revealed, counts)[users]
                yield replace(_split(ratings, seen, hidden, fold), test_users=tested, given=given)


def _split(ratings: Ratings, seen: np.ndarray, hidden: np.ndarray, fold: int) -> Split:
    return Split(ratings.subset(seen).with_own_scale(), ratings.subset(hidden), fold=fold)


def _random_turns(sizes: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """For groups that lie end to end, each member's place in a random order of its group."""
    shuffled = rng.permutation(int(sizes.sum()))
    order = shuffled[stable_order(np.repeat(np.arange(len(sizes)), sizes)[shuffled])]
    turns = np.empty(len(order), np.int64)
    turns[order] = np.arange(len(order)) - np.repeat(offsets(sizes)[:-1], sizes)
    return turns


def pair_files(train: Ratings, test: Ratings) -> tuple[Ratings, Ratings]:
    """A training and a test set under the same codes. A pair that is in both is a leak."""
    for ours, theirs in ((train.user_ids, test.user_ids), (train.item_ids, test.item_ids)):
        known, asked_ids = ({*map(str, ids.tolist())} for ids in (ours, theirs))
        plain = [{text.removesuffix(".0") for text in ids} for ids in (known, asked_ids)]
        if not known & asked_ids and (both := plain[0] & plain[1]):  # pandas does this to a column with a gap
            names = f"{train.origin.name} and {test.origin.name}"
            raise BenchError(f"{names} write ids differently: {min(both)} in one is {min(both)}.0 in the other")
    train, test = share_ids(train, test)
    seen, asked = (pair_keys(part.users, part.items, train.n_items) for part in (train, test))
    leaks = np.flatnonzero(seen[np.searchsorted(seen, asked).clip(max=len(seen) - 1)] == asked)
    if len(leaks):
        user, item = str(test.user_ids[test.users[leaks[0]]]), str(test.item_ids[test.items[leaks[0]]])
        raise BenchError(
            f"leak: {counted(len(leaks), 'pair(s)')} in both {train.origin.name} and {test.origin.name}, "
            f"first user {user!r} with item {item!r}"
        )
    return train, test
