"""The items that a user's list may hold. This decides them in a run, in validation and in `recommend`."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from bench.core.arrays import is_among, offsets
from bench.core.errors import BenchError, unknown
from bench.core.pairs import pair_keys
from bench.core.parts import parts_in
from bench.core.question import ItemRule
from bench.core.ratings import Ratings


@dataclass(frozen=True)
class Candidates:
    """Each user has a sorted row of items: either all that their list may hold, or all that it may not."""

    catalogue: np.ndarray  # a mask of the items that any list may hold
    starts: np.ndarray
    items: np.ndarray
    are_listed: bool = False  # the rows are the candidates

    @classmethod
    def every(cls, catalogue: np.ndarray, n_users: int) -> "Candidates":
        return cls(catalogue, np.zeros(n_users + 1, np.int64), np.empty(0, np.int32))

    @classmethod
    def other_than(cls, rows: Ratings, catalogue: np.ndarray | None = None) -> "Candidates":
        catalogue = np.ones(rows.n_items, bool) if catalogue is None else catalogue
        return cls(catalogue, offsets(rows.user_counts), rows.items)

    @classmethod
    def only(cls, rows: Ratings, catalogue: np.ndarray) -> "Candidates":
        is_kept = catalogue[rows.items]
        counts = np.bincount(rows.users[is_kept], minlength=rows.n_users)
        return cls(catalogue, offsets(counts), rows.items[is_kept], are_listed=True)

    def row(self, user: int) -> np.ndarray:
        return self.items[self.starts[user] : self.starts[user + 1]]

    def pairs(self) -> tuple[np.ndarray, np.ndarray]:
        """The user and the item of each entry of the rows."""
        return np.repeat(np.arange(len(self.starts) - 1), np.diff(self.starts)), self.items

    def admit(self, users: np.ndarray, items: np.ndarray) -> np.ndarray:
        """For each pair, whether that user's list may hold that item."""
        n_items = len(self.catalogue)
        is_in_row = is_among(pair_keys(users, items, n_items), pair_keys(*self.pairs(), n_items))
        return self.catalogue[items] & (is_in_row == self.are_listed)

    def counts(self, users: np.ndarray) -> np.ndarray:
        in_rows = np.diff(offsets(self.catalogue[self.items])[self.starts])[users]
        return in_rows if self.are_listed else self.catalogue.sum() - in_rows

    def with_only_items(self, has_item: np.ndarray) -> "Candidates":
        """Under the codes of `Ratings.with_only_ids`."""
        codes, is_kept = np.cumsum(has_item, dtype=np.int32) - 1, has_item[self.items]
        starts = offsets(is_kept)[self.starts]
        return replace(self, catalogue=self.catalogue[has_item], starts=starts, items=codes[self.items[is_kept]])


@dataclass(frozen=True)
class Request:
    """What candidates are made from."""

    seen: Ratings
    catalogue: np.ndarray
    hidden: Ratings | None = None  # without those that were set aside
    count: int = 0  # as in sampled:100
    rng: np.random.Generator | None = None


@dataclass(frozen=True)
class CandidateKind:
    """A value of `--candidates`. Each one that a file of this folder defines is added."""

    name: str
    words: str  # what the lists are chosen from
    make: Callable[[Request], Candidates]
    scores_repeats: bool = False
    scores_the_rest: bool = True
    needs_hidden: bool = False  # so it is a way to score, and no way to recommend
    takes_count: bool = False


def _hidden(request: Request) -> Candidates:
    assert request.hidden is not None
    return Candidates.only(request.hidden, request.catalogue)


def _sampled(request: Request) -> Candidates:
    """The others are drawn evenly from the items that a user neither has had nor will have."""
    assert request.rng is not None
    hidden, seen = _hidden(request), Candidates.only(request.seen, request.catalogue)
    pool = np.flatnonzero(request.catalogue).astype(np.int32)
    rows, counts = [hidden.items[:0]], np.zeros(request.seen.n_users, np.int64)
    assert request.hidden is not None
    for user in np.flatnonzero(request.hidden.user_counts).tolist():
        taken = np.searchsorted(pool, np.sort(np.concatenate([seen.row(user), hidden.row(user)])))
        free = len(pool) - len(taken)
        places = request.rng.choice(free, min(request.count, free), replace=False, shuffle=False)
        places += np.searchsorted(taken - np.arange(len(taken)), places, side="right")  # step over those taken
        rows.append(np.sort(np.concatenate([hidden.row(user), pool[places]])))
        counts[user] = len(rows[-1])
    return Candidates(request.catalogue, offsets(counts), np.concatenate(rows), are_listed=True)


NEW = CandidateKind(
    "new", "all items that a user has not had", lambda request: Candidates.other_than(request.seen, request.catalogue)
)
ALL = CandidateKind(
    "all",
    "all items, those that a user has had too",
    lambda request: Candidates.every(request.catalogue, request.seen.n_users),
    scores_repeats=True,
)
AGAIN = CandidateKind(
    "again",
    "the items that a user has had",
    lambda request: Candidates.only(request.seen, request.catalogue),
    scores_repeats=True,
    scores_the_rest=False,
)
HIDDEN = CandidateKind("hidden", "a user's own hidden items", _hidden, needs_hidden=True)
SAMPLED = CandidateKind(
    "sampled", "a user's hidden items and {count} others at random", _sampled, needs_hidden=True, takes_count=True
)


@cache
def candidate_kinds() -> dict[str, CandidateKind]:
    return {kind.name: kind for kind in parts_in("bench.splits", CandidateKind)}


def candidate_kind(typed: str) -> tuple[CandidateKind, int]:
    """From `new` or `sampled:100`: the kind, and its count."""
    name, colon, count = typed.partition(":")
    if name not in candidate_kinds():
        raise unknown("kind of candidates", name, candidate_kinds())
    kind = candidate_kinds()[name]
    if kind.takes_count and not (count.isdecimal() and int(count)):
        raise BenchError(f"--candidates {name} takes a number of items, as in {name}:100")
    if colon and not kind.takes_count:
        raise BenchError(f"--candidates {name} takes no number")
    return kind, int(count or 0)


def candidates_in_words(typed: str) -> str:
    kind, count = candidate_kind(typed)
    return kind.words.format(count=f"{count:,}")


def allowed_by(rule: ItemRule, item_ids: np.ndarray) -> np.ndarray:
    if not rule:
        return np.ones(len(item_ids), bool)
    return np.array([rule.allows(str(item)) for item in item_ids.tolist()], bool)


def known_ids(train: Ratings) -> tuple[np.ndarray, np.ndarray]:
    """Masks of the users and of the items that have a row, or that a table of features names."""
    sides = (train.user_counts, train.user_features), (train.item_counts, train.item_features)
    users, items = (
        counts > 0 if features is None else (counts > 0) | features.notna().any(axis=1).to_numpy()
        for counts, features in sides
    )
    return users, items
