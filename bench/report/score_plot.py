"""The figures of a leaderboard."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from bench.report import plots
from bench.report.leaderboard import Leaderboard, heading, title
from bench.results.board import Board
from bench.results.timing import seconds_to_answer

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_REACH = 3  # times the usual gap


def score_and_time(shown: Leaderboard) -> Figure:
    """Numbers tie each point on the right to its row on the left, as names would overlap there."""
    board, metric = shown.board, shown.board.metric
    table = shown.accuracy.dropna(subset="standing")
    figure, (left, right) = plots.figure(1, 2, height=float(np.clip(0.8 + 0.28 * len(table), 3.4, 20)))
    names = [f"{place}. {label}" for place, label in enumerate(board.ranked, 1)]
    colours = [plots.FAMILY_COLOURS[family] for family in table["family"]]
    scores = table[metric.name].to_numpy()
    plots.dots(left, names, scores, table[f"{metric.name}_low"], table[f"{metric.name}_high"], colours)
    left.set(xlabel=f"{heading(board, metric)} with its 95% interval", title="Score")
    figure.suptitle(plots.literal(title(board)))
    _against_time(right, board, scores, colours)
    left.get_yticklabels()[board.ranked.index(shown.reference)].set_fontweight("bold")
    plots.family_legend(figure, table["family"])
    return figure


def _against_time(panel: Axes, board: Board, scores: np.ndarray, colours: list[str]) -> None:
    seconds = np.array([seconds_to_answer(board, label) for label in board.ranked]).clip(1e-5)
    timed = np.flatnonzero(np.isfinite(seconds))
    if not len(timed):
        panel.set_visible(False)
        return
    front = timed[pareto_front(seconds[timed], board.metric.loss(scores[timed]))]
    panel.step(seconds[front], scores[front], where="post", color="#333333", linewidth=1, label="Pareto front")
    panel.scatter(seconds, scores, s=130, c=colours, edgecolors="white", zorder=3)
    for place, point in zip(timed + 1, zip(seconds[timed], scores[timed], strict=True), strict=True):
        panel.annotate(str(place), point, ha="center", va="center_baseline", color="white", fontsize=7, zorder=4)
    asking = "rank" if board.metric.needs == "lists" else "predict"
    panel.set(xlabel=f"seconds to fit and {asking}", ylabel=heading(board, board.metric), title="Score against time")
    plots.log_x(panel)
    panel.legend(frameon=False)


def paired_differences(shown: Leaderboard) -> Figure:
    """Rows far behind would squeeze the close ones, which are the question, so those stand at the edge as figures."""
    board, table = shown.board, shown.differences
    gaps, widths = table["value"].abs(), table["high"] - table["low"]
    is_close = gaps <= _REACH * max(gaps.median(), np.nan_to_num(widths.min(), posinf=0))
    figure, (panel,) = plots.figure(height=1.6 + 0.26 * min(60, len(table)))
    colours = [plots.FAMILY_COLOURS[family] for family in table["family"]]
    close = table[["value", "low", "high"]].where(is_close)
    plots.dots(panel, list(table["algorithm"]), close["value"], close["low"], close["high"], colours)
    panel.axvline(0, color="#333333", linewidth=1)
    for row, gap in table["value"][~is_close].items():
        text = f"{shown.written()(gap)} →" if gap > 0 else f"← {shown.written()(gap)}"
        place: dict[str, Any] = {"x": 0.99, "ha": "right"} if gap > 0 else {"x": 0.01, "ha": "left"}
        panel.text(y=row, s=text, va="center", color=colours[row], transform=panel.get_yaxis_transform(), **place)
    panel.set_title(plots.literal(title(board)))
    panel.set_xlabel(
        f"{heading(board, board.metric)} less that of {plots.literal(shown.reference)}, with its 95% interval"
    )
    plots.family_legend(figure, table["family"])
    return figure


def by_slice(shown: Leaderboard, labels: list[str]) -> Figure:
    board, names = shown.board, list(shown.slices["slice"].unique())
    figure, (panel,) = plots.figure(height=3.8)
    for number, label in enumerate(labels):
        rows = shown.slices[shown.slices["algorithm"] == label]
        places = np.arange(len(names)) + 0.6 * (number + 0.5) / len(labels) - 0.3
        colour, marker = plots.look(number)
        panel.vlines(places, rows["low"], rows["high"], colors=colour, alpha=0.6)
        panel.scatter(places, rows["score"], c=colour, marker=marker, label=plots.literal(label), zorder=3)
    panel.set_xticks(range(len(names)), names)
    panel.grid(False, axis="x")
    panel.set(ylabel=f"{heading(board, board.metric)} with its 95% interval", title=plots.literal(title(board)))
    figure.legend(loc="outside right upper", frameon=False, fontsize=8)
    return figure


def pareto_front(seconds: np.ndarray, losses: np.ndarray) -> np.ndarray:
    """The positions of the points that nothing both faster and more accurate beats, fastest first."""
    order = np.lexsort((losses, seconds))
    best_before = np.minimum.accumulate(np.append(np.inf, losses[order]))[:-1]
    return order[losses[order] < best_before]
