"""What run.json says of a folder's other files: their names, and digests of what they hold."""

import zlib
from hashlib import sha256
from typing import Any

import msgspec
import numpy as np

from bench.core.pairs import NO_ITEM
from bench.results.record import Record


class SplitFiles(msgspec.Struct, omit_defaults=True):
    file: str
    digest: str | None
    catalogue: str | None = None
    catalogue_digest: str | None = None
    features: str | None = None
    features_digest: str | None = None


class JobFiles(msgspec.Struct, omit_defaults=True):
    predictions: str | None = None
    ranking: str | None = None
    digest: str | None = None
    output: str | None = None


class Files(msgspec.Struct):
    """The keys that run.json adds to each split and job. A folder of format 1 has no digests."""

    splits: list[SplitFiles]
    jobs: list[JobFiles]


class Digests:
    """Of what one split's scores are made from, whatever the files' row order or the ids' codes."""

    def __init__(self, record: Record, split: int):
        self.record, self.hidden, self.truth = record, record.hidden[split], record.truth(split)
        self.user_marks = self._marks(self.hidden.user_ids)
        self.item_marks = self._marks(self.hidden.item_ids)

    @staticmethod
    def _marks(ids: np.ndarray) -> np.ndarray:
        return np.array([zlib.crc32(str(label).encode()) for label in ids.tolist()])

    def of_hidden(self) -> str:
        hidden, truth = self.hidden, self.truth
        pairs = self.user_marks[hidden.users], self.item_marks[hidden.items]
        terms = [*truth.scale, truth.good, truth.top]
        return self._digest(*pairs, hidden.values, hidden.user_ratings, hidden.item_ratings, terms)

    def of_catalogue(self) -> str:
        return self._digest(self.item_marks, self.hidden.item_counts)

    def of_features(self) -> str:
        vectors = self.hidden.item_vectors
        return self._digest(vectors.indptr, vectors.indices, vectors.data)

    def of_answer(self, job: int) -> str:
        answer = self.record.answers[job]
        parts = []
        if answer.predictions is not None:
            parts += [answer.predictions, self.record.fallbacks[job]]
        if answer.lists is not None:
            is_listed = answer.lists != NO_ITEM
            parts += [*np.nonzero(is_listed), self.item_marks[answer.lists[is_listed]]]
        return self._digest(*parts)

    @staticmethod
    def _digest(*columns: Any) -> str:
        hashed = sha256()
        for column in columns:
            hashed.update((np.asarray(column, "<f8") + 0.0).data)  # adding makes -0 into 0
        return hashed.hexdigest()[:32]
