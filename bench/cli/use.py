"""`bench recommend` and `bench monitor`."""

import signal
import sys
from collections.abc import Iterable, Iterator
from contextlib import redirect_stdout
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from bench.cli.flags import Threads, flag, with_flags_of
from bench.core.errors import BenchError, counted, one_line, printable
from bench.core.options import flags_of
from bench.experiment.settings import FIT_OPTIONS, MONITOR_OPTIONS, Settings
from bench.isolation.threads import limited_threads

if TYPE_CHECKING:
    import pandas as pd

    from bench.use.model import Model
    from bench.use.wanted import Wanted

_FEW_ITEMS = 0.05  # of the catalogue
_USUAL_TOP = 10  # that settings are chosen for, so that one fit serves lists of any length
# What each task would not use.
_IDLE = {
    "--pairs": ("--top", "--only", "--candidates", "--items", "--except-items", "--recent", "--why"),
    "--similar": ("--candidates", "--why"),
    "--for": ("--only",),
    "--basket": ("--only",),
}

Algorithm = Annotated[str | None, typer.Argument(help="As for bench run.", show_default=False)]
Run = Annotated[Path | None, flag("Take this run's winner, with its settings and the run's options.", "RUN", "--from")]
Data = Annotated[str | None, flag("The ratings. Default with --from: the run's.", "DATA")]


@with_flags_of(Settings, without=[name for name in flags_of(Settings) if name not in FIT_OPTIONS or name == "top"])
def recommend(
    typed: dict[str, Any],
    algorithm: Algorithm = None,
    run: Run = None,
    data: Data = None,
    top: Annotated[int | None, typer.Option(min=1, metavar="N", help="The length of each list. Default: 10.")] = None,
    only: Annotated[str | None, flag("Only these users, or items under --similar: a,b,c or a file.", "IDS")] = None,
    new_rows: Annotated[str | None, flag("Lists for the users of these later rows.", "FILE", "--for")] = None,
    basket: Annotated[str | None, flag("One list for a guest who has these items: a,b,c or a file.", "IDS")] = None,
    similar: Annotated[bool, flag("Each item's most similar items.", None, "--similar")] = False,
    pairs: Annotated[str | None, flag("Predicted ratings, or a ranker's scores, for these pairs.", "FILE")] = None,
    recent: Annotated[str | None, flag("Only items that someone had in the data's last 30d, say.", "LENGTH")] = None,
    names: Annotated[str | None, flag("Add titles, from a table of items or a column of the data.", "SOURCE")] = None,
    why: Annotated[bool, flag("Add the user's own item that counted most.", None, "--why")] = False,
    out: Annotated[Path | None, flag("A .csv or .parquet file. Default: standard output.", "FILE")] = None,
    force: Annotated[bool, flag("Replace that file if it exists.", None, "--force")] = False,
    fresh: Annotated[bool, flag("Read and fit again, even if nothing has changed.", None, "--fresh")] = False,
    seed: Annotated[int, typer.Option(min=0, max=2**31 - 1, metavar="N", help="Seeds the fit.")] = 0,
    threads: Threads = None,
) -> None:
    """Fit one algorithm on all the ratings, and write lists in your own ids."""
    items, except_items = typed.pop("items", None), typed.pop("except_items", None)
    flags = {"--for": new_rows, "--basket": basket, "--similar": similar, "--pairs": pairs, "--only": only}
    flags |= {"--candidates": typed.get("candidates"), "--items": items, "--except-items": except_items}
    _check_flags(flags | {"--top": top, "--recent": recent, "--why": why, "--names": names})
    _check_choice(algorithm, run, data)
    with limited_threads(threads):
        from bench.data.ids import idle_bars, item_rule
        from bench.use.model import Model
        from bench.use.setup import Setup
        from bench.use.store import FitStore
        from bench.use.wanted import Wanted
        from bench.use.writing import check_free, write_blocks

        if out:
            check_free(out, force)
        signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that no half of a file is left
        chosen, data = _winner(run, data, wants_lists=not pairs) if run else (algorithm, data)
        options = typed | {"names": names, "top": None if pairs or run else _USUAL_TOP}
        with redirect_stdout(sys.stderr):
            store = FitStore(fresh)
            model = Model(Setup.of(chosen, data, options, store), seed, quiet=False, fitter=store)
        print(one_line(repr(model.ratings), 1000), file=sys.stderr)
        if idle := idle_bars(item_rule(None, except_items, model.items).barred, model.items):
            print(printable(idle), file=sys.stderr)
        wanted = Wanted(top or _USUAL_TOP, typed.get("candidates"), items, except_items, recent, why)
        tally = _Tally(model, None if pairs else "similar" if similar else "item")
        write_blocks(tally.counting(_blocks(model, wanted, flags)), out, force)
    place = f" to {out}" if out else ""
    summary = tally.of_pairs() if pairs else tally.of_lists()
    print(printable(f"Wrote {counted(tally.rows, 'row(s)')}{place}. {summary}".strip()), file=sys.stderr)


@with_flags_of(Settings, without=[name for name in flags_of(Settings) if name not in MONITOR_OPTIONS])
def monitor(typed: dict[str, Any], algorithm: Algorithm = None, run: Run = None, data: Data = None) -> None:
    """Exit with 1 if, in the log's latest window, a model is behind a floor or its lead has fallen."""
    _check_choice(algorithm, run, data)
    from bench.use.monitor import monitor as health_of

    chosen, data = _winner(run, data, wants_lists=False) if run else (algorithm, data)
    with redirect_stdout(sys.stderr):
        health = health_of(chosen, data, **typed)
    print("\n".join(map(printable, repr(health).splitlines())))
    raise typer.Exit(0 if health.ok else 1)


def _check_choice(algorithm: str | None, run: Path | None, data: str | None) -> None:
    if bool(algorithm) == bool(run):
        raise BenchError("name one algorithm, or take a run's winner with --from RUN")
    if data == "" or (algorithm and not data):
        raise BenchError("name the ratings with --data")


def _check_flags(flags: dict[str, Any]) -> None:
    """An empty value is likely a script's variable that was never set."""
    typed = [name for name, value in flags.items() if value is not None and value is not False]
    if empty := [name for name in typed if not str(flags[name]).strip()]:
        raise BenchError(f"{empty[0]} is empty")
    tasks = [name for name in _IDLE if name in typed]
    if len(tasks) > 1:
        raise BenchError("choose one of --for, --basket, --similar and --pairs")
    if idle := [name for task in tasks for name in _IDLE[task] if name in typed]:
        raise BenchError(f"{idle[0]} would do nothing beside {tasks[0]}")


def _blocks(model: "Model", wanted: "Wanted", flags: dict[str, Any]) -> Iterator["pd.DataFrame"]:
    from bench.data.ids import ids_in
    from bench.use.pairs import prediction_blocks, predicts_ratings, score_blocks

    only = flags["--only"]
    if pairs := flags["--pairs"]:
        return prediction_blocks(model, pairs) if predicts_ratings(model) else score_blocks(model, pairs)
    if basket := flags["--basket"]:
        return model.recommend_for_blocks(ids_in(basket, "item", model.items), wanted)
    if flags["--for"]:
        return model.recommend_for_blocks(flags["--for"], wanted)
    if flags["--similar"]:
        return model.similar_items_blocks(only and ids_in(only, "item", model.items), wanted)
    return model.recommend_blocks(only and ids_in(only, "user", model.users), wanted)


def _winner(run: Path, data: str | None, wants_lists: bool) -> tuple[Any, str | None]:
    """--data may name one of the run's own data sets."""
    from bench.experiment.finished import open_run

    results = open_run(run)
    is_own = data in [one.name for one in results.record.manifest.data]
    winner = results.winner(data if is_own else None)
    if wants_lists and not winner.was_judged_on_lists:
        raise BenchError(
            f"{run} was judged on rating error, and a good predictor can make poor lists; "
            "choose the winner from a run with --top 10, or ask for --pairs"
        )
    print(printable(f"The winner of {run} is {winner}"), file=sys.stderr)
    return winner, None if is_own and winner.knows_its_data else data


class _Tally:
    def __init__(self, model: "Model", listed: str | None):
        self.model, self.listed = model, listed
        self.rows = self.lists = self.fallbacks = 0
        self.items: set[Any] = set()

    def counting(self, blocks: Iterator["pd.DataFrame"]) -> Iterable["pd.DataFrame"]:
        """What the algorithm prints stays out of the table, and what it raises becomes one line."""
        from bench.plugins.explain import explain

        while True:
            try:
                with redirect_stdout(sys.stderr):
                    block = next(blocks, None)
            except (BenchError, MemoryError):
                raise
            except (Exception, SystemExit) as error:
                raise BenchError(f"{self.model.spec.label} failed: {explain(error)}") from None
            if block is None:
                return
            self._add(block)
            yield block

    def _add(self, block: "pd.DataFrame") -> None:
        self.rows += len(block)
        if self.listed:
            self.items.update(block[self.listed].unique())
            block = block[block["rank"] == 1]
            self.lists += len(block)
        self.fallbacks += int(block["fallback"].sum()) if "fallback" in block else 0

    def of_pairs(self) -> str:
        return f"The model had no answer for {self.fallbacks:,}, marked as fallback." if self.fallbacks else ""

    def of_lists(self) -> str:
        ratings = self.model.ratings
        share = len(self.items) / ratings.n_items
        words = (
            f"{counted(self.lists, 'list(s)')} with {len(self.items):,} of the {ratings.n_items:,} items ({share:.1%})."
        )
        if self.fallbacks:
            users = counted(self.fallbacks, "user(s)")
            words += f" {users} for whom the model has nothing got the shared list, marked as fallback."
        if share < _FEW_ITEMS and self.lists >= 100 and not self.model.spec.traits.ranker:
            words += " A rating predictor gives most users the same few; try ranking-knn."
        return words
