"""The report of a run."""

import shlex
from collections import defaultdict
from pathlib import Path

import pandas as pd

from bench.core.errors import in_words
from bench.data.readers.cells import number_in
from bench.report import formats, plots
from bench.report.families import families_figure, families_shown
from bench.report.leaderboard import Leaderboard, heading, title
from bench.report.page import Page
from bench.report.paper import PaperTable
from bench.report.score_plot import by_slice, paired_differences, score_and_time
from bench.report.verdict import verdict, windows_won
from bench.results.board import Board
from bench.results.families import families_table
from bench.results.record import Manifest
from bench.results.windows import window_scores
from bench.splits.candidates import candidates_in_words

_MOST_NAMED, _MOST_SLICED = 3, 5


def write_report(
    manifest: Manifest, leaderboards: list[Leaderboard], folder: Path, run: Path, against: str | None = None
) -> None:
    boards = [shown.board for shown in leaderboards]
    paper = PaperTable(boards, against)
    tasks = dict.fromkeys("top-N lists" if board.metric.needs == "lists" else "rating prediction" for board in boards)
    names = [data.name for data in manifest.data]
    subject = ", ".join(names) if len(names) <= _MOST_NAMED else f"{len(names)} data sets"
    task = " and ".join(tasks)
    page = Page(f"{task[0].upper()}{task[1:]} on {subject}")
    if len(families := families_table(boards)) > 1:
        page.plot("families", families_figure(families), "SVD's lead over neighbours on each data set")
        page.table(families_shown(families))
    for board in boards:
        page.lead(verdict(board))
    protocols = "; ".join(dict.fromkeys(board.protocol.description for board in boards))
    whose = " that ran here" if any(job.outside for job in manifest.jobs) else ""
    page.say(f"Protocol: {protocols}. Every score is on rows that no algorithm{whose} saw.")
    for data in manifest.data:
        _given_sweep(page, [board for board in boards if board.data.name == data.name])
    for shown in leaderboards:
        _leaderboard(page, shown)
    _provenance(page, manifest)
    _next_step(page, boards, run)
    page.write(folder)
    (folder / "tables.tex").write_text(latex(leaderboards), "utf-8")
    (folder / "paper.tex").write_text(paper.latex(), "utf-8")
    (folder / "paper.md").write_text(paper.markdown(), "utf-8")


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
    for footnote in shown.footnotes():
        page.say(footnote)
    if board.ranked:
        page.plot("error-and-time", score_and_time(shown), f"{metric} with intervals, and {metric} against time")
    if len(board.ranked) > 1 and board.has_winner:
        page.heading("Paired differences", 3)
        page.say(
            "Two rows' intervals may overlap while their paired difference is clear, because both are scored on the "
            f"same users. A difference's interval allows for other {in_words(board.tested_over)}. The p-values are "
            "Holm-corrected over all pairs."
        )
        page.plot("differences", paired_differences(shown), f"Each row's {metric} less that of the best")
        page.table(shown.gaps())
    if len(windows := window_scores(board)) > 1:
        _windows(page, board, windows)
    if board.data.top and board.finished:
        _lists(page, shown)
    if board.timed:
        page.heading("Time and memory", 3)
        page.table(shown.times())
    if len(shown.slices) and board.has_winner:
        _slices(page, shown)
    _parameter_sweeps(page, board)
    _exclusions(page, shown)


def _windows(page: Page, board: Board, scores: pd.DataFrame) -> None:
    metric = heading(board, board.metric)
    page.heading("Window by window", 3)
    page.say(f"Each window is scored by models that were fitted on all that came before it. {windows_won(board)}")
    figure = plots.lines({"start of the window": scores}, metric, title=title(board))
    page.plot("windows", figure, f"{metric} in each window")
    shown = scores.map(lambda score: f"{score:.{board.decimals()}f}")
    page.table(shown.T.rename_axis("Algorithm").reset_index())


def _slices(page: Page, shown: Leaderboard) -> None:
    """The best row, those that beat it anywhere, and then the best of each family."""
    board, table = shown.board, shown.slices
    ahead = table[table["beats_overall_best"]].sort_values("score", key=board.metric.loss).drop_duplicates("slice")
    of_families = {board.family(label): label for label in reversed(board.ranked)}.values()
    chosen = list(dict.fromkeys([board.ranked[0], *ahead["algorithm"], *of_families, *board.ranked[:3]]))[:_MOST_SLICED]
    labels = [label for label in board.ranked if label in chosen]
    page.heading("By user activity and item popularity", 3)
    page.say(f"{shown.changes_of_winner()} slices.csv has every row, with intervals.")
    page.plot("slices", by_slice(shown, labels), f"{heading(board, board.metric)} in each slice")
    page.table(shown.by_slice(labels))


def _lists(page: Page, shown: Leaderboard) -> None:
    board = shown.board
    page.heading("Ranking", 3)
    is_any_a_hit = board.data.implicit and not board.data.good
    hit = "any hidden interaction" if is_any_a_hit else f"a hidden value of {board.data.good:g} or more"
    page.say(
        f"The top {board.data.top} of {candidates_in_words(board.protocol.candidates)}. A hit is {hit}; "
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
        figure = plots.lines({"given (negative: all but)": table}, metric, title=boards[0].data.name)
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
        are_numbers = all(number_in(value) is not None for value in values)
        figure = plots.lines(
            {swept: pd.DataFrame(lines).reindex(values)}, metric, are_ordered=are_numbers, title=title(board)
        )
        page.plot("sweep", figure, f"{metric} against {swept}")


def _label_without(parameter: str, label: str) -> str:
    name, _, typed = label.partition(":")
    rest = ",".join(setting for setting in typed.split(",") if not setting.startswith(f"{parameter}="))
    return f"{name}:{rest}" if rest else name


def _exclusions(page: Page, shown: Leaderboard) -> None:
    board = shown.board
    splits = board.split_records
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
    if manifest.git_commit:
        page.say(f"Git commit {manifest.git_commit}.")
    for machine in dict.fromkeys(job.hardware for job in manifest.jobs if job.hardware):
        page.say(f"Timed on {machine}.")
    page.say(", ".join(f"{name} {version}" for name, version in manifest.versions.items()) + ".")


def _next_step(page: Page, boards: list[Board], run: Path) -> None:
    usable = {board.data.name: board for board in boards if board.has_winner and board.ranked[0] in board.timed}
    if usable:
        page.heading("Use the winner")
    for name, board in usable.items():
        words = ["bench", "recommend", "--from", str(run), *(["--data", name] if len(usable) > 1 else [])]
        if board.metric.needs == "lists":
            page.code(shlex.join([*words, "--top", str(board.data.top), "--out", "lists.csv"]))
        else:
            page.say("It was judged on rating error. To choose a model for lists, run with --top 10.")
            page.code(shlex.join([*words, "--pairs", "pairs.csv", "--out", "predictions.csv"]))
