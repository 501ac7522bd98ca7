"""A run on a few made-up ratings, so that imports and compilation stay off the clock."""

import gc
from dataclasses import replace
from typing import Any

import numpy as np

from bench.core.question import ItemRule
from bench.core.ratings import Ratings
from bench.jobs.fitting import Asking, fit_and_ask
from bench.jobs.inputs import Inputs
from bench.plugins.spec import Spec
from bench.splits.candidates import Candidates
from bench.toolkit.lists import Lister

_USERS, _ITEMS, _NEW_USERS, _PAIRS = 40, 20, 4, 40


def warm_up(spec: Spec, inputs: Inputs, asking: Asking, seed: int) -> bool:
    """Whether it worked. So few ratings may be too few for the spec's parameters."""
    try:
        fit_and_ask(spec.build(seed), _miniature(inputs), asking, seed)
    except Exception:
        return False
    finally:
        gc.freeze()  # what was imported is not this algorithm's garbage to scan
    return True


def _miniature(inputs: Inputs) -> Inputs:
    """Inputs that have every part of the real ones, with values, ids and times of the same types."""
    train = inputs.train
    users, items = np.nonzero(np.add.outer(np.arange(_USERS), np.arange(_ITEMS)) % 3)
    few = Ratings(
        users,
        items,
        np.resize(train.values[:997], len(users)),
        np.resize(train.user_ids[:_USERS], _USERS),
        np.resize(train.item_ids[:_ITEMS], _ITEMS),
        train.scale,
        None if train.times is None else np.resize(train.times[:997], len(users)),
        implicit=train.implicit,
        user_features=_some_rows(train.user_features, _USERS),
        item_features=_some_rows(train.item_features, _ITEMS),
        ordered=train.ordered,
        question=replace(train.question, items=ItemRule()),
    )
    given = None if inputs.given is None else few.subset(users < _NEW_USERS)
    times = None if few.times is None else few.times[-_PAIRS:]
    candidates = Candidates.only(few, np.ones(_ITEMS, bool)) if inputs.lister.candidates.are_listed else None
    pairs, listed_users = (few.users[-_PAIRS:], few.items[-_PAIRS:], times), np.arange(_NEW_USERS, 2 * _NEW_USERS)
    return Inputs(few.subset(users >= _NEW_USERS), *pairs, Lister.of(few, candidates), listed_users, given)


def _some_rows(features: Any, count: int) -> Any:
    return None if features is None else features.iloc[np.arange(count) % len(features)].reset_index(drop=True)
