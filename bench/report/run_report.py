"""The report of a run."""

from collections import defaultdict
from pathlib import Path
from typing import Any

import pandas as pd

from bench.report import plots, tables, text
from bench.report.page import Page
from bench.results.board import Board


def write_report(manifest: dict[str, Any], boards: list[Board], folder: Path) -> None:
    page = Page("Rating prediction on " + ", ".join(data["name"] for data in manifest["data"]))
    for board in boards:
        page.lead(text.verdict(board))
    page.say(f"Protocol: {manifest['protocol']['description']}. Every score is on ratings that no algorithm saw.")
    _given_sweeps(page, boards)
    for board in boards:
        page.heading(f"Leaderboard: {text.title(board)}")
        page.table(text.leaderboard(board))
        if board.finished:
            _scores(page, board, manifest)
        _exclusions(page, board)
    page.heading("Reproduce")
    page.code(manifest["command"])
    for data in manifest["data"]:
        page.say(f"{data['summary']}. Checksum {data['checksum'][:16]}.")
    machines = {repr(job["hardware"]): job["hardware"] for job in manifest["jobs"] if job["hardware"]}
    for machine in machines.values():
        page.say("Timed on {cpu}, {cores} cores, {memory_gb} GB, {system}.".format(**machine))
    page.say(", ".join(f"{name} {version}" for name, version in manifest["versions"].items()) + ".")
    page.write(folder)
    (folder / "tables.tex").write_text(latex(boards), "utf-8")


def latex(boards: list[Board]) -> str:
    parts = []
    for board in boards:
        parts += [f"% {' '.join(text.title(board).split())}\n{tables.latex(text.leaderboard(board))}"]
        if board.finished:
            parts += [tables.latex(text.ranking(board))] if board.record.manifest["settings"]["top"] else []
            parts += [tables.latex(text.timing(board))]
    return "\n\n".join(parts) + "\n"


def _scores(page: Page, board: Board, manifest: dict[str, Any]) -> None:
    done = board.accuracy["status"] == "ok"
    figure = plots.error_and_time(board.accuracy[done], board.timing[done])
    page.plot("error-and-time", figure, "RMSE with intervals, and RMSE against time with the Pareto front")
    if len(board.finished) > 1:
        page.heading("Paired differences", 3)
        page.say(
            "Intervals resample users. Two rows' intervals may overlap while their paired difference is clear, "
            "because both are scored on the same users. The p-values are Holm-corrected over all pairs."
        )
        page.table(text.differences(board))
    if top := manifest["settings"]["top"]:
        good = next(data["good"] for data in manifest["data"] if data["name"] == board.group.data)
        page.heading("Ranking", 3)
        page.say(
            f"The top {top} of all items that a user has not revealed. A hit is a hidden rating of {good:g} or more; "
            f"{int(board.accuracy['ranked_users'].max()):,} of the {len(board.users):,} scored users have one."
        )
        page.table(text.ranking(board))
    page.heading("Time and memory", 3)
    page.table(text.timing(board))
    page.heading("Error by user activity and item popularity", 3)
    order, (user_label, by_user) = board.accuracy.loc[done, "algorithm"], board.activity()
    panels = {user_label: by_user[order], "item's training ratings": board.breakdown("item_ratings")[order]}
    page.plot("breakdown", plots.lines(panels), "RMSE by user activity and by item popularity")
    _parameter_sweeps(page, board)


def _given_sweeps(page: Page, boards: list[Board]) -> None:
    for data in dict.fromkeys(board.group.data for board in boards):
        scores = {b.group.given: b.accuracy.set_index("algorithm")["rmse"] for b in boards if b.group.data == data}
        table = pd.DataFrame(scores).dropna(how="all").T
        if len(scores) > 1 and not table.empty:
            page.heading(f"Sweep: ratings given, on {data}")
            page.plot("given", plots.lines({"given (negative: all but)": table}), "RMSE against the ratings given")


def _parameter_sweeps(page: Page, board: Board) -> None:
    """One plot for each parameter that was typed as a grid, with a line for each setting of the others."""
    sweeps: dict[str, dict[str, dict[str, float]]] = defaultdict(lambda: defaultdict(dict))
    rmse = board.accuracy.set_index("algorithm")["rmse"]
    for label in board.finished:
        job, (name, _, typed) = board.jobs[label][0], label.partition(":")
        for swept in job["swept"]:
            rest = ",".join(setting for setting in typed.split(",") if not setting.startswith(f"{swept}="))
            sweeps[swept][f"{name}:{rest}" if rest else name][job["parameters"][swept]] = rmse[label]
    for swept, lines in sweeps.items():
        page.heading(f"Sweep: {swept}", 3)
        page.say("Every row of a grid is shown. Its best was picked on the hidden ratings; --tune picks fairly.")
        table = pd.DataFrame(lines).reindex(list(dict.fromkeys(value for line in lines.values() for value in line)))
        page.plot("sweep", plots.lines({swept: table}), f"RMSE against {swept}")


def _exclusions(page: Page, board: Board) -> None:
    page.heading("Fallbacks and exclusions", 3)
    splits = pd.DataFrame([board.record.splits[n] for n in board.group.splits]).sum(numeric_only=True).astype(int)
    pooled = f" over {len(board.group.splits)} splits" * (len(board.group.splits) > 1)
    page.say(
        f"{splits['test']:,} hidden ratings of {len(board.users):,} users were scored{pooled}. "
        f"{splits['unscored_users']:,} test users had too few ratings to score. {splits['cold_user_ratings']:,} "
        f"hidden ratings are from users with no training rating, and {splits['cold_item_ratings']:,} are of such "
        "items. Where an algorithm gives no prediction the training mean is scored, and its coverage falls."
    )
    short = board.accuracy[board.accuracy["coverage"] < 1]
    if len(short):
        counts = [f"{round((1 - c) * n):,}" for c, n in zip(short["coverage"], short["n"], strict=True)]
        page.table(pd.DataFrame({"Algorithm": short["algorithm"], "Scored as the training mean": counts}))
    if len(notes := text.notes(board)):
        page.table(notes)
