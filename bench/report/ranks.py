"""The rows' mean ranks across data sets, as words, a table and a plot."""

import pandas as pd

from bench.metrics.statistics import LEVEL
from bench.report import plots
from bench.report.numbers import p_value
from bench.report.page import Page
from bench.results.board import Board
from bench.results.ranks import Ranks, ranks_of


def add_ranks(page: Page, boards: list[Board]) -> None:
    for ranks in ranks_of(boards):
        page.heading(f"Across {len(ranks.table)} data sets: {ranks.task}")
        page.say(_agreement(ranks))
        page.plot(f"ranks-{ranks.task}", _figure(ranks), "Each row's mean rank")
        table = ranks.table.T.loc[ranks.means.index].map("{:g}".format)
        columns = {"Algorithm": ranks.means.index, "Mean rank": ranks.means.map("{:.2f}".format).to_numpy()}
        page.table(pd.concat([pd.DataFrame(columns), table.reset_index(drop=True)], axis=1))


def _agreement(ranks: Ranks) -> str:
    test = f"Kendall's W is {ranks.agreement:.2f}, where 1 is full agreement; Friedman's p {p_value(ranks.p)}"
    words = f"The orders agree {'more' if ranks.p < LEVEL else 'no more'} than chance would explain ({test})."
    return f"{words} Only rows with a score on every set are ranked, and the test takes the sets to be unrelated."


def _figure(ranks: Ranks) -> "plots.Figure":
    means, half = ranks.means, ranks.critical_difference / 2
    figure, (panel,) = plots.figure(height=1.3 + 0.3 * len(means))
    plots.dots(panel, list(means.index), means, means - half, means + half)
    panel.set_xlim(0.5, len(means) + 0.5)
    panel.set_xlabel("mean rank (1 is best); rows whose bars do not overlap differ at the 5% level (Nemenyi)")
    return figure
