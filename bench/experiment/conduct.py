"""The steps of a run, from its settings to its results."""

import os
from contextlib import ExitStack, closing
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from bench.core.errors import counted
from bench.core.machine import hardware, versions
from bench.experiment.job_queue import JobQueue
from bench.experiment.loop import Loop
from bench.experiment.problem import Problem, load_problems
from bench.experiment.progress import Progress
from bench.experiment.results import Results
from bench.experiment.settings import Settings
from bench.isolation.process import Isolator
from bench.jobs.cluster import Cluster
from bench.jobs.executor import Executor
from bench.jobs.local import Local
from bench.metrics.metric import metric_named
from bench.plugins.catalog import Catalog
from bench.plugins.selection import Task, select
from bench.plugins.source import ObjectSource
from bench.plugins.spec import Spec
from bench.results.folder import RunFolder
from bench.results.record import Manifest, Record, SettingsRecord


def conduct(wanted: list[Any], settings: Settings, isolator: Isolator, progress: Progress) -> Results:
    limits = settings.limits()
    if settings.metric:  # a wrong one is refused before the data is read
        metric_named(settings.metric.partition("@")[0])
    problems = load_problems(settings, progress)
    catalog = Catalog(isolator, limits.timeout, limits.memory)
    rows = [select(catalog, wanted, settings.all, settings.exclude, _task(problem)) for problem in problems]
    specs = list({spec.label: spec for chosen in rows for spec in chosen}.values())
    record = Record(_manifest(wanted, specs, settings, problems))
    with ExitStack() as stack:
        folder = stack.enter_context(RunFolder(Path(settings.out))) if settings.out else None
        executor: Executor
        if settings.cluster:
            executor, place = Cluster(settings.cluster, limits), f"on {settings.cluster}"
        else:
            executor = Local(isolator, limits, settings.jobs)
            place = f"{settings.jobs} at a time, on {counted(isolator.threads, 'thread(s)')}"
        with closing(executor):
            queue = JobQueue(executor, limits, settings.fresh)
            loops = [Loop(record, *pair, settings, queue, progress) for pair in zip(problems, rows, strict=True)]
            jobs = sum(map(len, loops))
            protocols = "; ".join(dict.fromkeys(problem.protocol.describe() for problem in problems))
            progress.say(f"{protocols}; {counted(jobs, 'job(s)')}, {place}")
            with progress.counting(jobs, [spec.label for spec in specs]):
                for loop in loops:
                    loop.run()
        results = Results(record)
        progress.summary(results)
        if folder:
            results.write(folder)
    return results


def _task(problem: Problem) -> Task:
    if problem.ratings.implicit:
        return "interactions"
    return "lists" if problem.cuts else "ratings"


def _manifest(wanted: list[Any], specs: list[Spec], settings: Settings, problems: list[Problem]) -> Manifest:
    typed = [os.fspath(algorithm) for algorithm in wanted if isinstance(algorithm, str | os.PathLike)]
    typed += [spec.label for spec in specs if isinstance(spec.source, ObjectSource)]
    data = [problem.record() for problem in problems]
    assert data[0].protocol is not None
    return Manifest(
        created=datetime.now(UTC).isoformat(timespec="seconds"),
        command=settings.command(typed),
        protocol=data[0].protocol,
        settings=SettingsRecord(
            top=data[0].top or None,
            tune=settings.tune,
            timeout=settings.timeout,
            timing_budget=settings.timing_budget,
            jobs=settings.jobs,
            metric=data[0].metric,
            seeds=settings.seeds,
        ),
        data=data,
        versions=versions(),
        hardware=hardware(),
    )
