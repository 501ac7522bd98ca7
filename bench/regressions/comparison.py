"""`bench.compare`: two runs side by side, or the history of several."""

import os
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from bench.core.errors import BenchError
from bench.experiment.finished import Results, open_run
from bench.regressions import report
from bench.regressions.changes import check_alike, comparison_table
from bench.regressions.judge import SCORE_TOLERANCE, TIME_TOLERANCE, Judge
from bench.report import formats


@dataclass
class Comparison:
    """`table` sets the last run against the first."""

    runs: list[Results]
    table: pd.DataFrame

    @property
    def ok(self) -> bool:
        return not self.table["regression"].any()

    def _shown(self) -> pd.DataFrame:
        return report.shown(self.table)

    def __repr__(self) -> str:
        return f"{formats.plain(self._shown())}\n\n{report.conclusion(self.table)}"

    def _repr_html_(self) -> str:
        return formats.html(self._shown())

    def write_history(self, folder: Path) -> None:
        records = {f"{n}. {run.path.name if run.path else ''}": run.record for n, run in enumerate(self.runs, 1)}
        report.write_history(records, self.table, folder)


def compare(
    *runs: Results | str | os.PathLike,
    time_tolerance: float = TIME_TOLERANCE,
    score_tolerance: float = SCORE_TOLERANCE,
    metric: str | None = None,
) -> Comparison:
    """Compare runs on the same data and splits, oldest first. A regression is past both noise and the tolerance."""
    if len(runs) < 2:
        raise BenchError("compare takes two runs or more, oldest first")
    judge = Judge(time_tolerance, score_tolerance)
    opened = [run if isinstance(run, Results) else open_run(run) for run in runs]
    for earlier in opened[:-1]:
        check_alike(earlier.record, opened[-1].record)
    return Comparison(opened, comparison_table(opened[0].record, opened[-1].record, judge, metric))
