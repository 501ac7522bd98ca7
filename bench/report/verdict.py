"""A board's answer in sentences, which claim only what was shown."""

import numpy as np

from bench.metrics.statistics import LEVEL
from bench.report.leaderboard import heading, title
from bench.results.board import Board
from bench.results.families import winner
from bench.results.slices import best_among_known_users
from bench.results.timing import seconds_to_answer
from bench.results.windows import window_scores
from bench.splits.candidates import candidate_kind, candidates_in_words
from bench.splits.given import most_ratings_unscored
from bench.splits.posing import REPEATS

_ANSWERS = {
    "svd": "SVD beats neighbours here",
    "neighbours": "Neighbours beat SVD here",
    "level": "SVD and neighbours are level here",
    "unclear": "SVD and neighbours cannot be told apart here",
}
_MOST_NAMES = 4
# Where more of the test users than this share go unscored, the verdict says whom it is about.
_MANY_UNSCORED = 0.1
_FEW = 0.005  # a share that would show as 0%


def verdict(board: Board) -> str:
    if not board.finished:
        return f"On {title(board)}, no algorithm finished."
    if not board.ranked:
        return f"On {title(board)}, no algorithm has a score by {heading(board, board.metric)}."
    sentences = [_winner, windows_won, _families, _unclear_rows, _untried_seeds, _untuned_rows, _outside_rows]
    sentences += [_unscored_users, _newcomers, _repeats, _sampled, _ties]
    return " ".join(filter(None, (sentence(board) for sentence in sentences)))


def _winner(board: Board) -> str:
    best, *others = board.ranked
    metric, score = heading(board, board.metric), board.score(best)
    if not others:
        return f"On {title(board)}, the {metric} of {best} is {score:.{board.decimals()}f}."
    extreme, side = ("lowest", "below") if board.metric.lower_is_better else ("highest", "above")
    start = f"On {title(board)}, {best} has the {extreme} {metric}, {score:.{board.decimals()}f}"
    if rivals := [label for label in others if board.standing(label) != "worse"]:
        return f"{start}, but cannot be told from {_names(rivals)} at the 5% level."
    second = others[0]
    lead = board.behind_best(second).value
    share = lead / max(score, board.score(second))
    margin = f"{lead:.{board.decimals()}f} ({share:.1%})"
    return f"{start}, significantly {side} every other row; it leads {second} by {margin}."


def _families(board: Board) -> str:
    """The question that the harness exists for."""
    if not board.champions:
        return ""
    better, worse = board.champions
    gap, score = board.behind(worse, better), board.score(better)
    first, second = (_champion(board, label) for label in board.champions)
    places = board.decimals()
    size = f"{gap.value:.{places}f}"
    if score and np.isfinite(gap.low):
        share = gap.value / max(score, board.score(worse))
        size += f" ({share:.1%}; 95% interval {gap.low:.{places}f} to {gap.high:.{places}f})"
    if gap.low > 0 and gap.p >= LEVEL:
        size += ", which may be chance among so many pairs of rows"
    answer = _ANSWERS[winner(board)]
    return f"{answer}: {first} is ahead of {second} by {size}.{_weak_opponent(board)}"


def _champion(board: Board, label: str) -> str:
    kind = "SVD-family" if board.family(label) == "svd" else "neighbourhood"
    time = f"{seconds_to_answer(board, label):.3g} s" if label in board.timed else "not timed"
    return f"the best {kind} model ({label}, {time})"


def _weak_opponent(board: Board) -> str:
    loser = board.champions[1]
    if not (author := board.jobs[loser][0].recipe_of):
        return ""
    return f" But {loser} is only {author}'s recipe; --all has stronger models of its family."


def _unclear_rows(board: Board) -> str:
    """A row that cannot be told from the best has not thereby been shown to be as good."""
    unclear = [label for label in board.ranked if board.standing(label) == "unclear"]
    if not unclear:
        return ""
    gap, best_score = board.behind_best(unclear[-1]), board.score(board.ranked[0])
    start = f"The data cannot tell whether {_names(unclear)} {'is' if len(unclear) == 1 else 'are'} as good"
    if not (best_score > 0 and gap.high > 0):
        return f"{start}."
    furthest = "it" if len(unclear) == 1 else unclear[-1]
    seen, possible = gap.value / best_score, gap.high / best_score
    return f"{start}: {furthest} is {seen:.1%} worse here, and may be up to {possible:.1%} worse."


def _untried_seeds(board: Board) -> str:
    beaten = [label for label in board.ranked if board.standing(label) == "worse"]
    untried = [label for label in (board.ranked[0], *beaten) if board.has_unknown_luck(label)]
    if not (beaten and untried):
        return ""
    return f"Only one seed of {_names(untried)} was tried on each split; --seeds 3 would rule out its luck."


def _untuned_rows(board: Board) -> str:
    if not board.record.manifest.settings.tune:
        return ""
    untuned = [
        label
        for label in board.ranked
        if not any(job.tuned or job.outside or job.role != "model" for job in board.jobs[label])
    ]
    return f"Not tuned, for lack of a space to search: {', '.join(untuned)}." if untuned else ""


def _outside_rows(board: Board) -> str:
    outside = [label for label in board.ranked if label not in board.timed]
    return (
        f"Made outside, so not timed, and not checked for leaks or a lucky seed: {', '.join(outside)}."
        if outside
        else ""
    )


def _unscored_users(board: Board) -> str:
    splits = board.split_records
    scored = sum(split.scored_users for split in splits)
    tested = scored + sum(split.unscored_users for split in splits)
    if scored >= (1 - _MANY_UNSCORED) * tested:
        return ""
    least = most_ratings_unscored(board.protocol.given)
    return (
        f"This is only about users with more than {least} ratings, who are {scored / tested:.0%} of the test users "
        f"({tested - scored:,} went unscored); --split random --folds 5 scores everyone."
    )


def windows_won(board: Board) -> str:
    scores = window_scores(board)
    if len(scores) < 2 or len(board.ranked) < 2:
        return ""
    best, losses = board.ranked[0], board.metric.loss(scores)
    won = int((losses[best] < losses.drop(columns=best).min(axis=1)).sum())
    return f"{best} won {won} of the {len(scores)} windows."


def _newcomers(board: Board) -> str:
    new = sum(split.new_users or 0 for split in board.split_records)
    share = new / sum(split.scored_users for split in board.split_records)
    if share < _FEW:
        return ""
    words = f"{share:.0%} of the scored users had no training row"
    words += ", and got one shared list from every row" if board.metric.needs == "lists" else ""
    best = best_among_known_users(board)
    if best not in (None, board.ranked[0]):
        words += f"; among the others {best} has the best {heading(board, board.metric)}"
    return f"{words}. --known-users leaves them out."


def _repeats(board: Board) -> str:
    repeats = sum(split.tally.set_aside.get(REPEATS, 0) for split in board.split_records)
    if not repeats:
        return ""
    share = repeats / sum(split.tally.rows for split in board.split_records)
    flag = "--candidates all" if board.data.cuts else "--candidates all, with --top,"
    return f"Repeats, {share:.1%} of the hidden rows ({repeats:,}), were set aside; {flag} scores them too."


def _sampled(board: Board) -> str:
    if not candidate_kind(board.protocol.candidates)[0].takes_count:
        return ""
    words = candidates_in_words(board.protocol.candidates)
    return f"Lists were made from {words}, which can put methods in another order than the whole catalogue does."


def _ties(board: Board) -> str:
    tied = sum(split.tally.tied_users for split in board.split_records)
    if not tied:
        return ""
    share = tied / sum(split.tally.users for split in board.split_records)
    return (
        f"For {share:.0%} of the users ({tied:,}), the latest rows share a moment, and which were hidden was drawn "
        "at random; --ordered takes the file's order."
    )


def _names(labels: list[str]) -> str:
    if len(labels) > _MOST_NAMES:
        labels = [*labels[:_MOST_NAMES], f"{len(labels) - _MOST_NAMES} more"]
    *others, last = labels
    return f"{', '.join(others)} and {last}" if others else last
