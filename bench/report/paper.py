"""One table across data sets and metrics, with its caption, for a paper."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import NamedTuple

import numpy as np

from bench.core.errors import BenchError, in_words, unknown
from bench.metrics.metric import Metric
from bench.metrics.statistics import LEVEL
from bench.report import formats
from bench.report.leaderboard import heading, published_label, title
from bench.results.board import Board
from bench.results.findings import finding_of

_SECOND_METRICS = {"predictions": ("rmse", "mae"), "lists": ("ndcg", "recall")}
_ORDERS = ("score", "typed")
_MOST_COLUMNS = 6  # side by side; more go below them
_MOST_WIDE_COLUMNS = 4  # with the spread beside the score
# In lines and characters of the table's type, on a page of LaTeX's `article`.
_PAGE_LINES, _CAPTION_WIDTH = 54, 55
_PAGE_WIDTH, _PADDING, _WIDEST_HEADING = 73, 2, 9


class _Cell(NamedTuple):
    score: str = ""  # or why there is none
    spread: str = ""
    is_best: bool = False
    mark: str = ""
    had_more: bool = False  # to go on than other rows


class _Column(NamedTuple):
    data: str
    metric: str
    cells: dict[str, _Cell]
    is_tested: bool


@dataclass
class PaperTable:
    boards: list[Board]
    against: str | None = None  # the row that the marks test against; by default each data set's best
    show: str | Sequence[str] | None = None  # the metrics; by default the main one and one like it
    order: str = "score"  # or "typed"

    def __post_init__(self) -> None:
        if self.order not in _ORDERS:
            raise unknown("order of rows", self.order, _ORDERS)
        in_order = (board.jobs if self.order == "typed" else board.labels for board in self.boards)
        self.labels = list(dict.fromkeys(label for labels in in_order for label in labels))
        if self.order == "typed":  # the floors that joined unasked go last
            self.labels.sort(key=lambda label: any(_is_ranking_floor(board, label) for board in self.boards))
        if self.against is not None and self.against not in self.labels:
            raise unknown("row in --against", self.against, self.labels)
        self.labels += dict.fromkeys(published_label(name) for board in self.boards for name in board.data.published)
        shown = _shown_metrics(self.boards, self.show)
        self.columns = [
            self._column(board, metric)
            for board in self.boards
            for metric in shown(board)
            if metric == board.metric or board.rows_with(metric)
        ]

    def _column(self, board: Board, metric: Metric) -> _Column:
        places, is_main = board.decimals(metric), metric == board.metric
        scores = {label: board.score(label, metric) for label in board.rows_with(metric)}
        best = f"{min(scores.values(), key=metric.loss, default=0):.{places}f}"
        judged = board.judged_by(metric) if metric.judges else None
        cells = {label: _Cell("" if label in board.finished else board.status(label)) for label in board.labels}
        for label, score in scores.items():
            text, by_split = f"{score:.{places}f}", board.split_scores(label, metric)
            spread = f"{np.std(by_split, ddof=1):.{places}f}" if len(by_split) > 1 else ""
            is_best = judged is not None and judged.has_winner and text == best
            mark = self._mark(judged, label) if judged else ""
            cells[label] = _Cell(text, spread, is_best, mark, is_main and label in board.further_inputs)
        if is_main:
            cells |= {published_label(name): _Cell(f"{score:g}") for name, score in board.data.published.items()}
        return _Column(title(board), heading(board, metric), cells, is_tested=bool(judged and self._reference(judged)))

    def _reference(self, board: Board) -> str | None:
        """The row that this board's marks test against, if it has one and there are others."""
        if len(board.ranked) < 2 or not board.has_winner:
            return None
        reference = self.against or board.ranked[0]
        return reference if reference in board.ranked else None

    def _mark(self, board: Board, label: str) -> str:
        reference = self._reference(board)
        if reference is None or (gap := board.behind(label, reference)).p >= LEVEL:
            return ""
        return "-" if gap.value > 0 else "+"

    def caption(self) -> str:
        cells = [cell for column in self.columns for cell in column.cells.values()]
        sentences = [*self._protocols(), self._tuning()]
        if any(cell.is_best for cell in cells):
            sentences.append("The best is in bold.")
        if any(cell.spread for cell in cells):
            sentences.append("Scores pool all splits, and the standard deviation is over splits.")
        sentences += self._marks()
        if any(cell.had_more for cell in cells):
            sentences.append("A dagger marks a row that had more to go on.")
        if any(board.data.published for board in self.boards):
            sentences.append("Published scores are their authors' own, and are in no test.")
        return " ".join(filter(None, [*sentences, *self._caveats()]))

    def _protocols(self) -> list[str]:
        protocols = {title(board): _protocol(board) for board in self.boards}
        if len(set(protocols.values())) == 1:
            return [f"Protocol: {_protocol(self.boards[0])}."]
        return [f"{name}: {protocol}." for name, protocol in protocols.items()]

    def _tuning(self) -> str:
        tuned = dict.fromkeys(job.algorithm for job in self.boards[0].record.jobs if job.tuned)
        trials = self.boards[0].record.manifest.settings.tune
        return f"Tuned with {trials} trials on validation data: {', '.join(tuned)}." if tuned else ""

    def _marks(self) -> list[str]:
        names = {column.data for column in self.columns if column.is_tested}
        tested = {title(board): in_words(board.tested_over) for board in self.boards if title(board) in names}
        sentences = []
        if tested:
            meaning = "- marks rows that are worse than the best"
            if self.against:
                meaning = f"+ and - mark rows that are better or worse than {self.against}"
            units = "; ".join(f"{over} on {name}" for name, over in tested.items())
            units = units if len(set(tested.values())) > 1 else next(iter(tested.values()))
            test = f"paired t-test over {units}, Holm-corrected within a column, 5% level"
            sentences.append(f"In each column of accuracy, {meaning} ({test}).")
        if self.against and (lacking := [title(board) for board in self.boards if self.against not in board.ranked]):
            sentences.append(
                f"{self.against} has no score on {in_words(lacking)}, so no row is tested against it there."
            )
        return sentences

    def _caveats(self) -> list[str]:
        """One that holds for every data set stands once."""
        places: dict[str, list[str]] = {}
        for board in self.boards:
            for caveat in finding_of(board).caveats:
                places.setdefault(f"{caveat.fact}.", []).append(title(board))
        return [
            words if len(names) == len(self.boards) else f"({'; '.join(names)}) {words}"
            for words, names in places.items()
        ]

    def latex(self) -> str:
        """It needs no package. What one page cannot hold goes on in a further float."""
        caption = self.caption()
        pages: list[list[str]] = [[]]
        lines = len(caption) / _CAPTION_WIDTH
        for columns in _side_by_side(self.columns):
            height = _height(columns)
            if pages[-1] and lines + height > _PAGE_LINES:
                pages.append([])
                lines = 0
            pages[-1].append(self._tabular(columns))
            lines += height
        caption = formats.latex_text(caption).replace("--", "-{}-")  # a flag is no dash
        first = _float(rf"\caption{{{caption}}}", pages[0])
        return "\n".join([first, *(_float(r"\tablename~\thetable, continued\par", page) for page in pages[1:])])

    def _tabular(self, columns: list[_Column]) -> str:
        spreads_go_below = len(columns) > _MOST_WIDE_COLUMNS
        widths = [_width(column, with_spread=not spreads_go_below) for column in columns]
        label_width = _PAGE_WIDTH - sum(widths)
        groups = []
        for name in dict.fromkeys(column.data for column in columns):
            own = [width for width, column in zip(widths, columns, strict=True) if column.data == name]
            groups.append(rf"\multicolumn{{{len(own)}}}{{c}}{{{formats.latex_lines(name, sum(own), 'c')}}}")
        metrics = [formats.latex_lines(column.metric, _WIDEST_HEADING, "c") for column in columns]
        rows = []
        for label in self.labels:
            if not any(label in column.cells for column in columns):
                continue
            cells = [column.cells.get(label, _Cell()) for column in columns]
            rows.append(
                [self._latex_label(label, label_width), *(_latex_cell(cell, spreads_go_below) for cell in cells)]
            )
        return formats.tabular([["", *groups], ["Algorithm", *metrics]], rows, "l" + "c" * len(columns))

    def _latex_label(self, label: str, width: int) -> str:
        """A grid's rows have its parameters after the label."""
        in_latex, name = self.boards[0].record.manifest.latex_labels, label.partition(":")[0]
        if label in in_latex:
            return in_latex[label]
        if name in in_latex:
            return in_latex[name] + formats.latex_text(label[len(name) :])
        return formats.latex_lines(label, width, "l")

    def markdown(self) -> str:
        header = ["Algorithm", *(formats.markdown_text(f"{column.data}: {column.metric}") for column in self.columns)]
        rows = [
            [
                formats.markdown_text(label),
                *(_markdown_cell(column.cells.get(label, _Cell())) for column in self.columns),
            ]
            for label in self.labels
        ]
        table = formats.markdown_rows(header, rows, are_numeric=[False] * len(header))
        return f"{table}\n\n{formats.markdown_text(self.caption())}\n"


def _is_ranking_floor(board: Board, label: str) -> bool:
    return label in board.jobs and board.jobs[label][0].role == "ranking floor"


def _side_by_side(columns: list[_Column]) -> list[list[_Column]]:
    """A data set's columns stay together where they can."""
    parts: list[list[_Column]] = [[]]
    for _, group in groupby(columns, key=lambda column: column.data):
        own = list(group)
        for piece in (own[first : first + _MOST_COLUMNS] for first in range(0, len(own), _MOST_COLUMNS)):
            if len(parts[-1]) + len(piece) > _MOST_COLUMNS:
                parts.append([])
            parts[-1] += piece
    return parts


def _float(title: str, tabulars: list[str]) -> str:
    opening = [r"\begin{table}", r"\centering\footnotesize\setlength{\tabcolsep}{4pt}", title, r"\smallskip"]
    return "\n".join([*opening, "\n\n\\medskip\n".join(tabulars), r"\end{table}"]) + "\n"


def _height(columns: list[_Column]) -> int:
    """In lines, allowing two for each row and four for the head."""
    return 4 + 2 * len({label for column in columns for label in column.cells})


def _width(column: _Column, with_spread: bool) -> int:
    texts = [column.metric[:_WIDEST_HEADING]]
    texts += [f"{cell.score}±{cell.spread}" if with_spread else cell.score for cell in column.cells.values()]
    return _PADDING + max(map(len, texts))


def _shown_metrics(boards: list[Board], show: str | Sequence[str] | None) -> Callable[[Board], list[Metric]]:
    """A data set shows those that it has."""
    if show is None:
        return _usual_metrics
    names = [name.strip().lower().replace("-", "_") for name in (show.split(",") if isinstance(show, str) else show)]

    def by_name(board: Board) -> dict[str, Metric]:
        at_main_cut = {
            f"{one.name}@{board.data.top}": one for one in board.metrics if one.needs == "lists" and not one.cut
        }
        return {metric.name: metric for metric in board.metrics} | at_main_cut

    for name in names:
        having = [board for board in boards if name in by_name(board)]
        if not having:
            raise unknown(
                "score of this run in --show", name, [metric.name for board in boards for metric in board.metrics]
            )
        if not any(board.rows_with(by_name(board)[name]) for board in having):
            remedy = "--item-features" if name == "diversity" else "rows that give it"
            raise BenchError(f"no row has a score by {name}; run again with {remedy}")
    return lambda board: [by_name(board)[name] for name in dict.fromkeys(names) if name in by_name(board)]


def _usual_metrics(board: Board) -> list[Metric]:
    second = next(name for name in _SECOND_METRICS[board.metric.needs] if name != board.metric.name)
    return [board.metric, *(metric for metric in board.metrics if metric.name == second)]


def _protocol(board: Board) -> str:
    words = "; ".join(filter(None, (board.data.selection, board.protocol.description)))
    if board.metric.needs != "lists":
        return words
    hits = "" if board.data.implicit and not board.data.good else f", with hits from {board.data.good:g}"
    return f"{words}; lists from {board.candidates_in_words}{hits}"


def _latex_cell(cell: _Cell, spread_goes_below: bool) -> str:
    if not cell.score:
        return "--"
    score = rf"\textbf{{{cell.score}}}" if cell.is_best else cell.score
    signs = (f"^{{{cell.mark}}}" if cell.mark else "") + (r"_{\dagger}" if cell.had_more else "")
    marks = rf"\rlap{{${signs}$}}" if signs else ""
    if not cell.spread:
        return score + marks
    spread = rf"{{\scriptsize$\pm${cell.spread}}}"
    return formats.stacked([score + marks, spread], "c") if spread_goes_below else rf"{score}\,{spread}{marks}"


def _markdown_cell(cell: _Cell) -> str:
    parts = (
        f"**{cell.score}**" if cell.is_best else cell.score,
        cell.spread and f"± {cell.spread}",
        cell.mark and f"({cell.mark})",
        "†" if cell.had_more else "",
    )
    return " ".join(filter(None, parts))
