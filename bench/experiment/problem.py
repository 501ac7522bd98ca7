"""A data set with the way that it is split and judged."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass, field, replace
from typing import Any

import numpy as np

from bench.core.errors import BenchError
from bench.core.ratings import Ratings
from bench.core.storage import digest
from bench.data.assemble import sample_users
from bench.data.load import DEFAULT_DATA, card_of, is_at_hand, published_pair, read, read_pair
from bench.experiment.plan import DataEntry, Plan
from bench.experiment.progress import Progress
from bench.experiment.settings import Settings
from bench.results.record import DataRecord, ProtocolRecord
from bench.splits.protocol import Protocol
from bench.splits.split import Split


@dataclass(frozen=True)
class Problem:
    name: str
    settings: Settings
    parts: list[tuple[Ratings, Ratings | None]]  # each with its test ratings, where files give them; several are folds
    protocol: Protocol
    metric: str
    cuts: tuple[int, ...]
    published: dict[str, float] = field(default_factory=dict)
    place: tuple[int, int] = (0, 0)  # its entry of the plan, and its source within that

    @property
    def ratings(self) -> Ratings:
        return self.parts[0][0]

    def splits(self) -> Iterator[Split]:
        if len(self.parts) == 1:
            return self.protocol.splits(*self.parts[0])
        pairs = [(train, test) for train, test in self.parts if test is not None]
        repeats = range(self.protocol.repeats)
        return (Split(*pair, fold=fold, repeat=repeat) for repeat in repeats for fold, pair in enumerate(pairs))

    def __len__(self) -> int:
        return len(self.protocol)

    def record(self) -> DataRecord:
        ratings = self.ratings
        return DataRecord(
            name=self.name,
            summary=repr(ratings),
            synthetic=ratings.origin.synthetic,
            checksum=_checksum([train for train, _ in self.parts]),
            test_checksum=_checksum([test for _, test in self.parts if test is not None]) or None,
            good=ratings.least_hit,
            implicit=ratings.implicit,
            protocol=ProtocolRecord(**asdict(self.protocol), description=self.protocol.describe()),
            metric=self.metric,
            cuts=list(self.cuts),
            published=self.published,
            entry=self.place[0],
            source=self.place[1],
        )


def _checksum(parts: list[Ratings]) -> str:
    checksums = [part.checksum for part in parts]
    return digest(checksums) if len(parts) > 1 else "".join(checksums)


def load_problems(plan: Plan, progress: Progress) -> list[Problem]:
    problems: list[Problem] = []
    for number, entry in enumerate(plan.entries or [DataEntry()]):
        for source, problem in enumerate(_problems(entry, plan.settings_of(entry), progress)):
            name = entry.label or problem.name
            if any(name == other.name for other in problems):
                name = f"{name} #{len(problems) + 1}"
            problems.append(replace(problem, name=name, published=entry.published, place=(number, source)))
    if not problems:
        raise BenchError("none of the data sets is at hand; docs/data.md says where their files go")
    return problems


def _problems(entry: DataEntry, settings: Settings, progress: Progress) -> Iterator[Problem]:
    sources = [DEFAULT_DATA if source is None else source for source in settings.sources]
    if entry.optional and not all(map(is_at_hand, sources)):
        progress.say(f"{entry.label or sources[0]} is not at hand, and is left out")
        return
    tests = settings.tests or [None] * len(sources)
    parts = (_part(source, test, settings, progress) for source, test in zip(sources, tests, strict=True))
    for folds in [list(parts)] if settings.pool else ([part] for part in parts):
        yield _problem(folds, settings)


def _problem(parts: list[tuple[Ratings, Ratings | None]], settings: Settings) -> Problem:
    ratings, test = parts[0]
    if len({train.implicit for train, _ in parts}) > 1:
        raise BenchError("--pool cannot mix ratings and interactions; say --implicit")
    protocol = settings.protocol(ratings.implicit, has_test=test is not None)
    name = ratings.origin.name
    if len(parts) > 1:
        protocol, name = replace(protocol, folds=len(parts)), f"{name} and {len(parts) - 1} more"
    metric, cuts = settings.judging(ratings.implicit)
    problem = Problem(name, settings, parts, protocol, metric, cuts)
    if cuts and (settings.good is not None or not ratings.implicit):
        _check_something_to_find(problem)
    return problem


def _part(source: Any, test_source: Any, settings: Settings, progress: Progress) -> tuple[Ratings, Ratings | None]:
    ratings, test = _read(source, test_source, settings)
    for part in filter(None, (ratings, test)):
        progress.say(repr(part))
    if settings.users:
        ratings = sample_users(ratings, settings.users, settings.seed)
        progress.say(f"sampled {ratings.n_users:,} users with {len(ratings):,} {ratings.noun}s")
    if not (ratings.implicit or np.ptp(ratings.values)):
        raise BenchError(
            f"every rating of {ratings.origin.name} is {ratings.mean:g}; for interactions say --columns 1,2"
        )
    return (ratings if settings.good is None else replace(ratings, good=settings.good)), test


def _read(source: Any, test_source: Any, settings: Settings) -> tuple[Ratings, Ratings | None]:
    if test_source is not None:
        return read_pair(source, test_source, settings.reading)
    card = card_of(source)
    if card and card.test and not settings.chooses_a_split:
        return published_pair(card, settings.reading)
    return read(source, settings.reading), None


def _check_something_to_find(problem: Problem) -> None:
    least = problem.ratings.least_hit
    if not any(split.test.values.max() >= least for split in problem.splits()):
        highest = max(split.test.values.max() for split in problem.splits())
        raise BenchError(
            f"--good {least:g} leaves nothing to find: the highest hidden value of {problem.name} is {highest:g}"
        )
