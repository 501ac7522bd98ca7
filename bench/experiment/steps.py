"""The steps of a run, from its settings to its results."""

import os
from contextlib import ExitStack, closing
from datetime import UTC, datetime
from pathlib import Path

from bench.core.errors import counted
from bench.core.machine import git_commit, hardware, versions
from bench.experiment.finished import Results
from bench.experiment.job_queue import JobQueue
from bench.experiment.loop import Loop
from bench.experiment.plan import Plan
from bench.experiment.problem import Problem, load_problems
from bench.experiment.progress import Progress
from bench.isolation.process import Isolator
from bench.jobs.cluster import Cluster
from bench.jobs.executor import Executor
from bench.jobs.local import Local
from bench.metrics.metric import metric_named
from bench.plugins.catalog import Catalog
from bench.plugins.row import Row
from bench.plugins.selection import select, task_of
from bench.plugins.source import ObjectSource
from bench.plugins.spec import Spec
from bench.results.folder import RunFolder
from bench.results.record import CodeRecord, Manifest, Record, SettingsRecord


def take_steps(plan: Plan, isolator: Isolator, progress: Progress) -> Results:
    """In the plan's folder."""
    settings = plan.settings
    limits = settings.limits()
    if settings.metric:  # a wrong one is refused before the data is read
        metric_named(settings.metric.partition("@")[0])
    problems = load_problems(plan, progress)
    catalog = Catalog(isolator, limits.timeout, limits.memory)
    rows = [_rows(catalog, plan, problem) for problem in problems]
    specs = list({spec.label: spec for chosen in rows for spec in chosen}.values())
    record = Record(_manifest(plan, specs, problems))
    with ExitStack() as stack:
        folder = stack.enter_context(RunFolder(Path(settings.out))) if settings.out else None
        executor: Executor
        if settings.cluster:
            executor, place = Cluster(settings.cluster, limits), f"on {settings.cluster}"
        else:
            executor = Local(isolator, limits, settings.jobs, progress)
            place = f"{settings.jobs} at a time, on {counted(isolator.threads, 'thread(s)')}"
        with closing(executor):
            queue = JobQueue(executor, limits, settings.fresh)
            loops = [Loop(record, *pair, queue, progress) for pair in zip(problems, rows, strict=True)]
            jobs = sum(map(len, loops))
            protocols = "; ".join(dict.fromkeys(problem.protocol.describe() for problem in problems))
            progress.say(f"{protocols}; {counted(jobs, 'job(s)')}, {place}")
            with progress.counting(jobs, [spec.label for spec in specs]):
                for loop in loops:
                    loop.run()
        results = Results(record, plan=plan, specs={spec.label: spec for spec in specs})
        progress.summary(results)
        if folder:
            results.write(folder)
    return results


def _rows(catalog: Catalog, plan: Plan, problem: Problem) -> list[Spec]:
    settings = problem.settings
    task = task_of(problem.implicit, bool(problem.cuts))
    may_be_empty, question = bool(settings.outside_files), problem.protocol.question()
    return select(catalog, plan.algorithms, settings.all, settings.exclude, task, may_be_empty, question)


def _manifest(plan: Plan, specs: list[Spec], problems: list[Problem]) -> Manifest:
    settings = plan.settings
    typed = [os.fspath(algorithm) for algorithm in plan.algorithms if isinstance(algorithm, str | os.PathLike)]
    typed += [spec.label for spec in specs if isinstance(spec.source, ObjectSource)]
    data = [problem.record() for problem in problems]
    assert data[0].protocol is not None
    return Manifest(
        created=datetime.now(UTC).isoformat(timespec="seconds"),
        command=plan.command or settings.command(typed),
        protocol=data[0].protocol,
        settings=SettingsRecord(
            top=data[0].top or None,
            tune=settings.tune,
            timeout=settings.timeout,
            timing_budget=settings.timing_budget,
            jobs=settings.jobs,
            metric=data[0].metric,
            seeds=settings.seeds,
            all=settings.all,
        ),
        data=data,
        versions=versions(),
        hardware=hardware(),
        code={spec.label: CodeRecord(spec.source.checksums()) for spec in specs if not spec.source.is_built_in},
        latex_labels={row.label: row.latex for row in plan.algorithms if isinstance(row, Row) and row.latex},
        git_commit=git_commit(),
    )
