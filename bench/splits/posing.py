"""A split as its question is put: which hidden rows are scored, and which items each list may hold."""

from dataclasses import replace
from typing import Literal

import numpy as np

from bench.core.question import Question
from bench.core.ratings import Ratings
from bench.data.filters import Thinning
from bench.splits.candidates import Request, allowed_by, candidate_kind, known_ids
from bench.splits.split import Split, Tally

# Which of the items that have no training row a list may hold. That one is in the data at all gives away that
# somebody's hidden rows have it, so it takes a table of features to know of one, or a question that is about them.
UnseenItems = Literal["none", "named", "only"]

# The reasons to set a hidden row aside.
OUTSIDE_CORE, BARRED, REPEATS, FIRSTS, OF_NEWCOMERS = "core", "barred", "repeats", "firsts", "newcomers"
SET_ASIDE = {
    OUTSIDE_CORE: "row(s) outside the past's --core",
    BARRED: "row(s) of barred items",
    OF_NEWCOMERS: "row(s) of users with no training row",
    REPEATS: "repeat(s)",
    FIRSTS: "row(s) of items new to their user",
}


def thinned(split: Split, thinning: Thinning) -> Split:
    """Each side is filtered by itself. The core is that of the training side."""
    train, test = thinning.of_training(split.train), thinning.high_enough(split.test)
    if not thinning.core:
        return replace(split, train=train, test=test)
    is_inside = (train.user_counts[test.users] > 0) & (train.item_counts[test.items] > 0)
    tally = replace(_counted(split.tally, train, test), set_aside={OUTSIDE_CORE: int((~is_inside).sum())})
    return replace(split, train=train, test=test.subset(is_inside), tally=tally)


def _counted(tally: Tally, train: Ratings, test: Ratings) -> Tally:
    is_tested = test.user_counts > 0
    known_users = int((is_tested & (train.user_counts > 0)).sum())
    return replace(tally, rows=len(test), users=int(is_tested.sum()), known_users=known_users)


def posed(split: Split, question: Question, unseen_items: UnseenItems, rng: np.random.Generator) -> Split:
    """No hidden row may be left."""
    train, test = replace(split.train, question=question), split.test
    kind, count = candidate_kind(question.candidates)
    is_allowed = allowed_by(question.items, train.item_ids)
    is_known = train.user_counts > 0
    is_repeat = train.has(test.users, test.items)
    reasons = {
        BARRED: ~is_allowed[test.items],
        OF_NEWCOMERS: ~is_known[test.users] & question.known_users,
        REPEATS: is_repeat & (not kind.scores_repeats),
        FIRSTS: ~is_repeat & (not kind.scores_the_rest),
    }
    is_scored, set_aside = np.ones(len(test), bool), dict(split.tally.set_aside)
    for reason, applies in reasons.items():
        set_aside[reason] = int((is_scored & applies).sum())
        is_scored &= ~applies
    tally = split.tally if OUTSIDE_CORE in split.tally.set_aside else _counted(split.tally, train, test)
    tally = replace(tally, set_aside={reason: rows for reason, rows in set_aside.items() if rows})
    # Where only hidden items compete, an unseen one gives nothing away.
    catalogue = is_allowed & _catalogue(train, test, unseen_items, every_hidden=kind.name == "hidden")
    scored = test if is_scored.all() else test.subset(is_scored)
    candidates = kind.make(Request(train, catalogue, scored, count, rng))
    return replace(split, train=train, test=scored, tally=tally, candidates=candidates)


def _catalogue(train: Ratings, test: Ratings, unseen_items: UnseenItems, every_hidden: bool) -> np.ndarray:
    if unseen_items == "only":
        return test.item_counts > 0
    if unseen_items == "named":
        return known_ids(train)[1]
    return np.ones(train.n_items, bool) if every_hidden else train.item_counts > 0
