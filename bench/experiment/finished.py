"""What `bench.run` returns, and how it is saved and opened again."""

import os
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from bench.core.errors import unknown
from bench.experiment.plan import FILE_NAME, Plan, as_toml, read_plan
from bench.plugins.spec import Spec
from bench.report import terminal
from bench.report.formats import write_csv
from bench.report.leaderboard import Leaderboard
from bench.report.paper import PaperTable
from bench.report.verdict import verdict
from bench.results.accuracy import differences_table
from bench.results.board import boards_of
from bench.results.chosen import chosen_table
from bench.results.families import families_table, family_slices_table
from bench.results.folder import RunFolder
from bench.results.ranks import ranks_table
from bench.results.record import Record
from bench.results.stored import as_document, predictions_table, read_record, write_record

if TYPE_CHECKING:
    from bench.use.winner import Winner


class Results:
    """A finished run. Its tables are DataFrames, computed from the stored predictions."""

    def __init__(
        self, record: Record, path: Path | None = None, plan: Plan | None = None, specs: dict[str, Spec] | None = None
    ):
        self.record, self.path = record, path
        self.plan, self.specs = plan, specs or {}  # a run that was opened has these only in its folder

    @cached_property
    def leaderboards(self) -> list[Leaderboard]:
        return [Leaderboard(board) for board in boards_of(self.record)]

    @property
    def accuracy(self) -> pd.DataFrame:
        return pd.concat([shown.accuracy for shown in self.leaderboards], ignore_index=True)

    @property
    def timing(self) -> pd.DataFrame:
        return pd.concat([shown.timing for shown in self.leaderboards], ignore_index=True)

    @property
    def differences(self) -> pd.DataFrame:
        """The paired difference of every two algorithms, by the main metric."""
        return pd.concat([differences_table(shown.board) for shown in self.leaderboards], ignore_index=True)

    @property
    def slices(self) -> pd.DataFrame:
        """The main score among new, light and heavy users, and unseen, rare and popular items."""
        return pd.concat([shown.slices for shown in self.leaderboards], ignore_index=True)

    @property
    def families(self) -> pd.DataFrame:
        """The best SVD-family row against the best neighbourhood row, on each data set."""
        return families_table([shown.board for shown in self.leaderboards])

    @property
    def family_slices(self) -> pd.DataFrame:
        """The same two rows in each of the `slices`."""
        return family_slices_table([shown.board for shown in self.leaderboards])

    @property
    def ranks(self) -> pd.DataFrame:
        """Each row's mean rank across the data sets, and how far their orders agree."""
        return ranks_table([shown.board for shown in self.leaderboards])

    @property
    def chosen(self) -> pd.DataFrame:
        """The settings that were chosen on each split's validation data."""
        return pd.concat([chosen_table(shown.board) for shown in self.leaderboards], ignore_index=True)

    def latex(self, against: str | None = None, show: Any = None, order: str = "score") -> str:
        """One table across data sets and metrics. Its marks test against a row, by default the best.

        `show` names its metrics, and `order="typed"` keeps the rows as they were given.
        """
        return self.paper_table(against, show, order).latex()

    def markdown(self, against: str | None = None, show: Any = None, order: str = "score") -> str:
        return self.paper_table(against, show, order).markdown()

    def paper_table(self, against: str | None = None, show: Any = None, order: str = "score") -> PaperTable:
        return PaperTable([shown.board for shown in self.leaderboards], against, show, order)

    @property
    def best(self) -> "Winner":
        """The winner with its tuned parameters, for `bench.fit`."""
        return self.winner()

    def winner(self, data: str | None = None) -> "Winner":
        """On one of several data sets."""
        from bench.use.winner import Winner

        return Winner.of([shown.board for shown in self.leaderboards], data, self.specs, self._plan)

    def _plan(self) -> Plan | None:
        if self.plan is None and self.path and (self.path / FILE_NAME).is_file():
            self.plan = read_plan(self.path / FILE_NAME, is_finished=True)
        return self.plan

    @property
    def verdict(self) -> str:
        return "\n".join(verdict(shown.board) for shown in self.leaderboards)

    @cached_property
    def manifest(self) -> dict[str, Any]:
        """The contents of run.json."""
        return as_document(self.record)

    @property
    def ok(self) -> bool:
        """Whether no job failed. A skip is no failure."""
        return all(job.status != "failed" for job in self.record.jobs)

    def predictions(self, algorithm: str) -> pd.DataFrame:
        """An algorithm's predictions; `split` indexes `manifest["splits"]`."""
        predicting = {number: self.record.jobs[number] for number in sorted(self.record.fallbacks)}
        tables = [
            predictions_table(self.record, number).assign(split=job.split, seed=job.seed)
            for number, job in predicting.items()
            if job.algorithm == algorithm
        ]
        if not tables:
            raise unknown("algorithm with predictions", algorithm, (job.algorithm for job in predicting.values()))
        return pd.concat(tables, ignore_index=True)

    def __repr__(self) -> str:
        return terminal.summary(self.leaderboards)

    def _repr_html_(self) -> str:
        return terminal.notebook_summary(self.leaderboards)

    def save(self, path: str | os.PathLike) -> Path:
        """Write the run's folder, with its report."""
        with RunFolder(Path(path)) as folder:
            self.write(folder)
        return folder.path

    def write(self, folder: RunFolder) -> None:
        with folder.staged() as stage:
            write_record(self.record, stage)
            write_csv(self.accuracy, stage / "accuracy.csv")
            write_csv(self.timing, stage / "timing.csv")
            write_csv(self.differences, stage / "differences.csv")
            write_csv(self.slices, stage / "slices.csv")
            write_csv(self.families, stage / "families.csv")
            write_csv(self.family_slices, stage / "family_slices.csv")
            write_csv(self.ranks, stage / "ranks.csv")
            write_csv(self.chosen, stage / "chosen.csv")
            if plan := self._plan():
                (stage / FILE_NAME).write_text(as_toml(plan, folder.path), "utf-8")
            self.write_report(stage, folder.path)
        self.path = folder.path.absolute() if self.plan and self.plan.command else folder.path

    def write_report(self, folder: Path, run: Path, paper: PaperTable | None = None) -> None:
        from bench.report.run_report import write_report

        paper = paper or self.paper_table()
        about_one_row = [Leaderboard(shown.board, paper.against) for shown in self.leaderboards]
        write_report(about_one_row if paper.against else self.leaderboards, paper, folder, run)


def open_run(path: str | os.PathLike) -> Results:
    """Open a run's folder. Nothing is fitted, and no algorithm's code is needed."""
    folder = Path(path).expanduser()
    return Results(read_record(folder), folder)
