"""A data set with the way that it is split and judged."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from bench.core.errors import BenchError
from bench.core.ratings import Ratings
from bench.core.storage import digest
from bench.core.times import moment
from bench.data.assemble import sample_users
from bench.data.cards import UsualRun
from bench.data.filters import Thinning
from bench.data.load import DEFAULT_DATA, card_of, is_at_hand, published_pair, read_pair, read_unthinned
from bench.data.with_features import with_features
from bench.experiment.plan import DataEntry, Plan
from bench.experiment.progress import Progress
from bench.experiment.settings import Settings
from bench.results.record import DataRecord, ProtocolRecord
from bench.splits.fixed import like_the_files, splits_of_files
from bench.splits.protocol import FIXED, Protocol, split_kind
from bench.splits.split import Split


class Part(NamedTuple):
    """Ratings to split, or a training and a test file."""

    ratings: Ratings
    kind: str
    test: Ratings | None = None
    thinning: Thinning = Thinning()  # what has to wait for the cut

    @property
    def implicit(self) -> bool:
        return self.ratings.implicit or self.thinning.makes_interactions


@dataclass(frozen=True)
class Problem:
    name: str
    settings: Settings
    parts: list[Part]  # several are folds
    protocol: Protocol
    cuts: tuple[int, ...]
    published: dict[str, float] = field(default_factory=dict)
    place: tuple[int, int] = (0, 0)  # its entry of the plan, and its source within that
    item_names: dict[str, str] = field(default_factory=dict)

    @property
    def implicit(self) -> bool:
        return self.parts[0].implicit

    @property
    def least_hit(self) -> float:
        return replace(self.parts[0].ratings, implicit=self.implicit).least_hit

    def splits(self) -> Iterator[Split]:
        if self.protocol.kind != FIXED:
            yield from self.protocol.splits(self.parts[0].ratings, self.parts[0].thinning)
            return
        for repeat in range(self.protocol.repeats):
            for fold, part in enumerate(self.parts):
                assert part.test is not None
                yield from splits_of_files(self.protocol, part.ratings, part.test, fold, repeat)

    def __len__(self) -> int:
        return len(self.protocol)

    def record(self) -> DataRecord:
        ratings = self.parts[0].ratings
        return DataRecord(
            name=self.name,
            summary=repr(ratings),
            synthetic=ratings.origin.synthetic,
            checksum=_checksum([part.ratings for part in self.parts]),
            test_checksum=_checksum([part.test for part in self.parts if part.test is not None]) or None,
            good=self.least_hit,
            implicit=self.implicit,
            protocol=ProtocolRecord.of(self.protocol),
            metric=self.protocol.metric,
            cuts=list(self.cuts),
            published=self.published,
            entry=self.place[0],
            source=self.place[1],
            activity=ratings.origin.activity,
            selection=self._selection(),
        )

    def _selection(self) -> str:
        settings = self.settings
        parts = {
            f"values from {settings.min_rating or 0:g}": settings.min_rating,
            f"the {settings.core}-core": settings.core,
            f"a sample of {settings.users or 0:,} users": settings.users,
        }
        return ", ".join(words for words, typed in parts.items() if typed is not None)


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
            published = problem.published | entry.published
            problems.append(replace(problem, name=name, published=published, place=(number, source)))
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
    groups = [list(parts)] if settings.pool else ([part] for part in parts)
    for source, folds in zip(sources, groups, strict=False):
        usual = usual_run(source)
        problem = _problem(folds, settings, usual)
        if barred := problem.protocol.items.barred:
            from bench.data.ids import Codes, idle_bars  # it brings in the readers

            if idle := idle_bars(barred, Codes(folds[0].ratings.item_ids)):
                progress.say(idle)
        names = usual.names if settings.names is None else settings.names
        yield problem if names is None or not problem.cuts else _with_names(problem, names, source)


def _with_names(problem: Problem, names: Any, source: Any) -> Problem:
    from bench.data.ids import Codes  # these bring in the readers
    from bench.data.titles import titles_from

    items = Codes(problem.parts[-1].ratings.item_ids)
    return replace(problem, item_names=titles_from(names, source, problem.settings.reading, items))


def usual_run(source: Any) -> UsualRun:
    return card.run if (card := card_of(source)) else UsualRun()


def _problem(parts: list[Part], settings: Settings, usual: UsualRun) -> Problem:
    first = parts[0]
    if len({part.implicit for part in parts}) > 1:
        raise BenchError("--pool cannot mix ratings and interactions; say --implicit")
    cuts = settings.judging(first.implicit)[1]
    if cuts and not (settings.candidates or settings.chooses_a_split or settings.tests):
        settings = replace(settings, candidates=usual.candidates)
    protocol, name = settings.protocol(first.kind, first.ratings, first.implicit), first.ratings.origin.name
    if first.test is not None:
        protocol = like_the_files(protocol, first.ratings, first.test)
    if len(parts) > 1:
        protocol, name = replace(protocol, folds=len(parts)), f"{name} and {len(parts) - 1} more"
    published = usual.published if usual.published and _is_usual(protocol, settings, first, usual) else {}
    problem = Problem(name, settings, parts, protocol, cuts, published)
    if cuts and (settings.good is not None or not first.implicit):
        _check_something_to_find(problem)
    elif protocol.candidates == "hidden":
        raise BenchError(
            "--candidates hidden orders a user's hidden items, and among interactions each is a hit; "
            "it needs ratings, or --good"
        )
    return problem


def _is_usual(protocol: Protocol, settings: Settings, part: Part, usual: UsualRun) -> bool:
    """Whether the run asks what the card does by itself, of the same rows."""
    plain = Settings(
        seed=settings.seed, repeats=settings.repeats, candidates=usual.candidates if part.implicit else None
    )
    kind = FIXED if part.test is not None else plain.split_name(part.implicit, usual.split)
    has_other_rows = any(
        getattr(settings, name) is not None for name in ("users", "core", "min_rating", "good", "test")
    )
    return not has_other_rows and replace(protocol, like="") == plain.protocol(kind, part.ratings, part.implicit)


def _part(source: Any, test_source: Any, settings: Settings, progress: Progress) -> Part:
    part = _read(source, test_source, settings)
    ratings = part.ratings
    for one in filter(None, (ratings, part.test)):
        progress.say(repr(one))
    if settings.users:
        cut = None if settings.at is None or ratings.times is None else moment(settings.at)
        ratings = sample_users(ratings, settings.users, settings.seed, before=cut)
        progress.say(f"sampled {np.count_nonzero(ratings.user_counts):,} users with {len(ratings):,} {ratings.noun}s")
    if not (part.implicit or np.ptp(ratings.values)):
        raise BenchError(
            f"every rating of {ratings.origin.name} is {ratings.mean:g}; for interactions say --columns 1,2"
        )
    return part._replace(ratings=ratings if settings.good is None else replace(ratings, good=settings.good))


def _read(source: Any, test_source: Any, settings: Settings) -> Part:
    card, reading = card_of(source), settings.reading
    if test_source is not None:
        train, test = read_pair(source, test_source, reading)
        return Part(train, FIXED, test)
    if card and card.test and not settings.chooses_a_split:
        train, test = published_pair(card, reading)
        return Part(train, FIXED, test)
    ratings, thinning = read_unthinned(source, reading)
    kind = split_kind(settings.split_name(ratings.implicit or thinning.makes_interactions, usual_run(source).split))
    if not kind.is_one_cut:
        ratings, thinning = thinning.of_all(ratings), Thinning()
    ratings = with_features(ratings, source, card, reading, named_ids=kind.unseen_items == "named")
    return Part(ratings, kind.name, thinning=thinning)


def _check_something_to_find(problem: Problem) -> None:
    least = problem.least_hit
    if not any(split.test.values.max() >= least for split in problem.splits()):
        highest = max(split.test.values.max() for split in problem.splits())
        raise BenchError(
            f"--good {least:g} leaves nothing to find: the highest hidden value of {problem.name} is {highest:g}"
        )
