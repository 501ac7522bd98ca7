"""A base for rankers that score a user's row of interactions."""

import copy
from abc import abstractmethod
from dataclasses import dataclass
from functools import partial
from typing import Annotated, Any, ClassVar, Self

import numpy as np
from scipy.sparse import csr_array

from bench.core.algorithm import Algorithm, name_of
from bench.core.errors import BenchError
from bench.core.new_users import without_users
from bench.core.parameters import NonNegative, Range, parameters_of
from bench.core.question import ItemRule
from bench.core.ratings import Ratings
from bench.splits.candidates import allowed_by
from bench.toolkit.likes import Scorer, degrees, likes, tie_breaker
from bench.toolkit.ranking.context import Context, Habits, Trust
from bench.toolkit.ranking.context_search import ContextSearch, Fitted, open_settings
from bench.toolkit.ranking.tastes import Tastes
from bench.toolkit.reasons import strongest_voters, themselves_where_had
from bench.toolkit.recency import HalfLife
from bench.toolkit.rows import checked_codes
from bench.toolkit.sparse import scaled
from bench.toolkit.trial import Ladder, Trial, climb

__all__ = ["Ladder", "ProfileRanker", "Scorer", "Trial", "climb", "degrees", "likes", "tie_breaker"]

Power = Annotated[float, Range(0, 4)]


@dataclass(kw_only=True, eq=False, repr=False)
class ProfileRanker(Algorithm):
    """Scores are a function of the user's own likes, so a new user needs no fit.

    A fit asks `choose` for the ranker's own settings, chooses those of its context on the same validation slice, and
    then asks for the `scorer`. By then `chosen` has every parameter by name, and `profiles` the likes to learn from.
    """

    times: bool = True
    features: bool = True
    weighting: Power | None = None
    recency: Power | None = None
    half_life: HalfLife | None = None
    trend: Power | None = None
    trend_half_life: HalfLife | None = None
    novelty: Annotated[float, Range(-2, 2)] | None = None
    best_sellers: NonNegative | None = None
    history: Annotated[float, Range(-1e6, 1e6)] | None = None
    history_half_life: HalfLife | None = None
    history_trend: Power | None = None
    content: NonNegative | None = None
    cold_start: NonNegative | None = None

    #: Then a fit that drew no trial needs no other seed.
    only_its_trial_is_random: ClassVar[bool] = False

    def choose(self, train: Ratings) -> dict[str, Any]:
        """Optional: values for the parameters that were not typed, by name, as found on `self.trial(train)`."""
        return {}

    @abstractmethod
    def scorer(self, train: Ratings) -> Scorer:
        """Learn that function. Its positive scores are multiplied by the trend, so they should not be logarithms."""

    def trial_scorer(self, rest: Ratings) -> Scorer:
        """Optional: a quicker stand-in for `scorer`, on the trial's ratings. The context is chosen with it."""
        return self.scorer(rest)

    def matrix_of(self, ratings: Ratings, weights: np.ndarray) -> csr_array:
        """Optional: users x items, given what each row counts for."""
        return likes(ratings, self.least_hit, weights)

    def profiles_of(self, ratings: Ratings) -> csr_array:
        """Optional: a row for each user, as the scorer takes them. It replaces the context's recency and weights."""
        return self.matrix_of(ratings, self.context.weights(ratings))

    def own_reasons(self, profiles: csr_array, items: np.ndarray) -> np.ndarray:
        """Optional. A linear scorer's score is the sum of its user's items' votes; any other's is taken for that."""
        if profiles.shape[1] != self.n_items:
            raise BenchError(f"{name_of(type(self))} cannot say why it lists an item; ranking-knn and ease can")
        return strongest_voters(profiles, items, partial(ProfileRanker.item_similarities, self, n_items=self.n_items))

    def asks_for_lists(self, train: Ratings) -> bool:
        """Otherwise no context is searched for."""
        return True

    def fit(self, train: Ratings) -> None:
        self.least_hit, self.n_items = train.least_hit, train.n_items
        self.is_unbarred = allowed_by(ItemRule(barred=train.question.items.barred), train.item_ids)
        self.deterministic = self.only_its_trial_is_random
        self.chosen = {name: getattr(self, name) for name in parameters_of(type(self))}
        tastes = Tastes.of(train) if self.features else None
        self._choose_all(train, open_settings(train, self.chosen, tastes is not None, self._has_own_profiles))
        self._prepare(train, Context(train, Trust.among(self.chosen), tastes))
        self.scores_of = self.scorer(train)
        if self._has_own_profiles or self.context.trust.fades:
            self.profiles = self.profiles_of(train)
        self.habits = self._habits_of(train)
        if used := self.context.used():
            self.record(used="+".join(used))

    def trial(self, train: Ratings) -> Trial:
        """Its draw follows the seed."""
        if self._search and self._search[0] is train:
            return self._search[1].trial_at_start
        trial = Trial(train, self.seed)
        self.deterministic &= not trial.is_drawn
        return trial

    def fold_in(self, given: Ratings) -> None:
        self.profiles = self.profiles + self.profiles_of(given)
        if self.habits is not None:
            self.habits = self.habits.joined(self.context.habits(given))

    def score_items(self, users: np.ndarray, n_items: int) -> np.ndarray:
        return self._scores(self.profiles, self.habits, users)

    def item_similarities(self, items: np.ndarray, n_items: int) -> np.ndarray:
        """The scores of a user who has that item alone, without the context."""
        starts = np.arange(len(items) + 1)
        return self.scores_of(csr_array((np.ones(len(items), np.float32), items, starts), shape=(len(items), n_items)))

    def for_new_users(self, given: Ratings) -> Self:
        twin = without_users(self)
        twin.profiles, twin.habits = self.profiles_of(given), self._habits_of(given)
        return twin

    def reasons_for(self, users: np.ndarray, items: np.ndarray) -> np.ndarray:
        may_be_reason = np.resize(self.is_unbarred, self.profiles.shape[1])  # a profile may have several blocks
        reasons = self.own_reasons(scaled(self.profiles[users], columns=may_be_reason.astype(np.float32)), items)
        if self.habits is None or self.habits.history is None or self.context.trust.history < 0:
            return reasons
        return themselves_where_had(self.habits.history[users], items, otherwise=reasons)

    @property
    def _has_own_profiles(self) -> bool:
        return type(self).profiles_of is not ProfileRanker.profiles_of

    def _choose_all(self, train: Ratings, of_context: list[str]) -> None:
        """Its own settings, and then these. Both searches share one trial."""
        self._search: tuple[Ratings, ContextSearch] | None = None
        if of_context and self.asks_for_lists(train):
            trial = self.trial(train)
            fit = partial(self._fitted_on, trial.rest)
            self._search = train, ContextSearch(trial, fit, Trust.among(self.chosen), of_context)
        self._prepare(train, Context(train, Trust()))
        self._adopt(self.choose(train))
        if self._search:
            self._adopt(self._search[1].best())
            self._search = None

    def _adopt(self, settings: dict[str, Any]) -> None:
        self.chosen |= settings
        self.record(**settings)

    def _prepare(self, train: Ratings, context: Context) -> None:
        self.context = context
        self.profiles = self.matrix_of(train, context.weights(train, faded=False))

    def _fitted_on(self, rest: Ratings, context: Context) -> Fitted:
        twin = copy.copy(self)
        vars(twin)["_recorded"] = {}
        twin._prepare(rest, context)
        scorer = twin.trial_scorer(rest)

        def profiles_under(other: Context) -> csr_array:
            twin.context = other
            return twin.profiles_of(rest)

        return scorer, profiles_under

    def _habits_of(self, ratings: Ratings) -> Habits | None:
        return self.context.habits(ratings) if self.context.trust.changes_scores else None

    def _scores(self, profiles: csr_array, habits: Habits | None, users: np.ndarray) -> np.ndarray:
        users = checked_codes(users, profiles.shape[0])
        scores = self.scores_of(profiles[users])
        return scores if habits is None else self.context.adjusted(scores, habits.of_users(users))
