"""A neighbourhood model whose weights are solved for jointly. It has no latent factors."""

from dataclasses import dataclass
from typing import Annotated, Any, Literal

import numpy as np

from bench import Algorithm, Count, NonNegative, Range, Ratings
from bench.toolkit.biases import Biases
from bench.toolkit.content import Content
from bench.toolkit.drift import Drift
from bench.toolkit.features import feature_blocks
from bench.toolkit.interpolation import (
    COVARIANCE_TERMS,
    DAMPING,
    Interpolator,
    Terms,
    learned_terms,
    suits_a_covariance,
)
from bench.toolkit.pooled_biases import pooled_biases
from bench.toolkit.rows import checked_codes
from bench.toolkit.validation import Validation

_VALIDATION_RATINGS, _MOST_FOLDS = 20_000, 5  # small data is validated several times over
_VALIDATION_CELLS = 2.5e7  # for each side; it bounds the time and memory of learning
_LEARNING_STEPS = 12
_PAIRS_AT_ONCE = 2**22
_BINS = 8  # for a feature that is a number
_SHORT_PROFILE = 50  # at this length, half of the pull on the biases is left
_START_WEIGHTS = {"items": 1.0, "users": 0.5, "biases": 1.3}
_MOST_PAIRS_OF_USERS = 1e9  # past this, `auto` leaves users as neighbours out


@dataclass
class InterpolatedKNN(Algorithm):
    """Neighbours whose weights are solved for jointly, with its settings learned on validation ratings.

    From the items S that a user rated, item i gets m + b_i + K[i, S] (K[S, S] + I)^-1 (r - m - b)[S]. K is
    agreement x a shrunk cosine of the items' residuals + overlap x a cosine of who rated them + a constant.
    The same is done between users, and for a short profile the biases are pulled toward those of neighbours.
    The prediction is m + b_u + b_i plus a weighted sum of these three departures from it.
    With `times` and `features`, the user's drift and their tastes for features are further departures.

    With `agreement`, `overlap` and `shrinkage` all typed nothing is learned: the items alone are used, unless
    `neighbours` says otherwise.
    """

    agreement: NonNegative | None = None
    overlap: NonNegative | None = None
    shrinkage: Annotated[float, Range(0.01)] | None = None
    neighbours: Literal["auto", "items", "users", "both"] = "auto"
    k: Count = 3000
    memory_mb: Count = 1024
    times: bool = True
    features: bool = True

    family = "neighbours"
    space = {
        "k": Range(100, 3000, log=True),
        "shrinkage": Range(3, 300, log=True),
        "neighbours": ["auto", "items", "both"],
    }

    def fit(self, train: Ratings) -> None:
        self.covariance_side = _side_with_a_covariance(train)
        self.sides = self._sides(train)
        self.pools_biases = self._learns() and not self.covariance_side
        self.uses_times = self._learns() and self.times and train.times is not None
        self.blocks = _blocks(train) if self._learns() and self.features else {}
        self.terms = {side: self._start(side) for side in self.sides}
        self.weights = dict.fromkeys(self.sides, 1 / len(self.sides))
        if self._learns():
            self._learn(train)
        self.model = _Sides(self, train)
        self.is_new = np.zeros(train.n_users, bool)
        terms = self.terms[self.sides[0]]
        # As text, so that a later fit does not take them for settings: they are two of many that are learned together.
        self.record(neighbours="+".join(self.sides), agreement=f"{terms.agreement:.2f}", overlap=f"{terms.overlap:.2f}")
        if used := [*(["times"] if self.uses_times else []), *(name for _, name in self.blocks)]:
            self.record(used="+".join(used))

    def predict(self, users: np.ndarray, items: np.ndarray, times: np.ndarray | None = None) -> np.ndarray:
        users = checked_codes(users, len(self.model.biases.user))
        items = checked_codes(items, len(self.model.biases.item))
        predictions = self.model.biases.predict(users, items)
        for side, departures in self._departures(users, items).items():
            # A folded-in user has no place among the users' neighbours.
            predictions += departures * np.where(self.is_new[users], side == "items", self.weights.get(side, 0))
        for part, departures in self.model.context(users, items, times).items():
            predictions += self.weights.get(part, 0) * departures
        return predictions

    def score_items(self, users: np.ndarray, n_items: int) -> np.ndarray:
        """A user's drift is the same for every item, so it is left out."""
        items = np.arange(n_items)
        parts = np.array_split(users, len(users) * n_items // _PAIRS_AT_ONCE + 1)
        scores = [self.predict(np.repeat(part, n_items), np.tile(items, len(part))) for part in parts if len(part)]
        return np.concatenate(scores).reshape(len(users), n_items)

    def fold_in(self, given: Ratings) -> None:
        self.is_new |= given.user_counts > 0
        self.model.fold_in(given)
        if "items" not in self.terms:
            self.terms["items"] = self._start("items")
            self.model.add("items")
        self.model.interpolators["items"].fold_in(given)

    def memory(self, train: Ratings) -> float:
        return 100 * len(train) + min(self.memory_mb * 2**20, 4 * train.n_items**2)

    def _departures(self, users: np.ndarray, items: np.ndarray) -> dict[str, np.ndarray]:
        found = self.model.departures(users, items, self.terms)
        side = self.covariance_side
        if side in self.sides and self._learns():
            # Learning mostly shrinks the covariance, whose errors add up over a long profile and not over a short one.
            unlearned = self.model.departures(users, items, {side: self._start(side)})[side]
            reach = self.model.interpolators[side].relative_lengths(users if side == "items" else items)
            found[side] = unlearned + np.minimum(reach, 1) * (found[side] - unlearned)
        return found

    def _start(self, side: str) -> Terms:
        terms = COVARIANCE_TERMS if side == self.covariance_side else Terms()
        return terms._replace(**self._typed_terms())

    def _typed_terms(self) -> dict[str, float]:
        typed = {"agreement": self.agreement, "overlap": self.overlap, "agreement_shrinkage": self.shrinkage}
        return {name: value for name, value in typed.items() if value is not None}

    def _learns(self) -> bool:
        return None in (self.agreement, self.overlap, self.shrinkage)

    def _sides(self, train: Ratings) -> list[str]:
        if self.neighbours != "auto":
            return ["items", "users"] if self.neighbours == "both" else [self.neighbours]
        if self.covariance_side:  # the other side has nothing to add to it
            return [self.covariance_side]
        is_affordable = np.square(train.item_counts, dtype=float).sum() <= _MOST_PAIRS_OF_USERS
        return ["items", "users"] if self._learns() and is_affordable else ["items"]

    def _learn(self, train: Ratings) -> None:
        rng = np.random.default_rng(self.seed)
        folds = [(_Sides(self, validation.train), validation.hidden) for validation in _validations(train, rng)]
        if not folds:
            return
        cells = _VALIDATION_CELLS / len(folds)
        for side in self.sides:
            lessons = [model.lesson(side, validation, cells, rng) for model, validation in folds]
            self.terms[side] = learned_terms(lessons, self.terms[side], list(self._typed_terms()), _LEARNING_STEPS)
        if len(self.sides) > 1 or self.pools_biases or self.uses_times or self.blocks:
            self._learn_weights(folds, rng)

    def _learn_weights(self, folds: list[tuple["_Sides", Ratings]], rng: np.random.Generator) -> None:
        from scipy.optimize import nnls

        departures, residuals = [], []
        for model, validation in folds:
            validation = validation.subset(rng.random(len(validation)) < _VALIDATION_RATINGS / len(validation))
            found = model.departures(validation.users, validation.items, self.terms)
            found |= model.context(validation.users, validation.items, validation.times)
            departures.append(np.column_stack(list(found.values())))
            residuals.append(model.biases.residuals(validation))
        design, targets = np.vstack(departures), np.concatenate(residuals)
        # Pulled toward the starting weights, for data too small to tell.
        start = np.array([_START_WEIGHTS.get(part, 0) for part in found])
        pull = np.sqrt(10 * targets.var() + 1e-12)
        weights = nnls(np.vstack([design, pull * np.eye(len(start))]), np.append(targets, pull * start))[0]
        self.weights = dict(zip(found, weights.tolist(), strict=True))


def _blocks(train: Ratings) -> dict[tuple[str, str], Any]:
    tables = {"user": (train.user_features, train.user_counts), "item": (train.item_features, train.item_counts)}
    return {
        (role, name): block
        for role, (table, counts) in tables.items()
        if table is not None
        for name, block in feature_blocks(table, _BINS, basis=counts > 0).items()
    }


def _validations(train: Ratings, rng: np.random.Generator) -> list[Validation]:
    """Slices that ask the run's question: several where they are small, and none of very little data."""
    first_seed, *seeds = rng.integers(2**31, size=_MOST_FOLDS).tolist()
    first = Validation.of(train, first_seed, needs="predictions")
    if not len(first.hidden):
        return []
    # The latest ratings are the same under any seed, but for ties.
    count = 1 if train.question.is_about_the_future else max(1, _VALIDATION_RATINGS // len(first.hidden))
    others = (Validation.of(train, seed, needs="predictions") for seed in seeds[: count - 1])
    return [first, *(other for other in others if len(other.hidden))]


def _side_with_a_covariance(train: Ratings) -> str:
    if suits_a_covariance(train.user_counts, int(np.count_nonzero(train.item_counts))):
        return "items"
    return "users" if suits_a_covariance(train.item_counts, int(np.count_nonzero(train.user_counts))) else ""


class _Sides:
    """The baseline of some ratings, and an interpolator for each side."""

    def __init__(self, owner: InterpolatedKNN, ratings: Ratings):
        self.biases = Biases.fit(ratings, DAMPING, DAMPING)
        self.pooled = pooled_biases(ratings) if owner.pools_biases else None
        self.shortness = 1 / (1 + ratings.user_counts / _SHORT_PROFILE)
        self.ratings, self.covariance_side = ratings, owner.covariance_side
        self.limits = owner.k, owner.memory_mb * 2**20 / len(owner.sides)
        self.interpolators: dict[str, Interpolator] = {}
        for side in owner.sides:
            self.add(side)
        self.drift = Drift(ratings, self.biases.residuals) if owner.uses_times else None
        self.contents = {key: self._content(key[0], block) for key, block in owner.blocks.items()}

    def _content(self, role: str, block: Any) -> Content:
        if role == "item":
            return Content(self.ratings, self.biases, block)
        return Content(self.ratings.transposed(), self.biases.transposed(), block)

    def fold_in(self, given: Ratings) -> None:
        self.biases.fold_in(given)
        if self.drift:
            self.drift.fold_in(given)
        for (role, _), content in self.contents.items():
            if role == "item":
                content.add(given, self.biases.residuals(given))

    def context(self, users: np.ndarray, items: np.ndarray, times: np.ndarray | None) -> dict[str, np.ndarray]:
        """The departures that come from times and features."""
        found = {"drift": self.drift.predict(users, times)} if self.drift and times is not None else {}
        for (role, name), content in self.contents.items():
            parts = content.departures(users, items) if role == "item" else content.departures(items, users)
            found |= {f"{role} {name} {number}": part for number, part in enumerate(parts)}
        return found

    def add(self, side: str) -> None:
        ratings, biases = self.ratings, self.biases
        if side == "users":
            ratings, biases = ratings.transposed(), biases.transposed()
        self.interpolators[side] = Interpolator(ratings, biases, *self.limits, side == self.covariance_side)

    def departures(self, users: np.ndarray, items: np.ndarray, terms: dict[str, Terms]) -> dict[str, np.ndarray]:
        baseline = self.biases.predict(users, items)
        pairs = {"items": (users, items), "users": (items, users)}
        found = {side: self.interpolators[side].predict(*pairs[side], terms[side]) - baseline for side in terms}
        if self.pooled:
            found["biases"] = self.shortness[users] * (self.pooled.predict(users, items) - baseline)
        return found

    def lesson(
        self, side: str, validation: Ratings, most_cells: float, rng: np.random.Generator
    ) -> tuple[Interpolator, Ratings]:
        """A side's interpolator, with the validation ratings of as many whole profiles as it can afford."""
        interpolator = self.interpolators[side]
        if side == "users":
            validation = validation.transposed()
        order = rng.permutation(np.flatnonzero(validation.user_counts))
        cells, counts = interpolator.cells(validation)[order], validation.user_counts[order]
        is_chosen = np.zeros(validation.n_users, bool)
        is_chosen[order] = (np.cumsum(cells) - cells <= most_cells) & (
            np.cumsum(counts) - counts <= 2 * _VALIDATION_RATINGS
        )
        return interpolator, validation.subset(is_chosen[validation.users])
