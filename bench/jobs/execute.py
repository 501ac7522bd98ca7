"""What happens inside a job's own process."""

import sys
import traceback
from contextlib import suppress
from dataclasses import replace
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
from bench.plugins.space import at_point
from bench.plugins.spec import Spec, settings_of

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
    if traits.needs_order and inputs.train.times is None:
        return Outcome("skipped", "it needs timestamps: if the rows are in the order of time, say --ordered")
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

    def run(self, last_start: float) -> Outcome:
        """No fit that is only optional starts after `last_start`."""
        job, spec = self.job, _spec_of(self.job)
        is_warm = warm_up(spec, self.inputs, self.asking, job.seed)
        tuned = self._tuned(spec)
        spec = at_point(spec, tuned.tuned_to)
        modules = len(sys.modules)
        reset_peak()
        outcome, first = self._attempt(spec, job.seed, tuned)
        outcome.peak_mb = peak_bytes() / 2**20
        runs = [first]
        if not is_warm and len(sys.modules) > modules and perf_counter() + first.cost < last_start:
            runs = [fit_and_ask(spec.build(job.seed), self.inputs, self.asking, job.seed)]  # that one paid for imports
        deadline = perf_counter() + job.timing_budget - (first.cost - first.seconds.get("rank", 0))
        runs += self._next_seeds(outcome, last_start - first.cost)
        most_runs = 1 + job.timing_budget * _RUNS_PER_BUDGET_SECOND
        while perf_counter() < deadline and len(runs) < most_runs:
            runs.append(fit_and_ask(spec.build(job.seed), self.inputs, Asking(self.asking.predictions), job.seed))
        outcome.seconds = tuned.seconds | _seconds_of(runs)
        return outcome

    def _tuned(self, spec: Spec) -> Outcome:
        """An outcome that has only the search's part."""
        if not (self.job.tune and self.can_be_judged):
            return Outcome()
        from bench.jobs.tuning import tune

        start = perf_counter()
        tuning = tune(spec, self.inputs.train, self.asking.only_for(self.metric), self.job.tune, self.job.seed)
        declared = spec.declared_parameters()
        tuned = {name: declared[name].text_of(value) for name, value in tuning.chosen.items()}
        seconds = {"tune": [perf_counter() - start]} if tuned else {}
        return Outcome(note=tuning.note, tuned=tuned, tuned_to=tuning.point, seconds=seconds)

    def _attempt(self, spec: Spec, seed: int, outcome: Outcome) -> tuple[Outcome, Attempt]:
        model = spec.build(seed)
        parameters = {name: as_typed(value) for name, value in settings_of(model).items()}
        attempt = fit_and_ask(model, self.inputs, self.asking, seed)
        predictions = attempt.answer.predictions
        if attempt.no_lists and predictions is None:
            raise BenchError(attempt.no_lists)
        if predictions is not None and np.isnan(predictions).all() and _are_answerable(self.inputs):
            raise BenchError("every prediction is NaN, as after a fit that diverged")
        outcome = replace(
            outcome,
            note="; ".join(filter(None, (outcome.note, attempt.no_lists))),
            answer=attempt.answer,
            parameters=parameters,
            recorded=attempt.recorded,
            validated=attempt.validated,
            seconds=_seconds_of([attempt]),
            wall_s=attempt.cost,
            threads=model.threads_used,
            deterministic=vars(model).get("deterministic", spec.traits.deterministic) is True,
        )
        return outcome, attempt

    def _next_seeds(self, first: Outcome, last_start: float) -> list[Attempt]:
        """Do the jobs that will follow, which spares their processes. They also serve as timing runs."""
        if self.asking.top and self.asking.predictions:
            return []  # this process has seen the hidden pairs, so it may make no more lists
        runs = []
        for seed in self.job.next_seeds if self.can_be_judged and not first.deterministic else ():
            if perf_counter() > last_start:
                break
            with suppress(Exception):  # its own job will report the error
                later = self.job.with_seed(seed, first if self.job.is_first_seed else None)
                first.next_seeds[seed], attempt = self._attempt(_spec_of(later), seed, Outcome())
                runs.append(attempt)
        return runs


def _spec_of(job: Job) -> Spec:
    spec = at_point(job.spec, job.tuned_to)
    return spec if job.is_first_seed else spec.reseeded(job.seed)


def _seconds_of(runs: list[Attempt]) -> dict[str, list[float]]:
    return {stage: [run.seconds[stage] for run in runs if stage in run.seconds] for stage in runs[0].seconds}


def _are_answerable(inputs: Inputs) -> bool:
    """Whether there are enough pairs of a seen user and a seen item that answering none is a fault."""
    user_counts = inputs.train.user_counts
    if inputs.given is not None:
        user_counts = user_counts + inputs.given.user_counts
    return int(np.count_nonzero(user_counts[inputs.users] * inputs.train.item_counts[inputs.items])) >= 20
