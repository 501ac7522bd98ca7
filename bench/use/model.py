"""`bench.fit`, and the model that it returns."""

import sys
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd

from bench.core.algorithm import Algorithm, Fact, LatentFactors
from bench.core.answers import ask_scores
from bench.core.errors import BenchError, counted, one_line
from bench.core.pairs import NO_ITEM
from bench.core.ratings import Ratings
from bench.data.ids import Codes
from bench.data.readers.typed import as_text
from bench.data.titles import titles_in
from bench.splits.candidates import CandidateKind, Candidates, Request
from bench.toolkit.lists import Lister
from bench.toolkit.top import Lists, top_lists
from bench.toolkit.trending import shared_scores
from bench.use import folding
from bench.use.fitting import Fitter
from bench.use.new_rows import NewRowReader, of_pairs
from bench.use.pairs import prediction_blocks, score_blocks
from bench.use.setup import Setup, identity_of
from bench.use.tables import Tables, blocks, whole
from bench.use.wanted import Catalogue, Wanted


def fit(algorithm: Any, ratings: Any = None, *, seed: int = 0, quiet: bool = False, **options: Any) -> "Model":
    """Fit one algorithm on all the ratings, in this process.

    `algorithm` is anything that `bench.run` takes, or `results.best`, which brings its settings, its run's options, and
    its data unless other ratings are given. The options are `names`, those of `bench.load`, and those of `bench.run`
    that say what the model is for, such as `split="temporal", horizon="30d", candidates="all"`.
    """
    setup = Setup.of(algorithm, ratings, options, Fitter())
    if not quiet:
        print(one_line(repr(setup.ratings), 1000), file=sys.stderr)
    return Model(setup, seed, quiet).ready()


class Model:
    """Its methods speak in the ratings' own ids. Those with a `_blocks` twin can yield their table in parts.

    It is fitted when it is first asked, so that a question that it cannot answer costs nothing.
    """

    def __init__(self, setup: Setup, seed: int, quiet: bool, fitter: Fitter | None = None):
        self.setup, self.seed, self.quiet, self.fitter = setup, seed, quiet, fitter or Fitter()
        self.spec, self.ratings = setup.spec, setup.ratings
        # Users whom the filters left no row follow those of the ratings.
        self.users, self.items = Codes((setup.filtered or self.ratings).user_ids), Codes(self.ratings.item_ids)
        self.tables = Tables(self.ratings.item_ids, setup.names)
        self._catalogue = Catalogue(self.ratings, self.items)
        self._new_rows = NewRowReader(setup, self.users, self.items)
        self._last_lister: tuple[CandidateKind, np.ndarray, Lister] | None = None

    def __repr__(self) -> str:
        return f"{self.spec.label}, fitted on {self.ratings!r}"

    def __reduce__(self) -> tuple[Any, ...]:
        from bench.use.pickling import as_plain, reopened

        return reopened, (as_plain(self),)

    @cached_property
    def algorithm(self) -> Algorithm:
        """The fitted algorithm itself, which speaks in codes."""
        return self.fitter.fit(self.spec, self.ratings, self.seed)

    @cached_property
    def shared_scores(self) -> np.ndarray:
        return self.fitter.made(partial(shared_scores, self.ratings), lambda: ("shared", identity_of(self.ratings)))

    def fitted_state(self) -> dict[str, Any]:
        return {"algorithm": self.algorithm, "shared_scores": self.shared_scores}

    def ready(self, state: dict[str, Any] | None = None) -> "Model":
        """Fitted now, or given what `fitted_state` gave."""
        vars(self).update(state or self.fitted_state())
        return self

    @property
    def chosen(self) -> dict[str, Fact]:
        """The settings that the fit chose for itself."""
        return self.spec.choices_among(vars(self.algorithm).get("_recorded", {}))

    # Lists

    def recommend(
        self,
        users: Any = None,
        top: int = 10,
        candidates: str | None = None,
        items: Any = None,
        except_items: Any = None,
        *,
        recent: Any = None,
        why: bool = False,
        names: Any = None,
    ) -> pd.DataFrame:
        """user, rank, item, score and fallback, which marks the shared list of a user for whom the model has nothing.

        The keywords are the flags of `bench recommend`. By default a list holds what the model was fitted for.
        """
        return whole(self.recommend_blocks(users, Wanted(top, candidates, items, except_items, recent, why, names)))

    def recommend_for(
        self,
        new_ratings: Any,
        top: int = 10,
        candidates: str | None = None,
        items: Any = None,
        except_items: Any = None,
        *,
        recent: Any = None,
        why: bool = False,
        names: Any = None,
        **options: Any,
    ) -> pd.DataFrame:
        """The same from rows that came after the fit, or from a list of items, which is one guest's basket.

        A known user's rows join their earlier ones. `attrs["unknown_items"]` counts the rows left out.
        """
        wanted = Wanted(top, candidates, items, except_items, recent, why, names)
        return whole(self.recommend_for_blocks(new_ratings, wanted, **options))

    def similar_items(self, items: Any = None, top: int = 10, *, recent: Any = None, names: Any = None) -> pd.DataFrame:
        """item, rank, similar and score."""
        return whole(self.similar_items_blocks(items, Wanted(top, recent=recent, names=names)))

    def recommend_blocks(self, users: Any, wanted: Wanted) -> Iterator[pd.DataFrame]:
        tables, lister = self._tables_for(wanted), self._lister_for(wanted)
        ids, codes = self.users.of_or_all(users)
        if users is None:
            codes = np.flatnonzero(self.ratings.user_counts)
            ids = self.ratings.user_ids[codes]
        codes = np.where(codes < 0, len(self.users.ids), codes)
        for block in blocks(len(ids), wanted.top):
            lists, is_shared = lister.of_model(self.algorithm, codes[block], wanted.top, self.seed)
            why = self._reasons(self.algorithm, codes[block], lists, is_shared, wanted) if wanted.why else None
            yield tables.of_users(ids[block], lists, is_shared, why)

    def recommend_for_blocks(self, new_ratings: Any, wanted: Wanted, **options: Any) -> Iterator[pd.DataFrame]:
        needs_no_fit = self.spec.offers("for_new_users")
        if not (needs_no_fit or self.spec.traits.folds_in):
            raise BenchError(
                f"{self.spec.label} cannot take in new users, as it has no fold_in; ranking-knn and als can"
            )
        if wanted.why and not needs_no_fit:
            raise BenchError(f"{self.spec.label} cannot say why to new users, as it has no for_new_users")
        tables = self._tables_for(wanted)
        kind, catalogue = self._catalogue.kind_for(wanted), self._catalogue.mask_for(wanted)
        new = self._new_rows.read(new_ratings, options)
        if new.unknown_items and not self.quiet:
            rows = counted(new.unknown_items, "row(s)")
            print(f"left out {rows} with items that the model does not know", file=sys.stderr)
        for block in blocks(new.given.n_users, wanted.top, most=folding.SPARE_USERS):
            given, had = (_of_users(rows, block) for rows in (new.given, new.had))
            model = self.algorithm.for_new_users(given) if needs_no_fit else None
            scores_of = partial(ask_scores, model, n_items=given.n_items) if model else self._folding.scores_of(given)
            users = np.arange(given.n_users)
            lister = self._lister(given, had, kind, catalogue)
            lists, is_shared = lister.of_scores(scores_of, users, wanted.top, self.seed)
            why = self._reasons(model, users, lists, is_shared, wanted) if model and wanted.why else None
            table = tables.of_users(given.user_ids, lists, is_shared, why)
            table.attrs["unknown_items"] = new.unknown_items
            yield table

    def similar_items_blocks(self, items: Any, wanted: Wanted) -> Iterator[pd.DataFrame]:
        if not self.spec.traits.compares_items:
            raise BenchError(f"{self.spec.label} has no notion of similar items; ranking-knn and als have")
        ids, codes = self.items.of_or_all(items)
        if (codes < 0).any():
            raise BenchError(f"the ratings have no item {as_text(ids[codes.argmin()])!r}")
        tables, count = self._tables_for(wanted), self.ratings.n_items
        others = Candidates(self._catalogue.mask_for(wanted), np.arange(count + 1), np.arange(count, dtype=np.int32))

        def similarities(some: np.ndarray) -> np.ndarray:
            return np.asarray(self.algorithm.item_similarities(some, count))

        for block in blocks(len(ids), wanted.top):
            yield tables.of_items(codes[block], top_lists(similarities, codes[block], others, wanted.top, self.seed))

    def _reasons(
        self, model: Algorithm, users: np.ndarray, lists: Lists, is_shared: np.ndarray, wanted: Wanted
    ) -> np.ndarray:
        """A barred item is no reason either."""
        reasons = np.full(lists.items.shape, NO_ITEM)
        if not is_shared.all():
            reasons[~is_shared] = model.reasons_for(users[~is_shared], lists.items[~is_shared].clip(0))
        return np.where(np.isin(reasons, self._catalogue.barred_by(wanted)), NO_ITEM, reasons)

    def _tables_for(self, wanted: Wanted) -> Tables:
        if wanted.why and not self.spec.offers("reasons_for"):
            raise BenchError(f"{self.spec.label} cannot say why it lists an item; ranking-knn and ease can")
        if wanted.names is None:
            return self.tables
        return Tables(self.ratings.item_ids, titles_in(wanted.names, self.items))

    def _lister_for(self, wanted: Wanted) -> Lister:
        """It has one code more than there are users, for all who are unknown."""
        kind, catalogue, last = self._catalogue.kind_for(wanted), self._catalogue.mask_for(wanted), self._last_lister
        if last is None or last[0] is not kind or last[1] is not catalogue:
            had = seen = replace(self.ratings, user_ids=np.arange(len(self.users.ids) + 1), user_features=None)
            if filtered := self.setup.filtered:
                had = of_pairs([(rows.users, rows.items) for rows in (seen, filtered)], seen.user_ids, seen.item_ids)
            last = self._last_lister = kind, catalogue, self._lister(seen, had, kind, catalogue)
        return last[2]

    def _lister(self, seen: Ratings, had: Ratings, kind: CandidateKind, catalogue: np.ndarray) -> Lister:
        """An item whose row a filter set aside is not new to its user, and is not one to have again either."""
        candidates = kind.make(Request(seen if kind.scores_repeats else had, catalogue))
        return Lister.of(seen, candidates, self.shared_scores)

    @cached_property
    def _folding(self) -> folding.Folding:
        return folding.Folding(self.ratings, partial(self.fitter.fit, self.spec, seed=self.seed))

    # Pairs

    def predict(self, pairs: Any) -> pd.DataFrame:
        """The pairs with `prediction` and `fallback`, which marks where a mean stood in."""
        return whole(prediction_blocks(self, pairs), keep_index=True)

    def score(self, pairs: Any) -> pd.DataFrame:
        """The pairs with the `score` that lists are sorted by, and `fallback`, which marks an unknown user or item."""
        return whole(score_blocks(self, pairs), keep_index=True)

    # Factors

    @property
    def user_factors(self) -> pd.DataFrame:
        return pd.DataFrame(self._factors.users, pd.Index(self.ratings.user_ids, name="user"), copy=True)

    @property
    def item_factors(self) -> pd.DataFrame:
        return pd.DataFrame(self._factors.items, pd.Index(self.ratings.item_ids, name="item"), copy=True)

    @property
    def singular_values(self) -> np.ndarray:
        """One for each factor, the largest first."""
        if self._factors.singular_values is None:
            raise _Lacking(f"{self.spec.label} is no SVD; energy-svd, baseline-svd and pure-svd are")
        return self._factors.singular_values.copy()

    @cached_property
    def _factors(self) -> LatentFactors:
        if not self.spec.offers("latent_factors"):
            raise _Lacking(f"{self.spec.label} has no factors; als and pure-svd have")
        return self.algorithm.latent_factors()


class _Lacking(BenchError, AttributeError):
    """So that `hasattr` can ask."""


def _of_users(ratings: Ratings, block: slice) -> Ratings:
    """Under codes that start from 0."""
    if block.start == 0 and block.stop >= ratings.n_users:
        return ratings
    is_in_block = np.zeros(ratings.n_users, bool)
    is_in_block[block] = True
    return ratings.subset(is_in_block[ratings.users]).with_only_ids(is_in_block, np.ones(ratings.n_items, bool))
