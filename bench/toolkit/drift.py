"""Ratings of one sitting drift together, so a model's miss can be predicted from its misses nearby in time."""

from collections.abc import Callable

import numpy as np

from bench.core.arrays import offsets
from bench.core.ratings import Ratings
from bench.toolkit.kernel import kernel
from bench.toolkit.threads import each, spans

SPANS = np.array([1, 8, 60, 600, 2e4, 2e6])  # in seconds
_DAMPINGS = np.array([1.0, 2, 3, 5, 10, 20])
_MOST_LEARNED_FROM, _RATINGS_AT_ONCE = 300_000, 2_000_000
_PRIOR_PRECISION = 100  # of each weight


class Drift:
    """A weighted sum of damped means of the user's misses, which fade with distance over several spans of time.

    The weights are those that best predict each training miss from the others, so times that say nothing get none.
    """

    def __init__(self, train: Ratings, misses_of: Callable[[Ratings], np.ndarray]):
        from scipy.optimize import nnls

        self.known, self.misses_of = [train], misses_of
        step = len(train) // _MOST_LEARNED_FROM + 1
        is_sampled = (np.cumsum(train.user_counts > 0) - 1) % step == 0
        sample = train.subset(is_sampled[train.users]) if step > 1 else train
        assert sample.times is not None
        misses = misses_of(sample)
        means = nearby_means(sample.users, sample.times, misses, np.ones(len(sample)))
        self.mean_square = float(np.square(misses).sum()) / max(1, len(sample)) + 1e-12
        pull = _PRIOR_PRECISION * self.mean_square
        root = np.linalg.cholesky((means.T @ means).astype(float) + pull * np.eye(len(SPANS)))
        # None may be negative: a user's misses add up to about zero, which would pass for a drift the other way.
        self.weights = nnls(root.T, np.linalg.solve(root, means.T @ misses))[0]

    def fold_in(self, given: Ratings) -> None:
        if given.times is not None:
            self.known.append(given)

    def predict(self, users: np.ndarray, times: np.ndarray) -> np.ndarray:
        """For a range of users at a time, to bound the memory."""
        ranges = (self.known[0].user_counts.cumsum() // _RATINGS_AT_ONCE)[users]
        drifts = np.empty(len(users))
        for number in np.unique(ranges):
            chosen = ranges == number
            drifts[chosen] = self._predict(users[chosen], times[chosen])
        return drifts

    def _predict(self, users: np.ndarray, times: np.ndarray) -> np.ndarray:
        is_asked = np.bincount(users, minlength=self.known[0].n_users) > 0
        parts = [ratings.subset(is_asked[ratings.users]) for ratings in self.known]
        # The questions join the ratings as events of no weight.
        all_users = np.concatenate([users, *(part.users for part in parts)])
        all_times = np.concatenate([times, *(np.asarray(part.times) for part in parts)])
        misses = np.concatenate([np.zeros(len(users)), *map(self.misses_of, parts)])
        presence = (np.arange(len(misses)) >= len(users)).astype(float)
        return nearby_means(all_users, all_times, misses, presence)[: len(users)] @ self.weights.astype(np.float32)


def nearby_means(users: np.ndarray, times: np.ndarray, values: np.ndarray, presence: np.ndarray) -> np.ndarray:
    """Events x spans: the damped mean of the user's other events, each weighted by exp(-gap / span)."""
    order = np.lexsort((times, users))
    counts = np.bincount(users)
    events = offsets(counts), times[order].astype(float), values[order].astype(float), presence[order], order
    out = np.empty((len(order), len(SPANS)), np.float32)
    each(
        lambda span: _nearby_means(*events, *span, np.empty((3, counts.max(initial=0))), out), spans(counts, grain=2e4)
    )
    return out


@kernel
def _nearby_means(
    starts: np.ndarray,
    times: np.ndarray,
    values: np.ndarray,
    presence: np.ndarray,
    places: np.ndarray,
    first: int,
    last: int,
    scratch: np.ndarray,
    out: np.ndarray,
) -> None:
    fades, earlier_sums, earlier_counts = scratch[0], scratch[1], scratch[2]
    for user in range(first, last):
        start, length = starts[user], starts[user + 1] - starts[user]
        for column in range(len(SPANS)):
            total = count = 0.0
            for n in range(length):
                gap = (times[start + n] - times[start + max(n - 1, 0)]) / SPANS[column]
                fades[n] = np.exp(-gap) if gap < 30 else 0.0
                earlier_sums[n], earlier_counts[n] = fades[n] * total, fades[n] * count
                total, count = earlier_sums[n] + values[start + n], earlier_counts[n] + presence[start + n]
            total = count = 0.0
            for n in range(length - 1, -1, -1):
                mean = (earlier_sums[n] + total) / (earlier_counts[n] + count + _DAMPINGS[column])
                out[places[start + n], column] = mean
                total, count = fades[n] * (total + values[start + n]), fades[n] * (count + presence[start + n])
