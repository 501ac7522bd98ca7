"""Across data sets and protocols: each row's mean rank, and how far the orders agree (Demšar, 2006)."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from bench.metrics.statistics import LEVEL
from bench.results.board import Board

_PERMUTATIONS = 5000
_COLUMNS = "algorithm task mean_rank best_rank worst_rank data_sets agreement p critical_difference".split()


@dataclass(frozen=True)
class Ranks:
    task: str
    table: pd.DataFrame  # data sets x the rows that have a score on all of them; 1 is the best

    @property
    def means(self) -> pd.Series:
        return self.table.mean().sort_values(kind="stable")

    @property
    def agreement(self) -> float:
        """Kendall's W: 1 where all the orders are the same, and 0 where they cancel."""
        return float(_agreement(self.table.to_numpy()[None])[0])

    @property
    def p(self) -> float:
        """Friedman's test, by permutation, since its chi-squared form needs many data sets."""
        ranks = np.broadcast_to(self.table.to_numpy(), (_PERMUTATIONS, *self.table.shape))
        by_chance = _agreement(np.random.default_rng(0).permuted(ranks, axis=2))
        return float((1 + (by_chance >= self.agreement - 1e-12).sum()) / (1 + _PERMUTATIONS))

    @property
    def critical_difference(self) -> float:
        """Nemenyi's: mean ranks that are further apart differ at the 5% level."""
        from scipy.stats import studentized_range

        sets, rows = self.table.shape
        return float(studentized_range.isf(LEVEL, rows, np.inf) * np.sqrt(rows * (rows + 1) / (12 * sets)))


def _agreement(ranks: np.ndarray) -> np.ndarray:
    """Of each of a stack of tables."""
    centred = ranks - (ranks.shape[2] + 1) / 2
    most = ranks.shape[1] * np.square(centred).sum(axis=(1, 2))
    return np.square(centred.sum(axis=1)).sum(axis=1) / np.maximum(most, 1e-12)


def ranks_of(boards: list[Board]) -> list[Ranks]:
    """Ratings and lists apart. Of a sweep only the last board counts, since its boards share their hidden rows."""
    found = []
    for needs, task in (("predictions", "ratings"), ("lists", "lists")):
        own = {board.data.name: board for board in boards if board.metric.needs == needs and board.has_winner}
        losses = {
            name: {row: board.metric.loss(board.score(row)) for row in board.ranked} for name, board in own.items()
        }
        table = pd.DataFrame(losses).dropna().T.rank(axis=1)
        if min(table.shape) > 1:
            found.append(Ranks(task, table))
    return found


def ranks_table(boards: list[Board]) -> pd.DataFrame:
    rows = []
    for ranks in ranks_of(boards):
        table, shared = ranks.table, (len(ranks.table), ranks.agreement, ranks.p, ranks.critical_difference)
        for label, mean in ranks.means.items():
            rows.append((label, ranks.task, mean, table[label].min(), table[label].max(), *shared))
    return pd.DataFrame(rows, columns=_COLUMNS)
