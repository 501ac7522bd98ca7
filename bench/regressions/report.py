"""A comparison of runs as people read it."""

from pathlib import Path
from typing import Any

import pandas as pd

from bench.metrics.metric import metric_named
from bench.regressions.changes import conditions
from bench.report.leaderboard import heading, title
from bench.report.numbers import rounded, seconds
from bench.results.board import Board, boards_of
from bench.results.record import Record
from bench.results.timing import seconds_to_answer


def shown(table: pd.DataFrame) -> pd.DataFrame:
    columns: dict[str, Any] = {"Algorithm": table["algorithm"]}
    for name in ("data", "given", "train_share"):
        if table[name].nunique() > 1:
            columns[name.replace("_", " ").capitalize()] = table[name]
    figures: list[Any] = [(name, metric_named(name).label, rounded) for name in table["metric"].unique()]
    figures += [(f"{stage}_s", f"{stage} s", seconds) for stage in ("fit", "predict", "rank")]
    for name, label, write in figures:
        if table[[f"old_{name}", f"new_{name}"]].isna().all(axis=None):
            continue
        if name == "predict_s" and table["new_rank_s"].notna().any():
            continue
        columns[f"{label}, old > new"] = (
            table[f"old_{name}"].map(write) + " > " + table[f"new_{name}"].map(write)
        ).replace(" > ", "")
    columns["Verdict"] = table["regression"].map({True: "REGRESSION: ", False: ""}) + table["note"]
    return pd.DataFrame(columns)


def conclusion(table: pd.DataFrame) -> str:
    found = int(table["regression"].sum())
    return f"Regressions: {found}." if found else "No regression."


def write_history(records: dict[str, Record], table: pd.DataFrame, folder: Path) -> None:
    """The records are by name, oldest first."""
    from bench.report import plots
    from bench.report.page import Page

    page = Page(f"History of {len(records)} runs")
    page.lead(f"{conclusion(table)} The last run is set against the first.")
    page.table(shown(table))
    for boards in zip(*map(boards_of, records.values()), strict=True):
        last = boards[-1]
        metric = metric_named(table.loc[table["data"] == last.data.name, "metric"].iloc[0])
        label = heading(last, metric)
        scores = [{row: board.score(row, metric) for row in board.rows_with(metric)} for board in boards]
        page.heading(title(last))
        page.plot(metric.name, plots.lines({"run": pd.DataFrame(scores, list(records))}, label), f"{label} in each run")
        page.say("Timings from other hardware or thread counts than the last run's are left out.")
        times = pd.DataFrame([_seconds_like(board, last) for board in boards], list(records))
        if times.notna().any(axis=None):
            page.plot("time", plots.lines({"run": times}, "seconds to fit and answer", log_y=True), "Time in each run")
    page.write(folder)


def _seconds_like(board: Board, last: Board) -> dict[str, float]:
    usual = {condition for label in last.finished for condition in conditions(last, label)}
    return {label: seconds_to_answer(board, label) for label in board.timed if conditions(board, label) <= usual}
