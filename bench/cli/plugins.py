"""Commands for seeing which algorithms there are, and for writing one."""

from typing import Annotated

import typer

from bench.cli.flags import flag
from bench.core.errors import BenchError, one_line


def list_all() -> None:
    """Show the algorithms with their parameters, and the data sets."""
    from bench.jobs import start_isolator

    with start_isolator() as isolator:
        from bench.data.cards import card_paths, read_card
        from bench.plugins.catalog import Catalog
        from bench.plugins.foreign import adapters

        catalog = Catalog(isolator)
        entries = catalog.entries
    print("Algorithms")
    for name, entry in sorted(entries.items()):
        _print_item(name, entry.error or entry.summary)
        defaults = {p.name: "(required)" if p.default is None else p.default for p in entry.parameters.values()}
        if defaults:
            print(f"  {'':16}   {one_line(', '.join(map('='.join, defaults.items())))}")
    for library in adapters():
        _print_item(f"{library}.CLASS", "Any algorithm of that library, with its own parameters.")
    print("\nData sets")
    for name, path in card_paths().items():
        try:
            _print_item(name, read_card(path).description)
        except BenchError as error:
            _print_item(name, str(error))


def _print_item(name: str, description: str) -> None:
    print(f"  {one_line(name):16} {one_line(description)}")


def new(
    name: Annotated[str, typer.Argument(help="Such as my-idea.")],
    ranker: Annotated[bool, flag("One that ranks items, for top-N lists.", None, "--ranker")] = False,
) -> None:
    """Write a working plug-in to ./algorithms/."""
    from bench.jobs import start_isolator

    with start_isolator() as isolator:
        from bench.plugins.catalog import Catalog
        from bench.plugins.template import write_plugin

        name, path = write_plugin(name, list(Catalog(isolator).entries), ranker)
    rivals = "ranking-knn ease --top 10" if ranker else "baseline als"
    print(f"Wrote {path}. Edit it, then:\n  bench check {path}\n  bench run {name} {rivals}")


def check(
    algorithms: Annotated[list[str], typer.Argument(help="Plug-in files or algorithms' names.", metavar="FILE...")],
    timeout: Annotated[float, typer.Option(min=0.1, metavar="SECONDS", help="Each check's time limit.")] = 120,
) -> None:
    """Run small contract checks on a plug-in."""
    from bench.jobs import start_isolator

    checked = failed = 0
    with start_isolator() as isolator:
        from bench.plugins.catalog import Catalog
        from bench.plugins.checks import run_checks
        from bench.plugins.selection import select

        for spec in select(Catalog(isolator), algorithms):
            for name, fault in run_checks(spec, isolator, timeout):
                checked += 1
                failed += bool(fault)
                subject = f"{one_line(spec.label)}  {name}"
                print(f"FAIL  {subject}: {fault}" if fault else f"ok    {subject}", flush=True)
    print(f"{failed} of {checked} checks failed." if failed else f"All {checked} checks passed.")
    raise typer.Exit(1 if failed else 0)
