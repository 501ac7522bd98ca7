"""Products of sparse float32 matrices, on the job's threads. SciPy's own use one."""

import numpy as np
from scipy.sparse import csr_array

from bench.toolkit.kernel import kernel
from bench.toolkit.lanes import LANES, load, splat, store, table
from bench.toolkit.rows import Rows
from bench.toolkit.threads import each, spans

_STRIP = 8 * LANES  # columns whose sums stay in registers


def rows_of(matrix: csr_array) -> Rows:
    return Rows(matrix.indptr.astype(np.int64), matrix.indices.astype(np.uint32), matrix.data.astype(np.float32))


def scaled(matrix: csr_array, rows: np.ndarray | None = None, columns: np.ndarray | None = None) -> csr_array:
    """diag(rows) matrix diag(columns)"""
    values = matrix.data if columns is None else matrix.data * columns[matrix.indices]
    values = values if rows is None else values * np.repeat(rows, np.diff(matrix.indptr))
    return csr_array((values.astype(np.float32), matrix.indices, matrix.indptr), shape=matrix.shape)


def times_dense(left: Rows, right: np.ndarray) -> np.ndarray:
    """left @ right"""
    width = right.shape[1]
    if width % LANES or right.dtype != np.float32 or not right.flags.c_contiguous:
        padded = table(*right.shape)
        padded[:, :width] = right
        right = padded
    out = np.empty((len(left.counts), right.shape[1]), np.float32)
    each(lambda span: _times_dense(left, right, out, *span), spans((left.counts + 1) * right.shape[1], grain=2e6))
    return out[:, :width]


@kernel
def _times_dense(left: Rows, right: np.ndarray, out: np.ndarray, first: int, last: int) -> None:
    """A strip of columns at a time, so that the part of `right` in use stays in the cache."""
    whole = right.shape[1] // _STRIP * _STRIP
    for f in range(0, whole, _STRIP):
        for row in range(first, last):
            s0 = s1 = s2 = s3 = s4 = s5 = s6 = s7 = splat(0)
            for n in range(left.starts[row], left.starts[row + 1]):
                weight, source = splat(left.values[n]), left.columns[n]
                s0 += weight * load(right, source, f)
                s1 += weight * load(right, source, f + LANES)
                s2 += weight * load(right, source, f + 2 * LANES)
                s3 += weight * load(right, source, f + 3 * LANES)
                s4 += weight * load(right, source, f + 4 * LANES)
                s5 += weight * load(right, source, f + 5 * LANES)
                s6 += weight * load(right, source, f + 6 * LANES)
                s7 += weight * load(right, source, f + 7 * LANES)
            at = f
            for sums in (s0, s1, s2, s3, s4, s5, s6, s7):
                store(out, row, at, sums)
                at += LANES
    for row in range(first, last):
        for f in range(whole, right.shape[1], LANES):
            sums = splat(0)
            for n in range(left.starts[row], left.starts[row + 1]):
                sums += splat(left.values[n]) * load(right, left.columns[n], f)
            store(out, row, f, sums)


def times_sparse(left: Rows, right: Rows, start: np.ndarray) -> np.ndarray:
    """start + left @ right, as a dense matrix. `start` is one row for all, or a matrix, which is then added to."""
    count = len(left.counts)
    out = start if start.ndim == 2 else np.empty((count, len(start)), np.float32)
    first_row = np.empty(0, np.float32) if start.ndim == 2 else start.astype(np.float32, copy=False)
    costs = out.shape[1] / 8 + left.counts * len(right.columns) / max(1, len(right.starts) - 1)
    each(lambda span: _times_sparse(left, right, first_row, out, *span), spans(costs, grain=1e5))
    return out


@kernel
def _times_sparse(left: Rows, right: Rows, first_row: np.ndarray, out: np.ndarray, first: int, last: int) -> None:
    for row in range(first, last):
        sums = out[row]
        for column in range(len(first_row)):
            sums[column] = first_row[column]
        add_row_product(left, row, right, sums)


@kernel(inline=True)
def add_row_product(left: Rows, row: int, right: Rows, sums: np.ndarray) -> None:
    for n in range(left.starts[row], left.starts[row + 1]):
        weight, source = left.values[n], np.int64(left.columns[n])
        for m in range(np.uint64(right.starts[source]), np.uint64(right.starts[source + 1])):
            sums[right.columns[m]] += weight * right.values[m]


def gram(matrix: csr_array) -> np.ndarray:
    """matrix' matrix, dense."""
    return times_sparse(rows_of(matrix.T.tocsr()), rows_of(matrix), np.zeros(matrix.shape[1], np.float32))
