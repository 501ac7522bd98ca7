"""What every ranker knows beside its own method: time, the user's own history, weights and the items' features."""

from dataclasses import dataclass, fields
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import csr_array

from bench.core.ratings import Ratings
from bench.toolkit.kernel import kernel
from bench.toolkit.likes import likes, relative_weights, times_positive
from bench.toolkit.lists import FLAT
from bench.toolkit.ranking.tastes import Tastes
from bench.toolkit.recency import HalfLife, decayed, histories, own_ages, steps_back, unit_of
from bench.toolkit.trending import RecentLikes

_LASTING = 0.1  # the part of a like that no age takes away
_PRIOR_TRENDING, _PRIOR_LIKES = 0.5, 5


@dataclass(frozen=True)
class Trust:
    """How far each part is trusted. The defaults leave a ranker as it is. docs/lists.md has the formula."""

    weighting: float = 0
    recency: float = 0
    half_life: HalfLife = "never"
    trend: float = 0
    trend_half_life: HalfLife = "never"
    novelty: float = 0
    best_sellers: float = 0
    history: float = 0
    history_half_life: HalfLife = "never"
    history_trend: float = 0
    content: float = 0
    cold_start: float = 0

    @classmethod
    def names(cls) -> list[str]:
        return [field.name for field in fields(cls)]

    @classmethod
    def among(cls, settings: dict[str, Any]) -> "Trust":
        return cls(**{name: settings[name] for name in cls.names() if settings.get(name) is not None})

    @property
    def fades(self) -> bool:
        """Whether a user's older likes count for less."""
        return bool(self.recency) or self.half_life != "never"

    @property
    def uses_trending(self) -> bool:
        return bool(self.trend or self.best_sellers or (self.history > 0 and self.history_trend))

    @property
    def uses_times(self) -> bool:
        has_trend = self.uses_trending and self.trend_half_life != "never"
        return self.fades or has_trend or (self.history > 0 and self.history_half_life != "never")

    @property
    def uses_features(self) -> bool:
        return bool(self.content or self.cold_start)

    @property
    def adds(self) -> bool:
        return bool(self.best_sellers or self.history or self.uses_features)

    @property
    def changes_scores(self) -> bool:
        return bool(self.trend or self.novelty or self.adds)


class Habits(NamedTuple):
    """What the context knows of some users."""

    likes: csr_array
    history: csr_array | None

    def of_users(self, users: np.ndarray) -> "Habits":
        return Habits(self.likes[users], None if self.history is None else self.history[users])

    def joined(self, other: "Habits") -> "Habits":
        return Habits(self.likes + other.likes, None if self.history is None else self.history + other.history)


class Context:
    """Weighs a user's likes on their way into a ranker, and its scores on their way out."""

    def __init__(self, train: Ratings, trust: Trust, tastes: Tastes | None = None, trending: RecentLikes | None = None):
        self.trust, self.tastes = trust, tastes if trust.uses_features else None
        self.least_hit, self.unit = train.least_hit, unit_of(train)
        if not trust.changes_scores:
            return
        trending = trending or RecentLikes(train)
        counts, recent = trending.scores("never"), trending.scores(trust.trend_half_life)
        lifts = ((recent + _PRIOR_TRENDING) / (counts + _PRIOR_LIKES)) ** trust.trend
        self.factors = _around_one(lifts * counts.clip(1) ** -trust.novelty, counts)
        self.best_sellers = (trust.best_sellers * recent / (recent.max() or 1)).astype(np.float32)
        self.history_factors = _around_one((recent + _PRIOR_TRENDING) ** trust.history_trend, counts)
        self.content_weights = np.where(counts > 0, trust.content, trust.cold_start).astype(np.float32)

    def used(self) -> list[str]:
        parts = {"times": self.trust.uses_times, "weights": self.trust.weighting}
        return [name for name, is_used in parts.items() if is_used] + (self.tastes.names if self.tastes else [])

    def weights(self, ratings: Ratings, faded: bool = True) -> np.ndarray:
        """What each row counts for in its user's profile."""
        trust, weights = self.trust, np.ones(len(ratings), np.float32)
        if trust.weighting:
            weights *= relative_weights(ratings) ** trust.weighting
        if faded and trust.recency:
            weights *= (1 + steps_back(ratings)) ** -trust.recency
        if faded and trust.half_life != "never":
            weights *= _LASTING + (1 - _LASTING) * decayed(own_ages(ratings, self.unit), trust.half_life)
        return weights

    def likes(self, ratings: Ratings) -> csr_array:
        return likes(ratings, self.least_hit, self.weights(ratings))

    def history(self, ratings: Ratings) -> csr_array | None:
        if not self.trust.history:
            return None
        return histories(ratings, self.least_hit, self.trust.history_half_life, self.unit)

    def habits(self, ratings: Ratings) -> Habits:
        return Habits(self.likes(ratings), self.history(ratings))

    def adjusted(self, scores: np.ndarray, habits: Habits, tastes: np.ndarray | None = None) -> np.ndarray:
        """Of a ranker's scores for these users. `tastes` are their scores by features, if those are at hand."""
        has_likes = np.diff(habits.likes.indptr) > 0
        own_scores, scores = scores, times_positive(scores, self.factors)
        scores[~has_likes] = own_scores[~has_likes]  # where those are flat, the user gets the shared list
        if not self.trust.adds:
            return scores
        # What is added is measured against the user's best score, so that it means the same for every user and ranker.
        peaks = np.fmax.reduce(scores, axis=1)
        peaks = np.where(peaks > FLAT, peaks, 1) * has_likes
        if self.trust.best_sellers:
            _add_products(scores, peaks, self.best_sellers[None], np.ones_like(self.factors))
        if self.tastes:
            _add_products(scores, peaks, self.tastes(habits.likes) if tastes is None else tastes, self.content_weights)
        if habits.history is not None:
            rows, items = np.repeat(np.arange(len(scores)), np.diff(habits.history.indptr)), habits.history.indices
            strengths = habits.history.data * self.history_factors[items] if self.trust.history > 0 else 1
            scores[rows, items] += self.trust.history * peaks[rows] * strengths
        return scores


def _around_one(factors: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Scaled so that their mean over all likes is 1."""
    return (factors / (np.average(factors, weights=counts) if counts.any() else 1)).astype(np.float32)


@kernel(exact=True)
def _add_products(scores: np.ndarray, by_user: np.ndarray, cells: np.ndarray, by_item: np.ndarray) -> None:
    """`cells` may be one row for all."""
    for row in range(len(scores)):
        line, added, weight = scores[row], cells[min(row, len(cells) - 1)], by_user[row]
        for item in range(len(line)):
            line[item] += weight * added[item] * by_item[item]
