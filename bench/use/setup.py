"""What `bench.fit` and `bench recommend` were asked to fit: the algorithm, the ratings and the question."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from bench.core.errors import BenchError, unknown
from bench.core.question import Question
from bench.core.ratings import Ratings
from bench.data.assemble import share_ids
from bench.data.filters import EVERY_ROW
from bench.data.ids import Codes
from bench.data.load import card_of, read, read_pair, read_unthinned
from bench.data.read_options import ReadOptions
from bench.data.stamps import stamp_of
from bench.data.titles import is_column, titles_in, titles_in_log
from bench.data.with_features import with_features
from bench.experiment.problem import usual_run
from bench.experiment.settings import FIT_OPTIONS, Settings
from bench.plugins.catalog import Catalog
from bench.plugins.selection import one_spec, task_of
from bench.plugins.spec import Spec
from bench.splits.candidates import candidate_kind
from bench.splits.protocol import split_kind
from bench.splits.temporal import check_order
from bench.use.fitting import Fitter, undisturbed
from bench.use.winner import Winner


@dataclass(frozen=True)
class Setup:
    spec: Spec
    ratings: Ratings  # with the question
    reading: ReadOptions  # of rows that come later
    filtered: Ratings | None = None  # pairs that --min-rating or --core set aside. Its users start with the ratings'
    names: dict[str, str] | None = None

    @classmethod
    def of(cls, algorithm: Any, source: Any, typed: dict[str, Any], fitter: Fitter) -> "Setup":
        """A run's winner brings the run's options, under those that are typed, and its data unless there is other."""
        if others := typed.keys() - {*FIT_OPTIONS, "names"}:
            raise unknown("option", min(others), [*FIT_OPTIONS, "names"])
        typed = {name: value for name, value in typed.items() if value is not None}
        names = typed.pop("names", None)
        if isinstance(algorithm, Winner):
            settings = Settings.of(algorithm.options_under(typed, source))
            names = algorithm.names if names is None else names
        elif source is None:
            raise BenchError("name the ratings to fit on")
        else:
            settings = Settings.of({"data": source, **typed})
        ratings, filtered = fitter.made(partial(_read, settings), partial(_files_of, settings))
        _check_something_to_find(ratings, settings.good)
        ratings = replace(ratings, good=settings.good, question=_question(settings, ratings))
        with undisturbed():
            if isinstance(algorithm, Winner):
                spec = algorithm.spec_under(typed)
            else:
                spec = one_spec(Catalog(), algorithm, task_of(ratings.implicit, makes_lists=True))
            spec.declared_parameters()  # loads its code
        titles = None if names is None else _titles(names, settings, Codes(ratings.item_ids), fitter)
        return cls(spec, ratings, _later_reading(settings, ratings), filtered, titles)


def identity_of(ratings: Ratings) -> object:
    """All of them that a fit can see."""
    return ratings.checksum, ratings.features_checksum, ratings.scale, ratings.good, ratings.question


def _files_of(settings: Settings) -> object:
    files = *settings.sources, *settings.tests, settings.item_features, settings.user_features
    return settings.reading, len(settings.tests), files, list(map(stamp_of, files))


def _titles(names: Any, settings: Settings, items: Codes, fitter: Fitter) -> dict[str, str]:
    if not is_column(names):
        return titles_in(names, items)
    make = partial(titles_in_log, names, settings.sources[0], settings.reading, items)
    return fitter.made(make, lambda: (names, _files_of(settings)))


def _with_the_cards(settings: Settings) -> ReadOptions:
    card = card_of(settings.sources[0])
    return settings.reading.over(card.options) if card else settings.reading


def _later_reading(settings: Settings, ratings: Ratings) -> ReadOptions:
    """What the values mean stays. How one file was laid out says nothing of another."""
    options = _with_the_cards(settings)
    meanings = {name: getattr(options, name) for name in ("min_rating", "missing", "dates")}
    scale = options.scale if ratings.implicit else None  # ratings are held to the model's own
    return ReadOptions(**meanings, scale=scale, implicit=ratings.implicit, ordered=ratings.ordered or None)


def _check_something_to_find(ratings: Ratings, good: float | None) -> None:
    if good is not None and good > (highest := ratings.values.max()):
        raise BenchError(
            f"--good {good:g} leaves nothing to find: the highest value of {ratings.origin.name} is {highest:g}"
        )


def _read(settings: Settings) -> tuple[Ratings, Ratings | None]:
    ratings, options = _all_ratings(settings), _with_the_cards(settings)
    return ratings, None if options.min_rating is None and options.core is None else _filtered(settings, ratings)


def _filtered(settings: Settings, kept: Ratings) -> Ratings | None:
    """A film that someone gave two stars is not new to them, though no model learns from it."""
    options = replace(settings.reading, min_rating=EVERY_ROW)
    user_ids, users, items = kept.user_ids, [], []
    for source in (*settings.sources, *settings.tests):
        every = read_unthinned(source, replace(options, drop_overlap=None) if settings.tests else options)[0]
        if len(others := every.user_ids[Codes(user_ids).of(every.user_ids) < 0]):
            both = user_ids, others
            user_ids = np.concatenate(both if user_ids.dtype == others.dtype else [ids.astype(object) for ids in both])
        own_users = Codes(user_ids).of(every.user_ids)[every.users]
        own_items = Codes(kept.item_ids).of(every.item_ids)[every.items]
        is_filtered = (own_items >= 0) & ~kept.has(own_users, own_items)
        users.append(own_users[is_filtered])
        items.append(own_items[is_filtered])
    pairs = np.concatenate(users), np.concatenate(items)
    return Ratings(*pairs, np.ones(len(pairs[0])), user_ids, kept.item_ids, (1, 1), implicit=True) or None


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
