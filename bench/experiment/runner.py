"""`bench.run`: every chosen algorithm on every split of every data set."""

from __future__ import annotations

import os
from collections.abc import Iterator
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import ExitStack, closing
from dataclasses import asdict, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any

from bench.core.machine import hardware, versions
from bench.core.ratings import Ratings
from bench.data.assemble import sample_users
from bench.data.load import read
from bench.experiment.progress import Progress
from bench.experiment.settings import Settings
from bench.isolation.process import JobProcess
from bench.jobs.cluster import Cluster
from bench.jobs.job import Inputs, Job, Outcome
from bench.jobs.local import Local
from bench.jobs.store import Store
from bench.plugins.catalog import Catalog
from bench.plugins.selection import Choice, select
from bench.results.folder import RunFolder
from bench.splits.protocol import pair_files

if TYPE_CHECKING:
    from bench.experiment.results import Results
    from bench.results.record import Record

DataSet = tuple[Ratings, Ratings | None]  # the ratings, and the test ratings where a file gives them


def run(*algorithms: Any, quiet: bool = False, **options: Any) -> Results:
    """Compare algorithms: names, paths, classes or instances, singly or in a list; with none, all of them.

    The options are those of `bench run`, with `exclude` for `--except`: for instance
    `data=frame, split="random", top=10`. Nothing is written unless `out` names a folder.
    """
    wanted = [one for entry in algorithms for one in (entry if isinstance(entry, list | tuple) else [entry])]
    settings = Settings.of({"all": not wanted, **options})
    return run_with(wanted, settings, Progress(quiet))


def run_with(wanted: list[Any], settings: Settings, progress: Progress) -> Results:
    with ExitStack() as stack:
        # Started first, so that its imports overlap with the ones here.
        process = stack.enter_context(JobProcess(settings.limits.threads))
        from bench.experiment.results import Results
        from bench.results.record import FORMAT, Record

        data = _load(settings, progress)
        catalog = Catalog(process, settings.timeout, settings.limits.memory)
        choices = select(catalog, wanted, settings.all, settings.exclude, ranking=bool(settings.top))
        folder = settings.out and stack.enter_context(RunFolder(Path(settings.out)))
        limits = settings.limits
        executor = Cluster(settings.cluster, limits) if settings.cluster else Local(process, limits, settings.jobs)
        with closing(executor), progress.running(settings, choices, len(data)):
            record = Record({"format": FORMAT, **_manifest(wanted, choices, settings, data)})
            _Loop(record, settings, executor, progress).run(choices, data)
        results = Results(record)
        progress.summary(results)
        if folder:
            results.write(folder)
        return results


def _load(settings: Settings, progress: Progress) -> list[DataSet]:
    data: list[DataSet] = []
    for source in settings.sources:
        ratings = read(source, settings.reading)
        progress.say(repr(ratings))
        if settings.users:
            ratings = sample_users(ratings, settings.users, settings.seed)
            progress.say(f"sampled {ratings.n_users:,} users with {len(ratings):,} ratings")
        if ratings.origin.name in (other.origin.name for other, _ in data):
            ratings = replace(ratings, origin=replace(ratings.origin, name=f"{ratings.origin.name} #{len(data) + 1}"))
        if settings.test is None:
            data.append((ratings, None))
        else:
            declared = ratings.scale if ratings.origin.scale_declared else None
            test = read(settings.test, replace(settings.reading, scale=declared))
            progress.say(repr(test))
            data.append(pair_files(ratings, test))
    return data


def _manifest(wanted: list[Any], choices: list[Choice], settings: Settings, data: list[DataSet]) -> dict[str, Any]:
    typed = [os.fspath(spec) for spec in wanted if isinstance(spec, str | os.PathLike)]
    typed += [choice.label for choice in choices if choice.entry.source.kind == "object"]
    return {
        "created": datetime.now(UTC).isoformat(timespec="seconds"),
        "command": settings.command(typed),
        "protocol": {**asdict(settings.protocol), "description": settings.protocol.describe()},
        "settings": {name: getattr(settings, name) for name in ("top", "tune", "timeout", "timing_budget", "jobs")},
        "data": [
            {
                "name": ratings.origin.name,
                "summary": repr(ratings),
                "synthetic": ratings.origin.synthetic,
                "checksum": ratings.checksum,
                "test_checksum": None if test is None else test.checksum,
                "good": sum(ratings.scale) / 2 if settings.good is None else settings.good,
            }
            for ratings, test in data
        ],
        "versions": versions(),
        "hardware": hardware(),
        "splits": [],
        "jobs": [],
    }


class _Loop:
    """Keeps the executor fed, one split at a time, and stores each job the moment it ends."""

    def __init__(self, record: Record, settings: Settings, executor: Local | Cluster, progress: Progress):
        self.record, self.settings, self.executor, self.progress = record, settings, executor, progress
        self.store = Store(executor.fingerprint, settings.limits)
        self.running: dict[Future[Outcome], tuple[int, Job, str, Ratings]] = {}

    def run(self, choices: list[Choice], data: list[DataSet]) -> None:
        settings = self.settings
        for split, test, inputs, seed in self._splits(data):
            checksum = inputs.checksum()
            for choice in choices:
                entry, number = choice.entry, self.record.add_job(split, choice, seed)
                job = Job(
                    entry.source,
                    entry.name,
                    choice.parameters,
                    seed,
                    settings.top or 0,
                    settings.tune or 0,
                    settings.timing_budget,
                )
                if entry.error:
                    self._finish(number, Outcome("failed", entry.error), test)
                elif not settings.fresh and (kept := self.store.get(job, checksum)):
                    self._finish(number, kept, test)
                else:
                    self.progress.started(choice.label)
                    self.running[self.executor.submit(job, inputs)] = number, job, checksum, test
                    self._wait_until(self.executor.slots - 1)
        self._wait_until(0)

    def _splits(self, data: list[DataSet]) -> Iterator[tuple[int, Ratings, Inputs, int]]:
        protocol = self.settings.protocol
        for ratings, test in data:
            for split in protocol.splits(ratings, test):
                number = self.record.add_split(ratings.origin.name, split)
                self.progress.split(self.record.splits[number])
                inputs = Inputs.of(split, protocol.fold_in, protocol.validation(split) if self.settings.tune else None)
                yield number, split.test, inputs, protocol.seed + split.repeat

    def _wait_until(self, at_most: int) -> None:
        while len(self.running) > at_most:
            done, _ = wait(self.running, timeout=2, return_when=FIRST_COMPLETED)
            for future in done:
                (number, job, checksum, test), outcome = self.running.pop(future), future.result()
                if outcome.status == "ok":
                    self.store.put(job, checksum, outcome)
                self._finish(number, outcome, test)
            if not done:
                self.executor.watch()

    def _finish(self, number: int, outcome: Outcome, test: Ratings) -> None:
        self.record.finish_job(number, outcome, test)
        self.progress.finished(self.record, number)
