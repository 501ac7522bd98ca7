"""`bench run` and `bench report`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from bench.cli.options import Columns, Dates, Layout, Member, Missing, Out, Scale, Seed, option
from bench.core.errors import BenchError

_ALGORITHMS = "Names, .py files or surprise.Class, each with optional :name=value,name=a/b/c"


def run(
    algorithms: Annotated[list[str] | None, typer.Argument(help=_ALGORITHMS, show_default=False)] = None,
    all: Annotated[bool, option("Every built-in algorithm and plug-in.", None, "--all")] = False,
    exclude: Annotated[list[str] | None, option("Leave these out.", "NAMES", "--except")] = None,
    data: Annotated[
        list[str] | None, option("A data set's name, a file or a card; may be repeated. Default: jester-2k.", "DATA")
    ] = None,
    test: Annotated[str | None, option("Test ratings; --data is then all training.", "FILE")] = None,
    users: Annotated[int | None, option("Use a random sample of the users.", "N")] = None,
    scale: Scale = None,
    columns: Columns = None,
    layout: Layout = None,
    missing: Missing = None,
    dates: Dates = None,
    member: Member = None,
    split: Annotated[str | None, option("given (default), random or temporal.", "KIND")] = None,
    test_size: Annotated[float | None, option("The share of users or ratings to test. Default: 0.2.", "SHARE")] = None,
    given: Annotated[
        str | None, option("Ratings that a test user reveals: 15 (default), 5/10/15, or -1 for all but one.", "N")
    ] = None,
    folds: Annotated[int | None, option("Cross-validate.", "N")] = None,
    repeats: Annotated[int, option("Repeat with new splits and seeds.", "N")] = 1,
    seed: Seed = 0,
    fold_in: Annotated[bool, option("Fit without the test users, then fold them in.", None, "--fold-in")] = False,
    top: Annotated[int | None, option("Also score top-N lists.", "N")] = None,
    good: Annotated[float | None, option("The lowest rating that is a hit. Default: mid-scale.", "RATING")] = None,
    tune: Annotated[int | None, option("Give each algorithm N trials on validation data.", "N")] = None,
    timeout: Annotated[float | None, option("Each job's time limit. Default: 1800.", "SECONDS")] = None,
    memory: Annotated[
        str | None, option("Each job's memory limit, such as 8GB. Default: 90% of what is free.", "SIZE")
    ] = None,
    timing_budget: Annotated[
        float | None, option("Time to spend on timing a job again. Default: 0.15.", "SECONDS")
    ] = None,
    threads: Annotated[int | None, option("Threads for each job. Default: the cores over --jobs.", "N")] = None,
    jobs: Annotated[int, option("Jobs to run side by side. Default: 1.", "N")] = 1,
    cluster: Annotated[str | None, option("Run on this Dask scheduler, which you must trust.", "ADDRESS")] = None,
    fresh: Annotated[bool, option("Reuse no finished job.", None, "--fresh")] = False,
    out: Out = None,
) -> None:
    """Score and time algorithms on hidden ratings."""
    options: dict[str, Any] = {name: value for name, value in locals().items() if value is not None}
    if not (options.pop("algorithms", None) or all):
        raise BenchError("name the algorithms to run, or say --all; bench list shows them")
    from bench.experiment.progress import Progress
    from bench.experiment.runner import run_with
    from bench.experiment.settings import Settings
    from bench.results.folder import new_folder

    settings = Settings.of({**options, "out": out or new_folder()})
    results = run_with(list(algorithms or ()), settings, Progress(print_tables=True))
    print(f"Report: {Path(results.path or '') / 'report.html'}")
    raise typer.Exit(0 if results.ok else 1)


def report(
    run: Annotated[Path, typer.Argument(help="A run's folder.")],
    latex: Annotated[bool, option("Only print the tables as LaTeX.", None, "--latex")] = False,
    out: Annotated[Path | None, option("Write the report here, and leave the run as it is.", "FOLDER")] = None,
) -> None:
    """Rebuild a run's report and LaTeX tables from its stored predictions."""
    from bench.experiment.results import open_run
    from bench.report import run_report
    from bench.results.folder import PAGE_FILES, RunFolder

    results = open_run(run)
    if latex:
        print(run_report.latex(results.boards), end="")
        return
    names = (*PAGE_FILES, "tables.tex") if out and out.resolve() != run.resolve() else ()
    with RunFolder(out or run, names) as folder, folder.staged() as stage:
        results.write_report(stage)
    print(f"{results!r}\nReport: {folder.path / 'report.html'}\nLaTeX: {folder.path / 'tables.tex'}")
