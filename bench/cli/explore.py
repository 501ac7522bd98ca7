"""Commands for looking around, and for writing a plug-in."""

from importlib import import_module
from typing import Annotated

import typer

from bench.cli.options import Columns, Dates, Layout, Member, Missing, Out, Scale, Seed, option
from bench.core.errors import BenchError, one_line, unknown


def list_all() -> None:
    """Show the algorithms with their parameters, and the data sets."""
    from bench.data.cards import card_paths, read_card
    from bench.isolation.process import JobProcess
    from bench.plugins.catalog import Catalog
    from bench.plugins.source import adapters

    with JobProcess() as process:
        entries = Catalog(process).entries
    print("Algorithms")
    for name, entry in sorted(entries.items()):
        print(f"  {one_line(name):16} {one_line(entry.error or entry.summary)}")
        if entry.parameters:
            shown = (f"{p.name}={'(required)' if p.default is None else p.default}" for p in entry.parameters.values())
            print(f"  {'':16}   {one_line(', '.join(shown))}")
    for library in adapters():
        print(f"  {library + '.CLASS':16} Any algorithm of that library, with its own parameters.")
    print("\nData sets")
    for name, path in card_paths().items():
        try:
            description = read_card(path).description
        except BenchError as error:
            description = str(error)
        print(f"  {one_line(name):16} {one_line(description)}")


def describe(
    data: Annotated[str, typer.Argument(help="A data set's name, a file or a card.")],
    scale: Scale = None,
    columns: Columns = None,
    layout: Layout = None,
    missing: Missing = None,
    dates: Dates = None,
    member: Member = None,
    out: Out = None,
) -> None:
    """Summarise a data set, and draw its histograms."""
    from bench.data.cards import card_paths, read_card
    from bench.data.load import load

    ratings = load(
        data, scale=scale, columns=columns, layout=layout, missing=missing, dates=dates, member=member, quiet=True
    )
    from bench.report import description, tables
    from bench.report.page import Page
    from bench.results.folder import PAGE_FILES, RunFolder, new_folder

    page = Page(ratings.origin.name)
    table = description.describe(page, ratings)
    print(f"{one_line(repr(ratings), 1000)}\n{description.fullness(ratings)}\n\n{tables.plain(table)}\n")
    if (path := card_paths().get(data)) and (card := read_card(path)).credit:
        page.say(credit := f"Credit: {card.credit}. {card.terms}")
        print(one_line(credit))
    with RunFolder(out or new_folder("describe-"), PAGE_FILES) as folder, folder.staged() as stage:
        page.write(stage)
    print(f"Histograms: {folder.path / 'report.html'}")


def study(
    name: Annotated[str, typer.Argument(help="topor or ozkan.")],
    data: Annotated[str | None, option("A data set's name, a file or a card. Default: the article's.", "DATA")] = None,
    samples: Annotated[int | None, typer.Option(min=2, metavar="N", help="Samples or splits to run over.")] = None,
    scale: Scale = None,
    columns: Columns = None,
    layout: Layout = None,
    missing: Missing = None,
    dates: Dates = None,
    member: Member = None,
    seed: Seed = 0,
    out: Out = None,
) -> None:
    """Reproduce an article, and test its claims."""
    from bench.core.storage import shipped
    from bench.data.load import load
    from bench.results.folder import PAGE_FILES, RunFolder, new_folder

    names = sorted(path.stem for path in shipped("studies").glob("[a-z]*.py"))
    if name not in names:
        raise unknown("study", name, names)
    module = import_module(f"bench.studies.{name}")
    with RunFolder(out or new_folder(f"{name}-"), (*PAGE_FILES, *module.TABLES)) as folder:
        ratings = load(
            data or module.DATA,
            scale=scale,
            columns=columns,
            layout=layout,
            missing=missing,
            dates=dates,
            member=member,
        )
        found = module.study(ratings, samples or module.SAMPLES, seed)
        print(found)
        with folder.staged() as stage:
            found.write(stage)
    print(f"Report: {folder.path / 'report.html'}")


def new(name: Annotated[str, typer.Argument(help="Such as my-idea.")]) -> None:
    """Write a working plug-in to ./algorithms/."""
    from bench.isolation.process import JobProcess
    from bench.plugins.catalog import Catalog
    from bench.plugins.template import write_plugin

    with JobProcess() as process:
        name, path = write_plugin(name, list(Catalog(process).entries))
    print(f"Wrote {path}. Edit it, then:\n  bench check {path}\n  bench run {name} baseline als")


def check(
    algorithms: Annotated[list[str], typer.Argument(help="Plug-in files or algorithms' names.", metavar="FILE...")],
    timeout: Annotated[float, typer.Option(min=0.1, metavar="SECONDS", help="Each check's time limit.")] = 120,
) -> None:
    """Run small contract checks on a plug-in."""
    from bench.plugins.checks import check_all

    faults = []
    for label, name, fault in check_all(algorithms, timeout):
        faults.append(bool(fault))
        print(f"{'FAIL' if fault else 'ok  '}  {one_line(label)}  {name}" + f": {fault}" * bool(fault), flush=True)
    print(f"{sum(faults)} of {len(faults)} checks failed." if any(faults) else f"All {len(faults)} checks passed.")
    raise typer.Exit(int(any(faults)))
