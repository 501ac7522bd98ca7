"""A board's finding in sentences, which claim only what was shown."""

import numpy as np

from bench.core.errors import in_words
from bench.metrics.statistics import LEVEL
from bench.report.leaderboard import heading, title
from bench.results.board import Board
from bench.results.findings import Duel, finding_of
from bench.results.timing import seconds_to_answer
from bench.results.windows import window_scores

_ANSWERS = {
    "svd": "SVD beats neighbours here",
    "neighbours": "Neighbours beat SVD here",
    "level": "SVD and neighbours are level here",
    "unclear": "SVD and neighbours cannot be told apart here",
}


def verdict(board: Board) -> str:
    return " ".join([*claims(board), *(caveat.words for caveat in finding_of(board).caveats)])


def claims(board: Board) -> list[str]:
    """The verdict without its caveats."""
    if not board.finished:
        return [f"On {title(board)}, no algorithm finished."]
    if not board.ranked:
        return [f"On {title(board)}, no algorithm has a score by {heading(board, board.metric)}."]
    finding = finding_of(board)
    if finding.winner is None:
        score = f"{board.score(board.ranked[0]):.{board.decimals()}f}"
        return [f"On {title(board)}, there is no winner: every row's {heading(board, board.metric)} is {score}."]
    duel = _duel(board, finding.duel) if finding.duel else ""
    return list(filter(None, (_winner(board), windows_won(board), duel, _unclear_rows(board))))


def _winner(board: Board) -> str:
    best, *others = board.ranked
    metric, score = heading(board, board.metric), board.score(best)
    if not others:
        return f"On {title(board)}, the {metric} of {best} is {score:.{board.decimals()}f}."
    extreme, side = ("lowest", "below") if board.metric.lower_is_better else ("highest", "above")
    start = f"On {title(board)}, {best} has the {extreme} {metric}, {score:.{board.decimals()}f}"
    if rivals := [label for label in others if board.standing(label) != "worse"]:
        return f"{start}, but cannot be told from {in_words(rivals)} at the 5% level."
    second = others[0]
    lead = board.behind_best(second).value
    share = f" ({lead / board.score(second):.1%})" if board.score(second) else ""
    return f"{start}, significantly {side} every other row; it leads {second} by {lead:.{board.decimals()}f}{share}."


def windows_won(board: Board) -> str:
    scores = window_scores(board)
    if len(scores) < 2 or len(board.ranked) < 2:
        return ""
    best, losses = board.ranked[0], board.metric.loss(scores)
    won = int((losses[best] < losses.drop(columns=best).min(axis=1)).sum())
    return f"{best} won {won} of the {len(scores)} windows."


def _duel(board: Board, duel: Duel) -> str:
    """The question that the harness exists for. A lead is a share of the score of the row that is behind."""
    if duel.answer == "no claim":
        return "Nothing is claimed of SVD against neighbours."
    gap, places = duel.gap, board.decimals()
    details = [f"{gap.value / board.score(duel.behind):.1%}"] if board.score(duel.behind) else []
    details += [f"95% interval {gap.low:.{places}f} to {gap.high:.{places}f}"] if np.isfinite(gap.low) else []
    size = f"{gap.value:.{places}f}" + (f" ({'; '.join(details)})" if details else "")
    if gap.low > 0 and gap.p >= LEVEL:
        size += ", which may be chance, as each was picked from among several"
    if gap.p < LEVEL <= board.pairs[duel.ahead, duel.behind].p:
        size += "; as the one planned question, this needs less evidence than a standing, which allows for all pairs"
    ahead, behind = _champion(board, duel.ahead), _champion(board, duel.behind)
    if not gap.value:
        return f"{_ANSWERS[duel.answer]}: {ahead} scores the same as {behind}."
    return f"{_ANSWERS[duel.answer]}: {ahead} is ahead of {behind} by {size}."


def _champion(board: Board, label: str) -> str:
    kind = "SVD-family" if board.family(label) == "svd" else "neighbourhood"
    time = f"{seconds_to_answer(board, label):.3g} s" if label in board.timed else "not timed"
    return f"the best {kind} model ({label}, {time})"


def _unclear_rows(board: Board) -> str:
    """A row that cannot be told from the best has not thereby been shown to be as good."""
    unclear = [label for label in board.ranked if board.standing(label) == "unclear"]
    if not unclear:
        return ""
    gap, best_score = board.behind_best(unclear[-1]), board.score(board.ranked[0])
    start = f"The data cannot tell whether {in_words(unclear)} {'is' if len(unclear) == 1 else 'are'} as good"
    if not (best_score > 0 and gap.high > 0):
        return f"{start}."
    furthest = "it" if len(unclear) == 1 else unclear[-1]
    seen, possible = gap.value / best_score, gap.high / best_score
    if possible >= 1 and not board.metric.lower_is_better:  # no score is below 0
        return f"{start}: {furthest} is {seen:.1%} worse here, and may be any amount worse."
    return f"{start}: {furthest} is {seen:.1%} worse here, and may be up to {possible:.1%} worse."
