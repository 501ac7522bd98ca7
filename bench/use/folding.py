"""New users for an algorithm that has `fold_in` and no `for_new_users`."""

import copy
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from bench.core.algorithm import Algorithm
from bench.core.answers import ask_scores
from bench.core.ratings import Ratings
from bench.toolkit.lists import ScoresOf

SPARE_USERS = 4096


class Folding:
    """`fold_in` needs codes that the fit knew of, and changes the model.

    So a twin is fitted with spare codes, and a copy of it takes in users until those run out.
    """

    def __init__(self, train: Ratings, fit: Callable[[Ratings], Algorithm]):
        self.first_spare, self.room = train.n_users, SPARE_USERS
        features = train.user_features
        self.roomy = replace(
            train,
            user_ids=np.concatenate([train.user_ids.astype(object), [f"new user {n}" for n in range(self.room)]]),
            user_features=None if features is None else features.reindex(range(train.n_users + self.room)),
        )
        self.twin = fit(self.roomy)
        self._renew()

    def _renew(self) -> None:
        self.working, self.taken = copy.deepcopy(self.twin), 0

    def scores_of(self, given: Ratings) -> ScoresOf:
        """`given` has its own users, at most as many as there is room for, and the fit's items."""
        if self.taken + given.n_users > self.room:
            self._renew()
        shift = self.first_spare + self.taken
        self.taken += given.n_users
        if len(given):
            columns = {"items": given.items, "values": given.values, "times": given.times, "log": given.log}
            self.working.fold_in(replace(self.roomy, users=given.users + shift, **columns))  # type: ignore[arg-type]
        return lambda users: ask_scores(self.working, users + shift, given.n_items)
