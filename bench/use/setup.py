"""What `bench.fit` and `bench recommend` were asked to fit: the algorithm, the ratings and the question."""

from dataclasses import dataclass, replace
from typing import Any

from bench.core.errors import BenchError, unknown
from bench.core.question import Question
from bench.core.ratings import Ratings
from bench.data.assemble import share_ids
from bench.data.features import with_features
from bench.data.load import card_of, read, read_pair
from bench.data.options import ReadOptions
from bench.experiment.problem import usual_run
from bench.experiment.settings import FIT_OPTIONS, Settings
from bench.experiment.winner import Winner
from bench.plugins.catalog import Catalog
from bench.plugins.selection import one_spec, task_of
from bench.plugins.spec import Spec
from bench.splits.candidates import candidate_kind
from bench.splits.protocol import split_kind
from bench.splits.temporal import check_order


@dataclass(frozen=True)
class Setup:
    spec: Spec
    ratings: Ratings  # with the question
    reading: ReadOptions

    @classmethod
    def of(cls, algorithm: Any, source: Any, typed: dict[str, Any]) -> "Setup":
        """A run's winner brings the run's options, under those that are typed, and its data unless there is other."""
        if strangers := typed.keys() - set(FIT_OPTIONS):
            raise unknown("option", min(strangers), FIT_OPTIONS)
        typed = {name: value for name, value in typed.items() if value is not None}
        if isinstance(algorithm, Winner):
            settings = Settings.of(algorithm.options_under(typed, source))
        elif source is None:
            raise BenchError("name the ratings to fit on")
        else:
            settings = Settings.of({"data": source, **typed})
        ratings = _all_ratings(settings)
        ratings = replace(ratings, good=settings.good, question=_question(settings, ratings))
        if isinstance(algorithm, Winner):
            return cls(algorithm.spec(), ratings, settings.reading)
        return cls(
            one_spec(Catalog(), algorithm, task_of(ratings.implicit, makes_lists=True)), ratings, settings.reading
        )


def _all_ratings(settings: Settings) -> Ratings:
    """Test files too. The folds of a pooled run each hold the same ratings, or parts of them."""
    source, reading = settings.sources[0], settings.reading
    if not settings.tests:
        return read(source, reading, named_ids=True)
    pairs = (read_pair(*files, reading.of_ratings) for files in zip(settings.sources, settings.tests, strict=True))
    whole, *others = (train.joined(test) for train, test in pairs)
    for other in others:
        whole, other = share_ids(whole, other)
        whole = whole.joined(other.subset(~whole.has(other.users, other.items)))
    return with_features(whole.with_own_scale(), source, card_of(source), reading, named_ids=True)


def _question(settings: Settings, ratings: Ratings) -> Question:
    """What is not said is left to the algorithm: a ranker validates lists, and a predictor its errors."""
    usual = usual_run(settings.sources[0]).split
    wants_lists = bool(settings.top or settings.candidates or ratings.implicit)
    kind = settings.split_name(ratings.implicit, usual or ("per-user" if wants_lists else "random"))
    if split_kind(kind).cuts_events:
        check_order(ratings, kind)
    asked = replace(settings, good=None, candidates=None, top=settings.top or ((10,) if wants_lists else None))
    question = asked.protocol(kind, ratings, ratings.implicit).question()
    candidate_kind(candidates := settings.candidates or "new")
    is_said = settings.chooses_a_split or usual or wants_lists
    return replace(
        question,
        split=kind if is_said else "",
        candidates=candidates,
        metric=question.metric if settings.metric or wants_lists else "",
    )
