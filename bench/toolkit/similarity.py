"""Normalisations and similarities, each defined once for both the Surprise and the fast filters.

A "row" is a user in a user-based filter and an item in an item-based one.
"""

from typing import Literal, NamedTuple, get_args

import numpy as np

from bench.core.ratings import Ratings
from bench.toolkit.biases import damped_mean
from bench.toolkit.kernel import kernel
from bench.toolkit.rows import Rows
from bench.toolkit.threads import each, spans

Similarity = Literal["euclidean", "msd", "cosine", "pearson", "full-cosine"]
SIMILARITIES = get_args(Similarity)
_EUCLIDEAN, _MSD, _COSINE, _PEARSON, _FULL_COSINE = range(5)
_SUMS = (2, 2, 4, 6, 4)  # how many running sums each similarity needs for a pair of rows


class Measure(NamedTuple):
    kind: int
    width: int  # the number of columns, to which the Euclidean distance is scaled up
    min_support: int = 1
    shrinkage: float = 0.0

    def scratch(self, rows: int) -> np.ndarray:
        return np.zeros((rows, _SUMS[self.kind]))


def moments(codes: np.ndarray, values: np.ndarray, counts: np.ndarray, overall: float) -> tuple[np.ndarray, ...]:
    """Each row's mean and standard deviation. A constant row takes the `overall` spread."""
    # Measured from one of the row's own ratings, a constant row has no rounding error to mistake for spread.
    anchors = np.zeros(len(counts))
    anchors[codes] = values
    means = anchors + damped_mean(codes, values - anchors[codes], counts)
    spreads = np.sqrt(damped_mean(codes, np.square(values - means[codes]), counts))
    return means, np.where(spreads > 0, spreads, overall)


def unit_rows(codes: np.ndarray, values: np.ndarray) -> np.ndarray:
    """The full cosine's norms cover whole rows and not just what two share, so they are divided out beforehand."""
    return values / np.maximum(np.sqrt(np.bincount(codes, values**2)), 1e-300)[codes]


@kernel(exact=True, inline=True)
def _add_column(kind: int, a: float, columns: Rows, column: int, sums: np.ndarray) -> None:
    others, values = columns.columns, columns.values
    first, last = np.uint64(columns.starts[column]), np.uint64(columns.starts[column + 1])
    if kind <= _MSD:
        for n in range(first, last):
            other, gap = others[n], a - values[n]
            sums[other, 0] += 1
            sums[other, 1] += gap * gap
    else:
        for n in range(first, last):
            other, b = others[n], values[n]
            sums[other, 0] += 1
            sums[other, 1] += a * b
            sums[other, 2] += a * a
            sums[other, 3] += b * b
            if kind == _PEARSON:
                sums[other, 4] += a
                sums[other, 5] += b


@kernel(exact=True, inline=True)
def _settle(measure: Measure, sums: np.ndarray, other: int, out: np.ndarray) -> None:
    """Turn one pair's sums over their co-rated columns into a similarity, and clear the sums."""
    n, ab = sums[other, 0], sums[other, 1]
    if n == 0:
        return
    sums[other, 0] = sums[other, 1] = 0
    if measure.kind == _EUCLIDEAN:
        similarity = 1 / (1 + np.sqrt(measure.width * ab / n))
    elif measure.kind == _MSD:
        similarity = 1 / (1 + ab / n)
    else:
        aa, bb = sums[other, 2], sums[other, 3]
        sums[other, 2] = sums[other, 3] = 0
        if measure.kind == _PEARSON:
            a, b = sums[other, 4], sums[other, 5]
            sums[other, 4] = sums[other, 5] = 0
            # What is left of a constant row after the subtraction is rounding error.
            varies = n * aa - a * a > 1e-12 * n * aa and n * bb - b * b > 1e-12 * n * bb
            ab, aa, bb = n * ab - a * b, (n * aa - a * a) * varies, n * bb - b * b
        elif measure.kind == _FULL_COSINE:
            aa = bb = 1.0  # see unit_rows
        similarity = ab / np.sqrt(aa * bb) if aa * bb > 0 else 0.0
    if measure.shrinkage > 0:
        similarity *= (n - 1) / (n - 1 + measure.shrinkage)
    out[other] = similarity if n >= measure.min_support else 0.0


@kernel(exact=True, inline=True)
def _entries(rows: Rows, row: int, columns: Rows) -> int:
    """How many entries lie in the columns that a row names."""
    entries = 0
    for n in range(rows.starts[row], rows.starts[row + 1]):
        column = np.int64(rows.columns[n])
        entries += columns.starts[column + 1] - columns.starts[column]
    return entries


@kernel(exact=True)
def _settle_entries(measure: Measure, rows: Rows, row: int, columns: Rows, sums: np.ndarray, out: np.ndarray) -> None:
    for n in range(rows.starts[row], rows.starts[row + 1]):
        column = np.int64(rows.columns[n])
        for m in range(columns.starts[column], columns.starts[column + 1]):
            _settle(measure, sums, columns.columns[m], out)


@kernel(exact=True)
def similarities(
    measure: Measure, rows: Rows, row: int, columns: Rows, asked: Rows, voters: Rows, sums: np.ndarray, out: np.ndarray
) -> None:
    """One row's similarity to, at least, the `voters` of the columns that it is `asked` about."""
    for n in range(rows.starts[row], rows.starts[row + 1]):
        _add_column(measure.kind, rows.values[n], columns, np.int64(rows.columns[n]), sums)
    for other in range(len(out)):
        out[other] = 0
    # Settle whichever is fewest: the rows that will vote, the rows that were met, or all rows.
    needed, met = _entries(asked, row, voters), _entries(rows, row, columns)
    if needed < min(met // 2, len(out)):
        _settle_entries(measure, asked, row, voters, sums, out)
        flat = sums.reshape(sums.size)
        for n in range(len(flat)):
            flat[n] = 0
    elif met < len(out):
        _settle_entries(measure, rows, row, columns, sums, out)
    else:
        for other in range(len(out)):
            _settle(measure, sums, np.uint32(other), out)


def all_similarities(ratings: Ratings, values: np.ndarray, similarity: str, of_items: bool, width: int) -> np.ndarray:
    """The whole matrix, as Surprise wants it."""
    rows, columns = Rows.of(ratings, values, of_items), Rows.of(ratings, values, not of_items)
    return some_similarities(Measure(SIMILARITIES.index(similarity), width), rows, columns, np.arange(len(rows.counts)))


def some_similarities(measure: Measure, rows: Rows, columns: Rows, chosen: np.ndarray) -> np.ndarray:
    """Of the chosen rows with all."""
    size = len(rows.counts)
    matrix = np.empty((len(chosen), size))

    def fill(span: tuple[int, int]) -> None:
        sums = measure.scratch(size)
        for place in range(*span):
            similarities(measure, rows, int(chosen[place]), columns, rows, columns, sums, matrix[place])

    each(fill, spans(rows.counts[chosen], grain=5e3))
    return matrix
