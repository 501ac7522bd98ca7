"""Plots in one style. They use matplotlib's objects only, so a notebook's own figures are left alone.

It is slow to import, so that waits for the first plot.
"""

from __future__ import annotations

import warnings
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

BLUE, ORANGE, GREEN, RED, GREY = "#0072b2", "#e69f00", "#009e73", "#d55e00", "#7a8494"
FAMILY_COLOURS = {"svd": BLUE, "neighbours": RED, "hybrid": GREEN, "floor": GREY, "other": "#cc79a7"}
_COLOURS = (BLUE, RED, GREEN, ORANGE, "#cc79a7", "#56b4e9", "#333333")
_MARKERS = "os^Dv"
_MOST_LINES = 14

warnings.filterwarnings("ignore", "Glyph .* missing from font")


def literal(text: str) -> str:
    """A user's text as a label: no mathematics, and short enough to fit."""
    return (text if len(text) <= 42 else f"{text[:20]}…{text[-21:]}").replace("$", r"\$")


def figure(rows: int = 1, columns: int = 1, height: float = 3.6, **options: Any) -> tuple[Figure, list[Axes]]:
    from matplotlib.figure import Figure

    whole = Figure(figsize=(9, height * rows), layout="constrained")
    panels = list(whole.subplots(rows, columns, squeeze=False, **options).flat)
    for panel in panels:
        panel.spines[["top", "right"]].set_visible(False)
        panel.grid(color="#e6e9ee")
        panel.set_axisbelow(True)
    return whole, panels


def look(number: int) -> tuple[str, str]:
    """A colour and a marker. The first 35 pairs all differ."""
    return _COLOURS[number % len(_COLOURS)], _MARKERS[number % len(_MARKERS)]


def log_x(panel: Axes) -> None:
    from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter

    panel.set_xscale("log")
    panel.xaxis.set(major_formatter=FuncFormatter(lambda value, _: f"{value:g}"))
    low, high = panel.get_xlim()
    if 3 * low < high <= 10 * low:  # a label at every digit would collide
        panel.xaxis.set_minor_locator(LogLocator(subs=(2, 3, 5)))
    panel.xaxis.set(minor_formatter=NullFormatter() if high > 10 * low else FuncFormatter(lambda v, _: f"{v:.2g}"))


def histogram(panel: Axes, values: np.ndarray, title: str, label: str, span: Any = None, log: bool = False) -> None:
    levels = np.unique(values[:: len(values) // 100_000 + 1])
    if log:
        edges = np.unique(np.floor(np.geomspace(values.min(), values.max() + 1, 40))) - 0.5
        edges = np.append(edges[edges < values.max()], values.max() + 0.5)
    elif span is None and 1 < len(levels) <= 30 and np.ptp(levels) < 100 * (gap := np.diff(levels).min()):
        edges = np.arange(values.min() - gap / 2, values.max() + gap, gap)  # a bar for each level of the scale
    else:
        edges = np.histogram_bin_edges(values, 40, span)
    panel.bar(
        edges[:-1],
        np.histogram(values, edges)[0],
        np.diff(edges),
        align="edge",
        color=BLUE,
        edgecolor="white",
        linewidth=0.4,
    )
    panel.set(title=title, xlabel=label, ylabel="count")
    if log:
        log_x(panel)


def lines(
    panels: Mapping[str, pd.DataFrame], y_label: str, log_y: bool = False, are_ordered: bool = True, title: str = ""
) -> Figure:
    """For each x label, a panel with a line for each column of its table. Categories get no lines between them."""
    whole, axes = figure(1, len(panels), height=4, sharey=True)
    names = list(dict.fromkeys(name for table in panels.values() for name in table.columns))[:_MOST_LINES]
    handles = {}
    for panel, (x_label, table) in zip(axes, panels.items(), strict=True):
        for n, name in enumerate(names):
            if name in table:
                colour, marker = look(n)
                style: Any = {"color": colour, "marker": marker, "linestyle": "--" if n >= len(_COLOURS) else "-"}
                style |= {} if are_ordered else {"linestyle": ""}
                (handles[name],) = panel.plot(
                    np.arange(len(table)), table[name].to_numpy(float), markersize=4 if are_ordered else 7, **style
                )
        ticks = [literal(str(tick)) for tick in table.index]
        slanted: Any = {"rotation": 30, "ha": "right"} if sum(map(len, ticks)) > 60 / len(panels) - 8 else {}
        panel.set_xticks(range(len(table)), ticks, fontsize=8, **slanted)
        panel.set(xlabel=literal(x_label), ylabel=y_label, yscale="log" if log_y else "linear", title=literal(title))
    whole.legend(handles.values(), map(literal, handles), loc="outside right upper", frameon=False, fontsize=8)
    return whole


def dots(panel: Axes, names: list[str], values: Any, low: Any, high: Any, colours: Any = BLUE) -> None:
    """A row for each name, top down, with its interval."""
    rows = np.arange(len(names))
    panel.hlines(rows, low, high, colors=colours, linewidth=2, alpha=0.6)
    panel.scatter(values, rows, c=colours, zorder=3)
    panel.set_yticks(rows, map(literal, names))
    panel.set_ylim(len(names) - 0.5, -0.5)


def family_legend(whole: Figure, families: Iterable[str]) -> None:
    from matplotlib.lines import Line2D

    present = set(families)
    marks = [
        Line2D([], [], marker="o", linestyle="", color=c, label=f) for f, c in FAMILY_COLOURS.items() if f in present
    ]
    whole.legend(handles=marks, loc="outside lower center", ncols=len(marks), frameon=False)
