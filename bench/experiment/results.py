"""What `bench.run` returns, and how it is saved and opened again."""

import json
import os
import re
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd

from bench.core.errors import BenchError, one_line, unknown
from bench.core.storage import missing_path
from bench.report import text
from bench.report.tables import write_csv
from bench.results.board import Board
from bench.results.folder import MANIFEST, RunFolder
from bench.results.record import FORMAT, Record


class Results:
    """A finished run. Its tables are DataFrames, computed from the stored predictions."""

    def __init__(self, record: Record, path: Path | None = None):
        self.record, self.path = record, path

    @cached_property
    def boards(self) -> list[Board]:
        return [Board(self.record, group) for group in self.record.groups()]

    def _table(self, name: str) -> pd.DataFrame:
        return pd.concat([getattr(board, name) for board in self.boards], ignore_index=True)

    @property
    def accuracy(self) -> pd.DataFrame:
        return self._table("accuracy")

    @property
    def timing(self) -> pd.DataFrame:
        return self._table("timing")

    @property
    def differences(self) -> pd.DataFrame:
        """The paired RMSE difference of every two algorithms."""
        return self._table("differences")

    @property
    def verdict(self) -> str:
        return "\n".join(text.verdict(board) for board in self.boards)

    @property
    def manifest(self) -> dict[str, Any]:
        """The contents of run.json."""
        return self.record.manifest

    @property
    def ok(self) -> bool:
        """Whether no job failed. A skip is no failure."""
        return all(job["status"] != "failed" for job in self.record.jobs)

    def predictions(self, algorithm: str) -> pd.DataFrame:
        """An algorithm's predictions; `split` indexes `manifest["splits"]`."""
        jobs = self.record.jobs
        numbers = [n for n in sorted(self.record.predictions) if jobs[n]["algorithm"] == algorithm]
        if not numbers:
            raise unknown("finished algorithm", algorithm, (jobs[n]["algorithm"] for n in self.record.predictions))
        return pd.concat([self._predictions(n).assign(split=jobs[n]["split"]) for n in numbers], ignore_index=True)

    def _predictions(self, job: int) -> pd.DataFrame:
        hidden = self.record.hidden[self.record.jobs[job]["split"]]
        return pd.concat([hidden[["user", "item", "rating"]], self.record.predictions[job]], axis=1)

    def __repr__(self) -> str:
        return text.plain(self.boards)

    def _repr_html_(self) -> str:
        from bench.report.page import notebook_view

        return notebook_view(self.boards)

    def save(self, path: str | os.PathLike) -> Path:
        """Write the run's folder, with its report."""
        with RunFolder(Path(path)) as folder:
            self.write(folder)
        return folder.path

    def write(self, folder: RunFolder) -> None:
        record = self.record
        with folder.staged() as stage:
            for number, (split, hidden) in enumerate(zip(record.splits, record.hidden, strict=True)):
                split["file"] = _write_parquet(hidden, stage, f"splits/{number:03}")
            for number, job in enumerate(record.jobs):
                name = f"{number:03}-" + re.sub(r"[^A-Za-z0-9.]+", "-", job["algorithm"]).strip("-.")[:80]
                if number in record.predictions:
                    job["predictions"] = _write_parquet(self._predictions(number), stage, f"predictions/{name}")
                if number in record.rankings:
                    job["ranking"] = _write_parquet(record.rankings[number], stage, f"rankings/{name}")
            for table in ("accuracy", "timing", "differences"):
                write_csv(self._table(table), stage / f"{table}.csv")
            self.write_report(stage)
            (stage / MANIFEST).write_text(json.dumps(self.manifest, indent=1), "utf-8")
        self.path = folder.path

    def write_report(self, folder: Path) -> None:
        from bench.report.run_report import write_report

        write_report(self.manifest, self.boards, folder)


def _write_parquet(frame: pd.DataFrame, stage: Path, name: str) -> str:
    (stage / name).parent.mkdir(exist_ok=True)
    frame.to_parquet(stage / f"{name}.parquet", index=False)
    return f"{name}.parquet"


def open_run(path: str | os.PathLike) -> Results:
    """Open a run's folder. Nothing is fitted, and no algorithm's code is needed."""
    folder = Path(path).expanduser()
    if not folder.exists():
        raise missing_path("run", folder)
    if not (folder / MANIFEST).is_file():
        raise BenchError(f"{folder} is not a finished run: it has no {MANIFEST}")
    try:
        record = Record(json.loads((folder / MANIFEST).read_text("utf-8")))
        if record.manifest["format"] > FORMAT:
            raise BenchError(f"{folder} has format {record.manifest['format']}, from a later release of bench")
        record.hidden = [pd.read_parquet(folder / split["file"]) for split in record.splits]
        for number, job in enumerate(record.jobs):
            if job["status"] == "ok":
                record.predictions[number] = pd.read_parquet(
                    folder / job["predictions"], columns=["prediction", "fallback"]
                )
                if len(record.predictions[number]) != len(record.hidden[job["split"]]):
                    raise ValueError(f"{job['predictions']} has the wrong number of rows")
            if "ranking" in job:
                record.rankings[number] = pd.read_parquet(folder / job["ranking"])
    except BenchError:
        raise
    except (OSError, ValueError, KeyError, TypeError, IndexError) as error:
        raise BenchError(f"{folder} is damaged: {one_line(f'{type(error).__name__}: {error}', 200)}") from None
    return Results(record, folder)
