"""SVD against neighbours across data sets, as a table."""

from typing import Any

import pandas as pd

from bench.metrics.metric import metric_named
from bench.report.leaderboard import sweep_in_words
from bench.report.numbers import seconds


def families_shown(table: pd.DataFrame, brief: bool = False) -> pd.DataFrame:
    rows = []
    for row in table.to_dict("records"):
        cells = {"Data": data_of(row), "Score": metric_of(row)}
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


def data_of(row: dict[Any, Any]) -> str:
    given, share = (None if pd.isna(row[name]) else row[name] for name in ("given", "train_share"))
    return row["data"] + sweep_in_words(given, share)


def metric_of(row: dict[Any, Any]) -> str:
    name, at, cut = row["metric"].partition("@")
    return metric_named(name).label + at + cut
