"""Search an algorithm's space on a validation slice of the training ratings."""

import math
from dataclasses import dataclass, field
from typing import Any

import optuna
from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution, IntDistribution

from bench.core.errors import BenchError
from bench.core.parameters import Range
from bench.core.ratings import Ratings
from bench.isolation.answer import tell_progress
from bench.jobs.fitting import Asking, fit_and_ask
from bench.jobs.inputs import Inputs
from bench.plugins.explain import explain
from bench.plugins.space import Dimension, WholeRange, searchable, value_at
from bench.plugins.spec import Spec


@dataclass(frozen=True)
class Tuning:
    chosen: dict[str, Any] = field(default_factory=dict)  # nothing, where there was nothing to search
    point: dict[str, float] = field(default_factory=dict)  # the same as plain numbers; nothing for the defaults
    note: str = ""


def random_trials(trials: int) -> int:
    """How many trials come before TPE steers, the defaults included. Optuna's own 10 would be all of `--tune 10`."""
    return min(10, max(3, trials // 3))


def tune(spec: Spec, train: Ratings, asking: Asking, trials: int, seed: int) -> Tuning:
    """The best of so many trials, the first being the defaults."""
    space = searchable(spec)
    if not space:
        return Tuning()
    validation = train.validation(seed)
    if not len(validation.hidden):
        raise BenchError("there are too few training rows to tune on")
    inputs, metric = Inputs.of(validation.split), validation.metric

    def loss(values: dict[str, Any]) -> float:
        attempt = fit_and_ask(spec.with_parameters(values).build(seed), inputs, asking, seed)
        if attempt.no_lists:
            raise BenchError(attempt.no_lists)
        score = validation.score_of(attempt.answer)
        if math.isnan(score):
            raise BenchError(f"the validation ratings give no {metric.label}")
        return metric.loss(score)

    search = _Search(space, trials, seed)
    defaults = {name: spec.settings()[name] for name in space}
    tried, faults = [], []
    for number in range(trials):
        values = search.propose() if number else search.start_from(defaults)
        try:
            tried.append((loss(values), values, search.trial.params if search.trial else {}))
            search.learn(tried[-1][0])
        except Exception as error:
            faults.append(explain(error))
            search.learn(math.inf)  # so that TPE steers away
        best = f", best {metric.label} {metric.loss(min(trial[0] for trial in tried)):.4f}" if tried else ""
        tell_progress(f"trial {number + 1} of {trials}{best}")
    if faults and all(trial[1] is defaults for trial in tried):
        raise BenchError(f"no trial of its space could be fitted: {faults[-1]}")
    note = f"{len(faults)} of {trials} trials failed: {faults[0]}" if faults else ""
    return Tuning(*min(tried, key=lambda trial: trial[0])[1:], note)


class _Search:
    """Optuna's TPE over a space. To Optuna, a list of values is a choice among their places."""

    def __init__(self, space: dict[str, Dimension], trials: int, seed: int):
        optuna.logging.set_verbosity(optuna.logging.ERROR)
        sampler = optuna.samplers.TPESampler(n_startup_trials=random_trials(trials), seed=seed % 2**32)
        self.study = optuna.create_study(sampler=sampler)
        self.space = space
        self.distributions = {name: _distribution(dimension) for name, dimension in space.items()}
        self.point: dict[str, Any] = {}
        self.trial: optuna.Trial | None = None

    def start_from(self, values: dict[str, Any]) -> dict[str, Any]:
        """TPE learns from those of the values that lie in the space."""
        for name, value in values.items():
            dimension = self.space[name]
            if not isinstance(dimension, Range):
                options = list(map(repr, dimension))
                if repr(value) in options:
                    self.point[name] = options.index(repr(value))
            elif isinstance(value, int | float) and dimension.low <= value <= dimension.high:
                self.point[name] = value
        return values

    def propose(self) -> dict[str, Any]:
        self.trial = self.study.ask(self.distributions)
        return {name: value_at(self.space[name], drawn) for name, drawn in self.trial.params.items()}

    def learn(self, loss: float) -> None:
        if self.trial is not None:
            self.study.tell(self.trial, loss)
            return
        known = {name: self.distributions[name] for name in self.point}
        self.study.add_trial(optuna.trial.create_trial(params=self.point, distributions=known, value=loss))


def _distribution(dimension: Dimension) -> BaseDistribution:
    if isinstance(dimension, WholeRange):
        return IntDistribution(int(dimension.low), int(dimension.high), log=dimension.log)
    if isinstance(dimension, Range):
        return FloatDistribution(dimension.low, dimension.high, log=dimension.log)
    return CategoricalDistribution(range(len(dimension)))
