"""One table across data sets and metrics, with its caption, for a paper."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from bench.core.errors import BenchError, in_words, unknown
from bench.metrics.metric import Metric
from bench.metrics.statistics import LEVEL
from bench.report import formats
from bench.report.leaderboard import heading, published_label, title
from bench.report.paper_layout import Cell, Column, floats
from bench.results.board import Board
from bench.results.findings import finding_of

_SECOND_METRICS = {"predictions": ("rmse", "mae"), "lists": ("ndcg", "recall")}
_ORDERS = ("score", "typed")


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

    def _column(self, board: Board, metric: Metric) -> Column:
        places, is_main = board.decimals(metric), metric == board.metric
        scores = {label: board.score(label, metric) for label in board.rows_with(metric)}
        best = f"{min(scores.values(), key=metric.loss, default=0):.{places}f}"
        judged = board.judged_by(metric) if metric.judges else None
        cells = {label: Cell("" if label in board.finished else board.status(label)) for label in board.labels}
        for label, score in scores.items():
            text, by_split = f"{score:.{places}f}", board.split_scores(label, metric)
            spread = f"{np.std(by_split, ddof=1):.{places}f}" if len(by_split) > 1 else ""
            is_best = judged is not None and judged.has_winner and text == best
            mark = self._mark(judged, label) if judged else ""
            cells[label] = Cell(text, spread, is_best, mark, is_main and label in board.further_inputs)
        if is_main:
            cells |= {published_label(name): Cell(f"{score:g}") for name, score in board.data.published.items()}
        return Column(title(board), heading(board, metric), cells, is_tested=bool(judged and self._reference(judged)))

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
        return floats(self.columns, self.labels, self.boards[0].record.manifest.latex_labels, self.caption())

    def markdown(self) -> str:
        header = ["Algorithm", *(formats.markdown_text(f"{column.data}: {column.metric}") for column in self.columns)]
        rows = [
            [
                formats.markdown_text(label),
                *(_markdown_cell(column.cells.get(label, Cell())) for column in self.columns),
            ]
            for label in self.labels
        ]
        table = formats.markdown_rows(header, rows, are_numeric=[False] * len(header))
        return f"{table}\n\n{formats.markdown_text(self.caption())}\n"


def _is_ranking_floor(board: Board, label: str) -> bool:
    return label in board.jobs and board.jobs[label][0].role == "ranking floor"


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


def _markdown_cell(cell: Cell) -> str:
    parts = (
        f"**{cell.score}**" if cell.is_best else cell.score,
        cell.spread and f"± {cell.spread}",
        cell.mark and f"({cell.mark})",
        "†" if cell.had_more else "",
    )
    return " ".join(filter(None, parts))
