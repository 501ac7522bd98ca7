"""`bench.fit`, and the model that it returns."""

import sys
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from bench.core.algorithm import Algorithm, latest_time
from bench.core.errors import BenchError, counted, one_line
from bench.core.pairs import NO_ITEM
from bench.core.ratings import Ratings
from bench.data.load import read
from bench.data.options import ReadOptions
from bench.data.readers.typed import as_text
from bench.experiment.winner import Winner
from bench.metrics.rating_errors import settle
from bench.plugins.answers import ask_predictions
from bench.plugins.catalog import Catalog
from bench.plugins.lists import top_items
from bench.plugins.selection import one_spec, task_of
from bench.plugins.spec import Spec
from bench.toolkit.rows import Rows
from bench.toolkit.top import Lists, top_lists
from bench.use.ids import Codes, pairs_in
from bench.use.strangers import Strangers

_ROWS_PER_BLOCK = 2**18


def fit(
    algorithm: Any,
    ratings: Any = None,
    *,
    seed: int = 0,
    good: float | None = None,
    quiet: bool = False,
    **options: Any,
) -> "Model":
    """Fit one algorithm on all the ratings, in this process.

    `algorithm` is anything that `bench.run` takes, or `results.best`, which brings its run's data unless other ratings
    are given. `ratings` and the options are those of `bench.load`.
    """
    model = unfitted(algorithm, ratings, seed, good, quiet, ReadOptions.of(options))
    _ = model.algorithm
    return model


def unfitted(algorithm: Any, source: Any, seed: int, good: float | None, quiet: bool, options: ReadOptions) -> "Model":
    """It is fitted when it is first asked, so that a question that it cannot answer costs nothing."""
    if isinstance(algorithm, Winner):
        good = algorithm.settings.good if good is None else good
        how = algorithm.settings
        options = options.over(ReadOptions(implicit=how.implicit, min_rating=how.min_rating))
    if source is not None:
        ratings = read(source, options)
    elif isinstance(algorithm, Winner):
        ratings = algorithm.ratings()
    else:
        raise BenchError("name the ratings to fit on")
    if not quiet:
        print(one_line(repr(ratings), 1000), file=sys.stderr)
    if isinstance(algorithm, Winner):
        spec = algorithm.spec()
    else:
        spec = one_spec(Catalog(), algorithm, task_of(ratings.implicit, makes_lists=True))
    return Model(spec, replace(ratings, good=good), seed, options, quiet)


class Model:
    """Its methods speak in the ratings' own ids. Each has a `_blocks` twin that yields its table in parts."""

    def __init__(self, spec: Spec, ratings: Ratings, seed: int, options: ReadOptions, quiet: bool):
        self.spec, self.ratings, self.seed, self.quiet = spec, ratings, seed, quiet
        self.unknown_items = 0
        self.new_options = ReadOptions(
            implicit=ratings.implicit, min_rating=options.min_rating, missing=options.missing
        )
        self.users, self.items = Codes(ratings.user_ids), Codes(ratings.item_ids)

    def __repr__(self) -> str:
        return f"{self.spec.label}, fitted on {self.ratings!r}"

    @cached_property
    def algorithm(self) -> Algorithm:
        """The fitted algorithm itself, which speaks in codes."""
        model = self.spec.build(self.seed)
        model.fit(self.ratings.fresh())
        return model

    def recommend(self, users: Any = None, top: int = 10) -> pd.DataFrame:
        """user, rank, item, score and fallback, which marks the popular items that an unknown user gets."""
        return _whole(self.recommend_blocks(users, top))

    def recommend_for(self, new_ratings: Any, top: int = 10, **options: Any) -> pd.DataFrame:
        """The same for users known only by these ratings. `attrs["unknown_items"]` counts the rows left out."""
        table = _whole(self.recommend_for_blocks(new_ratings, top, **options))
        table.attrs["unknown_items"] = self.unknown_items
        return table

    def similar_items(self, items: Any = None, top: int = 10) -> pd.DataFrame:
        """item, rank, similar and score."""
        return _whole(self.similar_items_blocks(items, top))

    def predict(self, pairs: Any) -> pd.DataFrame:
        """The pairs with `prediction` and `fallback`, which marks where a mean stood in."""
        return _whole(self.predict_blocks(pairs))

    def recommend_blocks(self, users: Any, top: int) -> Iterator[pd.DataFrame]:
        _check_top(top)
        ids, codes = self.users.of_or_all(users)
        for block in _blocks(len(ids), top):
            is_known = codes[block] >= 0
            known = top_items(self.algorithm, self.ratings, codes[block][is_known], top, self.seed)
            yield self._lists_table(ids[block], is_known, known, top)

    def recommend_for_blocks(self, new_ratings: Any, top: int, **options: Any) -> Iterator[pd.DataFrame]:
        _check_top(top)
        if not self.spec.traits.folds_in:
            raise BenchError(
                f"{self.spec.label} cannot take in new users, as it has no fold_in; ranking-knn and als can"
            )
        given = self._on_our_items(read(new_ratings, ReadOptions.of(options).over(self.new_options)))
        done = 0
        for users, lists in self._strangers.lists(given, top):
            covered = np.arange(done, users[-1] + 1)
            yield self._lists_table(given.user_ids[covered], given.user_counts[covered] > 0, lists, top)
            done = users[-1] + 1
        if done < given.n_users:
            yield self._lists_table(given.user_ids[done:], np.zeros(given.n_users - done, bool), None, top)

    def similar_items_blocks(self, items: Any, top: int) -> Iterator[pd.DataFrame]:
        _check_top(top)
        if not self.spec.traits.compares_items:
            raise BenchError(f"{self.spec.label} has no notion of similar items; ranking-knn and als have")
        ids, codes = self.items.of_or_all(items)
        if (codes < 0).any():
            raise BenchError(f"the ratings have no item {as_text(ids[codes.argmin()])!r}")
        count = self.ratings.n_items
        itself = Rows(np.arange(count + 1), np.arange(count, dtype=np.uint32), np.empty(0))
        for block in _blocks(len(ids), top):
            lists = top_lists(
                lambda some: np.asarray(self.algorithm.item_similarities(some, count)),
                codes[block],
                itself,
                count,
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
        )

    @cached_property
    def _latest_time(self) -> float:
        return float(np.max(np.asarray(self.ratings.times)))

    @cached_property
    def _popular(self) -> tuple[np.ndarray, np.ndarray]:
        """Items by how many liked them, and those counts."""
        train = self.ratings
        counts = np.bincount(train.items, train.values >= train.least_hit, train.n_items)
        order = np.argsort(-counts, kind="stable")
        return order, counts[order]

    def _lists_table(self, ids: np.ndarray, is_known: np.ndarray, known: Lists | None, top: int) -> pd.DataFrame:
        if known is None or not is_known.all():
            items, scores = (np.tile(part[:top], (len(ids), 1)) for part in self._popular)
            if known is not None:
                items[is_known], scores[is_known] = known.items, known.scores
            known = Lists(items, scores, np.empty(0))
        return self._table(ids, known, "user", "item", fallback=~is_known)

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
