"""What a job is given of a split. The hidden values have no place here."""

from dataclasses import dataclass, replace
from functools import cached_property
from hashlib import sha256
from typing import Any

import numpy as np

from bench.core.pairs import NO_ITEM
from bench.core.ratings import Origin, Ratings
from bench.core.storage import digest
from bench.splits.candidates import known_ids
from bench.splits.split import Split
from bench.toolkit.lists import Lister
from bench.toolkit.trending import shared_scores

UNKNOWN = "(unknown)"  # the id of the spare code, where ids are text


@dataclass(frozen=True)
class Inputs:
    """Where one cut in time holds for all, the model has codes of its own, which tell nothing of who came later."""

    train: Ratings
    users: np.ndarray  # of the pairs to predict, in the model's codes
    items: np.ndarray
    times: np.ndarray | None
    lister: Lister
    listed_users: np.ndarray  # in the split's codes
    given: Ratings | None = None  # under --fold-in, the test users' revealed ratings
    split_codes: np.ndarray | None = None  # of the model's items, where those differ

    @classmethod
    def of(cls, split: Split) -> "Inputs":
        train, test = replace(split.train, origin=Origin()), split.test
        asked = slice(0 if train.implicit else None)  # interactions have nothing to predict
        times = None if train.times is None else test.times
        if times is None and train.times is not None:  # a test file without times is taken to follow the training file
            times = np.full(len(test), train.times.max())
        pairs = test.users[asked], test.items[asked], None if times is None else times[asked]
        lister = Lister.of(train, split.candidates, shared_scores(train) if train.question.top else None)
        inputs = cls(train, *pairs, lister, np.flatnonzero(test.user_counts))
        if train.question.fold_in and split.test_users is not None:
            is_given = split.test_users[train.users]
            return replace(inputs, train=train.subset(~is_given), given=train.subset(is_given))
        return inputs._without_later_ids() if split.window else inputs

    def _without_later_ids(self) -> "Inputs":
        """A prediction for one of them is asked of a spare code, which is there whether anyone needs it or not."""
        has_user, has_item = known_ids(self.train)
        has_item |= self.lister.candidates.catalogue  # under --train-share, some have lost their rows
        train = self.train.with_only_ids(has_user, has_item)
        user_codes, item_codes = (np.where(has, np.cumsum(has) - 1, has.sum()) for has in (has_user, has_item))
        candidates, shared = self.lister.candidates.with_only_items(has_item), self.lister.shared_scores[has_item]
        if not train.implicit:
            train = _with_spare_codes(train)
            candidates = replace(candidates, catalogue=np.append(candidates.catalogue, False))
            shared = np.append(shared, 0)
        return replace(
            self,
            train=train,
            users=user_codes[self.users].astype(np.int32),
            items=item_codes[self.items].astype(np.int32),
            lister=replace(self.lister, candidates=candidates, shared_scores=shared, model_codes=user_codes),
            split_codes=np.flatnonzero(has_item).astype(np.int32),
        )

    def in_split_codes(self, lists: np.ndarray) -> np.ndarray:
        if self.split_codes is None:
            return lists
        return np.where(lists == NO_ITEM, NO_ITEM, self.split_codes[lists]).astype(np.int32)

    @cached_property
    def checksum(self) -> str:
        lister, train, hashed = self.lister, self.train, sha256()
        asked = self.users, self.items, self.times, self.listed_users, self.split_codes, lister.model_codes
        for array in (*asked, lister.shared_scores, *vars(lister.candidates).values()):
            hashed.update(b"-" if array is None else np.ascontiguousarray(array).data)
        given = None if self.given is None else self.given.checksum
        terms = train.scale, train.good, train.question
        return digest(train.checksum, train.features_checksum, terms, given, hashed.hexdigest())


def _with_spare_codes(train: Ratings) -> Ratings:
    more: dict[str, Any] = {}
    for role in ("user", "item"):
        ids, features = getattr(train, f"{role}_ids"), getattr(train, f"{role}_features")
        more[f"{role}_ids"] = np.append(ids, min(ids.min(), 0) - 1 if ids.dtype.kind == "i" else UNKNOWN)
        more[f"{role}_features"] = None if features is None else features.reindex(range(len(ids) + 1))
    return replace(train, **more)
