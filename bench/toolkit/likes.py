"""The matrix that rankers learn from, and what they have in common."""

from collections.abc import Callable

import numpy as np
from scipy.sparse import csr_array

from bench.core.arrays import offsets
from bench.core.ratings import Ratings
from bench.toolkit.kernel import kernel

Scorer = Callable[[csr_array], np.ndarray]  # rows of likes -> a score for every item


def likes(ratings: Ratings, least: float | None = None, weights: np.ndarray | None = None) -> csr_array:
    """Users x items, with a 1 for each interaction, or for each rating that a list is to find. Or its own weight."""
    values = np.ones(len(ratings), np.float32) if weights is None else weights.astype(np.float32)
    is_liked = ratings.values >= (ratings.least_hit if least is None else least)
    if is_liked.all():
        return ratings.matrix(values).copy()  # the ratings' own indices are read-only
    starts = offsets(np.bincount(ratings.users[is_liked], minlength=ratings.n_users)).astype(np.int32)
    return csr_array((values[is_liked], ratings.items[is_liked], starts), shape=(ratings.n_users, ratings.n_items))


def relative_weights(ratings: Ratings) -> np.ndarray:
    """For each interaction, log2(1 + its weight / the geometric mean of its user's). Equal weights all give 1."""
    logs = np.log(ratings.values.clip(1e-300))
    means = np.bincount(ratings.users, logs, ratings.n_users) / np.maximum(ratings.user_counts, 1)
    return np.logaddexp(0, logs - means[ratings.users]) / np.log(2)


def degrees(matrix: csr_array) -> tuple[np.ndarray, np.ndarray]:
    """Each row's and each column's number of entries, or 1 where there is none."""
    counts = np.diff(matrix.indptr), np.bincount(matrix.indices, minlength=matrix.shape[1])
    return np.maximum(counts[0], 1).astype(np.float32), np.maximum(counts[1], 1).astype(np.float32)


def with_most_liked(matrix: csr_array, most: int) -> csr_array:
    """Each row that has more entries keeps only so many: those of the columns that have the most."""
    long_rows = np.flatnonzero(np.diff(matrix.indptr) > most)
    if not len(long_rows):
        return matrix
    counts, kept = degrees(matrix)[1], matrix.copy()
    for row in long_rows:
        entries = slice(kept.indptr[row], kept.indptr[row + 1])
        kept.data[entries][np.argsort(-counts[kept.indices[entries]], kind="stable")[most:]] = 0
    kept.eliminate_zeros()
    return kept


def tie_breaker(matrix: csr_array) -> np.ndarray:
    """Far below any real score. Added to the scores, it ends a list that has run out with the popular items."""
    return 1e-20 * degrees(matrix)[1]


def times_positive(scores: np.ndarray, factors: np.ndarray) -> np.ndarray:
    """A copy with a factor for each item. A negative score stays, since a larger factor would lower it."""
    scores = np.array(scores, np.float32, order="C")
    _times_positive(scores, factors)
    return scores


@kernel(exact=True)
def _times_positive(scores: np.ndarray, factors: np.ndarray) -> None:
    for row in range(len(scores)):
        line = scores[row]
        for item in range(len(line)):
            score, factor = line[item], factors[item]
            line[item] = score * factor if score > 0 else score


def without_empty(matrix: csr_array) -> tuple[csr_array, np.ndarray]:
    """Its rows and columns that have an entry, and which columns those are. A matrix with no entry stays whole."""
    has_entries = np.bincount(matrix.indices, minlength=matrix.shape[1]) > 0
    if not matrix.nnz:
        return matrix, np.arange(matrix.shape[1])
    starts, columns = np.unique(matrix.indptr), np.flatnonzero(has_entries)
    indices = matrix.indices if has_entries.all() else (np.cumsum(has_entries, dtype=np.int32) - 1)[matrix.indices]
    return csr_array((matrix.data, indices, starts), shape=(len(starts) - 1, len(columns))), columns


class OnColumns:
    """A scorer that was fitted on only some of the items. The others score 0."""

    def __init__(self, scorer: Scorer, columns: np.ndarray):
        self.scorer, self.columns = scorer, columns

    def __call__(self, profiles: csr_array) -> np.ndarray:
        if len(self.columns) == profiles.shape[1]:
            return self.scorer(profiles)
        places = np.zeros(profiles.shape[1], np.intp)
        places[self.columns] = np.arange(len(self.columns))
        is_scored = np.zeros(profiles.shape[1], np.float32)
        is_scored[self.columns] = 1
        scores = self.scorer(profiles[:, self.columns]).take(places, axis=1)
        scores *= is_scored
        return scores
