"""Ask a model, and refuse an answer of the wrong form."""

import numpy as np

from bench.core.algorithm import Algorithm, predict_at
from bench.core.errors import BenchError


def ask_predictions(
    model: Algorithm, users: np.ndarray, items: np.ndarray, times: np.ndarray | None = None
) -> np.ndarray:
    return as_predictions(predict_at(model, users.copy(), items.copy(), times), len(users))


def as_predictions(answer: object, count: int) -> np.ndarray:
    predictions = _as_array(answer)
    if predictions.shape != (count,):
        got = "None" if answer is None else f"shape {predictions.shape}"
        raise BenchError(f"predict returned {got} for {count:,} pairs; it must return one number for each")
    _check_numbers(predictions, "predict")
    if infinite := np.isinf(predictions).sum():
        raise BenchError(f"predict returned {infinite:,} infinite values; return NaN for 'no prediction'")
    return predictions.astype(np.float64)


def ask_scores(model: Algorithm, users: np.ndarray, n_items: int) -> np.ndarray:
    scores = _as_array(model.score_items(users.copy(), n_items))
    if scores.shape != (len(users), n_items):
        raise BenchError(f"score_items returned shape {scores.shape}, not {(len(users), n_items)}")
    _check_numbers(scores, "score_items")
    return scores


def _as_array(answer: object) -> np.ndarray:
    if isinstance(answer, np.ma.MaskedArray):
        return np.ma.filled(answer.astype(float), np.nan)
    return np.asarray(answer)


def _check_numbers(answer: np.ndarray, method: str) -> None:
    if answer.dtype.kind not in "fiub":
        raise BenchError(f"{method} returned values of type {answer.dtype}, not numbers")
