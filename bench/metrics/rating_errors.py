"""How far predictions lie from the ratings. Every hidden rating counts once."""

from dataclasses import replace
from functools import partial

import numpy as np

from bench.core.ratings import Ratings
from bench.metrics.metric import Answer, Metric, Truth, UserSums


def _squared(truth: Truth, predictions: np.ndarray) -> UserSums:
    return UserSums(truth.sum_by_user(np.square(predictions - truth.values)), truth.counts)


def _absolute(truth: Truth, predictions: np.ndarray) -> UserSums:
    return UserSums(truth.sum_by_user(np.abs(predictions - truth.values)), truth.counts)


def _share_of_scale(truth: Truth, predictions: np.ndarray) -> UserSums:
    width = np.ptp(truth.scale) or np.nan
    return UserSums(_absolute(truth, predictions).totals / width, truth.counts)


_Error = partial(Metric, needs="predictions", lower_is_better=True)
RMSE = _Error(
    "rmse",
    "RMSE",
    user_sums=_squared,
    finish=np.sqrt,
    place=0,
    meaning="The usual miss, with large ones counting more.",
)
MSE = _Error("mse", "MSE", user_sums=_squared, place=1, meaning="The square of RMSE.")
MAE = _Error("mae", "MAE", user_sums=_absolute, place=2, meaning="The average miss.")
NMAE = _Error("nmae", "NMAE", user_sums=_share_of_scale, place=3, meaning="MAE as a share of the scale's width.")


def settle(predictions: np.ndarray, train_mean: float, scale: tuple[float, float]) -> np.ndarray:
    """Predictions as they are scored: the training mean where there is none, and clipped to the scale."""
    return np.clip(np.where(np.isnan(predictions), train_mean, predictions), *scale)


def as_scored(answer: Answer, train_mean: float, scale: tuple[float, float]) -> Answer:
    if answer.predictions is None:
        return answer
    return replace(answer, predictions=settle(answer.predictions, train_mean, scale))


def rating_errors(predictions: np.ndarray, train: Ratings, test: Ratings) -> dict[str, float]:
    """RMSE, MSE and MAE of a model's own predictions, as a run would score them."""
    truth = Truth.of(train, test)
    answer = Answer(settle(predictions, train.mean, train.scale))
    return {metric.name: metric.score(truth, answer) for metric in (RMSE, MSE, MAE)}
