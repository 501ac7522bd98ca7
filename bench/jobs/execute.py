"""What happens inside a job's own process."""

import sys
import traceback
from contextlib import suppress
from time import perf_counter

import numpy as np

from bench.core.errors import BenchError
from bench.core.machine import format_bytes
from bench.core.parameters import as_typed
from bench.isolation.memory import peak_bytes, reset_peak
from bench.isolation.reads import Surroundings
from bench.isolation.tracker import Tracker
from bench.jobs.fitting import Asking, Attempt, fit_and_ask
from bench.jobs.inputs import Inputs
from bench.jobs.job import Job, Limits, Outcome
from bench.jobs.warm_up import warm_up
from bench.metrics.metric import metric_named
from bench.plugins.explain import explain
from bench.plugins.spec import Spec, settings_of

# A job that takes less than this tries its other seeds at once, and they serve as timing runs.
QUICK_SECONDS = 0.5
_RUNS_PER_BUDGET_SECOND = 40


def execute(job: Job, inputs: Inputs, limits: Limits, surroundings: Surroundings) -> Outcome:
    started = perf_counter()
    tracker = Tracker(surroundings)
    try:
        outcome = _reason_to_skip(job, inputs, limits) or _Execution(job, inputs).run(started + limits.timeout / 2)
    except MemoryError as error:
        return Outcome("failed", f"ran out of memory: {explain(error)}")
    except BaseException as error:
        reason = explain(error)
        with suppress(Exception):  # the plug-in may have closed the stream
            traceback.print_exception(error)
        return Outcome("failed", reason)
    outcome.wall_s = perf_counter() - started
    outcome.reads = tracker.finish()
    if not job.spec.source.is_built_in:
        outcome.imported = _imported_versions()
    return outcome


def _imported_versions() -> dict[str, str]:
    names = sorted({name for name in sys.modules if "." not in name} - sys.stdlib_module_names)
    versions = {
        name: getattr(sys.modules[name], "__dict__", {}).get("__version__")
        for name in names
        if not name.startswith("_")
    }
    return {name: str(version) for name, version in versions.items() if isinstance(version, str)}


def _reason_to_skip(job: Job, inputs: Inputs, limits: Limits) -> Outcome | None:
    traits = job.spec.traits
    if inputs.given is not None and not traits.folds_in:
        return Outcome("skipped", "it cannot fold in new users: it defines no fold_in")
    if not (traits.predicts or job.top):
        return Outcome("skipped", "it ranks items and predicts no ratings: say --top N")
    needed = job.spec.build(job.seed).memory(inputs.train)
    if limits.memory and needed > limits.memory:
        return Outcome("skipped", f"needs about {format_bytes(needed)}; the limit is {format_bytes(limits.memory)}")
    return None


class _Execution:
    def __init__(self, job: Job, inputs: Inputs):
        self.job, self.inputs = job, inputs
        self.metric = metric_named(job.metric)
        self.asking = Asking(job.spec.traits.predicts and not inputs.train.implicit, job.top)
        self.can_be_judged = self.asking.predictions or self.metric.needs == "lists"
        if not job.is_scored:
            self.asking = self.asking.only_for(self.metric)
        self.spec = job.spec if job.is_first_seed else job.spec.reseeded(job.seed)
        self.outcome = Outcome()
        self.runs: list[Attempt] = []

    def run(self, last_start: float) -> Outcome:
        """No fit that is only optional starts after `last_start`."""
        job = self.job
        is_warm = warm_up(self.spec, self.inputs, self.asking, job.seed)
        start = perf_counter()
        spec = self._tuned(self.spec, job.seed)
        if self.outcome.tuned:
            self.outcome.seconds["tune"] = [perf_counter() - start]
        modules = len(sys.modules)
        first = self._first_attempt(spec)
        cost = perf_counter() - start
        if not is_warm and len(sys.modules) > modules and perf_counter() + first.cost < last_start:
            # That run paid for imports.
            self.runs = [fit_and_ask(spec.build(job.seed), self.inputs, self.asking, job.seed)]
        deadline = perf_counter() + job.timing_budget - self._cost_of_timing(first)
        if cost < QUICK_SECONDS and perf_counter() < last_start and self.can_be_judged:
            self._try_other_seeds()
        most_runs = 1 + job.timing_budget * _RUNS_PER_BUDGET_SECOND
        while perf_counter() < deadline and len(self.runs) < most_runs:
            timed = Asking(self.asking.predictions)
            self.runs.append(fit_and_ask(spec.build(job.seed), self.inputs, timed, job.seed))
        for run in self.runs:
            for stage, seconds in run.seconds.items():
                self.outcome.seconds.setdefault(stage, []).append(seconds)
        return self.outcome

    @staticmethod
    def _cost_of_timing(attempt: Attempt) -> float:
        return attempt.cost - attempt.seconds.get("rank", 0)

    def _tuned(self, spec: Spec, seed: int) -> Spec:
        if not (self.job.tune and self.can_be_judged):
            return spec
        from bench.jobs.tuning import tune

        asking = self.asking.only_for(self.metric)
        tuning = tune(spec, self.inputs.train, asking, self.job.tune, seed)
        if seed == self.job.seed:
            declared = spec.declared_parameters()
            self.outcome.tuned = {name: declared[name].text_of(value) for name, value in tuning.chosen.items()}
            self.outcome.note = tuning.note
        return spec.with_parameters(tuning.chosen)

    def _first_attempt(self, spec: Spec) -> Attempt:
        seed, outcome = self.job.seed, self.outcome
        reset_peak()
        model = spec.build(seed)
        outcome.parameters = {name: as_typed(value) for name, value in settings_of(model).items()}
        attempt = fit_and_ask(model, self.inputs, self.asking, seed)
        outcome.threads = model.threads_used
        outcome.peak_mb = peak_bytes() / 2**20
        outcome.recorded = attempt.recorded
        outcome.deterministic = vars(model).get("deterministic", spec.traits.deterministic) is True
        outcome.answers[seed] = attempt.answer
        self.runs.append(attempt)
        if attempt.no_lists:
            outcome.note = "; ".join(filter(None, (outcome.note, attempt.no_lists)))
            if attempt.answer.predictions is None:
                raise BenchError(attempt.no_lists)
            self.can_be_judged &= self.metric.needs == "predictions"
        predictions = attempt.answer.predictions
        if predictions is not None and np.isnan(predictions).all() and _are_answerable(self.inputs):
            raise BenchError("every prediction is NaN, as after a fit that diverged")
        return attempt

    def _try_other_seeds(self) -> None:
        """Each is tuned anew, since the tuner's luck is part of a row's."""
        asking = self.asking.only_for(self.metric)
        if asking.top and self.asking.predictions:
            return  # this process has seen the hidden pairs, so it may make no more lists
        if self.outcome.deterministic and not self.outcome.tuned:
            return
        for seed in self.job.other_seeds:
            with suppress(Exception):  # if a standing needs this seed, it gets a job, which reports the error
                spec = self._tuned(self.job.spec.reseeded(seed), seed)
                attempt = fit_and_ask(spec.build(seed), self.inputs, asking, seed)
                if attempt.no_lists:
                    continue
                self.outcome.answers[seed] = attempt.answer
                if not self.outcome.tuned:  # other parameters take other times
                    self.runs.append(attempt)


def _are_answerable(inputs: Inputs) -> bool:
    """Whether there are enough pairs of a seen user and a seen item that answering none is a fault."""
    user_counts = inputs.train.user_counts
    if inputs.given is not None:
        user_counts = user_counts + inputs.given.user_counts
    return int(np.count_nonzero(user_counts[inputs.users] * inputs.train.item_counts[inputs.items])) >= 20
