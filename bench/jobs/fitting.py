"""Fit and ask one model, with a clock on each stage."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from time import perf_counter, process_time

import numpy as np

from bench.core.algorithm import USED, Algorithm, Fact, predict_at, take_recorded
from bench.core.answers import as_predictions
from bench.jobs.inputs import Inputs
from bench.jobs.watching import watched
from bench.metrics.metric import Answer, Metric
from bench.toolkit.validation import Validation

_MOST_UNSCORED = 0.5


@dataclass(frozen=True)
class Asking:
    """What to ask of a fitted model."""

    predictions: bool = True
    top: int = 0

    def only_for(self, metric: Metric) -> "Asking":
        return Asking(predictions=False, top=self.top) if metric.needs == "lists" else Asking()


@dataclass
class Attempt:
    answer: Answer = Answer()
    no_lists: str = ""  # why those that were asked for are not in the answer
    validated: bool = False
    recorded: dict[str, Fact] = field(default_factory=dict)
    seconds: dict[str, float] = field(default_factory=dict)

    @property
    def cost(self) -> float:
        return sum(seconds for stage, seconds in self.seconds.items() if stage != "cpu")

    @contextmanager
    def timing(self, stage: str) -> Iterator[None]:
        cpu, start = process_time(), perf_counter()
        yield
        self.seconds[stage] = perf_counter() - start
        if stage != "rank":
            self.seconds["cpu"] = self.seconds.get("cpu", 0) + process_time() - cpu


def fit_and_ask(model: Algorithm, inputs: Inputs, asking: Asking, seed: int) -> Attempt:
    """Lists come before predictions, since a model that has been asked for the hidden pairs knows them."""
    attempt = Attempt()
    lists = predictions = None
    # Fresh copies: a sparse view that an earlier run built must not come free to this one.
    read: set[str] = set()
    train, validations = watched(inputs.train.fresh(), read), Validation.made
    with attempt.timing("fit"):
        model.fit(train)
    if inputs.given is not None:
        given = inputs.given.fresh()
        with attempt.timing("fold_in"):
            model.fold_in(given)
    attempt.recorded = take_recorded(model)
    attempt.validated = Validation.made > validations
    if asking.top:
        with attempt.timing("rank"):
            lists, attempt.no_lists = _lists(model, inputs, asking.top, seed)
        take_recorded(model)  # what `predict` recorded there is not about the hidden pairs
    if asking.predictions:
        users, items = inputs.users.copy(), inputs.items.copy()
        with attempt.timing("predict"):
            returned = predict_at(model, users, items, inputs.times)
        predictions = as_predictions(returned, len(users))
        attempt.recorded |= take_recorded(model)
    if read and USED not in attempt.recorded:
        attempt.recorded[USED] = "+".join(sorted(read))
    attempt.answer = Answer(predictions, lists)
    return attempt


def _lists(model: Algorithm, inputs: Inputs, top: int, seed: int) -> tuple[np.ndarray | None, str]:
    """A model that scores few items may have been told which: then its gaps would do the ranking."""
    lists, is_shared = inputs.lister.of_model(model, inputs.listed_users, top, seed)
    share = lists.unscored.sum() / max(1, inputs.lister.candidates.counts(inputs.listed_users[~is_shared]).sum())
    if share > _MOST_UNSCORED:
        return None, f"no ranking score, as it left {share:.0%} of the candidates unscored"
    return inputs.in_split_codes(lists.items), ""
