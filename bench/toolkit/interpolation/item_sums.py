"""Sums of products between the columns of a sparse matrix that has two values in each cell.

Columns are numbered from the fullest down. Sums among the first ones are kept in a triangular table, and a sum with
any later column, which has few entries, is worked out when it is needed. So memory is bounded on any catalogue.
"""

from typing import NamedTuple

import numpy as np

from bench.toolkit.kernel import kernel
from bench.toolkit.rows import Rows
from bench.toolkit.threads import each, spans

CHANNELS = 2
BYTES_PER_PAIR = 4 * CHANNELS


class Gram(NamedTuple):
    rows: Rows  # values are entries x CHANNELS, and each row's columns rise
    columns: Rows
    tabled: int  # how many columns are in the table
    table: np.ndarray  # pair (a, b) with b <= a is at a (a + 1) / 2 + b

    @classmethod
    def of(cls, rows: Rows, n_columns: int, tabled: int) -> "Gram":
        columns = rows.transposed(n_columns)
        gram = cls(rows, columns, tabled, np.zeros((tabled * (tabled + 1) // 2, CHANNELS), np.float32))
        costs = columns.counts[:tabled] * np.sqrt(1 + np.arange(tabled))
        each(lambda span: _fill_table(gram, *span), spans(costs, grain=1e5))
        return gram


def tabled_columns(row_counts: np.ndarray, n_columns: int, most_bytes: float) -> int:
    """A table with many more cells than there are products would be mostly zeros."""
    products = np.square(row_counts, dtype=float).sum()
    return min(n_columns, int(np.sqrt(2 * min(products, most_bytes / BYTES_PER_PAIR))))


@kernel
def _fill_table(gram: Gram, first: int, last: int) -> None:
    rows, columns = gram.rows, gram.columns
    for a in range(first, last):
        sums = gram.table[a * (a + 1) // 2 :]
        for n in range(columns.starts[a], columns.starts[a + 1]):
            row = np.int64(columns.columns[n])
            x, y = columns.values[n, 0], columns.values[n, 1]
            m = np.uint64(rows.starts[row])
            while True:  # the row holds column a, so this ends there
                b = rows.columns[m]
                sums[b, 0] += x * rows.values[m, 0]
                sums[b, 1] += y * rows.values[m, 1]
                if b == a:
                    break
                m += np.uint64(1)


@kernel(inline=True)
def sums_with(gram: Gram, a: int, others: np.ndarray, places: np.ndarray, out: np.ndarray) -> int:
    """Put column a's sums with those of the rising `others` that are at most a in `out`, and return how many.

    `places` gives each column's place among the others, or -1.
    """
    count = 0
    if a < gram.tabled:
        sums = gram.table[a * (a + 1) // 2 :]
        while count < len(others) and others[count] <= a:
            out[0, count] = sums[others[count], 0]
            out[1, count] = sums[others[count], 1]
            count += 1
        return count
    while count < len(others) and others[count] <= a:
        out[0, count] = out[1, count] = 0
        count += 1
    rows, columns = gram.rows, gram.columns
    for n in range(columns.starts[a], columns.starts[a + 1]):
        row = np.int64(columns.columns[n])
        for m in range(rows.starts[row], rows.starts[row + 1]):
            place = places[rows.columns[m]]
            if 0 <= place < count:
                out[0, place] += columns.values[n, 0] * rows.values[m, 0]
                out[1, place] += columns.values[n, 1] * rows.values[m, 1]
    return count
