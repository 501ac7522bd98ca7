"""One table across data sets and metrics, with its caption, for a paper."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from bench.core.errors import unknown
from bench.metrics.metric import Metric
from bench.metrics.statistics import LEVEL
from bench.report import formats
from bench.report.leaderboard import heading, title
from bench.results.board import Board
from bench.splits.candidates import candidates_in_words

_SECOND_METRICS = {"predictions": ("rmse", "mae"), "lists": ("ndcg", "recall")}
_MOST_COLUMNS = 4  # side by side; more go below them


class _Cell(NamedTuple):
    score: str = ""
    spread: str = ""
    is_best: bool = False
    mark: str = ""


class _Column(NamedTuple):
    data: str
    metric: str
    cells: dict[str, _Cell]


@dataclass
class PaperTable:
    boards: list[Board]
    against: str | None = None  # the row that the marks test against; by default each data set's best

    def __post_init__(self) -> None:
        self.labels = list(dict.fromkeys(label for board in self.boards for label in board.labels))
        if self.against is not None and self.against not in self.labels:
            raise unknown("row in --against", self.against, self.labels)
        self.columns = [self._column(board, metric) for board in self.boards for metric in _metrics(board)]

    def _column(self, board: Board, metric: Metric) -> _Column:
        places = board.decimals(metric)
        scores = {label: board.score(label, metric) for label in board.rows_with(metric)}
        best = f"{min(scores.values(), key=metric.loss, default=0):.{places}f}"
        cells = {}
        for label, score in scores.items():
            text, by_split = f"{score:.{places}f}", board.split_scores(label, metric)
            spread = f"{np.std(by_split, ddof=1):.{places}f}" if len(by_split) > 1 else ""
            cells[label] = _Cell(text, spread, text == best, self._mark(board, label) if metric is board.metric else "")
        return _Column(title(board), heading(board, metric), cells)

    def _mark(self, board: Board, label: str) -> str:
        reference = self.against or board.ranked[0]
        if reference not in board.ranked or (gap := board.behind(label, reference)).p >= LEVEL:
            return ""
        return "-" if gap.value > 0 else "+"

    def caption(self) -> str:
        protocols = {title(board): _protocol(board) for board in self.boards}
        is_one = len(set(protocols.values())) == 1
        sentences = (
            [f"Protocol: {_protocol(self.boards[0])}."] if is_one else [f"{k}: {v}." for k, v in protocols.items()]
        )
        if trials := self.boards[0].record.manifest.settings.tune:
            tuned = [
                label for label in self.labels if any(job.tuned for b in self.boards for job in b.jobs.get(label, ()))
            ]
            sentences.append(f"Tuned with {trials} trials on validation data: {', '.join(tuned) or 'none'}.")
        sentences.append("The best is in bold.")
        if any(len(board.splits) > 1 for board in self.boards):
            sentences.append("Scores pool all splits, and the standard deviation is over splits.")
        marks = (
            f"+ and - mark rows that are better or worse than {self.against}"
            if self.against
            else "- marks rows that are worse than the best"
        )
        sentences.append(
            f"In each data set's first column, {marks} (paired t-test over users and seeds, Holm-corrected, 5% level)."
        )
        if outside := [
            label for label in self.labels if any(job.outside for b in self.boards for job in b.jobs.get(label, ()))
        ]:
            sentences.append(f"Made outside the harness, with one seed: {', '.join(outside)}.")
        return " ".join(sentences)

    def latex(self) -> str:
        """It needs no package."""
        parts = [self._tabular(self.columns[n : n + _MOST_COLUMNS]) for n in range(0, len(self.columns), _MOST_COLUMNS)]
        lines = [
            r"\begin{table}",
            r"\centering\footnotesize\setlength{\tabcolsep}{4pt}",
            rf"\caption{{{formats.latex_text(self.caption())}}}",
            r"\smallskip",
        ]
        return "\n".join([*lines, "\n\n\\medskip\n".join(parts), r"\end{table}"]) + "\n"

    def _tabular(self, columns: list[_Column]) -> str:
        names = [column.data for column in columns]
        groups = [
            rf"\multicolumn{{{names.count(name)}}}{{c}}{{{formats.latex_text(name)}}}" for name in dict.fromkeys(names)
        ]
        rows = [["", *groups], ["Algorithm", *(formats.latex_text(column.metric) for column in columns)]]
        for label in self.labels:
            if any(label in column.cells for column in columns):
                rows.append(
                    [formats.latex_text(label), *(_latex_cell(column.cells.get(label, _Cell())) for column in columns)]
                )
        lines = [" & ".join(row) + r" \\" for row in rows]
        start = rf"\begin{{tabular}}{{l{'c' * len(columns)}}}"
        return "\n".join([start, r"\hline", *lines[:2], r"\hline", *lines[2:], r"\hline", r"\end{tabular}"])

    def markdown(self) -> str:
        header = ["Algorithm", *(formats.markdown_text(f"{column.data}: {column.metric}") for column in self.columns)]
        rows = [
            [
                formats.markdown_text(label),
                *(_markdown_cell(column.cells.get(label, _Cell())) for column in self.columns),
            ]
            for label in self.labels
        ]
        lines = (f"| {' | '.join(row)} |" for row in (header, ["---"] * len(header), *rows))
        return "\n".join(lines) + f"\n\n{formats.markdown_text(self.caption())}\n"


def _metrics(board: Board) -> list[Metric]:
    second = next(name for name in _SECOND_METRICS[board.metric.needs] if name != board.metric.name)
    return [board.metric, *(metric for metric in board.metrics if metric.name == second)]


def _protocol(board: Board) -> str:
    if board.metric.needs != "lists":
        return board.protocol.description
    hits = "" if board.data.implicit and not board.data.good else f", with hits from {board.data.good:g}"
    return f"{board.protocol.description}; lists from {candidates_in_words(board.protocol.candidates)}{hits}"


def _latex_cell(cell: _Cell) -> str:
    if not cell.score:
        return "--"
    text = rf"\textbf{{{cell.score}}}" if cell.is_best else cell.score
    if cell.spread:
        text += rf"\,{{\scriptsize$\pm${cell.spread}}}"
    return text + (rf"\rlap{{$^{{{cell.mark}}}$}}" if cell.mark else "")


def _markdown_cell(cell: _Cell) -> str:
    parts = (
        f"**{cell.score}**" if cell.is_best else cell.score,
        cell.spread and f"± {cell.spread}",
        cell.mark and f"({cell.mark})",
    )
    return " ".join(filter(None, parts))
