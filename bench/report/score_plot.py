"""The main figure of a leaderboard: each row's score with its interval, and its score against its time."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from bench.report import plots
from bench.report.leaderboard import Leaderboard, heading
from bench.results.board import Board
from bench.results.timing import seconds_to_answer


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
    _against_time(right, board, scores, colours)
    plots.family_legend(figure, table["family"])
    return figure


def _against_time(panel: Axes, board: Board, scores: np.ndarray, colours: list[str]) -> None:
    seconds = np.array([seconds_to_answer(board, label) for label in board.ranked]).clip(1e-5)
    front = pareto_front(seconds, board.metric.loss(scores))
    panel.step(seconds[front], scores[front], where="post", color="#333333", linewidth=1, label="Pareto front")
    panel.scatter(seconds, scores, s=130, c=colours, edgecolors="white", zorder=3)
    for place, point in enumerate(zip(seconds, scores, strict=True), 1):
        panel.annotate(str(place), point, ha="center", va="center_baseline", color="white", fontsize=7, zorder=4)
    asking = "rank" if board.metric.needs == "lists" else "predict"
    panel.set(xlabel=f"seconds to fit and {asking}", ylabel=heading(board, board.metric), title="Score against time")
    plots.log_x(panel)
    panel.legend(frameon=False)


def pareto_front(seconds: np.ndarray, losses: np.ndarray) -> np.ndarray:
    """The positions of the points that nothing both faster and more accurate beats, fastest first."""
    order = np.lexsort((losses, seconds))
    best_before = np.minimum.accumulate(np.append(np.inf, losses[order]))[:-1]
    return order[losses[order] < best_before]
