"""Commands that look for regressions."""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated

import typer

from bench.cli.flags import Out, Threads, flag
from bench.isolation.threads import limited_threads
from bench.regressions.judge import SCORE_TOLERANCE, TIME_TOLERANCE, Judge

perf = typer.Typer(help="Pin a pytest-benchmark suite, and check it for regressions.", rich_markup_mode=None)

TimeTolerance = Annotated[float, typer.Option(min=0, metavar="SHARE", help="The slowdown to let pass.")]
ScoreTolerance = Annotated[float, typer.Option(min=0, metavar="SHARE", help="The loss in score to let pass.")]
Metric = Annotated[str | None, flag("The score to judge by. Default: the one that each was run for.", "NAME")]
Suite = Annotated[Path, typer.Argument(help="The benchmark tests.")]
Baseline = Annotated[Path, typer.Option(metavar="FILE", help="Where the baseline is kept.")]
Select = Annotated[str | None, flag("Only the benchmarks that match, as in pytest.", "EXPRESSION", "-k")]
_SUITE, _BASELINE = Path("tests/perf"), Path(".benchmarks/baseline.json")


def compare(
    runs: Annotated[list[Path], typer.Argument(help="Run folders, oldest first.", metavar="OLD... NEW")],
    time_tolerance: TimeTolerance = TIME_TOLERANCE,
    score_tolerance: ScoreTolerance = SCORE_TOLERANCE,
    metric: Metric = None,
    out: Out = None,
) -> None:
    """Set the last run against the first; with more than two, or --out, also plot the history."""
    from bench.regressions.comparison import compare as compare_runs
    from bench.results.folder import PAGE_FILES, RunFolder, new_folder

    comparison = compare_runs(*runs, time_tolerance=time_tolerance, score_tolerance=score_tolerance, metric=metric)
    print(f"{comparison!r} Tolerances: time {time_tolerance:.0%}, score {score_tolerance:.2%}.")
    if out or len(runs) > 2:
        with RunFolder(out or new_folder("history-"), PAGE_FILES) as folder, folder.staged() as stage:
            comparison.write_history(stage)
        print(f"History: {folder.path / 'report.html'}")
    raise typer.Exit(0 if comparison.ok else 1)


@perf.command()
def pin(
    suite: Suite = _SUITE,
    baseline: Baseline = _BASELINE,
    select: Select = None,
    accept: Annotated[
        bool, flag("Replace the baseline even with worse figures, or on a busy machine.", None, "--accept")
    ] = False,
    threads: Threads = None,
) -> None:
    """Measure the suite, and keep its times and scores as the baseline."""
    from bench.regressions import perf as regression

    _conclude(lambda: regression.pin(regression.Suite(suite, select), baseline, accept), threads)


@perf.command()
def check(
    suite: Suite = _SUITE,
    baseline: Baseline = _BASELINE,
    select: Select = None,
    time_tolerance: TimeTolerance = TIME_TOLERANCE,
    score_tolerance: ScoreTolerance = SCORE_TOLERANCE,
    metric: Metric = None,
    accuracy_only: Annotated[
        bool, flag("Judge no time, so that any hardware will do.", None, "--accuracy-only")
    ] = False,
    threads: Threads = None,
) -> None:
    """Measure the suite, and fail on a slowdown or a worse score."""
    from bench.regressions import perf as regression

    judge = Judge(None if accuracy_only else time_tolerance, score_tolerance)
    _conclude(lambda: regression.check(regression.Suite(suite, select), baseline, judge, metric), threads)


def _conclude(action: Callable[[], str], threads: int | None) -> None:
    from bench.regressions.suite import SuiteFailed

    try:
        with limited_threads(threads):
            print(action())
    except SuiteFailed as faults:
        print(f"FAILED\n{faults}")
        raise typer.Exit(1) from None
