"""What a run says while it works. It goes to standard error, and is plain lines unless that is a terminal."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from statistics import median
from time import monotonic
from typing import Any

from bench.core.errors import counted, one_line, printable
from bench.core.times import as_date
from bench.results.record import Record, SplitRecord
from bench.splits.posing import SET_ASIDE

_WIDEST_LABEL = 40
_SECONDS_BETWEEN_LINES = 5


class Progress:
    def __init__(self, quiet: bool = False, print_tables: bool = False, verbose: bool = False):
        self.quiet, self.print_tables, self.verbose = quiet, print_tables, verbose
        self.last_advance = monotonic()
        self.done = self.total = self.label_width = 0
        self.bar: Any = None

    def say(self, line: str) -> None:
        if not self.quiet:
            print(printable(line), file=sys.stderr, flush=True)

    @contextmanager
    def counting(self, jobs: int, labels: list[str]) -> Iterator[None]:
        self.total = jobs
        self.label_width = min(_WIDEST_LABEL, max(map(len, labels), default=0))
        if self.quiet or not sys.stderr.isatty():
            yield
            return
        from rich import progress
        from rich.console import Console

        label = progress.TextColumn("{task.description}", markup=False)
        columns = progress.BarColumn(), progress.MofNCompleteColumn(), progress.TimeElapsedColumn(), label
        # Redrawing takes a core from the job that is being timed, so it is rare.
        self.bar = progress.Progress(*columns, console=Console(stderr=True), transient=True, refresh_per_second=1)
        with self.bar:
            self.task = self.bar.add_task("", total=jobs)
            yield

    def split(self, split: SplitRecord, noun: str) -> None:
        tally = split.tally
        line = f"{split.train:,} training {noun}s; {tally.rows:,} hidden, from {counted(tally.users, 'user(s)')}"
        if split.window:
            line = f"from {as_date(split.window[0])}: {line}"
        if tally.known_users < tally.users:
            line += f", of whom {tally.known_users:,} have a training row"
        if tally.set_aside:
            parts = (counted(rows, SET_ASIDE[reason]) for reason, rows in tally.set_aside.items())
            line += (
                f"; set aside: {', '.join(parts)}; scored: {split.test:,} of {counted(split.scored_users, 'user(s)')}"
            )
        if tally.tied_users:
            line += f"; for {counted(tally.tied_users, 'user(s)')}, a tie in time fell at random"
        if split.unscored_users:
            line += f"; {counted(split.unscored_users, 'test user(s)')} had too few ratings to score"
        self.say(line)

    def started(self, label: str) -> None:
        if self.bar:
            self.bar.update(self.task, description=one_line(label), refresh=True)

    def printed(self, label: str, line: str) -> None:
        if self.verbose:
            self.say(f"{label} | {line}")

    def advanced(self, label: str, words: str) -> None:
        if self.bar:
            self.bar.update(self.task, description=one_line(f"{label}: {words}"))
        elif self.verbose or monotonic() - self.last_advance > _SECONDS_BETWEEN_LINES or words.startswith("trial 1 "):
            self.last_advance = monotonic()
            self.say(f"{label}: {words}")

    def add_jobs(self, count: int) -> None:
        self.total += count
        if self.bar:
            self.bar.update(self.task, total=self.total)

    def finished_seed(self, label: str) -> None:
        """A further seed. Without a bar, quick ones get a line only for the last."""
        self.done += 1
        if self.bar:
            self.bar.advance(self.task)
        elif self.done == self.total or monotonic() - self.last_advance > _SECONDS_BETWEEN_LINES:
            self.last_advance = monotonic()
            self.say(
                f"[{self.done}/{self.total}] further seeds" + (f", now of {label}" if self.done < self.total else "")
            )

    def finished(self, record: Record, number: int, untracked: str) -> None:
        self.done += 1
        if self.bar:
            self.bar.advance(self.task)
        if self.quiet:
            return
        job = record.jobs[number]
        parts = _figures(record, number) if job.status == "ok" else [f"{job.status}: {job.note}"]
        if job.outside:
            parts.append("made outside")
        if job.reused:
            parts.append("reused")
        if untracked:
            parts.append(f"not kept: it {untracked}")
        count = f"[{self.done:{len(str(self.total))}}/{self.total}]"
        self.say(f"{count} {job.algorithm:{self.label_width}}  {'  '.join(parts)}")

    def summary(self, results: object) -> None:
        """Called before anything is written, so that a full disk does not cost the answer."""
        if self.print_tables:
            with suppress(BrokenPipeError):  # nor may a closed pipe cost the folder
                print(f"\n{results!r}", flush=True)


def _figures(record: Record, number: int) -> list[str]:
    job, answer = record.jobs[number], record.answers[number]
    metric = record.data_of(job.split).main_metric
    figures = []
    if getattr(answer, metric.needs) is not None:
        figures.append(f"{metric.label} {metric.score(record.truth(job.split), answer):.4f}")
    for stage in ("fit", "predict", "rank"):
        if stage in job.seconds:
            figures.append(f"{stage} {median(job.seconds[stage]):7.3f} s")
    return figures
