"""SVD against neighbours across data sets, as a table and a figure."""

from typing import TYPE_CHECKING, Any

import pandas as pd

from bench.metrics.metric import metric_named
from bench.report.leaderboard import sweep_in_words
from bench.report.numbers import seconds

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def families_shown(table: pd.DataFrame, brief: bool = False) -> pd.DataFrame:
    rows = []
    for row in table.to_dict("records"):
        cells = {"Data": _data(row), "Score": _metric(row)}
        for family, heading in (("svd", "Best SVD"), ("neighbours", "Best neighbours")):
            score = f"{row[f'{family}_score']:#.4g}"
            cells[heading] = score if brief else f"{score} {row[family]}, {seconds(row[f'{family}_s'])} s"
        cells["SVD's lead"] = f"{row['svd_lead']:+.1%} ({row['lead_low']:+.1%} to {row['lead_high']:+.1%})"
        cells["Winner"] = row["winner"]
        if not brief:
            cells["Best row"] = f"{row['best_score']:#.4g} {row['best']}"
        if not brief and table["published"].notna().any():
            cells["Published"] = "" if pd.isna(row["published"]) else f"{row['published_score']:g} {row['published']}"
        rows.append(cells)
    return pd.DataFrame(rows)


def families_figure(table: pd.DataFrame) -> "Figure":
    from bench.report import plots

    figure, (panel,) = plots.figure(height=1.3 + 0.32 * len(table))
    names = [f"{_data(row)}, {_metric(row)}" for row in table.to_dict("records")]
    colours = [plots.FAMILY_COLOURS.get(winner, plots.GREY) for winner in table["winner"]]
    plots.dots(panel, names, 100 * table["svd_lead"], 100 * table["lead_low"], 100 * table["lead_high"], colours)
    panel.axvline(0, color="#333333", linewidth=1)
    reach = max(map(abs, panel.get_xlim()))
    panel.set(xlim=(-reach, reach), title="The best SVD-family model against the best neighbourhood model")
    panel.set_xlabel(
        "← neighbours ahead      SVD's lead in %, with its 95% interval      SVD ahead →\n(grey: no winner was shown)"
    )
    return figure


def _data(row: dict[Any, Any]) -> str:
    given, share = (None if pd.isna(row[name]) else row[name] for name in ("given", "train_share"))
    return row["data"] + sweep_in_words(given, share)


def _metric(row: dict[Any, Any]) -> str:
    name, at, cut = row["metric"].partition("@")
    return metric_named(name).label + at + cut
