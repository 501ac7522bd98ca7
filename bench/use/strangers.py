"""Scores for users whom a model has never seen, without changing it."""

import copy
from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from bench.core.algorithm import Algorithm
from bench.core.answers import ask_scores
from bench.core.ratings import Ratings
from bench.plugins.source import class_of
from bench.plugins.spec import Spec
from bench.toolkit.lists import ScoresOf
from bench.toolkit.ranking import ProfileRanker

_SPARE_USERS = 4096


class Strangers:
    """`fold_in` needs codes that the fit knew of, and changes the model.

    So a twin is fitted with spare codes, and a copy of it takes in users until those run out. A ranker that scores
    rows of likes needs neither.
    """

    def __init__(self, spec: Spec, train: Ratings, seed: int, fitted: Callable[[], Algorithm]):
        self.first_spare = train.n_users
        self.direct: ProfileRanker | None = None
        if _scores_rows(spec):
            self.direct = fitted()  # type: ignore[assignment]
            return
        features = train.user_features
        self.roomy = replace(
            train,
            user_ids=np.concatenate([train.user_ids.astype(object), [f"new user {n}" for n in range(_SPARE_USERS)]]),
            user_features=None if features is None else features.reindex(range(train.n_users + _SPARE_USERS)),
        )
        self.twin = spec.build(seed)
        self.twin.fit(self.roomy.fresh())
        self._renew()

    def _renew(self) -> None:
        self.working, self.taken = copy.deepcopy(self.twin), 0

    def scorers(self, given: Ratings) -> Iterator[tuple[np.ndarray, ScoresOf]]:
        """Blocks of users, each with a way to score them. `given` has its own users, and the fit's items."""
        for first in range(0, given.n_users, _SPARE_USERS):
            users = np.arange(first, min(first + _SPARE_USERS, given.n_users))
            if self.direct:
                yield users, self.direct.score_strangers(given)
            else:
                yield users, self._folded_in(given.subset((first <= given.users) & (given.users <= users[-1])), users)

    def _folded_in(self, given: Ratings, users: np.ndarray) -> ScoresOf:
        if self.taken + len(users) > _SPARE_USERS:
            self._renew()
        shift = int(self.first_spare + self.taken - users[0])
        self.taken += len(users)
        if len(given):
            columns = {"items": given.items, "values": given.values, "times": given.times, "log": given.log}
            self.working.fold_in(replace(self.roomy, users=given.users + shift, **columns))  # type: ignore[arg-type]
        return lambda block: ask_scores(self.working, block + shift, given.n_items)


def _scores_rows(spec: Spec) -> bool:
    kind = class_of(spec.algorithm())
    if not issubclass(kind, ProfileRanker):
        return False
    is_unchanged = kind.score_items is ProfileRanker.score_items and kind.fold_in is ProfileRanker.fold_in
    return is_unchanged or spec.source.is_built_in
