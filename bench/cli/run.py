"""`bench run` and `bench report`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from bench.cli.options import flag, with_flags_of
from bench.core.errors import BenchError
from bench.experiment.settings import Settings

_ALGORITHMS = "Names, .py files or surprise.Class, each with optional :name=value,name=a/b/c"


@with_flags_of(Settings)
def run(
    typed: dict[str, Any],
    algorithms: Annotated[list[str] | None, typer.Argument(help=_ALGORITHMS, show_default=False)] = None,
) -> None:
    """Score and time algorithms on hidden ratings."""
    if not (algorithms or typed.get("all")):
        raise BenchError("name the algorithms to run, or say --all; bench list shows them")
    from bench.experiment.runner import run_with
    from bench.results.folder import new_folder

    settings = Settings.of({"out": new_folder(), **typed})
    results = run_with(list(algorithms or ()), settings, print_tables=True)
    print(f"Report: {Path(results.path or '') / 'report.html'}")
    raise typer.Exit(0 if results.ok else 1)


def report(
    run: Annotated[Path, typer.Argument(help="A run's folder.")],
    latex: Annotated[bool, flag("Only print the tables as LaTeX.", None, "--latex")] = False,
    out: Annotated[Path | None, flag("Write the report here, and leave the run as it is.", "FOLDER")] = None,
) -> None:
    """Rebuild a run's report and LaTeX tables from its stored predictions."""
    from bench.experiment.results import open_run
    from bench.report import run_report
    from bench.results.folder import PAGE_FILES, RunFolder

    results = open_run(run)
    if latex:
        print(run_report.latex(results.leaderboards), end="")
        return
    is_elsewhere = out is not None and out.resolve() != run.resolve()
    replaced = (*PAGE_FILES, "tables.tex") if is_elsewhere else ()
    with RunFolder(out or run, replaced) as folder, folder.staged() as stage:
        results.write_report(stage)
    print(f"{results!r}\nReport: {folder.path / 'report.html'}\nLaTeX: {folder.path / 'tables.tex'}")
