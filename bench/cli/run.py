"""`bench run`, `bench split` and `bench report`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from bench.cli.flags import flag, with_flags_of
from bench.core.errors import BenchError, counted
from bench.experiment.settings import Settings

if TYPE_CHECKING:
    from bench.experiment.plan import Plan

_ALGORITHMS = "Names, .py files or library.Class, each with optional :name=value,name=a/b/c; a+b; or an experiment.toml"
_OF_JOBS = (
    "all exclude predictions seeds tune timeout memory timing_budget threads jobs cluster verbose fresh fold_in names"
)


@with_flags_of(Settings)
def run(
    typed: dict[str, Any],
    algorithms: Annotated[list[str] | None, typer.Argument(help=_ALGORITHMS, show_default=False)] = None,
) -> None:
    """Score and time algorithms on hidden ratings."""
    if not (algorithms or typed.get("all") or typed.get("predictions")):
        raise BenchError("name the algorithms to run, or say --all; bench list shows them")
    from bench.experiment.plan import plan_of

    run_and_print(plan_of(list(algorithms or ()), typed))


def run_and_print(plan: "Plan", prefix: str = "") -> None:
    from dataclasses import replace

    from bench.experiment.runner import run_plan
    from bench.results.folder import new_folder

    if plan.settings.out is None:
        out = new_folder(prefix)
        plan = replace(plan, settings=replace(plan.settings, out=out.absolute() if plan.command else out))
    results = run_plan(plan, print_tables=True)
    print(f"Report: {Path(results.path or '') / 'report.html'}")
    raise typer.Exit(0 if results.ok else 1)


@with_flags_of(Settings, without=_OF_JOBS.split())
def split(
    typed: dict[str, Any],
    experiment: Annotated[Path | None, typer.Argument(help="An experiment file with one data set.")] = None,
) -> None:
    """Write each split's training ratings and its pairs, without the hidden values, for another language."""
    from contextlib import chdir

    from bench.experiment.outside import SPLIT_FILES, write_splits
    from bench.experiment.plan import plan_of
    from bench.experiment.problem import load_problems
    from bench.experiment.progress import Progress
    from bench.results.folder import RunFolder, new_folder

    out = Path(typed.pop("out", None) or new_folder("splits-"))
    if experiment and experiment.suffix != ".toml":
        raise BenchError(f"{experiment} is no experiment file; ratings go in --data")
    plan = plan_of([experiment] if experiment else [], typed)
    with chdir(plan.folder):
        problems = load_problems(plan, Progress())
    if len(problems) > 1:
        raise BenchError("bench split takes one data set at a time")
    with RunFolder(out, SPLIT_FILES) as folder, folder.staged() as stage:
        write_splits(problems[0], stage)
    columns = "user, rank, item" if problems[0].cuts else "user, item, prediction"
    columns += ", split" if len(problems[0]) > 1 else ""
    again = plan.command or plan.settings.command([])
    print(f"Wrote {counted(len(problems[0]), 'split(s)')} to {out}. Make one file of {columns}, and then:")
    print(f"  {again} --predictions FILE")


def report(
    run: Annotated[Path, typer.Argument(help="A run's folder.")],
    latex: Annotated[bool, flag("Only print the paper's table, as LaTeX.", None, "--latex")] = False,
    markdown: Annotated[bool, flag("Only print the paper's table, as Markdown.", None, "--markdown")] = False,
    against: Annotated[str | None, flag("The row that all is set against. Default: the best.", "ROW")] = None,
    show: Annotated[str | None, flag("The paper's columns, such as ndcg,gini,novelty.", "METRICS")] = None,
    order: Annotated[str, flag("The paper's rows: by score (default), or as typed.", "score|typed")] = "score",
    out: Annotated[Path | None, flag("Write the report here, and leave the run as it is.", "FOLDER")] = None,
) -> None:
    """Rebuild a run's report and tables from its stored predictions."""
    from bench.experiment.finished import open_run
    from bench.results.folder import REPORT_FILES, RunFolder

    results = open_run(run)
    paper = results.paper_table(against, show, order)
    if latex or markdown:
        print(paper.latex() if latex else paper.markdown(), end="")
        return
    is_elsewhere = out is not None and out.resolve() != run.resolve()
    with RunFolder(out or run, REPORT_FILES if is_elsewhere else ()) as folder, folder.staged() as stage:
        results.write_report(stage, run, paper)
    print(f"{results!r}\nReport: {folder.path / 'report.html'}\nLaTeX: {folder.path / 'paper.tex'}")
