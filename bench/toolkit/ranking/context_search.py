"""Choose, on validation data, how far a ranker trusts each part of its context."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache, cached_property, lru_cache
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from bench.core.errors import BenchError
from bench.core.ratings import Ratings
from bench.toolkit.likes import Scorer, times_positive
from bench.toolkit.lists import CELLS_FOR_SCORES, ScoresOf
from bench.toolkit.ranking.context import Context, Habits, Trust
from bench.toolkit.ranking.tastes import Tastes
from bench.toolkit.recency import HalfLife, half_lives
from bench.toolkit.trending import RecentLikes, best_half_life
from bench.toolkit.trial import Ladder, Trial, climb

# A ranker that was fitted on a trial with this context: its scorer, and what makes its profiles under another.
Fitted = tuple[Scorer, Callable[[Context], csr_array]]

OF_PROFILES = ("weighting", "recency", "half_life")
_OF_TIMES = ("recency", "half_life", "trend", "trend_half_life", "history_half_life")
_OF_HISTORY = ("history", "history_half_life", "history_trend")
_OF_TRENDS = ("trend", "trend_half_life", "novelty", "best_sellers")
_OF_FEATURES = ("content", "cold_start")
_USUAL_TREND = 0.75
_HALFWAY = {"trend": 0.5, "recency": 0.5}
_MOST_CELLS, _FEWEST_USERS = 2**27, 300  # of the scores that a search keeps


def open_settings(train: Ratings, typed: dict[str, Any], has_features: bool, has_own_profiles: bool) -> list[str]:
    """Those that are not typed, and could help here. One that is typed and cannot be applied is refused."""
    lacks: dict[str, str] = {}
    if train.times is None or not typed["times"]:
        lacks |= dict.fromkeys(_OF_TIMES, "needs times" + ("" if typed["times"] else ", and times is false"))
    if not has_features:
        lacks |= dict.fromkeys(_OF_FEATURES, "needs item features" + ("" if typed["features"] else ", which are off"))
    if not train.implicit:
        lacks["weighting"] = "needs interactions; say --implicit"
    if has_own_profiles:
        lacks |= dict.fromkeys(OF_PROFILES, "does not apply to a ranker that weighs a user's events itself")
    for name, cause in lacks.items():
        if typed[name] not in (None, getattr(Trust, name)):
            raise BenchError(f"{name} {cause}")

    names, question = [*_OF_FEATURES], train.question
    if train.implicit and len(train) and np.ptp(train.values):
        names.append("weighting")
    if question.is_about_the_future and train.times is not None:
        names += [*_OF_TRENDS, "recency"] if typed["times"] else []
        names += [] if train.times_are_places else ["half_life"]
        names += _OF_HISTORY if question.has_repeats else []
    elif typed["trend"] or typed["best_sellers"]:
        names.append("trend_half_life")
    return [name for name in names if name not in lacks and typed[name] is None]


class ContextSearch:
    """Only `weighting` takes new fits. The other settings are tried on scores that are kept."""

    def __init__(self, trial: Trial, fit: Callable[[Context], Fitted], typed: Trust, names: list[str]):
        self.whole_trial, self.rest, self.typed, self.names = trial, trial.rest, typed, names
        self.fitted = lru_cache(maxsize=1)(lambda weighting: fit(Context(self.rest, Trust(weighting=weighting))))
        self.own_scores = lru_cache(maxsize=1)(self._own_scores)
        self.history = lru_cache(maxsize=2)(self._history)
        self.score = cache(self._score)

    @cached_property
    def trial(self) -> Trial:
        """Of the users whose scores are kept. A repeat or a new item may come from anywhere, so those need all."""
        trial = self.whole_trial
        if not (self.rest.question.has_repeats or self.tastes) and trial.has_many_users:
            trial = trial.within_reach(self._halfway_scores())
        return trial.of_at_most(max(_FEWEST_USERS, _MOST_CELLS // self.rest.n_items))

    def _halfway_scores(self) -> ScoresOf:
        """With a middling trust in time, so that what is within their reach favours neither end of a ladder."""
        starts = {name: _HALFWAY.get(name, ladder.start) for name, ladder in self.ladders.items()}
        context = Context(self.rest, replace(self.typed, **starts), trending=self.trending)
        scorer, profiles_under = self.fitted(context.trust.weighting)
        profiles = profiles_under(context)
        factors = context.factors if context.trust.changes_scores else np.ones(self.rest.n_items, np.float32)
        return lambda users: times_positive(scorer(profiles[users]), factors)

    @cached_property
    def trial_at_start(self) -> Trial:
        """For the ranker's own search. Without the trend, that would settle on the items that once were popular."""
        start = replace(self.typed, **{name: ladder.start for name, ladder in self.ladders.items()})
        if not start.trend:
            return self.whole_trial
        return self.whole_trial.scaled_by(Context(self.rest, start, trending=self.trending).factors)

    def best(self) -> dict[str, Any]:
        ladders = self.ladders
        chosen = {name: ladder.start for name, ladder in ladders.items()}
        for group in ([name for name in ladders if name != "weighting"], ladders.keys() & {"weighting"}):
            start = replace(self.typed, **chosen)
            chosen |= climb(
                lambda start=start, **tried: self.score(_essential(replace(start, **tried))),
                {name: ladders[name] for name in group},
            )
        for kept in (self.fitted, self.own_scores, self.history):
            kept.cache_clear()  # or they would live on, until the collector finds this object's cycles
        return chosen

    @cached_property
    def trending(self) -> RecentLikes:
        return RecentLikes(self.rest)

    @cached_property
    def tastes(self) -> Tastes | None:
        return Tastes.of(self.rest) if self.typed.uses_features or set(self.names) & set(_OF_FEATURES) else None

    @cached_property
    def ladders(self) -> dict[str, Ladder]:
        """In the order of the climb: what usually matters most comes first."""
        lives = half_lives(self.trending.ages)
        long_lives = [*lives[-3::-2][:4][::-1], "never"]
        is_one_cut = self.rest.question.split == "temporal"
        ladders = {
            "history": Ladder([-10, 0, 0.1, 0.3, 1, 3, 10], 0, patience=1),
            "trend": Ladder([0, 0.25, 0.5, 0.75, 1, 1.25, 1.5], _USUAL_TREND if is_one_cut else 0, patience=1),
            "trend_half_life": Ladder(lives, self._usual_trend(lives), patience=1),
            "novelty": Ladder([-0.4, -0.2, 0, 0.2, 0.4, 0.6], 0),
            "best_sellers": Ladder([0, 0.1, 0.3, 1, 3, 10], 0, patience=1),
            "recency": Ladder([0, 0.25, 0.5, 1, 1.5, 2, 3], 0, patience=1),
            "half_life": Ladder(long_lives, "never", patience=1),
            "history_trend": Ladder([0, 0.25, 0.5, 0.75], 0.25),
            "history_half_life": Ladder(lives, lives[max(0, len(lives) - 3)], patience=1),
            "content": Ladder([0, 0.03, 0.1, 0.2, 0.4, 0.8, 1.6], 0, patience=1),
            # Above 0, so that items with no likes are in a sound order even where validation has none to find.
            "cold_start": Ladder([0, 0.01, 0.1, 0.3, 0.6, 1, 2], 0.01, patience=2),
            "weighting": Ladder([0, 0.5, 1], 0),
        }
        return {name: ladder for name, ladder in ladders.items() if name in self.names}

    def _usual_trend(self, lives: list[HalfLife]) -> HalfLife:
        """A rung above the best for one shared list, since a ranker needs the trend of less popular items too."""
        if "trend_half_life" not in self.names:
            return "never"
        return lives[max(0, min(lives.index(best_half_life(self.whole_trial)) + 1, len(lives) - 2))]

    def _score(self, trust: Trust) -> float:
        context = Context(self.rest, trust, self.tastes, self.trending)
        scores, likes, tastes = self.own_scores(Trust(trust.weighting, trust.recency, trust.half_life))
        habits = Habits(likes, self.history(trust.history_half_life) if trust.history else None)

        def scores_of(users: np.ndarray) -> np.ndarray:
            rows = np.searchsorted(self.trial.users, users)
            block = slice(rows[0], rows[-1] + 1) if np.ptp(rows) == len(rows) - 1 else rows  # a slice copies nothing
            if not trust.changes_scores:
                return scores[block]
            return context.adjusted(scores[block], habits.of_users(rows), None if tastes is None else tastes[block])

        return self.trial.score_users(scores_of)

    def _own_scores(self, trust: Trust) -> tuple[np.ndarray, csr_array, np.ndarray | None]:
        """Of the trial's users: the ranker's scores, their likes, and their scores by features."""
        self.own_scores.cache_clear()  # before the next are made
        context, users = Context(self.rest, trust), self.trial.users
        scorer, profiles_under = self.fitted(trust.weighting)
        likes = context.likes(self.of_scored_users)[users]
        scores = self._in_blocks(scorer, profiles_under(context)[users])
        return scores, likes, self._in_blocks(self.tastes, likes) if self.tastes else None

    def _history(self, half_life: HalfLife) -> csr_array:
        history = Context(self.rest, Trust(history=1, history_half_life=half_life)).history(self.of_scored_users)
        assert history is not None
        return history[self.trial.users]

    @cached_property
    def of_scored_users(self) -> Ratings:
        return self.rest.subset(np.isin(self.rest.users, self.trial.users))

    def _in_blocks(self, scorer: Scorer, profiles: csr_array) -> np.ndarray:
        scores = np.empty((profiles.shape[0], self.rest.n_items), np.float32)
        step = max(1, CELLS_FOR_SCORES // self.rest.n_items)
        for first in range(0, len(scores), step):
            scores[first : first + step] = scorer(profiles[first : first + step])
        return scores


def _essential(trust: Trust) -> Trust:
    """Without the settings that change nothing beside the others, so that trying those costs nothing."""
    if trust.history <= 0:
        trust = replace(trust, history_half_life="never", history_trend=0)
    return trust if trust.uses_trending else replace(trust, trend_half_life="never")
