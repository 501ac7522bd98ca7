"""`bench.run`: every chosen algorithm on every split of every data set."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from bench.experiment.settings import Settings
from bench.jobs import start_isolator

if TYPE_CHECKING:
    from bench.experiment.results import Results


def run(*algorithms: Any, quiet: bool = False, **options: Any) -> Results:
    """Compare algorithms: names, paths, classes or instances, singly or in a list; with none, all of them.

    The options are those of `bench run`, with `exclude` for `--except`: for instance
    `data=frame, split="random", top=10`. Nothing is written unless `out` names a folder.
    """
    wanted = [one for entry in algorithms for one in (entry if isinstance(entry, list | tuple) else [entry])]
    return run_with(wanted, Settings.of({"all": not wanted, **options}), quiet=quiet)


def run_with(wanted: list[Any], settings: Settings, quiet: bool = False, print_tables: bool = False) -> Results:
    # Started first, so that its imports overlap with the ones here.
    with start_isolator(settings.job_threads) as isolator:
        from bench.experiment.conduct import conduct
        from bench.experiment.progress import Progress

        return conduct(wanted, settings, isolator, Progress(quiet, print_tables))
