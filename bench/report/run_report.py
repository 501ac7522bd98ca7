"""The report of a run."""

import re
import shlex
from pathlib import Path

import pandas as pd

from bench.report import formats, plain_words, plots
from bench.report.conditions import add_families
from bench.report.leaderboard import Leaderboard, heading, title
from bench.report.page import Page
from bench.report.paper import PaperTable
from bench.report.ranks import add_ranks
from bench.report.sections import add_leaderboard
from bench.report.verdict import claims
from bench.results.board import Board
from bench.results.findings import finding_of
from bench.results.record import Manifest

_MOST_NAMED = 3
_STANDINGS = (
    "best; worse, by more than chance would explain; tied, if shown to be within 1% of the best; or unclear, "
    "if the data cannot tell."
)
_FIRST_ROW = re.compile(r"; first row: .*?\); (?=[\d,]+ (rating|interaction))")  # of a file, with a user's id


def write_report(leaderboards: list[Leaderboard], paper: PaperTable, folder: Path, run: Path) -> None:
    boards = [shown.board for shown in leaderboards]
    manifest = boards[0].record.manifest
    page = Page(_title(manifest, boards))
    add_families(page, boards)
    for shown in leaderboards:
        _opening(page, shown, has_heading=len(leaderboards) > 1)
    add_ranks(page, boards)
    for data in manifest.data:
        _sweeps(page, [board for board in boards if board.data.name == data.name])
    for shown in leaderboards:
        add_leaderboard(page, shown)
    _meanings(page, leaderboards)
    _provenance(page, manifest, boards)
    _next_step(page, boards, run)
    page.write(folder)
    (folder / "tables.tex").write_text(latex(leaderboards), "utf-8")
    (folder / "paper.tex").write_text(paper.latex(), "utf-8")
    (folder / "paper.md").write_text(paper.markdown(), "utf-8")


def _title(manifest: Manifest, boards: list[Board]) -> str:
    tasks = dict.fromkeys("top-N lists" if board.metric.needs == "lists" else "rating prediction" for board in boards)
    names = [data.name for data in manifest.data]
    subject = ", ".join(names) if len(names) <= _MOST_NAMED else f"{len(names)} data sets"
    task = " and ".join(tasks)
    return f"{task[0].upper()}{task[1:]} on {subject}"


def _opening(page: Page, shown: Leaderboard, has_heading: bool) -> None:
    board = shown.board
    if has_heading:
        page.heading(title(board), 3)
    if board.ranked:
        page.say(plain_words.asked(board))
        page.lead(plain_words.found(shown))
    page.points([*claims(board), *(caveat.words for caveat in finding_of(board).caveats)])


def latex(leaderboards: list[Leaderboard]) -> str:
    parts = []
    for shown in leaderboards:
        comment = " ".join(title(shown.board).split())
        parts.append(f"% {comment}\n{formats.latex(shown.standings())}")
        parts += [
            formats.latex(table)
            for table in (shown.other_cuts(), shown.further_scores(), shown.other_scores(), shown.times())
            if len(table)
        ]
    return "\n\n".join(parts) + "\n"


def _sweeps(page: Page, boards: list[Board]) -> None:
    """A plot for each of `given` and the share of the training rows that was swept, at the other's last value."""
    last = boards[-1]
    metric, name = heading(last, last.metric), last.data.name
    by_given = {board.given: board for board in boards if board.train_share == last.train_share}
    by_share = {
        f"{board.train_share:.0%}": board for board in boards if board.given == last.given and board.train_share
    }
    sweeps: list[tuple[str, str, str, dict]] = [
        ("given", "ratings given", "given (negative: all but)", by_given),
        ("train-share", "share of the training rows", "share of the training rows", by_share),
    ]
    for file_name, words, x_label, swept in sweeps:
        table = pd.DataFrame({at: {row: board.score(row) for row in board.ranked} for at, board in swept.items()}).T
        if len(swept) > 1 and not table.empty:
            page.subject = name
            page.heading(f"Sweep: {words}, on {name}")
            page.plot(file_name, plots.lines({x_label: table}, metric, title=name), f"{metric} against the {words}")


def _meanings(page: Page, leaderboards: list[Leaderboard]) -> None:
    meanings = {"Standing": _STANDINGS, "95% interval": "Where the score would lie on other data of the same kind."}
    for shown in leaderboards:
        board = shown.board
        for metric in board.metrics:
            if metric.meaning and not metric.cut and board.rows_with(metric):
                meanings.setdefault(metric.label, metric.meaning.format(**board.data.words._asdict()))
        if not board.data.implicit:
            meanings["Coverage"] = "The share of the ratings that it guessed itself. The mean stands in for the rest."
    page.heading("What the scores mean")
    page.table(pd.DataFrame(meanings.items(), columns=["Score", "Meaning"]))


def _provenance(page: Page, manifest: Manifest, boards: list[Board]) -> None:
    protocols = "; ".join(dict.fromkeys(board.protocol.description for board in boards))
    whose = " that ran here" if any(job.outside for job in manifest.jobs) else ""
    page.heading("Reproduce")
    page.say(f"Protocol: {protocols}. Every score is on rows that no algorithm{whose} saw.")
    page.code(manifest.command)
    for data in manifest.data:
        page.say(f"{_FIRST_ROW.sub('); ', data.summary)}. Checksum {data.checksum[:16]}.")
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
