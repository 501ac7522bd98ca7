"""`bench compare`: two runs side by side, or the history of several."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from bench.core.errors import BenchError
from bench.experiment.results import Results, open_run
from bench.metrics.statistics import LEVEL, paired
from bench.report import tables, text
from bench.results import tolerances
from bench.results.board import Board

_LEAST_SECONDS = 0.005  # a smaller change is the scheduler's
_NOISE_OF_ONE_RUN = 0.25
_COLUMNS = (
    "algorithm data given old_status new_status old_rmse new_rmse p old_fit_s new_fit_s old_predict_s "
    "new_predict_s regression note"
).split()


@dataclass
class Comparison:
    """`table` sets the last run against the first."""

    runs: list[Results]
    table: pd.DataFrame

    @property
    def ok(self) -> bool:
        return not self.table["regression"].any()

    def shown(self) -> pd.DataFrame:
        table = self.table
        columns: dict[str, Any] = {"Algorithm": table["algorithm"]}
        columns |= {name.title(): table[name] for name in ("data", "given") if table[name].nunique() > 1}
        for name, heading, write in (
            ("rmse", "RMSE", text.shown),
            ("fit_s", "fit s", text.seconds),
            ("predict_s", "predict s", text.seconds),
        ):
            columns |= {f"{age.title()} {heading}": table[f"{age}_{name}"].map(write) for age in ("old", "new")}
        flags = table["regression"].map({True: "REGRESSION: ", False: ""})
        return pd.DataFrame({**columns, "Verdict": flags + table["note"]})

    def __repr__(self) -> str:
        found = int(self.table["regression"].sum())
        return f"{tables.plain(self.shown())}\n\n" + (f"Regressions: {found}." if found else "No regression.")

    def _repr_html_(self) -> str:
        return tables.html(self.shown())

    def write_history(self, folder: Path) -> None:
        from bench.report import plots
        from bench.report.page import Page

        page = Page(f"History of {len(self.runs)} runs")
        page.lead(repr(self).rpartition("\n")[2] + " The last run is set against the first.")
        page.table(self.shown())
        names = [f"{n}. {run.path.name if run.path else ''}" for n, run in enumerate(self.runs, 1)]
        for boards in zip(*(run.boards for run in self.runs), strict=True):
            errors = [board.accuracy.set_index("algorithm")["rmse"] for board in boards]
            seconds = [_seconds_like(board, boards[-1]) for board in boards]
            page.heading(text.title(boards[-1]))
            page.plot("rmse", plots.lines({"run": pd.DataFrame(errors, names)}), "RMSE in each run")
            page.say("Timings from other hardware or thread counts than the last run's are left out.")
            if (timed := pd.DataFrame(seconds, names)).notna().any(axis=None):
                page.plot(
                    "time", plots.lines({"run": timed}, "seconds to fit and predict", log_y=True), "Time in each run"
                )
        page.write(folder)


def compare(
    *runs: Results | str | os.PathLike, time_tolerance: float = tolerances.TIME, rmse_tolerance: float = tolerances.RMSE
) -> Comparison:
    """Compare runs on the same data and splits, oldest first. A regression is past both noise and the tolerance."""
    if len(runs) < 2:
        raise BenchError("compare takes two runs or more, oldest first")
    if not (time_tolerance >= 0 and rmse_tolerance >= 0):
        raise BenchError("a tolerance is a share of at least 0, such as 0.2")
    opened = [run if isinstance(run, Results) else open_run(run) for run in runs]
    for other in opened[1:]:
        _check_alike(opened[0], other)
    rows = [
        _row(old, new, label, time_tolerance, rmse_tolerance)
        for old, new in zip(opened[0].boards, opened[-1].boards, strict=True)
        for label in {**old.jobs, **new.jobs}
    ]
    if not any(row["old_status"] and row["new_status"] for row in rows):
        raise BenchError("the runs have no algorithm in common")
    return Comparison(opened, pd.DataFrame(rows, columns=_COLUMNS))


def _check_alike(old: Results, new: Results) -> None:
    data = [[(d["checksum"], d["test_checksum"]) for d in run.manifest["data"]] for run in (old, new)]
    if data[0] != data[1]:
        names = (", ".join(f"{d['name']} ({d['checksum'][:8]})" for d in run.manifest["data"]) for run in (old, new))
        raise BenchError(f"the runs are on different data: {' and '.join(names)}")
    protocols = [run.manifest["protocol"]["description"] for run in (old, new)]
    if protocols[0] != protocols[1]:
        raise BenchError(f"the runs have different splits: {protocols[0]!r} and {protocols[1]!r}")
    for n, (a, b) in enumerate(zip(old.record.hidden, new.record.hidden, strict=True)):
        scales = [list(run.record.splits[n]["scale"]) for run in (old, new)]
        if scales[0] != scales[1] or not np.array_equal(a[["rating", "item_ratings"]], b[["rating", "item_ratings"]]):
            raise BenchError("the runs have different splits or scales, though their protocols agree")


def _conditions(board: Board, label: str) -> set[str]:
    return {repr((sorted(job["hardware"].items()), job["threads"], job["shared_cores"])) for job in board.jobs[label]}


def _seconds_like(board: Board, last: Board) -> dict[str, float]:
    conditions = {condition for label in last.finished for condition in _conditions(last, label)}
    timing = board.timing.set_index("algorithm")
    totals = timing["fit_s"] + timing["predict_s"]
    return {label: totals[label] for label in board.finished if _conditions(board, label) <= conditions}


def _row(old: Board, new: Board, label: str, time_tolerance: float, rmse_tolerance: float) -> dict[str, Any]:
    row: dict[str, Any] = {"algorithm": label, **new.place, "old_status": "", "new_status": "", "regression": False}
    for age, board in (("old", old), ("new", new)):
        if label in board.jobs:
            scores, timing = (table.set_index("algorithm").loc[label] for table in (board.accuracy, board.timing))
            row |= {f"{age}_status": scores["status"], f"{age}_rmse": scores["rmse"]}
            row |= {f"{age}_{stage}_s": timing[f"{stage}_s"] for stage in ("fit", "predict")}
    before, after = row["old_status"], row["new_status"]
    if (before, after) != ("ok", "ok"):
        return {
            **row,
            "regression": before == "ok" and after == "failed",
            "note": f"{before or 'absent'} -> {after or 'absent'}",
        }
    squared = (board.user_sums[:, 0, board.finished.index(label)] for board in (new, old))
    change = paired(next(squared), next(squared), new.counts)
    faults: list[str] = []
    remarks: list[str] = []
    if abs(change.value) > rmse_tolerance * row["old_rmse"]:
        words = f"RMSE {change.value / max(row['old_rmse'], 1e-12):+.2%}"
        is_clear = change.p < LEVEL
        (faults if is_clear and change.value > 0 else remarks).append(words + ", within noise" * (not is_clear))
    conditions = _conditions(old, label) | _conditions(new, label)
    if len(conditions) > 1 or new.jobs[label][0]["shared_cores"]:
        remarks.append(
            "time not judged: " + ("other hardware or threads" if len(conditions) > 1 else "cores were shared")
        )
    else:
        for stage in ("fit", "fold_in", "predict"):
            if stage in new.jobs[label][0]["seconds"]:
                (was, old_noise), (now, new_noise) = (_best_time(board, label, stage) for board in (old, new))
                if now - was > max(_LEAST_SECONDS, time_tolerance * was):
                    is_clear = now / was - 1 > max(old_noise, new_noise)
                    (faults if is_clear else remarks).append(
                        f"{stage} {now / was - 1:+.0%}" + ", within noise" * (not is_clear)
                    )
    return {**row, "p": change.p, "regression": bool(faults), "note": "; ".join(faults + remarks) or "same"}


def _best_time(board: Board, label: str, stage: str) -> tuple[float, float]:
    """The fastest run of any fold or repeat, and how far that job's median run lies above it.

    Interference only ever slows a run, and comes in bursts that seldom hit every repeat.
    """
    runs = [job["seconds"][stage] for job in board.jobs[label]]
    fastest = min(runs, key=min)
    best = max(min(fastest), 1e-9)
    return best, _NOISE_OF_ONE_RUN if sum(map(len, runs)) < 3 else float(np.median(fastest)) / best - 1
