"""The plots of the Topor study."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from bench.report.plots import BLUE, GREEN, GREY, ORANGE, RED, dots, figure, histogram


def held_out(table: pd.DataFrame, his: str) -> Figure:
    whole, (panel,) = figure(height=3)
    names = table["algorithm"].tolist()
    dots(panel, names, table["rmse"], table["low"], table["high"], [RED if name == his else BLUE for name in names])
    panel.set(xlabel="RMSE on hidden ratings: mean and two standard deviations over samples")
    return whole


def rank_curves(table: pd.DataFrame, his_rank: float, best_filter: float) -> Figure:
    whole, panels = figure(1, table["fill"].nunique(), sharey=True)
    for panel, (fill, curve) in zip(panels, table.groupby("fill", sort=False), strict=True):
        panel.plot(curve["rank"], curve["held_out_rmse"], color=RED, linewidth=2, label="SVD on hidden ratings")
        panel.plot(
            curve["rank"], curve["training_rmse"], color=GREY, linestyle="--", label="SVD on its training ratings"
        )
        panel.axhline(best_filter, color=BLUE, linewidth=1, label="the better filter, on hidden ratings")
        panel.set(title=f"Fill: {fill}", xlabel="rank")
    panels[0].axvline(his_rank, color="black", linewidth=1, linestyle=":", label="rank at 90% energy")
    panels[0].set(ylabel="RMSE", ylim=(0, None))
    whole.legend(*panels[0].get_legend_handles_labels(), loc="outside lower center", ncols=4, frameon=False, fontsize=9)
    return whole


def published_bars(table: pd.DataFrame) -> Figure:
    whole, panels = figure(1, 2, height=3, sharey=True, width_ratios=[1, 2])
    parts = (table[:1], "Training ratings: not a test", GREY), (table[1:], "Hidden ratings", BLUE)
    for panel, (rows, title, colour) in zip(panels, parts, strict=True):
        panel.bar_label(panel.bar(rows["model"], rows["RMSE"], 0.5, color=colour), fmt="%.3f")
        panel.set(title=title, xlim=(-0.5, len(rows) - 0.5))
    panels[0].set(ylabel="RMSE", ylim=(0, 1.15 * table["RMSE"].max()))
    return whole


def spectrum(singular: np.ndarray) -> Figure:
    whole, (left, right) = figure(1, 2, height=3.2)
    numbers = np.arange(1, len(singular) + 1)
    left.plot(numbers, singular, ".", color=BLUE)
    left.set(title="Singular values", xlabel="number", ylabel="magnitude")
    if len(singular) > 1 and singular[0] > 10 * singular[1] > 0:  # the others would lie flat on the axis
        left.set(yscale="log", ylim=(max(singular[-1], singular[1] / 1000) / 2, 2 * singular[0]))
    right.plot(numbers, np.cumsum(singular**2) / (singular @ singular), ".", color=BLUE)
    right.axhline(0.9, color=ORANGE, label="90%")
    right.set(title="Cumulative energy", xlabel="singular values kept", ylabel="share of the sum of squares")
    right.legend(frameon=False, loc="lower right")
    return whole


def histograms(values: dict[str, np.ndarray]) -> Figure:
    whole, panels = figure(2, 2, height=2.7)
    span = min(v.min() for v in values.values()), max(v.max() for v in values.values())
    for panel, (name, column) in zip(panels, values.items(), strict=True):
        histogram(panel, column, name, "rating", span)
    return whole


def box_plots(values: dict[str, np.ndarray]) -> Figure:
    from matplotlib.cbook import boxplot_stats

    whole, (panel,) = figure(height=3.4)
    boxes = boxplot_stats(list(values.values()), labels=list(values))
    for box in boxes:  # a million outliers draw the same as their distinct values
        box["fliers"] = np.unique(box["fliers"].round(2))
    outliers = {"marker": ".", "markersize": 2, "markeredgecolor": GREY}
    panel.bxp(boxes, widths=0.5, flierprops=outliers, medianprops={"color": GREEN, "linewidth": 2})
    panel.set(ylabel="rating")
    return whole
