"""The report of a run."""

from collections import defaultdict
from pathlib import Path

import pandas as pd

from bench.metrics.rating_errors import RMSE
from bench.report import formats, plots
from bench.report.leaderboard import Leaderboard, heading, title
from bench.report.page import Page
from bench.report.score_plot import score_and_time
from bench.report.verdict import verdict
from bench.results.board import Board
from bench.results.breakdown import breakdowns
from bench.results.record import Manifest


def write_report(manifest: Manifest, leaderboards: list[Leaderboard], folder: Path) -> None:
    boards = [shown.board for shown in leaderboards]
    task = "Top-N lists" if boards[0].metric.needs == "lists" else "Rating prediction"
    page = Page(f"{task} on " + ", ".join(data.name for data in manifest.data))
    for board in boards:
        page.lead(verdict(board))
    protocols = "; ".join(dict.fromkeys(board.protocol.description for board in boards))
    page.say(f"Protocol: {protocols}. Every score is on ratings that no algorithm saw.")
    for data in manifest.data:
        _given_sweep(page, [board for board in boards if board.data.name == data.name])
    for shown in leaderboards:
        _leaderboard(page, shown)
    _provenance(page, manifest)
    page.write(folder)
    (folder / "tables.tex").write_text(latex(leaderboards), "utf-8")


def latex(leaderboards: list[Leaderboard]) -> str:
    parts = []
    for shown in leaderboards:
        comment = " ".join(title(shown.board).split())
        parts.append(f"% {comment}\n{formats.latex(shown.standings())}")
        parts += [
            formats.latex(table) for table in (shown.other_cuts(), shown.other_scores(), shown.times()) if len(table)
        ]
    return "\n\n".join(parts) + "\n"


def _leaderboard(page: Page, shown: Leaderboard) -> None:
    board = shown.board
    metric = heading(board, board.metric)
    page.heading(f"Leaderboard: {title(board)}")
    page.table(shown.standings())
    if shown.footnote():
        page.say(shown.footnote())
    if board.ranked:
        page.plot("error-and-time", score_and_time(shown), f"{metric} with intervals, and {metric} against time")
    if len(board.ranked) > 1:
        page.heading("Paired differences", 3)
        page.say(
            "Two rows' intervals may overlap while their paired difference is clear, because both are scored on the "
            "same users. A difference's interval allows for other users and for other seeds. The p-values are "
            "Holm-corrected over all pairs."
        )
        page.table(shown.gaps())
    if board.data.top and board.finished:
        _lists(page, shown)
    if board.finished:
        page.heading("Time and memory", 3)
        page.table(shown.times())
    if board.rows_with(RMSE):
        page.heading("Error by user activity and item popularity", 3)
        page.plot("breakdown", plots.lines(breakdowns(board), "RMSE"), "RMSE by user activity and by item popularity")
    _parameter_sweeps(page, board)
    _exclusions(page, shown)


def _lists(page: Page, shown: Leaderboard) -> None:
    board = shown.board
    page.heading("Ranking", 3)
    is_any_a_hit = board.data.implicit and not board.data.good
    hit = "any hidden interaction" if is_any_a_hit else f"a hidden value of {board.data.good:g} or more"
    page.say(
        f"The top {board.data.top} of all items that a user has not revealed. A hit is {hit}; "
        f"{int(shown.accuracy['ranked_users'].fillna(0).max()):,} of the {board.n_users:,} scored users have one. "
        "Catalogue is the share of all items that the lists hold, and Popularity their mean number of training rows."
    )
    if len(cuts := shown.other_cuts()):
        page.table(cuts)
    if len(others := shown.other_scores()):
        if board.metric.needs == "lists":
            page.heading("Rating errors", 3)
        page.table(others)


def _given_sweep(page: Page, boards: list[Board]) -> None:
    scores = {board.given: {label: board.score(label) for label in board.ranked} for board in boards}
    table = pd.DataFrame(scores).T
    if len(boards) > 1 and not table.empty:
        metric = heading(boards[0], boards[0].metric)
        page.heading(f"Sweep: ratings given, on {boards[0].data.name}")
        figure = plots.lines({"given (negative: all but)": table}, metric)
        page.plot("given", figure, f"{metric} against the ratings given")


def _parameter_sweeps(page: Page, board: Board) -> None:
    """One plot for each parameter that was typed as a grid, with a line for each setting of the others."""
    sweeps: dict[str, dict[str, dict[str, float]]] = defaultdict(lambda: defaultdict(dict))
    for label in board.finished:
        job = board.jobs[label][0]
        for swept in job.swept if label in board.ranked else ():
            sweeps[swept][_label_without(swept, label)][job.parameters[swept]] = board.score(label)
    metric = heading(board, board.metric)
    for swept, lines in sweeps.items():
        page.heading(f"Sweep: {swept}", 3)
        page.say("Every row of a grid is shown. Its best was picked on the hidden ratings; --tune picks fairly.")
        values = list(dict.fromkeys(value for line in lines.values() for value in line))
        page.plot(
            "sweep", plots.lines({swept: pd.DataFrame(lines).reindex(values)}, metric), f"{metric} against {swept}"
        )


def _label_without(parameter: str, label: str) -> str:
    name, _, typed = label.partition(":")
    rest = ",".join(setting for setting in typed.split(",") if not setting.startswith(f"{parameter}="))
    return f"{name}:{rest}" if rest else name


def _exclusions(page: Page, shown: Leaderboard) -> None:
    board = shown.board
    splits = [board.record.splits[split] for split in board.splits]
    pooled = f" over {len(splits)} splits" if len(splits) > 1 else ""
    unscored = sum(split.unscored_users for split in splits)
    of_cold_users = sum(split.cold_user_ratings for split in splits)
    of_cold_items = sum(split.cold_item_ratings for split in splits)
    page.heading("Fallbacks and exclusions", 3)
    page.say(
        f"{board.n_hidden:,} hidden ratings of {board.n_users:,} users were scored{pooled}. "
        f"{unscored:,} test users had too few ratings to score. {of_cold_users:,} "
        f"hidden ratings are from users with no training rating, and {of_cold_items:,} are of such "
        "items. Where an algorithm gives no prediction the training mean is scored, and its coverage falls."
    )
    short = shown.accuracy[shown.accuracy["coverage"] < 1]
    if len(short):
        counts = ((1 - short["coverage"]) * board.n_hidden).map("{:,.0f}".format)
        page.table(pd.DataFrame({"Algorithm": short["algorithm"], "Scored as the training mean": counts}))
    if len(notes := shown.notes()):
        page.table(notes)


def _provenance(page: Page, manifest: Manifest) -> None:
    page.heading("Reproduce")
    page.code(manifest.command)
    for data in manifest.data:
        page.say(f"{data.summary}. Checksum {data.checksum[:16]}.")
    for machine in dict.fromkeys(job.hardware for job in manifest.jobs if job.hardware):
        page.say(f"Timed on {machine}.")
    page.say(", ".join(f"{name} {version}" for name, version in manifest.versions.items()) + ".")
