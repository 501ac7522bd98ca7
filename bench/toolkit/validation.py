"""A slice of training ratings that asks the run's own question. Every choice of a setting is made on one."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar, Literal

import numpy as np

from bench.core.algorithm import Algorithm
from bench.core.answers import ask_predictions
from bench.core.errors import BenchError
from bench.core.question import Question
from bench.core.ratings import Ratings
from bench.metrics.metric import Answer, Metric, Truth, metric_named
from bench.metrics.rating_errors import as_scored
from bench.splits.posing import posed
from bench.splits.protocol import Protocol, split_kind
from bench.splits.split import Split
from bench.toolkit.lists import Lister, ScoresOf
from bench.toolkit.top import Lists

Needs = Literal["predictions", "lists"]
# For a model that is fitted outside any run.
_USUAL = {
    "predictions": Question("random", test_size=0.1, metric="rmse"),
    "lists": Question("per-user", metric="ndcg", top=20),
}
_FEWEST_USERS, _MOST_USERS = 2000, 6000  # whose lists are scored; the fewer, the more items there are
# With so few hidden rows a sample of the users would be too noisy to choose by. All are scored, up to so many scores.
_FEW_HIDDEN, _MOST_CELLS = 25_000, 4e8
_SALT = 7  # keeps the draw apart from those of the run's own splits


@dataclass(frozen=True)
class Validation:
    """Fit a model on `train`, and then ask for its `score`. Of very little data nothing is hidden, and all score 0."""

    split: Split
    metric: Metric
    is_drawn: bool  # whether another seed would give another slice
    made: ClassVar[int] = 0  # in this process, by which a job tells whether its model chose its own settings

    @classmethod
    def of(cls, train: Ratings, seed: int, needs: Needs | None = None) -> "Validation":
        """`needs` is for a choice that can be judged in only one way, whatever the run's main metric."""
        Validation.made += 1
        question = _completed(train, needs)
        metric, rng = metric_named(question.metric), np.random.default_rng([seed, _SALT])
        state = rng.bit_generator.state
        # Data that is too small for its question may still bear a plainer one.
        for asked in (question, replace(question, split=_USUAL[metric.needs].split, fold_in=False)):
            split = _slice(train, asked, metric.needs, rng)
            if len(split.test):
                break
        return cls(split, metric, is_drawn=rng.bit_generator.state != state)

    @property
    def train(self) -> Ratings:
        """Under the codes of the whole. It has the same question, so a model can validate within it."""
        return self.split.train

    @property
    def hidden(self) -> Ratings:
        return self.split.test

    @cached_property
    def users(self) -> np.ndarray:
        return np.flatnonzero(self.hidden.user_counts).astype(np.int32)

    @cached_property
    def truth(self) -> Truth:
        return Truth.of(self.train, self.hidden, self.train.question.top)

    def score(self, model: Algorithm) -> float:
        """By the run's main metric, of a model that was fitted on `train`."""
        if not len(self.hidden):
            return 0.0
        if self.metric.needs == "lists":
            return self.score_of(Answer(lists=self._lister.of_model(model, self.users, self.truth.top, 0)[0].items))
        return self.score_of(Answer(ask_predictions(model, self.hidden.users, self.hidden.items, self.hidden.times)))

    def loss(self, model: Algorithm) -> float:
        """The score, with its sign such that lower is better."""
        return self.metric.loss(self.score(model))

    def score_of(self, answer: Answer) -> float:
        """Of a prediction for each hidden row, or a list for each of `users`."""
        if not len(self.hidden):
            return 0.0
        return self.metric.score(self.truth, as_scored(answer, self.train.mean, self.train.scale))

    def lists(self, scores_of: ScoresOf, top: int | None = None) -> Lists:
        """For each of `users`."""
        return self._lister.of_scores(scores_of, self.users, top or self.truth.top, seed=0)[0]

    @cached_property
    def _lister(self) -> Lister:
        return Lister.of(self.train, self.split.candidates)


def _completed(train: Ratings, needs: Needs | None) -> Question:
    question = train.question
    asks = metric_named(question.metric).needs if question.metric else "lists" if train.implicit else "predictions"
    usual = _USUAL[needs or asks]
    return replace(
        question,
        split=question.split or usual.split,
        test_size=question.test_size if question.split else usual.test_size,
        metric=question.metric if question.metric and needs in (None, asks) else usual.metric,
        top=question.top or usual.top,
    )


def _slice(train: Ratings, question: Question, needs: Needs, rng: np.random.Generator) -> Split:
    try:
        split = Protocol.of(question).validation(train, rng)
    except BenchError:  # too few rows
        split = Split(train, train.subset(np.zeros(len(train), bool)))
    if needs == "lists":
        # Every model gives newcomers the same list, and no list finds anything for a user who liked nothing.
        likes = split.test.values >= train.least_hit
        can_tell = (np.bincount(split.test.users[likes], minlength=train.n_users) > 0) & (split.train.user_counts > 0)
        split = _of_some_users(split, train, can_tell, rng)
    return posed(split, question, split_kind(question.split).unseen_items, rng)


def _of_some_users(split: Split, whole: Ratings, is_kept: np.ndarray, rng: np.random.Generator) -> Split:
    """Those who are not scored keep all of their rows, so that what suits the slice suits the whole."""
    kept = np.flatnonzero(is_kept)
    n_items = int(np.count_nonzero(whole.item_counts))
    affordable = int(_MOST_CELLS / max(1, n_items))
    needs_all = len(split.test) <= _FEW_HIDDEN and len(kept) <= affordable
    most = min(_MOST_USERS, max(_FEWEST_USERS, affordable))
    if len(kept) > most and not needs_all:
        is_kept = np.isin(np.arange(whole.n_users), rng.choice(kept, most, replace=False))
        kind = split_kind(whole.question.split or "per-user")
        if kind.unseen_items == "none":  # otherwise their rows would give the hidden items away
            others = whole.subset(~is_kept[whole.users])
            split = replace(split, train=others.joined(split.train.subset(is_kept[split.train.users])))
    return replace(split, test=split.test.subset(is_kept[split.test.users]))
