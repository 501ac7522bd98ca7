"""What a run says while it works. It goes to standard error, and is plain lines unless that is a terminal."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from statistics import median
from typing import TYPE_CHECKING, Any

from bench.core.errors import one_line, printable
from bench.data.assemble import counted
from bench.metrics.rating_errors import errors

if TYPE_CHECKING:
    from bench.experiment.results import Results
    from bench.experiment.settings import Settings
    from bench.plugins.selection import Choice
    from bench.results.record import Record


class Progress:
    def __init__(self, quiet: bool = False, print_tables: bool = False):
        self.quiet, self.print_tables = quiet, print_tables
        self.done = self.total = self.width = 0
        self.bar: Any = None

    def say(self, line: str) -> None:
        if not self.quiet:
            print(printable(line), file=sys.stderr, flush=True)

    @contextmanager
    def running(self, settings: Settings, choices: list[Choice], data_sets: int) -> Iterator[None]:
        self.total = len(choices) * len(settings.protocol) * data_sets
        self.width = min(40, max(len(choice.label) for choice in choices))
        threads = settings.limits.threads
        where = (
            f"on {settings.cluster}"
            if settings.cluster
            else f"{settings.jobs} at a time, on {counted(threads or 0, 'thread(s)')}"
        )
        self.say(f"{settings.protocol.describe()}; {counted(self.total, 'job(s)')}, {where}")
        if self.quiet or not sys.stderr.isatty():
            yield
            return
        from rich import progress
        from rich.console import Console

        label = progress.TextColumn("{task.description}", markup=False)
        columns = progress.BarColumn(), progress.MofNCompleteColumn(), progress.TimeElapsedColumn(), label
        # Redrawing takes a core from the job that is being timed, so it is rare.
        with progress.Progress(
            *columns, console=Console(stderr=True), transient=True, refresh_per_second=1
        ) as self.bar:
            self.task = self.bar.add_task("", total=self.total)
            yield

    def split(self, split: dict[str, Any]) -> None:
        users = counted(split["scored_users"], "user(s)")
        line = f"{split['train']:,} training ratings; {split['test']:,} hidden, from {users}"
        if split["unscored_users"]:
            line += f"; {counted(split['unscored_users'], 'test user(s)')} had too few ratings to score"
        self.say(line)

    def started(self, label: str) -> None:
        if self.bar:
            self.bar.update(self.task, description=one_line(label), refresh=True)

    def finished(self, record: Record, number: int) -> None:
        self.done, job = self.done + 1, record.jobs[number]
        if self.bar:
            self.bar.advance(self.task)
        result = f"{job['status']}: {job['note']}"
        if job["status"] == "ok":
            truth = record.hidden[job["split"]]["rating"].to_numpy()
            rmse = errors(record.predictions[number]["prediction"].to_numpy(), truth)["rmse"]
            fit, predict = (median(job["seconds"][stage]) for stage in ("fit", "predict"))
            result = f"RMSE {rmse:.4f}  fit {fit:7.3f} s  predict {predict:7.3f} s" + "  reused" * job["reused"]
        self.say(f"[{self.done:{len(str(self.total))}}/{self.total}] {job['algorithm']:{self.width}}  {result}")

    def summary(self, results: Results) -> None:
        """Called before anything is written, so that a full disk does not cost the answer."""
        if self.print_tables:
            with suppress(BrokenPipeError):  # nor may a closed pipe cost the folder
                print(f"\n{results!r}", flush=True)
