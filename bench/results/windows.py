"""A rolling backtest's scores, window by window."""

from collections import defaultdict

import numpy as np
import pandas as pd

from bench.core.times import as_date
from bench.results.board import Board


def window_scores(board: Board) -> pd.DataFrame:
    """A row for each window's start, and a column for each ranked row. Repeats and seeds are pooled."""
    scores = {}
    for label in board.ranked:
        sums: dict[float, np.ndarray] = defaultdict(lambda: np.zeros(2))
        for number, job in zip(board.job_numbers[label], board.jobs[label], strict=True):
            if window := board.record.splits[job.split].window:
                own = board.job_sums(number, board.metric)
                sums[window[0]] += own.totals.sum(), own.counts.sum()
        scores[label] = {as_date(start): board.metric.pooled(*sums[start]) for start in sorted(sums) if sums[start][1]}
    return pd.DataFrame(scores)
