"""When each family wins: by the length of a profile, an item's popularity and the amount of data, and at what cost."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from bench.report import plots
from bench.report.families import data_of, families_shown, metric_of
from bench.report.page import Page
from bench.results.board import Board
from bench.results.families import families_table, family_slices_table

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_OVERALL = "overall"
# Each panel's title, with its conditions: the lesser first.
_PANELS = {
    "Overall": (_OVERALL,),
    "By profile\n○ short  ● long": ("short profiles", "long profiles"),
    "By item\n○ rare  ● popular": ("rare items", "popular items"),
    "By amount of data\n○ least  ● most": ("least data", "most data"),
}
_OF_USERS = {"light users": "short profiles", "heavy users": "long profiles"}
_LEAD_TICKS = (-100, -10, -1, 0, 1, 10, 100)
_SAME_SPLIT = ["data", "given"]


def add_families(page: Page, boards: list[Board]) -> None:
    families = families_table(boards)
    if len(families) < 2:
        return
    leads = leads_by_condition(families, family_slices_table(boards))
    page.heading("SVD or neighbours?")
    page.plot("families", _figure(leads), "SVD's lead over neighbours on each data set, and under each condition")
    page.table(families_shown(families))
    page.say("How often each family was shown to be ahead, with SVD's median lead:")
    page.table(wins_by_condition(leads))


def leads_by_condition(families: pd.DataFrame, slices: pd.DataFrame) -> pd.DataFrame:
    """A row for each data set and condition. Of a sweep of the training rows, all but `least data` are of the most."""
    shares = families["train_share"].astype(float).fillna(1)
    by_split = shares.groupby([families[name] for name in _SAME_SPLIT], dropna=False)
    is_least, is_most = shares == by_split.transform("min"), shares == by_split.transform("max")
    most = families[is_most]
    keys = [*_SAME_SPLIT, "train_share"]
    slices = slices.merge(most[keys], on=keys)
    # Where all users have as many training rows, their slices go by the hidden ones, which no model saw.
    slices = slices[slices["definition"].str.endswith("training rows")]
    parts = [
        most.assign(condition=_OVERALL),
        slices.assign(condition=slices["slice"].replace(_OF_USERS)),
        families[is_least & ~is_most].assign(condition="least data"),
        families[is_most & ~is_least].assign(condition="most data"),
    ]
    leads = pd.concat([part for part in parts if len(part)], ignore_index=True)
    rows: list[dict[Any, Any]] = leads.assign(train_share=None).to_dict("records")
    return leads.assign(name=[f"{data_of(row)}, {metric_of(row)}" for row in rows])


def wins_by_condition(leads: pd.DataFrame) -> pd.DataFrame:
    tasks = np.where(leads["metric"].str.contains("@"), "Lists", "Ratings")
    rows = []
    for task, of_task in leads.groupby(tasks, sort=False):
        for condition in (name for names in _PANELS.values() for name in names if name != "most data"):
            if len(own := of_task[of_task["condition"] == condition]):
                svd, neighbours = (int((own["winner"] == family).sum()) for family in ("svd", "neighbours"))
                counts = svd, neighbours, len(own) - svd - neighbours
                rows.append((task, condition, *counts, f"{own['svd_lead'].median():+.1%}"))
    return pd.DataFrame(rows, columns=["Task", "Condition", "SVD", "Neighbours", "Neither", "Median lead"])


def _figure(leads: pd.DataFrame) -> Figure:
    from matplotlib.lines import Line2D

    overall = leads[leads["condition"] == _OVERALL]
    names = list(overall["name"])
    shown = {title: conditions for title, conditions in _PANELS.items() if leads["condition"].isin(conditions).any()}
    figure, (*panels, of_time) = plots.figure(1, len(shown) + 1, height=2 + 0.3 * len(names), sharey=True)
    figure.set_figwidth(3 + 1.8 * (len(shown) + 1))
    reach = 1.5 * max(2, 100 * np.nan_to_num(leads["svd_lead"].abs().max()))
    for panel, (title, conditions) in zip(panels, shown.items(), strict=True):
        _leads(panel, leads.assign(place=leads["name"].map(names.index)), conditions)
        panel.set_xscale("symlog", linthresh=1, linscale=0.7)
        ticks = [tick for tick in _LEAD_TICKS if abs(tick) < reach]
        panel.set_xticks(ticks, [f"{tick:g}" for tick in ticks], fontsize=7.5)
        panel.set_xlim(-reach, reach)
        panel.set_xlabel("SVD's lead, %", fontsize=9)
        panel.set_title(title, fontsize=10)
    _times(of_time, overall)
    panels[0].set_yticks(range(len(names)), map(plots.literal, names), fontsize=9)
    panels[0].set_ylim(len(names) - 0.5, -0.5)
    words = {"svd": "SVD wins", "neighbours": "neighbours win", "floor": "neither is shown to"}
    marks = [Line2D([], [], marker="o", color=plots.FAMILY_COLOURS[key], label=label) for key, label in words.items()]
    title = "Lines are 95% intervals. The scale of leads is logarithmic beyond 1%."
    figure.legend(handles=marks, loc="outside lower center", ncols=len(marks), frameon=False, title=title)
    return figure


def _leads(panel: Axes, leads: pd.DataFrame, conditions: tuple[str, ...]) -> None:
    panel.axvline(0, color="#333333", linewidth=1)
    for number, condition in enumerate(conditions):
        rows = leads[leads["condition"] == condition]
        places = rows["place"] + 0.36 * (number - (len(conditions) - 1) / 2)
        colours = [plots.FAMILY_COLOURS.get(winner, plots.GREY) for winner in rows["winner"]]
        faces = colours if condition == conditions[-1] else "white"
        panel.hlines(places, 100 * rows["lead_low"], 100 * rows["lead_high"], colors=colours, alpha=0.6)
        panel.scatter(100 * rows["svd_lead"], places, s=22, facecolors=faces, edgecolors=colours, zorder=3)


def _times(panel: Axes, overall: pd.DataFrame) -> None:
    from matplotlib.ticker import FuncFormatter, NullLocator

    ratios = (overall["svd_s"] / overall["neighbours_s"]).to_numpy(float)
    reach = 2 * np.exp(np.abs(np.log(ratios[np.isfinite(ratios) & (ratios > 0)])).max(initial=np.log(5)))
    panel.axvline(1, color="#333333", linewidth=1)
    panel.scatter(ratios, range(len(ratios)), s=22, marker="D", color="#333333", zorder=3)
    panel.set(xscale="log", xlim=(1 / reach, reach))
    panel.xaxis.set(major_formatter=FuncFormatter(lambda ratio, _: f"{ratio:g}×"), minor_locator=NullLocator())
    panel.tick_params(axis="x", labelsize=7.5)
    panel.set_xlabel("SVD's over neighbours'", fontsize=9)
    panel.set_title("Time", fontsize=10)
