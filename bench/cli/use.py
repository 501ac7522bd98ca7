"""`bench recommend`."""

import signal
import sys
from collections.abc import Iterable, Iterator
from contextlib import redirect_stdout
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from bench.cli.options import flag, with_flags_of
from bench.core.errors import BenchError, counted, printable
from bench.core.options import flags_of
from bench.experiment.settings import FIT_OPTIONS, Settings

if TYPE_CHECKING:
    import pandas as pd

    from bench.use.model import Model

_FEW_ITEMS = 0.05  # of the catalogue


@with_flags_of(Settings, without=[name for name in flags_of(Settings) if name not in FIT_OPTIONS or name == "top"])
def recommend(
    typed: dict[str, Any],
    algorithm: Annotated[str | None, typer.Argument(help="As for bench run.", show_default=False)] = None,
    run: Annotated[Path | None, flag("Take this run's winner, with its tuned parameters.", "RUN", "--from")] = None,
    data: Annotated[str | None, flag("The ratings to fit on. Default with --from: the run's.", "DATA")] = None,
    top: Annotated[int, typer.Option(min=1, metavar="N", help="The length of each list.")] = 10,
    only: Annotated[str | None, flag("Only these users, or items under --similar: a,b,c or a file.", "IDS")] = None,
    new_users: Annotated[str | None, flag("Lists for new users, from their ratings.", "FILE", "--for")] = None,
    similar: Annotated[bool, flag("Each item's most similar items.", None, "--similar")] = False,
    pairs: Annotated[str | None, flag("Predicted ratings for these users and items.", "FILE")] = None,
    out: Annotated[Path | None, flag("A .csv or .parquet file. Default: standard output.", "FILE")] = None,
    force: Annotated[bool, flag("Replace that file if it exists.", None, "--force")] = False,
    seed: Annotated[int, typer.Option(min=0, max=2**31 - 1, metavar="N", help="Seeds the fit.")] = 0,
) -> None:
    """Fit one algorithm on all the ratings, and write lists in your own ids."""
    if bool(algorithm) == bool(run):
        raise BenchError("name one algorithm, or take a run's winner with --from RUN")
    if algorithm and not data:
        raise BenchError("name the ratings to fit on with --data")
    if sum(map(bool, (new_users, similar, pairs))) > 1 or (only and (new_users or pairs)):
        raise BenchError("choose one of --for, --similar and --pairs; --only cannot go with --for or --pairs")
    if "candidates" in typed and (similar or pairs):
        raise BenchError("--candidates would do nothing, as it is for users' lists")
    if pairs and typed.keys() & {"items", "except_items"}:
        raise BenchError("--items and --except-items would do nothing, as --pairs names its own")
    from bench.data.ids import ids_in
    from bench.use.model import Model
    from bench.use.setup import Setup
    from bench.use.writing import check_free, write_blocks

    if out:
        check_free(out, force)
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that no half of a file is left
    chosen, data = _winner(run, data, wants_lists=not pairs) if run else (algorithm, data)
    with redirect_stdout(sys.stderr):
        model = Model(Setup.of(chosen, data, typed if pairs or run else {"top": top, **typed}), seed, quiet=False)
    candidates = typed.get("candidates")
    if pairs:
        blocks = model.predict_blocks(pairs)
    elif new_users:
        blocks = model.recommend_for_blocks(new_users, top, candidates)
    elif similar:
        blocks = model.similar_items_blocks(ids_in(only, "item", model.items) if only else None, top)
    else:
        blocks = model.recommend_blocks(ids_in(only, "user", model.users) if only else None, top, candidates)
    tally = _Tally(model, "similar" if similar else "item")
    write_blocks(tally.counting(blocks), out, force)
    place = f" to {out}" if out else ""
    summary = tally.of_pairs() if pairs else tally.of_lists()
    print(printable(f"Wrote {counted(tally.rows, 'row(s)')}{place}. {summary}".strip()), file=sys.stderr)


def _winner(run: Path, data: str | None, wants_lists: bool) -> tuple[Any, str | None]:
    """--data may name one of the run's own data sets."""
    from bench.experiment.results import open_run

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
    def __init__(self, model: "Model", listed: str):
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
        if "prediction" not in block:
            self.items.update(block[self.listed].unique())
            block = block[block["rank"] == 1]
            self.lists += len(block)
        self.fallbacks += int(block["fallback"].sum()) if "fallback" in block else 0

    def of_pairs(self) -> str:
        return f"The mean stood in for {self.fallbacks:,}, marked as fallback." if self.fallbacks else ""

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
