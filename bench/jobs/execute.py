"""What happens inside a job's own process."""

import gc
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import numpy as np

from bench.core.algorithm import Algorithm, can_fold_in, recorded
from bench.core.errors import BenchError
from bench.core.machine import format_bytes
from bench.core.parameters import as_typed
from bench.core.ratings import Ratings
from bench.core.storage import checksum
from bench.jobs.fitting import fit_and_predict, instance, settings
from bench.jobs.job import Inputs, Job, Outcome
from bench.jobs.top_items import top_items
from bench.plugins.source import explain, is_users

_RUNS_PER_BUDGET_SECOND = 40


def execute(job: Job, inputs: Inputs, memory_limit: float) -> Outcome:
    started = time.time()
    try:
        outcome = _execute(job, inputs, memory_limit)
    except MemoryError as error:
        return Outcome("failed", f"ran out of memory: {explain(error)}")
    except BaseException as error:
        return Outcome("failed", explain(error))
    outcome.wall_s, outcome.depends = time.time() - started, _source_files(started)
    return outcome


def _execute(job: Job, inputs: Inputs, memory_limit: float) -> Outcome:
    algorithm, parameters = job.source.load()[job.name], dict(job.parameters)

    def make() -> Algorithm:
        return instance(algorithm, parameters, job.seed)

    model, outcome = make(), Outcome()
    if inputs.given is not None and not can_fold_in(type(model)):
        return Outcome("skipped", "it cannot fold in new users: it defines no fold_in")
    if (needed := model.memory(inputs.train)) > memory_limit:
        return Outcome("skipped", f"needs about {format_bytes(needed)}; the limit is {format_bytes(memory_limit)}")
    _warm_up(make, inputs)
    if inputs.validation and job.tune:
        from bench.jobs.tuning import tune

        start = time.perf_counter()
        if chosen := tune(algorithm, job, *inputs.validation):
            parameters.update(chosen)
            outcome.tuned = {name: as_typed(value) for name, value in chosen.items()}
            outcome.seconds["tune"] = [time.perf_counter() - start]
    _reset_peak()
    model = make()
    outcome.parameters = {name: as_typed(value) for name, value in settings(model).items()}
    outcome.predictions, seconds = fit_and_predict(model, inputs)
    outcome.recorded, outcome.peak_mb = recorded(model), peak_bytes() / 2**20
    if np.isnan(outcome.predictions).all() and _all_known(inputs):
        raise BenchError("every prediction is NaN, as after a fit that diverged")
    if job.top:
        start = time.perf_counter()
        outcome.top_items = top_items(model, inputs, job.top, job.seed)
        outcome.seconds["rank"] = [time.perf_counter() - start]
    del model
    runs, cost = [seconds], seconds["fit"] + seconds["predict"] + seconds.get("fold_in", 0)
    deadline = time.perf_counter() + job.timing_budget - cost
    while time.perf_counter() < deadline and len(runs) < 1 + job.timing_budget * _RUNS_PER_BUDGET_SECOND:
        runs.append(fit_and_predict(make(), inputs)[1])
    outcome.seconds.update({stage: [run[stage] for run in runs] for stage in seconds})
    return outcome


def _all_known(inputs: Inputs) -> bool:
    """Whether there are enough pairs of a seen user and a seen item that answering none is a fault."""
    seen_users = inputs.train.user_counts + (0 if inputs.given is None else inputs.given.user_counts)
    return int(np.count_nonzero(seen_users[inputs.users] * inputs.train.item_counts[inputs.items])) >= 20


def _warm_up(make: Callable[[], Algorithm], inputs: Inputs) -> None:
    """Run once on a few synthetic ratings, so that imports and compilation stay off the clock."""
    users, items = np.nonzero(np.add.outer(np.arange(40), np.arange(20)) % 3)
    values = np.resize(inputs.train.values[:997], len(users))
    ids = np.resize(inputs.train.user_ids[:40], 40), np.resize(inputs.train.item_ids[:20], 20)
    few = Ratings(users, items, values, *ids, inputs.train.scale)
    given = None if inputs.given is None else few.subset(users < 4)
    with suppress(Exception):  # so few ratings may be too few for its parameters
        fit_and_predict(make(), Inputs(few.subset(users >= 4), few.users[-40:], few.items[-40:], given))
    gc.freeze()  # what was imported is not this algorithm's garbage to scan


def _reset_peak() -> None:
    with suppress(OSError):
        Path("/proc/self/clear_refs").write_text("5")


def peak_bytes() -> float:
    if sys.platform == "linux":  # getrusage would include the parent's peak
        return 1024 * int(Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0])
    if sys.platform == "win32":
        import psutil

        return psutil.Process().memory_info().peak_wset
    import resource

    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss


def _source_files(started: float) -> dict[str, str]:
    """A file that was edited while the job ran gets a checksum that nothing matches."""
    files = (getattr(module, "__dict__", {}).get("__file__") for module in list(sys.modules.values()))
    paths = [Path(file) for file in files if file and is_users(file) and Path(file).is_file()]
    return {str(p): "edited" if started < p.stat().st_mtime <= time.time() else checksum(p) for p in paths}
