"""`a+b`: algorithms run together, with weights that are fitted on validation ratings."""

from collections import Counter
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from bench.core.algorithm import USED, Algorithm, Family, Traits, take_recorded
from bench.core.answers import ask_predictions, ask_scores
from bench.core.new_users import without_users
from bench.core.ratings import Ratings
from bench.plugins.source import Source
from bench.plugins.spec import Spec
from bench.toolkit.ranking import Ladder, Trial, climb
from bench.toolkit.validation import Validation

WEIGHTS = "weights"  # the fact that a blend records
_MOST_VALIDATED = 200_000
_CANDIDATES = 200
_LIST_WEIGHTS = Ladder([0, 0.1, 0.25, 0.5, 1, 2, 4], 1)
# Equal weights count for as much as one rating on which the members differ by this many times the noise, squared.
_PULL_TO_EQUAL = 8


def blend_of(members: list[Spec], for_lists: bool) -> Spec:
    label = "+".join(member.label for member in members)
    each = [member.traits for member in members]
    traits = Traits(
        predicts=all(one.predicts for one in each),
        ranker=any(one.ranker for one in each),
        compares_items=any(one.compares_items for one in each),
        needs_order=any(one.needs_order for one in each),
        folds_in=all(one.folds_in for one in each),
        family=_family({one.family for one in each}),
    )
    error = "; ".join(f"{member.label}: {member.error}" for member in members if member.error)
    return Spec(label, "blend", BlendSource("blend", tuple(members), for_lists), traits, error=error)


def _family(families: set[Family]) -> Family:
    leading = families - {"floor"} or families
    return leading.pop() if len(leading) == 1 else "hybrid"


@dataclass(frozen=True)
class BlendSource(Source):
    location: str
    members: tuple[Spec, ...]
    for_lists: bool

    @property
    def is_built_in(self) -> bool:
        return all(member.source.is_built_in for member in self.members)

    def checksums(self) -> dict[str, str]:
        return {name: one for member in self.members for name, one in member.source.checksums().items()}

    @property
    def parts(self) -> dict[str, Spec]:
        """`als.rank` is a member's parameter, and `als#2.rank` that of a second member of that name."""
        parts, seen = {}, Counter[str]()
        for member in self.members:
            seen[member.name] += 1
            number = f"#{seen[member.name]}" if seen[member.name] > 1 else ""
            parts[f"{member.name}{number}."] = member
        return parts

    def with_parts(self, parts: list[Spec]) -> "BlendSource":
        return replace(self, members=tuple(parts))

    def load(self) -> dict[str, Any]:
        return {"blend": Blend(self.members, self.for_lists)}


class Blend(Algorithm):
    """A weighted mean of the members' predictions. Where some have none, the others share their weight.

    Lists have weights of their own, for the members' scores once each user's are standardised.
    """

    def __init__(self, members: tuple[Spec, ...], for_lists: bool):
        self.members, self.for_lists = members, for_lists

    def fit(self, train: Ratings) -> None:
        self.scale, self.list_weights = train.scale, None
        predicts = all(member.traits.predicts for member in self.members) and not train.implicit
        if predicts:
            self.weights = self._rating_weights(Validation.of(train, self.seed, needs="predictions"))
            self.record(**{WEIGHTS: _as_text(self.weights)})
        if self.for_lists or not predicts:
            self.list_weights = self._list_weights(Trial(train, self.seed))
            self.record(**{f"list {WEIGHTS}" if predicts else WEIGHTS: _as_text(self.list_weights)})
        self._fit_members(train)
        used = (str(take_recorded(model).get(USED, "")).split("+") for model in self.models)
        if names := dict.fromkeys(name for names in used for name in names if name):
            self.record(**{USED: "+".join(names)})

    def score_items(self, users: np.ndarray, n_items: int) -> np.ndarray:
        if self.list_weights is None:
            return super().score_items(users, n_items)
        return self._mixed_scores(self.list_weights, users, n_items)

    def predict(self, users: np.ndarray, items: np.ndarray, times: np.ndarray | None = None) -> np.ndarray:
        return _weighted_mean(self._predictions(users, items, times), self.weights)

    def fold_in(self, given: Ratings) -> None:
        for model in self.models:
            model.fold_in(given)

    def for_new_users(self, given: Ratings) -> Algorithm:
        twin = without_users(self)
        twin.models = [model.for_new_users(given) for model in self.models]
        return twin

    def item_similarities(self, items: np.ndarray, n_items: int) -> np.ndarray:
        """The mean of those members' that have any."""
        able = [model for member, model in zip(self.members, self.models, strict=True) if member.traits.compares_items]
        return np.mean([_standardised(np.asarray(model.item_similarities(items, n_items))) for model in able], axis=0)

    def memory(self, train: Ratings) -> float:
        return sum(member.build(self.seed).memory(train) for member in self.members)

    def _mixed_scores(self, weights: np.ndarray, users: np.ndarray, n_items: int) -> np.ndarray:
        pairs = zip(weights.astype(np.float32), self.models, strict=True)
        return np.sum(
            [weight * _standardised(ask_scores(model, users, n_items)) for weight, model in pairs if weight], axis=0
        )

    def _rating_weights(self, validation: Validation) -> np.ndarray:
        self._fit_members(validation.train)
        hidden = validation.hidden
        if len(hidden) > _MOST_VALIDATED:
            hidden = hidden.holdout(self.seed, _MOST_VALIDATED / len(hidden))[1]
        return convex_weights(self._predictions(hidden.users, hidden.items, hidden.times), hidden.values)

    def _list_weights(self, trial: Trial) -> np.ndarray:
        self._fit_members(trial.rest)
        count, n_items = len(self.models), trial.rest.n_items
        candidates = trial.lists(partial(self._mixed_scores, np.ones(count), n_items=n_items), _CANDIDATES).items
        scores = [
            trial.scores_at(partial(self._mixed_scores, one, n_items=n_items), candidates) for one in np.eye(count)
        ]

        def score(**weights: float) -> float:
            return trial.reranked(candidates, np.tensordot(list(weights.values()), scores, 1)) * any(weights.values())

        weights = np.array(list(climb(score, dict.fromkeys(map(str, range(count)), _LIST_WEIGHTS)).values()), float)
        return weights / weights.sum()

    def _fit_members(self, ratings: Ratings) -> None:
        self.models: list[Algorithm] = []
        for member in self.members:
            self.models.append(member.build(self.seed))
            self.models[-1].fit(ratings)

    def _predictions(self, users: np.ndarray, items: np.ndarray, times: np.ndarray | None) -> np.ndarray:
        return np.column_stack([ask_predictions(model, users, items, times) for model in self.models]).clip(*self.scale)


def convex_weights(predictions: np.ndarray, ratings: np.ndarray) -> np.ndarray:
    """Those with the least squared error that are not negative and add up to 1. Pairs x members may hold NaN."""
    from scipy.optimize import nnls

    count = predictions.shape[1]
    equal = np.full(count, 1 / count)
    consensus = _weighted_mean(predictions, equal)
    misses = np.where(np.isnan(predictions), consensus[:, None], predictions) - ratings[:, None]
    misses = misses[~np.isnan(consensus)]
    if not misses.any():
        return equal
    noise = np.sqrt(np.square(misses).mean(axis=0).min()) or np.abs(misses).max()
    pull = np.sqrt(_PULL_TO_EQUAL) * (np.eye(count) - equal)
    # Both parts are zero at zero, so the best weights of any sum are a multiple of the best whose sum is 1.
    design = np.vstack([misses / noise, pull]) / np.sqrt(len(misses))
    weights = nnls(np.vstack([design, np.ones(count)]), np.append(np.zeros(len(design)), 1))[0]
    return weights / weights.sum()


def _weighted_mean(predictions: np.ndarray, weights: np.ndarray) -> np.ndarray:
    shares = ~np.isnan(predictions) * (weights + 1e-9)
    totals = shares.sum(axis=1)
    sums = (np.nan_to_num(predictions) * shares).sum(axis=1)
    return np.divide(sums, totals, out=np.full(len(sums), np.nan), where=totals > 0)


def _standardised(scores: np.ndarray) -> np.ndarray:
    """Each row's. An item with no score gets the row's lowest."""
    scores = scores.astype(np.float32)
    if not (is_scored := np.isfinite(scores)).all():
        lowest = np.min(scores, axis=1, keepdims=True, where=is_scored, initial=np.inf)
        scores = np.where(is_scored, scores, np.nan_to_num(lowest, posinf=0))
    scores -= scores.mean(axis=1, keepdims=True)
    return scores / np.maximum(scores.std(axis=1, keepdims=True), 1e-10)


def _as_text(weights: np.ndarray) -> str:
    return "+".join(f"{weight:.2f}" for weight in weights)
