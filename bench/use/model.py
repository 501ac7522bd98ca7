"""`bench.fit`, and the model that it returns."""

import sys
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from bench.core.algorithm import Algorithm, latest_time
from bench.core.answers import ask_predictions
from bench.core.errors import BenchError, counted, one_line
from bench.core.pairs import NO_ITEM
from bench.core.question import ItemRule
from bench.core.ratings import Ratings
from bench.data.ids import Codes, item_rule, pairs_in
from bench.data.load import read
from bench.data.options import ReadOptions
from bench.data.readers.typed import as_text
from bench.metrics.rating_errors import settle
from bench.splits.candidates import Candidates, Request, allowed_by, candidate_kind, known_ids
from bench.toolkit.lists import Lister
from bench.toolkit.top import Lists, top_lists
from bench.toolkit.trending import shared_scores
from bench.use.setup import Setup
from bench.use.strangers import Strangers

_ROWS_PER_BLOCK = 2**18


def fit(algorithm: Any, ratings: Any = None, *, seed: int = 0, quiet: bool = False, **options: Any) -> "Model":
    """Fit one algorithm on all the ratings, in this process.

    `algorithm` is anything that `bench.run` takes, or `results.best`, which brings its run's options, and its data
    unless other ratings are given. The options are those of `bench.load`, and those of `bench.run` that say what the
    model is for, such as `split="temporal", horizon="30d", candidates="all"`: it chooses its settings to suit them.
    """
    model = Model(Setup.of(algorithm, ratings, options), seed, quiet)
    _ = model.algorithm
    return model


class Model:
    """Its methods speak in the ratings' own ids. Each has a `_blocks` twin that yields its table in parts.

    It is fitted when it is first asked, so that a question that it cannot answer costs nothing.
    """

    def __init__(self, setup: Setup, seed: int, quiet: bool):
        ratings, reading = setup.ratings, setup.reading
        self.spec, self.ratings, self.seed, self.quiet = setup.spec, ratings, seed, quiet
        self.unknown_items = 0
        self.new_options = ReadOptions(
            implicit=ratings.implicit, min_rating=reading.min_rating, missing=reading.missing
        )
        self.users, self.items = Codes(ratings.user_ids), Codes(ratings.item_ids)
        self._listers: dict[tuple[str, ItemRule], Lister] = {}
        if not quiet:
            print(one_line(repr(ratings), 1000), file=sys.stderr)

    def __repr__(self) -> str:
        return f"{self.spec.label}, fitted on {self.ratings!r}"

    @cached_property
    def algorithm(self) -> Algorithm:
        """The fitted algorithm itself, which speaks in codes."""
        model = self.spec.build(self.seed)
        model.fit(self.ratings.fresh())
        return model

    def recommend(
        self,
        users: Any = None,
        top: int = 10,
        candidates: str | None = None,
        items: Any = None,
        except_items: Any = None,
    ) -> pd.DataFrame:
        """user, rank, item, score and fallback, which marks the shared list of a user for whom the model has nothing.

        `candidates`, `items` and `except_items` are as in a run. By default they are those that it was fitted for.
        """
        return _whole(self.recommend_blocks(users, top, candidates, items, except_items))

    def recommend_for(
        self,
        new_ratings: Any,
        top: int = 10,
        candidates: str | None = None,
        items: Any = None,
        except_items: Any = None,
        **options: Any,
    ) -> pd.DataFrame:
        """The same for users known only by these ratings. `attrs["unknown_items"]` counts the rows left out."""
        table = _whole(self.recommend_for_blocks(new_ratings, top, candidates, items, except_items, **options))
        table.attrs["unknown_items"] = self.unknown_items
        return table

    def similar_items(self, items: Any = None, top: int = 10) -> pd.DataFrame:
        """item, rank, similar and score."""
        return _whole(self.similar_items_blocks(items, top))

    def predict(self, pairs: Any) -> pd.DataFrame:
        """The pairs with `prediction` and `fallback`, which marks where a mean stood in."""
        return _whole(self.predict_blocks(pairs))

    def recommend_blocks(
        self, users: Any, top: int, candidates: str | None = None, items: Any = None, except_items: Any = None
    ) -> Iterator[pd.DataFrame]:
        _check_top(top)
        choice = self._choice(candidates, items, except_items)
        if choice not in self._listers:  # the last choice is kept, since a service asks the same again and again
            spare_user = replace(self.ratings, user_ids=np.arange(self.ratings.n_users + 1), user_features=None)
            self._listers = {choice: self._lister(spare_user, *choice)}
        lister = self._listers[choice]
        ids, codes = self.users.of_or_all(
            self.ratings.user_ids[self.ratings.user_counts > 0] if users is None else users
        )
        codes = np.where(codes < 0, self.ratings.n_users, codes)
        for block in _blocks(len(ids), top):
            lists, is_shared = lister.of_model(self.algorithm, codes[block], top, self.seed)
            yield self._table(ids[block], lists, "user", "item", fallback=is_shared)

    def recommend_for_blocks(
        self,
        new_ratings: Any,
        top: int,
        candidates: str | None = None,
        items: Any = None,
        except_items: Any = None,
        **options: Any,
    ) -> Iterator[pd.DataFrame]:
        _check_top(top)
        if not self.spec.traits.folds_in:
            raise BenchError(
                f"{self.spec.label} cannot take in new users, as it has no fold_in; ranking-knn and als can"
            )
        given = self._on_our_items(read(new_ratings, ReadOptions.of(options).over(self.new_options)))
        lister = self._lister(given, *self._choice(candidates, items, except_items))
        for users, scores_of in self._strangers.scorers(given):
            lists, is_shared = lister.of_scores(scores_of, users, top, self.seed)
            yield self._table(given.user_ids[users], lists, "user", "item", fallback=is_shared)

    def _choice(self, candidates: str | None, items: Any, except_items: Any) -> tuple[str, ItemRule]:
        """A model that was judged on hidden or sampled items recommends new ones."""
        question = self.ratings.question
        if candidates is None:
            candidates = "new" if candidate_kind(question.candidates)[0].needs_hidden else question.candidates
        if candidate_kind(candidates)[0].needs_hidden:
            raise BenchError(
                f"--candidates {candidates} needs hidden rows, which only a run has; say new, all or again"
            )
        typed = item_rule(items, except_items, self.items)
        only = question.items.only if items is None else typed.only
        return candidates, ItemRule(only, question.items.barred if except_items is None else typed.barred)

    def _lister(self, seen: Ratings, candidates: str, rule: ItemRule) -> Lister:
        made = candidate_kind(candidates)[0].make(Request(seen, self._catalogue(rule)))
        return Lister.of(seen, made, self._shared_scores)

    def _catalogue(self, rule: ItemRule) -> np.ndarray:
        return self._known_items & allowed_by(rule, self.ratings.item_ids)

    @cached_property
    def _known_items(self) -> np.ndarray:
        return known_ids(self.ratings)[1]

    @cached_property
    def _shared_scores(self) -> np.ndarray:
        return shared_scores(self.ratings)

    def similar_items_blocks(self, items: Any, top: int) -> Iterator[pd.DataFrame]:
        _check_top(top)
        if not self.spec.traits.compares_items:
            raise BenchError(f"{self.spec.label} has no notion of similar items; ranking-knn and als have")
        ids, codes = self.items.of_or_all(items)
        if (codes < 0).any():
            raise BenchError(f"the ratings have no item {as_text(ids[codes.argmin()])!r}")
        count = self.ratings.n_items
        others = Candidates(
            self._catalogue(self.ratings.question.items), np.arange(count + 1), np.arange(count, dtype=np.int32)
        )
        for block in _blocks(len(ids), top):
            lists = top_lists(
                lambda some: np.asarray(self.algorithm.item_similarities(some, count)),
                codes[block],
                others,
                top,
                self.seed,
            )
            yield self._table(ids[block], lists, "item", "similar")

    def predict_blocks(self, pairs: Any) -> Iterator[pd.DataFrame]:
        train = self.ratings
        if train.implicit or not self.spec.traits.predicts:
            cause = (
                "interactions have no ratings to predict"
                if train.implicit
                else f"{self.spec.label} only ranks; als predicts ratings"
            )
            raise BenchError(cause)
        table, user_ids, item_ids, times = pairs_in(pairs)
        users, items = self.users.of(user_ids), self.items.of(item_ids)
        if train.times is None or times is None:
            latest = latest_time(self.algorithm)
            times = None if latest is None else np.full(len(table), latest)
        for block in _blocks(len(table), 1):
            known = np.flatnonzero((users[block] >= 0) & (items[block] >= 0))
            predictions = np.full(len(users[block]), np.nan)
            if len(known):
                asked = users[block][known], items[block][known], None if times is None else times[block][known]
                predictions[known] = ask_predictions(self.algorithm, *asked)
            yield table[block].assign(
                prediction=settle(predictions, train.mean, train.scale), fallback=np.isnan(predictions)
            )

    @cached_property
    def _strangers(self) -> Strangers:
        return Strangers(self.spec, self.ratings, self.seed, lambda: self.algorithm)

    def _on_our_items(self, new: Ratings) -> Ratings:
        """A file of bare pairs, given to a model of ratings, names favourites."""
        items = self.items.of(new.item_ids)[new.items]
        is_known = items >= 0
        self.unknown_items = int((~is_known).sum())
        if self.unknown_items and not self.quiet:
            print(
                f"left out {counted(self.unknown_items, 'row(s)')} with items that the model does not know",
                file=sys.stderr,
            )
        train = self.ratings
        values = np.full(len(new), train.scale[1]) if new.implicit and not train.implicit else new.values
        latest = None if train.times is None else np.full(len(new), self._latest_time)
        times = latest if latest is None or new.times is None else new.times
        kept = new.users[is_known], items[is_known], values[is_known]
        return Ratings(
            *kept,
            new.user_ids,
            train.item_ids,
            train.scale,
            None if times is None else times[is_known],
            implicit=train.implicit,
            good=train.least_hit,
        )

    @cached_property
    def _latest_time(self) -> float:
        return float(np.max(np.asarray(self.ratings.times)))

    def _table(self, ids: np.ndarray, lists: Lists, owner: str, listed: str, **by_owner: np.ndarray) -> pd.DataFrame:
        rows, places = np.nonzero(lists.items != NO_ITEM)
        scores = np.where(np.isfinite(lists.scores), lists.scores, np.nan)[rows, places]
        columns = {
            owner: ids[rows],
            "rank": places + 1,
            listed: self.ratings.item_ids[lists.items[rows, places]],
            "score": scores,
        }
        return pd.DataFrame(columns | {name: values[rows] for name, values in by_owner.items()})


def _check_top(top: int) -> None:
    if not isinstance(top, int | np.integer) or top < 1:
        raise BenchError(f"top must be a whole number of at least 1, not {top!r}")


def _blocks(count: int, rows_each: int) -> Iterator[slice]:
    """At least one, so that an empty table has its columns."""
    step = max(1, _ROWS_PER_BLOCK // rows_each)
    return (slice(first, first + step) for first in range(0, max(count, 1), step))


def _whole(blocks: Iterable[pd.DataFrame]) -> pd.DataFrame:
    first, *rest = blocks
    return pd.concat([first, *rest]).reset_index(drop=True) if rest else first
