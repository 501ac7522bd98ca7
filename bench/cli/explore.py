"""Commands for looking at data, and for the studies."""

from dataclasses import replace
from importlib import import_module
from typing import Annotated, Any

import typer

from bench.cli.flags import Out, Threads, flag, with_flags_of
from bench.cli.run import run_and_print
from bench.core.errors import BenchError, one_line, unknown
from bench.data.read_options import ReadOptions
from bench.isolation.threads import limited_threads


@with_flags_of(ReadOptions)
def describe(
    reading: dict[str, Any],
    data: Annotated[str, typer.Argument(help="A data set's name, a file or a card.")],
    out: Out = None,
) -> None:
    """Summarise a data set, and draw its histograms."""
    from bench.data.cards import card_paths, read_card
    from bench.data.load import load

    ratings = load(data, quiet=True, **reading)
    from bench.report import description, formats
    from bench.report.page import Page
    from bench.results.folder import PAGE_FILES, RunFolder, new_folder

    page = Page(ratings.origin.name)
    table = description.describe(page, ratings)
    print(f"{one_line(repr(ratings), 1000)}\n{description.fullness(ratings)}\n\n{formats.plain(table)}\n")
    if (path := card_paths().get(data)) and (card := read_card(path)).credit:
        credit = f"Credit: {card.credit}. {card.terms}"
        page.say(credit)
        print(one_line(credit))
    with RunFolder(out or new_folder("describe-"), PAGE_FILES) as folder, folder.staged() as stage:
        page.write(stage)
    print(f"Histograms: {folder.path / 'report.html'}")


@with_flags_of(ReadOptions)
def study(
    reading: dict[str, Any],
    name: Annotated[str, typer.Argument(help="families, topor or ozkan.")],
    data: Annotated[str | None, flag("A data set's name, a file or a card. Default: the article's.", "DATA")] = None,
    samples: Annotated[int | None, typer.Option(min=2, metavar="N", help="Samples or splits to run over.")] = None,
    seed: Annotated[int, typer.Option(min=0, max=2**31 - 1, metavar="N", help="Seeds everything.")] = 0,
    threads: Threads = None,
    out: Out = None,
) -> None:
    """Set SVD against neighbours on every data set at hand, or reproduce an article and test its claims."""
    from bench.core.storage import shipped
    from bench.data.load import load
    from bench.experiment.plan import plan_of
    from bench.results.folder import PAGE_FILES, RunFolder, new_folder

    names = sorted(path.stem for path in shipped("studies").glob("[a-z]*.*") if path.suffix in (".py", ".toml"))
    if name not in names:
        raise unknown("study", name, names)
    if (experiment := shipped("studies") / f"{name}.toml").is_file():
        if samples:
            raise BenchError(f"--samples would do nothing, as {name} is an experiment file")
        flags = {**reading, "data": data, "seed": seed, "threads": threads, "out": out}
        typed = {key: value for key, value in flags.items() if value}
        run_and_print(replace(plan_of([experiment], typed), command=f"bench study {name}"), prefix=f"{name}-")
    module = import_module(f"bench.studies.{name}")
    with RunFolder(out or new_folder(f"{name}-"), (*PAGE_FILES, *module.TABLES)) as folder, limited_threads(threads):
        found = module.study(load(data or module.DATA, **reading), samples or module.SAMPLES, seed)
        print(found)
        with folder.staged() as stage:
            found.write(stage)
    print(f"Report: {folder.path / 'report.html'}")
