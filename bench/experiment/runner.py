"""`bench.run`: every chosen algorithm on every split of every data set."""

from __future__ import annotations

from contextlib import chdir
from typing import TYPE_CHECKING, Any

from bench.core.errors import require_extra
from bench.experiment.plan import Plan, plan_of
from bench.jobs import start_isolator

if TYPE_CHECKING:
    from bench.experiment.finished import Results


def run(*algorithms: Any, quiet: bool = False, **options: Any) -> Results:
    """Compare algorithms: names, paths, classes or instances, singly or in a list; with none, all of them.
    An experiment file may take their place.

    The options are those of `bench run`, with `exclude` for `--except`: for instance
    `data=frame, split="random", top=10`. Nothing is written unless `out` names a folder.
    """
    wanted = [one for entry in algorithms for one in (entry if isinstance(entry, list | tuple) else [entry])]
    is_empty = not wanted and options.get("predictions") is None
    return run_plan(plan_of(wanted, {"all": True, **options} if is_empty else options), quiet=quiet)


def run_plan(plan: Plan, quiet: bool = False, print_tables: bool = False) -> Results:
    if plan.settings.tune:
        require_extra("optuna", "tune")
    if plan.settings.cluster:
        require_extra("distributed", "cluster")
    # Started first, so that its imports overlap with the ones here.
    with chdir(plan.folder), start_isolator(plan.settings.job_threads) as isolator:
        from bench.experiment.progress import Progress
        from bench.experiment.steps import take_steps

        return take_steps(plan, isolator, Progress(quiet, print_tables, plan.settings.verbose))
