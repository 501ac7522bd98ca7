"""The similarity-weighted mean of the k nearest neighbours' votes, with one row of similarities for each thread."""

import numpy as np

from bench.core.arrays import offsets, stable_order
from bench.toolkit.kernel import kernel
from bench.toolkit.rows import Rows
from bench.toolkit.similarity import Measure, similarities
from bench.toolkit.threads import each, spans


def weighted_votes(
    measure: Measure, rows: Rows, columns: Rows, votes: Rows, asked_rows: np.ndarray, asked_columns: np.ndarray, k: int
) -> np.ndarray:
    """For each asked cell, the vote of the k rows most like its own among those that vote in its column; or NaN.

    `rows` holds the values that are compared. `columns` holds the same by column, and `votes` the votes by column.
    """
    size = len(rows.counts)
    order = stable_order(asked_rows)
    asked = np.bincount(asked_rows, minlength=size)
    questions = Rows(offsets(asked), asked_columns[order], np.empty(len(order)))
    k = min(k, int(votes.counts.max()))

    def answer(span: tuple[int, int]) -> None:
        scratch = measure.scratch(size), np.empty(size), np.empty((2, k))
        _answer(measure, rows, columns, votes, questions, *span, *scratch)

    each(answer, spans((asked > 0) * rows.counts + asked, grain=1000))
    answers = np.empty(len(order))
    answers[order] = questions.values
    return answers


@kernel(exact=True, inline=True)
def _weighted_vote(votes: Rows, column: int, similarity: np.ndarray, best: np.ndarray) -> float:
    """`best` keeps the k largest similarities, falling, and their votes. Ties go to the lower code."""
    k = best.shape[1]
    voters = votes.columns
    found = 0
    floor = 0.0
    for n in range(np.uint64(votes.starts[column]), np.uint64(votes.starts[column + 1])):
        weight = similarity[voters[n]]
        if weight > floor:
            found = min(found + 1, k)
            at, one = np.uint64(found - 1), np.uint64(1)
            while at and best[0, at - one] < weight:
                best[0, at], best[1, at] = best[0, at - one], best[1, at - one]
                at -= one
            best[0, at], best[1, at] = weight, votes.values[n]
            floor = best[0, k - 1] if found == k else 0.0
    weights = weighted = 0.0
    for place in range(found):
        weights += best[0, place]
        weighted += best[0, place] * best[1, place]
    return weighted / weights if found else np.nan


@kernel(exact=True)
def _answer(
    measure: Measure,
    rows: Rows,
    columns: Rows,
    votes: Rows,
    questions: Rows,
    first: int,
    last: int,
    sums: np.ndarray,
    similarity: np.ndarray,
    best: np.ndarray,
) -> None:
    for row in range(first, last):
        if questions.starts[row] < questions.starts[row + 1]:
            similarities(measure, rows, row, columns, questions, votes, sums, similarity)
            for n in range(questions.starts[row], questions.starts[row + 1]):
                questions.values[n] = _weighted_vote(votes, np.int64(questions.columns[n]), similarity, best)
