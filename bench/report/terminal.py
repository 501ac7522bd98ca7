"""A run's summary, for a terminal and for a notebook."""

from html import escape

import pandas as pd

from bench.core.algorithm import APPROXIMATE
from bench.core.errors import printable
from bench.plugins.blend import WEIGHTS
from bench.report import formats
from bench.report.families import families_shown
from bench.report.leaderboard import Leaderboard, title
from bench.report.verdict import verdict
from bench.results.families import families_table

_PRESSING_FACTS = {WEIGHTS, APPROXIMATE}


def summary(leaderboards: list[Leaderboard]) -> str:
    parts = []
    for shown in leaderboards:
        table = formats.plain(shown.standings(brief=True))
        parts.append("\n".join([printable(title(shown.board)), table, *shown.footnotes()]))
        parts += [
            formats.plain(table)
            for table in (shown.other_cuts(), shown.other_scores(brief=True), _pressing_notes(shown))
            if len(table)
        ]
        parts.append(printable(verdict(shown.board)))
    if len(families := families_table([shown.board for shown in leaderboards])) > 1:
        parts.append(formats.plain(families_shown(families, brief=True)))
    return "\n\n".join(parts)


def notebook_summary(leaderboards: list[Leaderboard]) -> str:
    parts = []
    for shown in leaderboards:
        parts.append(f"<p><b>{escape(verdict(shown.board))}</b></p>")
        tables = shown.standings(brief=True), shown.other_cuts(), shown.other_scores(), shown.notes()
        parts += [formats.html(table) for table in tables if len(table)]
        parts += [f"<p>{escape(footnote)}</p>" for footnote in shown.footnotes()]
    return "\n".join(parts)


def _pressing_notes(shown: Leaderboard) -> pd.DataFrame:
    """Those of rows that failed, were skipped, tuned, blended or approximated, and not mere facts about a fit."""
    jobs = shown.board.jobs
    pressing = [label for label in jobs if any(job.note or job.tuned or job.seed_failure for job in jobs[label])]
    pressing += [label for label in jobs if any(_PRESSING_FACTS & job.recorded.keys() for job in jobs[label])]
    notes = shown.notes()
    return notes[notes["Algorithm"].isin(pressing)]
