"""What is selling now. It is a floor, the newcomers' shared list, and a part of every ranker's scores."""

import numpy as np

from bench.core.ratings import Ratings
from bench.toolkit.lists import like_counts
from bench.toolkit.recency import HalfLife, ages, decayed, half_lives
from bench.toolkit.trial import Trial


class RecentLikes:
    def __init__(self, ratings: Ratings):
        self.ratings, self.ages = ratings, ages(ratings)

    def scores(self, half_life: HalfLife) -> np.ndarray:
        """Each item's likes, weighted by 0.5^(age / half-life)."""
        return like_counts(self.ratings, decayed(self.ages, half_life))


def best_half_life(trial: Trial) -> HalfLife:
    """For one list for all. A single window is noisy, so each rung's score is averaged with its neighbours'."""
    trending = RecentLikes(trial.rest)

    def score(half_life: HalfLife) -> float:
        scores = trending.scores(half_life)
        return trial.score_users(lambda users: np.broadcast_to(scores, (len(users), len(scores))))

    longest_first = half_lives(trending.ages)[::-1]
    scores = np.pad([score(half_life) for half_life in longest_first], 1, mode="edge")
    return longest_first[np.argmax(np.convolve(scores, [1, 2, 1], mode="valid"))]


def chosen_half_life(train: Ratings) -> HalfLife:
    """It follows no seed, since every row of a run gives newcomers the same list."""
    return "never" if train.times is None else best_half_life(Trial(train, seed=0))


def shared_scores(train: Ratings) -> np.ndarray:
    """Of the newcomers' list: what is trending where the question is about the future, and else what is most liked."""
    if not train.question.is_about_the_future:
        return like_counts(train)
    return RecentLikes(train).scores(chosen_half_life(train))
