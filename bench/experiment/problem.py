"""A data set with the way that it is split and judged."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np

from bench.core.errors import BenchError
from bench.core.ratings import Ratings
from bench.data.assemble import sample_users
from bench.data.load import DEFAULT_DATA, card_of, published_pair, read, read_pair
from bench.experiment.progress import Progress
from bench.experiment.settings import Settings
from bench.results.record import DataRecord, ProtocolRecord
from bench.splits.protocol import Protocol
from bench.splits.split import Split


@dataclass(frozen=True)
class Problem:
    name: str
    ratings: Ratings
    test: Ratings | None  # where a file gives the test ratings
    protocol: Protocol
    metric: str
    cuts: tuple[int, ...]

    def splits(self) -> Iterator[Split]:
        return self.protocol.splits(self.ratings, self.test)

    def __len__(self) -> int:
        return len(self.protocol)

    def record(self) -> DataRecord:
        ratings = self.ratings
        return DataRecord(
            name=self.name,
            summary=repr(ratings),
            synthetic=ratings.origin.synthetic,
            checksum=ratings.checksum,
            test_checksum=None if self.test is None else self.test.checksum,
            good=ratings.least_hit,
            implicit=ratings.implicit,
            protocol=ProtocolRecord(**asdict(self.protocol), description=self.protocol.describe()),
            metric=self.metric,
            cuts=list(self.cuts),
        )


def load_problems(settings: Settings, progress: Progress) -> list[Problem]:
    problems: list[Problem] = []
    for source in settings.sources:
        problem = _problem(DEFAULT_DATA if source is None else source, settings, progress)
        if any(problem.name == other.name for other in problems):
            problem = replace(problem, name=f"{problem.name} #{len(problems) + 1}")
        problems.append(problem)
    return problems


def _problem(source: Any, settings: Settings, progress: Progress) -> Problem:
    ratings, test = _read(source, settings)
    for part in filter(None, (ratings, test)):
        progress.say(repr(part))
    if settings.users:
        ratings = sample_users(ratings, settings.users, settings.seed)
        progress.say(f"sampled {ratings.n_users:,} users with {len(ratings):,} {ratings.noun}s")
    if not (ratings.implicit or np.ptp(ratings.values)):
        raise BenchError(
            f"every rating of {ratings.origin.name} is {ratings.mean:g}; for interactions say --columns USER,ITEM"
        )
    protocol = settings.protocol(ratings.implicit, has_test=test is not None)
    metric, cuts = settings.judging(ratings.implicit)
    if settings.good is not None:
        ratings = replace(ratings, good=settings.good)
    problem = Problem(ratings.origin.name, ratings, test, protocol, metric, cuts)
    if cuts and (settings.good is not None or not ratings.implicit):
        _check_something_to_find(problem)
    return problem


def _read(source: Any, settings: Settings) -> tuple[Ratings, Ratings | None]:
    if settings.test is not None:
        return read_pair(source, settings.test, settings.reading)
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
