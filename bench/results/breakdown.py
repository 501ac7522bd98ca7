"""RMSE by how active a rating's user is, and by how popular its item."""

import numpy as np
import pandas as pd

from bench.metrics.rating_errors import RMSE
from bench.results.board import Board

_BANDS = 5


def breakdowns(board: Board) -> dict[str, pd.DataFrame]:
    """For each measure of size, a table of bands x rows."""
    hidden = {split: board.record.hidden[split] for split in board.splits}
    measure, of_users = "user's training ratings", {split: part.user_ratings for split, part in hidden.items()}
    if np.ptp(np.concatenate(list(of_users.values()))) == 0:
        # Under `given` every user has as many training ratings, so their hidden ones show their activity.
        truths = {split: board.record.truth(split) for split in board.splits}
        measure, of_users = "user's hidden ratings", {n: truth.counts[truth.user_rows] for n, truth in truths.items()}
    of_items = {split: part.item_ratings for split, part in hidden.items()}
    return {measure: _by_band(board, of_users), "item's training ratings": _by_band(board, of_items)}


def _by_band(board: Board, sizes: dict[int, np.ndarray]) -> pd.DataFrame:
    """The bands hold about equally many ratings. `sizes` has one for each hidden rating of each split."""
    pooled = np.concatenate(list(sizes.values()))
    highs = np.unique(np.quantile(pooled, np.arange(1, _BANDS + 1) / _BANDS, method="inverted_cdf"))
    lows = [pooled[pooled > below].min() for below in (-np.inf, *highs[:-1])]
    names = [f"{low:,}-{high:,}" if high > low else f"{low:,}" for low, high in zip(lows, highs, strict=True)]
    bands = {split: np.searchsorted(highs, values) for split, values in sizes.items()}
    predictors = board.rows_with(RMSE)
    errors = {label: _errors(board, label, bands, len(highs)) for label in board.labels if label in predictors}
    return pd.DataFrame(errors, index=names)


def _errors(board: Board, label: str, bands: dict[int, np.ndarray], count: int) -> np.ndarray:
    squares, ratings = np.zeros((2, count))
    for number in board.job_numbers[label]:
        split = board.record.jobs[number].split
        misses = board.record.answers[number].predictions - board.record.hidden[split].values
        squares += np.bincount(bands[split], misses**2, count)
        ratings += np.bincount(bands[split], minlength=count)
    return np.sqrt(squares / ratings)
