"""A ridge regression for each row of a factor table, by conjugate gradients: one half of a sweep of ALS."""

import numpy as np

from bench.toolkit.factors import FIRST_FACTOR, dot
from bench.toolkit.kernel import kernel
from bench.toolkit.lanes import LANES, load, splat, store, table, total
from bench.toolkit.rows import Rows
from bench.toolkit.threads import each, spans

# Rows of a thread's scratch table.
_FREE, _PENALTY, _RESIDUAL, _DIRECTION, _IMAGE = range(5)


class Ridge:
    """Moves each row x of `own` toward the least sum of (r - x . other[column])^2 over its ratings, plus penalties.

    Its `rank` factors pay `penalties[row]` times their squares, and its column `bias` pays `bias_penalty`.
    The other columns, and rows without ratings, stay as they are.
    """

    def __init__(
        self,
        rows: Rows,
        own: np.ndarray,
        other: np.ndarray,
        rank: int,
        penalties: np.ndarray,
        bias: int,
        bias_penalty: float,
    ):
        self.problem = rows, own, other, penalties.astype(np.float32), bias, float(bias_penalty)
        self.tasks = []
        for first, last in spans((rows.counts + 8) * own.shape[1], grain=2e6):
            scratch = table(5, own.shape[1])
            scratch[_FREE, bias] = 1
            scratch[_FREE, FIRST_FACTOR : FIRST_FACTOR + rank] = 1
            self.tasks.append((first, last, scratch))

    def improve(self, steps: int) -> None:
        """With rank + 1 steps the solution is exact."""
        each(lambda task: _conjugate_gradients(*self.problem, steps, *task), self.tasks)


@kernel(inline=True)
def _gradient(
    rows: Rows, row: int, weight: float, vectors: np.ndarray, at: int, other: np.ndarray, scratch: np.ndarray
) -> None:
    """scratch[_IMAGE] = penalty x + sum of (x . q - weight r) q over a row's ratings, for x = vectors[at]."""
    blocks = other.shape[1] // LANES
    last = rows.starts[row + 1] - 1
    columns, values = rows.columns, rows.values
    for block in range(blocks):
        f = block * LANES
        store(scratch, _IMAGE, f, load(scratch, _PENALTY, f) * load(vectors, at, f))
    # Four ratings at a time hide the latency of each sum; past the end, the last one counts zero times.
    for n in range(rows.starts[row], last + 1, 4):
        n1, n2, n3 = min(n + 1, last), min(n + 2, last), min(n + 3, last)
        a, b, c, d = columns[n], columns[n1], columns[n2], columns[n3]
        sa = sb = sc = sd = splat(0)
        for block in range(blocks):
            f = block * LANES
            x = load(vectors, at, f)
            sa += x * load(other, a, f)
            sb += x * load(other, b, f)
            sc += x * load(other, c, f)
            sd += x * load(other, d, f)
        sa = splat(total(sa) - weight * values[n])
        sb = splat((total(sb) - weight * values[n1]) * np.float32(n1 > n))
        sc = splat((total(sc) - weight * values[n2]) * np.float32(n2 > n1))
        sd = splat((total(sd) - weight * values[n3]) * np.float32(n3 > n2))
        for block in range(blocks):
            f = block * LANES
            part = sa * load(other, a, f) + sb * load(other, b, f) + sc * load(other, c, f)
            store(scratch, _IMAGE, f, load(scratch, _IMAGE, f) + part + sd * load(other, d, f))
    for block in range(blocks):
        f = block * LANES
        store(scratch, _IMAGE, f, load(scratch, _IMAGE, f) * load(scratch, _FREE, f))


@kernel(inline=True)
def _combine(target: np.ndarray, at: int, keep: float, scale: float, scratch: np.ndarray, source: int) -> None:
    """target[at] = keep x target[at] + scale x scratch[source]"""
    for block in range(target.shape[1] // LANES):
        f = block * LANES
        store(target, at, f, splat(keep) * load(target, at, f) + splat(scale) * load(scratch, source, f))


@kernel
def _conjugate_gradients(
    rows: Rows,
    own: np.ndarray,
    other: np.ndarray,
    penalties: np.ndarray,
    bias: int,
    bias_penalty: float,
    steps: int,
    first: int,
    last: int,
    scratch: np.ndarray,
) -> None:
    residual, direction, image = np.int64(_RESIDUAL), np.int64(_DIRECTION), np.int64(_IMAGE)
    for row in range(first, last):
        if rows.starts[row] == rows.starts[row + 1]:
            continue
        _combine(scratch, np.int64(_PENALTY), 0.0, np.float64(penalties[row]), scratch, np.int64(_FREE))
        scratch[_PENALTY, bias] = bias_penalty
        _gradient(rows, row, np.float32(1), own, row, other, scratch)
        _combine(scratch, residual, 0.0, -1.0, scratch, image)
        previous = np.inf
        for _ in range(steps):
            norm = dot(scratch, residual, scratch, residual)
            if norm < 1e-10:
                break
            _combine(scratch, direction, norm / previous, 1.0, scratch, residual)
            _gradient(rows, row, np.float32(0), scratch, direction, other, scratch)
            length = norm / (dot(scratch, direction, scratch, image) + 1e-30)
            _combine(own, row, 1.0, length, scratch, direction)
            _combine(scratch, residual, 1.0, -length, scratch, image)
            previous = norm
