"""The steps of a run, from its settings to its results."""

import os
from contextlib import ExitStack, closing
from dataclasses import asdict, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from bench.core.errors import counted
from bench.core.machine import hardware, versions
from bench.data.assemble import sample_users
from bench.data.load import DEFAULT_DATA, read
from bench.experiment.loop import DataSet, Loop
from bench.experiment.progress import Progress
from bench.experiment.results import Results
from bench.experiment.settings import Settings
from bench.isolation.process import Isolator
from bench.jobs.cluster import Cluster
from bench.jobs.executor import Executor
from bench.jobs.local import Local
from bench.plugins.catalog import Catalog
from bench.plugins.selection import select
from bench.plugins.source import ObjectSource
from bench.plugins.spec import Spec
from bench.results.folder import RunFolder
from bench.results.record import DataRecord, Manifest, ProtocolRecord, Record, SettingsRecord
from bench.splits.fixed import pair_files


def conduct(wanted: list[Any], settings: Settings, isolator: Isolator, progress: Progress) -> Results:
    protocol, limits = settings.protocol(), settings.limits()
    settings.main_metric()  # a wrong one is refused before the data is read
    data_sets = _load(settings, progress)
    catalog = Catalog(isolator, limits.timeout, limits.memory)
    specs = select(catalog, wanted, settings.all, settings.exclude, ranking=bool(settings.top))
    record = Record(_manifest(wanted, specs, settings, data_sets))
    with ExitStack() as stack:
        folder = stack.enter_context(RunFolder(Path(settings.out))) if settings.out else None
        executor: Executor
        if settings.cluster:
            executor, place = Cluster(settings.cluster, limits), f"on {settings.cluster}"
        else:
            executor = Local(isolator, limits, settings.jobs)
            place = f"{settings.jobs} at a time, on {counted(isolator.threads, 'thread(s)')}"
        with closing(executor):
            loop = Loop(record, specs, settings, executor, progress)
            jobs = loop.jobs_per_split() * len(protocol) * len(data_sets)
            progress.say(f"{protocol.describe()}; {counted(jobs, 'job(s)')}, {place}")
            with progress.counting(jobs, [spec.label for spec in specs]):
                loop.run(data_sets)
        results = Results(record)
        progress.summary(results)
        if folder:
            results.write(folder)
    return results


def _load(settings: Settings, progress: Progress) -> list[DataSet]:
    data_sets: list[DataSet] = []
    for source in settings.sources:
        ratings = read(DEFAULT_DATA if source is None else source, settings.reading)
        progress.say(repr(ratings))
        if settings.users:
            ratings = sample_users(ratings, settings.users, settings.seed)
            progress.say(f"sampled {ratings.n_users:,} users with {len(ratings):,} ratings")
        if any(ratings.origin.name == other.name for other in data_sets):
            name = f"{ratings.origin.name} #{len(data_sets) + 1}"
            ratings = replace(ratings, origin=replace(ratings.origin, name=name))
        if settings.test is None:
            data_sets.append(DataSet(ratings))
            continue
        declared = ratings.scale if ratings.origin.scale_declared else None
        test = read(settings.test, replace(settings.reading, scale=declared))
        progress.say(repr(test))
        data_sets.append(DataSet(*pair_files(ratings, test)))
    return data_sets


def _manifest(wanted: list[Any], specs: list[Spec], settings: Settings, data_sets: list[DataSet]) -> Manifest:
    typed = [os.fspath(algorithm) for algorithm in wanted if isinstance(algorithm, str | os.PathLike)]
    typed += [spec.label for spec in specs if isinstance(spec.source, ObjectSource)]
    protocol = settings.protocol()
    return Manifest(
        created=datetime.now(UTC).isoformat(timespec="seconds"),
        command=settings.command(typed),
        protocol=ProtocolRecord(**asdict(protocol), description=protocol.describe()),
        settings=SettingsRecord(
            top=settings.top,
            tune=settings.tune,
            timeout=settings.timeout,
            timing_budget=settings.timing_budget,
            jobs=settings.jobs,
            metric=settings.main_metric(),
            seeds=settings.seeds,
        ),
        data=[_data_record(data_set, settings.good) for data_set in data_sets],
        versions=versions(),
        hardware=hardware(),
    )


def _data_record(data_set: DataSet, good: float | None) -> DataRecord:
    ratings, test = data_set.ratings, data_set.test
    return DataRecord(
        name=data_set.name,
        summary=repr(ratings),
        synthetic=ratings.origin.synthetic,
        checksum=ratings.checksum,
        test_checksum=None if test is None else test.checksum,
        good=float(sum(ratings.scale) / 2) if good is None else good,
    )
