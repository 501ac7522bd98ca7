"""The part of a run's report that is about one leaderboard."""

from collections import defaultdict

import pandas as pd

from bench.core.errors import in_words
from bench.data.readers.cells import number_in
from bench.report import plots
from bench.report.leaderboard import Leaderboard, heading, title
from bench.report.page import Page
from bench.report.plain_words import add_examples
from bench.report.score_plot import by_slice, paired_differences, score_and_time
from bench.report.verdict import windows_won
from bench.results.board import Board
from bench.results.chosen import chosen_table
from bench.results.windows import window_scores

_MOST_SLICED = 5


def add_leaderboard(page: Page, shown: Leaderboard) -> None:
    board = shown.board
    has_rivals = len(board.ranked) > 1 and board.has_winner
    page.subject = title(board)
    page.heading(f"Leaderboard: {title(board)}")
    page.table(shown.standings())
    for footnote in shown.footnotes():
        page.say(footnote)
    add_examples(page, shown)
    if has_rivals:
        _scores_and_gaps(page, shown)
    if len(windows := window_scores(board)) > 1:
        _windows(page, board, windows)
    if board.data.top and board.finished:
        _lists(page, shown)
    if board.timed:
        page.heading("Time and memory", 3)
        page.table(shown.times())
    if len(shown.slices) and board.has_winner:
        _slices(page, shown, has_plot=has_rivals)
    _parameter_sweeps(page, board)
    _chosen_settings(page, board)
    _exclusions(page, shown)
    page.subject = ""


def _scores_and_gaps(page: Page, shown: Leaderboard) -> None:
    board = shown.board
    metric = heading(board, board.metric)
    page.heading("Scores and their differences", 3)
    page.plot("error-and-time", score_and_time(shown), f"{metric} with intervals, and {metric} against time")
    page.say(
        "Two rows' intervals may overlap while their paired difference is clear, because both are scored on the "
        f"same {board.data.words.user}s. A difference's interval allows for other {in_words(board.tested_over)}. "
        "The p-values are Holm-corrected over all pairs."
    )
    page.plot("differences", paired_differences(shown), f"Each row's {metric} less that of {shown.reference}")
    page.table(shown.gaps())


def _windows(page: Page, board: Board, scores: pd.DataFrame) -> None:
    metric = heading(board, board.metric)
    page.heading("Window by window", 3)
    page.say(f"Each window is scored by models that were fitted on all that came before it. {windows_won(board)}")
    figure = plots.lines({"start of the window": scores}, metric, title=title(board))
    page.plot("windows", figure, f"{metric} in each window")
    shown = scores.map(lambda score: f"{score:.{board.decimals()}f}")
    page.table(shown.T.rename_axis("Algorithm").reset_index())


def _slices(page: Page, shown: Leaderboard, has_plot: bool) -> None:
    """The row that the report is about, the best, those that beat it anywhere, and then the best of each family."""
    board, table, words = shown.board, shown.slices, shown.board.data.words
    ahead = table[table["beats_overall_best"]].sort_values("score", key=board.metric.loss).drop_duplicates("slice")
    of_families = {board.family(label): label for label in reversed(board.ranked)}.values()
    wanted = [shown.reference, board.ranked[0], *ahead["algorithm"], *board.champions, *of_families, *board.ranked]
    labels = [label for label in board.ranked if label in list(dict.fromkeys(wanted))[:_MOST_SLICED]]
    page.heading(f"By {words.user} activity and {words.item} popularity", 3)
    page.say(f"{shown.changes_of_winner()} slices.csv has every row, with intervals.")
    if has_plot:
        page.plot("slices", by_slice(shown, labels), f"{heading(board, board.metric)} in each slice")
    page.table(shown.by_slice(labels))


def _lists(page: Page, shown: Leaderboard) -> None:
    board, words = shown.board, shown.board.data.words
    page.heading("Ranking", 3)
    is_any_a_hit = board.data.implicit and not board.data.good
    hit = f"any hidden {words.row}" if is_any_a_hit else f"a hidden value of {board.data.good:g} or more"
    ranked = int(shown.accuracy["ranked_users"].fillna(0).max())
    page.say(
        f"The top {board.data.top} of {board.candidates_in_words}. A hit is {hit}; "
        f"{ranked:,} of the {board.n_users:,} scored {words.user}s have one."
    )
    for table in (shown.other_cuts(), shown.further_scores()):
        if len(table):
            page.table(table)
    if len(others := shown.other_scores()):
        if board.metric.needs == "lists":
            page.heading("Rating errors", 3)
        page.table(others)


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
        page.say("Every row of a grid is shown. Its best was picked on the hidden rows; --tune picks fairly.")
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


def _chosen_settings(page: Page, board: Board) -> None:
    """Of one split, the notes say as much."""
    table = chosen_table(board).drop_duplicates(["algorithm", "fold", "repeat", "parameter"])
    if len(table) and len(board.splits) > 1:
        repeats = (", repeat " + table["repeat"].astype(str)) if board.protocol.repeats > 1 else ""
        table["split"] = "Fold " + table["fold"].astype(str) + repeats
        wide = table.pivot_table("value", ["algorithm", "parameter"], "split", "first", fill_value="", sort=False)
        page.heading("Settings that were chosen on validation data", 3)
        page.table(wide.reset_index().rename(columns={"algorithm": "Algorithm", "parameter": "Parameter"}))


def _exclusions(page: Page, shown: Leaderboard) -> None:
    board, (user, item, row, *_) = shown.board, shown.board.data.words
    splits = board.split_records
    pooled = f" over {len(splits)} splits" if len(splits) > 1 else ""
    sentences = [f"{board.n_hidden:,} hidden {row}s of {board.n_users:,} {user}s were scored{pooled}."]
    if unscored := sum(split.unscored_users for split in splits):
        sentences.append(f"{unscored:,} test {user}s had too few {row}s to score.")
    sentences.append(
        f"{sum(split.cold_user_ratings for split in splits):,} are from {user}s with no training row, "
        f"and {sum(split.cold_item_ratings for split in splits):,} are of such {item}s."
    )
    page.heading("Fallbacks and exclusions", 3)
    page.say(" ".join(sentences))
    if len(short := shown.accuracy[shown.accuracy["coverage"] < 1]):
        counts = ((1 - short["coverage"]) * board.n_hidden).map("{:,.0f}".format)
        page.table(pd.DataFrame({"Algorithm": short["algorithm"], "Scored as the training mean": counts}))
    if len(notes := shown.notes()):
        page.table(notes)
