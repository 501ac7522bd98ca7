"""Scores for users whom a model has never seen, without changing it."""

import copy
from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from bench.core.algorithm import Algorithm
from bench.core.ratings import Ratings
from bench.plugins.lists import top_items
from bench.plugins.source import class_of
from bench.plugins.spec import Spec
from bench.toolkit.ranking import ProfileRanker
from bench.toolkit.rows import Rows
from bench.toolkit.top import Lists, top_lists

_SPARE_USERS = 4096


class Strangers:
    """`fold_in` needs codes that the fit knew of, and changes the model.

    So a twin is fitted with spare codes, and a copy of it takes in users until those run out. A ranker that scores
    rows of likes needs neither.
    """

    def __init__(self, spec: Spec, train: Ratings, seed: int, fitted: Callable[[], Algorithm]):
        self.seed, self.first_spare = seed, train.n_users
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

    def lists(self, given: Ratings, top: int) -> Iterator[tuple[np.ndarray, Lists]]:
        """For blocks of the users who have a rating. `given` has its own users, and the fit's items."""
        users = np.flatnonzero(given.user_counts)
        for first in range(0, len(users), _SPARE_USERS):
            block = users[first : first + _SPARE_USERS]
            if self.direct:
                seen = Rows.of(given, given.values)
                yield block, top_lists(self.direct.score_strangers(given), block, seen, given.n_items, top, self.seed)
            else:
                yield (
                    block,
                    self._folded_in(given.subset((block[0] <= given.users) & (given.users <= block[-1])), block, top),
                )

    def _folded_in(self, given: Ratings, users: np.ndarray, top: int) -> Lists:
        if self.taken + len(users) > _SPARE_USERS:
            self._renew()
        codes = self.first_spare + self.taken + np.arange(len(users), dtype=np.int32)
        self.taken += len(users)
        columns = {"users": codes[np.searchsorted(users, given.users)], "items": given.items, "values": given.values}
        given = replace(self.roomy, times=given.times, **columns)  # type: ignore[arg-type]
        self.working.fold_in(given)
        return top_items(self.working, given, codes, top, self.seed)


def _scores_rows(spec: Spec) -> bool:
    kind = class_of(spec.algorithm())
    return (
        issubclass(kind, ProfileRanker)
        and kind.score_items is ProfileRanker.score_items
        and kind.fold_in is ProfileRanker.fold_in
    )
