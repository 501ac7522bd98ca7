"""Square sparse matrices, such as products, of which only each row's largest entries are kept."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from bench.core.arrays import offsets
from bench.toolkit.kernel import kernel
from bench.toolkit.rows import Rows
from bench.toolkit.sparse import add_row_product
from bench.toolkit.threads import each, spans

# Positive floats are in the order of their bits, so the leading bits make a histogram with 16 bins for each doubling.
_BIN_SHIFT = 19
_BINS = 2 ** (31 - _BIN_SHIFT)


class Scratch(NamedTuple):
    sums: np.ndarray
    bits: np.ndarray  # the same memory
    met: np.ndarray  # the columns that have a sum
    histogram: np.ndarray
    doubtful: np.ndarray  # the entries in the bin that the k-th largest lies in


def pruned_product(left: Rows, right: Rows, k: int) -> Rows:
    """The k largest entries off the diagonal in each row of the square left @ right. All values must be positive."""
    work = np.diff(offsets(right.counts[left.columns])[left.starts])
    return pruned_rows(_fill, (left, right, work), work, k)


def pruned_rows(fill: Callable[..., None], problem: Any, work: np.ndarray, k: int) -> Rows:
    """The k largest entries in each row of a square matrix, whose rows are sums of at most `work` positive terms.

    The kernel `fill(problem, out, counts, first, last, scratch)` adds up each of its rows in `scratch.sums`, lists the
    columns in `scratch.met`, and sets the row's count to what `keep_largest` returns.
    """
    size = len(work)
    room = offsets(np.minimum(work, min(k, size)))
    out = Rows(room, np.empty(room[-1], np.uint32), np.empty(room[-1], np.float32))
    counts = np.zeros(size, np.int64)

    def fill_span(span: tuple[int, int]) -> None:
        sums = np.zeros(size, np.float32)
        scratch = (
            sums,
            sums.view(np.uint32),
            np.empty(size + 1, np.uint32),
            np.zeros(_BINS, np.int32),
            np.empty(size, np.uint64),
        )
        fill(problem, out, counts, *span, Scratch(*scratch))

    each(fill_span, spans(work + 100, grain=1e6))
    _close_gaps(out, counts)
    return Rows(offsets(counts), out.columns[: counts.sum()], out.values[: counts.sum()])


@kernel
def _fill(
    problem: tuple[Rows, Rows, np.ndarray], out: Rows, counts: np.ndarray, first: int, last: int, scratch: Scratch
) -> None:
    left, right, work = problem
    sums, met = scratch.sums, scratch.met
    for row in range(first, last):
        count = 0
        if work[row] > 2 * len(sums):
            add_row_product(left, row, right, sums)
            sums[row] = 0
            for column in range(len(sums)):
                met[count] = column
                count += sums[column] > 0
        else:
            sums[row] = 1  # so that it is never met
            count = _add_and_note(left, row, right, sums, met)
            sums[row] = 0
        counts[row] = keep_largest(count, out, row, scratch)


@kernel(inline=True)
def _add_and_note(left: Rows, row: int, right: Rows, sums: np.ndarray, met: np.ndarray) -> int:
    count = np.uint64(0)
    for n in range(left.starts[row], left.starts[row + 1]):
        weight, source = left.values[n], np.int64(left.columns[n])
        for m in range(np.uint64(right.starts[source]), np.uint64(right.starts[source + 1])):
            column = met[count] = right.columns[m]
            before = sums[column]
            count += np.uint64(before == 0)
            sums[column] = before + weight * right.values[m]
    return int(np.int64(count))


@kernel(inline=True)
def keep_largest(count: int, out: Rows, row: int, scratch: Scratch) -> int:
    """Move them from the sums, which are left at zero. Returns how many there are."""
    sums, bits, met, histogram, doubtful = scratch
    at, k = out.starts[row], min(count, out.starts[row + 1] - out.starts[row])
    edge = _bin_of_kth(count, k, scratch) if k < count else -1
    doubts = 0
    for n in range(count):
        column = met[n]
        place = np.int64(bits[column] >> _BIN_SHIFT)
        if place >= edge:
            if place > edge:
                out.columns[at], out.values[at] = column, sums[column]
                at += 1
            else:
                doubtful[doubts] = np.uint64(bits[column]) << np.uint64(32) | np.uint64(column)
                doubts += 1
        bits[column] = 0
    wanted = out.starts[row] + k - at
    _largest_first(doubtful, doubts, wanted)
    for n in range(wanted):
        column = np.uint32(doubtful[n] & np.uint64(2**32 - 1))
        bits[column] = doubtful[n] >> np.uint64(32)
        out.columns[at + n], out.values[at + n] = column, sums[column]
        bits[column] = 0
    return k


@kernel(inline=True)
def _bin_of_kth(count: int, k: int, scratch: Scratch) -> int:
    bits, met, histogram = scratch.bits, scratch.met, scratch.histogram
    lowest, highest = np.uint32(_BINS), np.uint32(0)
    for n in range(count):
        place = np.uint32(bits[met[n]] >> _BIN_SHIFT)
        histogram[place] += 1
        lowest, highest = min(lowest, place), max(highest, place)
    edge, above = np.int64(highest), 0
    while above + histogram[edge] < k:
        above += histogram[edge]
        edge -= 1
    for emptied in range(lowest, highest + 1):
        histogram[emptied] = 0
    return int(edge)


@kernel(inline=True)
def _largest_first(keys: np.ndarray, count: int, wanted: int) -> None:
    """Hoare's selection."""
    low, high = 0, count - 1
    while low < high and 0 < wanted < count:
        pivot, a, b = keys[wanted - 1], low, high
        while a <= b:
            while keys[a] > pivot:
                a += 1
            while keys[b] < pivot:
                b -= 1
            if a <= b:
                keys[a], keys[b] = keys[b], keys[a]
                a, b = a + 1, b - 1
        if b < wanted - 1:
            low = a
        if a > wanted - 1:
            high = b


@kernel
def _close_gaps(rows: Rows, counts: np.ndarray) -> None:
    at = 0
    for row in range(len(counts)):
        for n in range(rows.starts[row], rows.starts[row] + counts[row]):
            rows.columns[at], rows.values[at] = rows.columns[n], rows.values[n]
            at += 1
