"""Item neighbours for the next item."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from typing import Annotated, Any, NamedTuple

import numpy as np
from scipy.sparse import csr_array

from bench import Count, Range, Ratings
from bench.toolkit.ranking import Ladder, ProfileRanker, Scorer, Trial, climb
from bench.toolkit.rows import Rows
from bench.toolkit.sparse import rows_of, scaled, times_sparse

from .histories import Histories, beyond_the_next, check_order
from .transitions import Transitions

Share = Annotated[float, Range(0, 1)]
Exponent = Annotated[float, Range(0, 2)]
_LADDERS = {
    "decay": Ladder([0.3, 0.5, 0.7, 0.8, 0.9, 0.97, 0.99, 1], 0.8),
    "reach": Ladder([0.4, 0.6, 0.8, 0.9, 0.97, 0.99], 0.8),
    "power": Ladder([0.25, 0.35, 0.5, 0.7, 1, 1.4], 0.5),
    "target_damping": Ladder([0, 0.15, 0.3, 0.45, 0.6, 0.75], 0.3),
    "backward": Ladder([0.1, 0.25, 0.5, 1], 0.25),
    "source_damping": Ladder([0, 0.3, 0.6, 0.9], 0.6),
    "focus": Ladder([0, 0.5, 1], 0.5),
    "activity": Ladder([0, 0.25, 0.5, 1], 0.25),
}
# Where the question hides many events of each user, lasting tastes count for more than the latest steps.
_MANY_EVENTS = 5
_FAR_STARTS = {"decay": 0.99, "reach": 0.9, "power": 1, "source_damping": 0.3, "focus": 0}
_MOST_NEIGHBOURS, _MOST_WEIGHTS = 2000, 50_000_000
_LONGEST_PROFILE, _LEAST_WEIGHT = 1000, 1e-3


@dataclass
class SequenceKNN(ProfileRanker):
    """Item neighbours for the next item: a user's latest items vote for those that often come soon after them.

    x (d^-source_damping T d^-target_damping)^power, with the power taken of each entry; d counts an item's users.
    T[i, j] sums reach^s over each time that j came s steps after i, and `backward` times that where it came before,
    each divided by the power `activity` of the user's count. Each row keeps its k largest entries.
    x weighs an item that the user last had s steps back by decay^s (1 + s)^-focus.
    What is not typed is chosen on validation data, but for k: that is as many as fit, up to 2,000.
    """

    decay: Share | None = None
    focus: Exponent | None = None
    reach: Share | None = None
    backward: Share | None = None
    power: Annotated[float, Range(0.1, 2)] | None = None
    source_damping: Exponent | None = None
    target_damping: Exponent | None = None
    activity: Exponent | None = None
    k: Count | None = None

    family = "neighbours"
    needs_order = True
    only_its_trial_is_random = True
    space = {
        "decay": Range(0.3, 1),
        "reach": Range(0.4, 0.99),
        "power": Range(0.25, 1.4),
        "source_damping": Range(0, 1),
        "target_damping": Range(0, 0.75),
    }

    def choose(self, train: Ratings) -> dict[str, Any]:
        check_order(train, "sequence-knn")
        self.chosen["k"] = self.k or _most_neighbours(train)
        if all(self.chosen[name] is not None for name in _LADDERS):
            return {}
        return _search(self.trial(train), self.chosen)

    def scorer(self, train: Ratings) -> Scorer:
        settings, transitions = Settings.among(self.chosen), Transitions(Histories.of(train, self.least_hit))
        return Votes(transitions.strongest(*settings.of_pairs), transitions.item_counts, settings)

    def profiles_of(self, ratings: Ratings) -> csr_array:
        histories = Histories.of(ratings, self.least_hit)
        return histories.decayed(Settings.among(self.chosen).weights(), among=histories.repeats().is_last)

    def memory(self, train: Ratings) -> float:
        return 80 * train.n_events + 12 * train.n_items * min(self.k or _most_neighbours(train), train.n_items)


class Settings(NamedTuple):
    decay: float
    focus: float
    reach: float
    backward: float
    power: float
    source_damping: float
    target_damping: float
    activity: float
    k: int

    @classmethod
    def among(cls, parameters: dict[str, Any]) -> "Settings":
        return cls(*(parameters[name] for name in cls._fields))

    @property
    def of_pairs(self) -> tuple[int, float, float, float, float]:
        """Those that the transitions are counted by. A change of the others needs no new count."""
        return self.k, self.reach, self.backward, self.activity, self.target_damping

    def weights(self) -> np.ndarray:
        """Of a profile, by steps back."""
        steps = np.arange(_LONGEST_PROFILE, dtype=float)
        weights = self.decay**steps * (1 + steps) ** -self.focus
        return weights[weights >= _LEAST_WEIGHT]


class Votes:
    """A scorer."""

    def __init__(self, neighbours: Rows, item_counts: np.ndarray, settings: Settings):
        self.weights = neighbours._replace(values=neighbours.values**settings.power)
        self.sources = item_counts ** (-settings.source_damping * settings.power)
        self.least = 1e-20 * item_counts  # ends a list that has run out with the popular items

    def __call__(self, profiles: csr_array) -> np.ndarray:
        return times_sparse(rows_of(scaled(profiles, columns=self.sources)), self.weights, self.least)


def _most_neighbours(train: Ratings) -> int:
    return max(10, min(_MOST_NEIGHBOURS, _MOST_WEIGHTS // train.n_items))


def _search(trial: Trial, typed: dict[str, Any]) -> dict[str, Any]:
    histories = Histories.of(trial.rest, trial.rest.least_hit)
    transitions, is_last = Transitions(histories), histories.repeats().is_last
    strongest = lru_cache(maxsize=2)(transitions.strongest)

    def scores_under(tried: dict[str, float]) -> Callable[[np.ndarray], np.ndarray]:
        settings = Settings.among(typed | tried)
        votes = Votes(strongest(*settings.of_pairs), transitions.item_counts, settings)
        profiles = histories.decayed(settings.weights(), among=is_last)
        return lambda users: votes(profiles[users])

    starts = _FAR_STARTS if beyond_the_next(trial) >= _MANY_EVENTS else {}
    ladders = _LADDERS | {name: _LADDERS[name]._replace(start=start) for name, start in starts.items()}
    near = trial.within_reach(scores_under({name: one.start for name, one in ladders.items() if typed[name] is None}))
    return climb(lambda **tried: near.score_users(scores_under(tried)), ladders, typed)
