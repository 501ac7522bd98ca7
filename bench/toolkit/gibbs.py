"""The kernels of bayes-mf. A row here is (bias, factors...), and has one spare column after them."""

import numpy as np

from bench.toolkit.kernel import kernel
from bench.toolkit.lanes import LANES, load, load_one, prefetch, root, splat, store, total
from bench.toolkit.rows import Rows

GATHERED = 128


@kernel(inline=True)
def _fetch_ahead(table: np.ndarray, rows: np.ndarray, n: int) -> None:
    row = rows[min(n + 16, len(rows) - 1)]
    prefetch(table, row, 0)
    prefetch(table, row, table.shape[1] - 1)


@kernel(inline=True)
def _add_gram(gathered: np.ndarray, count: int, gram: np.ndarray, keep: float) -> None:
    """gram = keep x gram + gathered' gathered, in the 8 x 8 tiles on and below the diagonal."""
    kept = splat(keep)
    for top in range(0, gram.shape[1], LANES):
        for left in range(0, top + 1, LANES):
            s0 = s1 = s2 = s3 = s4 = s5 = s6 = s7 = splat(0)
            for n in range(count):
                x = load(gathered, n, left)
                s0 += x * load_one(gathered, n, top)
                s1 += x * load_one(gathered, n, top + 1)
                s2 += x * load_one(gathered, n, top + 2)
                s3 += x * load_one(gathered, n, top + 3)
                s4 += x * load_one(gathered, n, top + 4)
                s5 += x * load_one(gathered, n, top + 5)
                s6 += x * load_one(gathered, n, top + 6)
                s7 += x * load_one(gathered, n, top + 7)
            at = top
            for sums in (s0, s1, s2, s3, s4, s5, s6, s7):
                store(gram, at, left, kept * load(gram, at, left) + sums)
                at += 1


@kernel(inline=True)
def _row_gram(
    rows: Rows, row: int, other: np.ndarray, trust: np.ndarray, size: int, gathered: np.ndarray, gram: np.ndarray
) -> None:
    """The Gram matrix of trust x (1, factors, rating - bias) over one row's ratings."""
    first, last = rows.starts[row], rows.starts[row + 1]
    for start in range(first, max(last, first + 1), GATHERED):
        count = min(GATHERED, last - start)
        for n in range(count):
            _fetch_ahead(other, rows.columns, start + n)
            column = rows.columns[start + n]
            weight = trust[column]
            for block in range(other.shape[1] // LANES):
                store(gathered, n, block * LANES, splat(weight) * load(other, column, block * LANES))
            gathered[n, 0] = weight
            gathered[n, size] = weight * (rows.values[start + n] - other[column, 0])
        _add_gram(gathered, count, gram, np.float32(start > first))


@kernel(inline=True)
def _cholesky(system: np.ndarray, size: int) -> None:
    """Factor eight systems at once, one in each lane, leaving reciprocals on the diagonal.

    Row `size` holds the right-hand sides, and comes out solved forwards.
    """
    for j in range(size):
        pivot = load(system, j, j * LANES)
        for k in range(j):
            pivot -= load(system, j, k * LANES) * load(system, j, k * LANES)
        inverse = splat(1) / root(root(pivot * pivot))  # rounding may take a tiny pivot below zero
        store(system, j, j * LANES, inverse)
        for i in range(j + 1, size + 1, 4):  # the table has three rows of padding
            a, b = load(system, i, j * LANES), load(system, i + 1, j * LANES)
            c, d = load(system, i + 2, j * LANES), load(system, i + 3, j * LANES)
            for k in range(j):
                x = load(system, j, k * LANES)
                a -= x * load(system, i, k * LANES)
                b -= x * load(system, i + 1, k * LANES)
                c -= x * load(system, i + 2, k * LANES)
                d -= x * load(system, i + 3, k * LANES)
            store(system, i, j * LANES, a * inverse)
            store(system, i + 1, j * LANES, b * inverse)
            store(system, i + 2, j * LANES, c * inverse)
            store(system, i + 3, j * LANES, d * inverse)


@kernel
def draw_rows(
    rows: Rows,
    other: np.ndarray,
    own_trust: np.ndarray,
    other_trust: np.ndarray,
    prior_means: np.ndarray,
    precisions: np.ndarray,
    noise: np.ndarray,
    overshoot: float,
    draws: np.ndarray,
    means: np.ndarray,
    first: int,
    last: int,
    gathered: np.ndarray,
    gram: np.ndarray,
    system: np.ndarray,
    solutions: np.ndarray,
) -> None:
    """Each row's Gaussian conditional: its mean, and a draw made from standard normal `noise`.

    A rating's precision is the square of (its row's trust x its column's trust). A draw lands across the mean from
    the last one, by the share `overshoot` (Adler, 1981): the distribution is the same, and is explored sooner.
    """
    size, fresh = len(precisions), (1 - overshoot**2) ** 0.5
    for batch in range(first, last, LANES):
        lanes = min(LANES, last - batch)
        for lane in range(lanes):
            row = batch + lane
            _row_gram(rows, row, other, other_trust, size, gathered, gram)
            weight = own_trust[row] * own_trust[row]
            for i in range(size + 1):
                for j in range(min(i + 1, size)):
                    system[i, np.uint64(j * LANES + lane)] = weight * gram[i, j]
            for j in range(size):
                system[j, j * LANES + lane] += precisions[j]
                system[size, j * LANES + lane] += precisions[j] * prior_means[row, j]
                solutions[1, j * LANES + lane] = fresh * noise[row, j]
        _cholesky(system, size)
        for j in range(size - 1, -1, -1):
            mean, jitter = load(system, size, j * LANES), load(solutions, 1, j * LANES)
            for i in range(j + 1, size):
                mean -= load(system, i, j * LANES) * load(solutions, 0, i * LANES)
                jitter -= load(system, i, j * LANES) * load(solutions, 1, i * LANES)
            store(solutions, 0, j * LANES, mean * load(system, j, j * LANES))
            store(solutions, 1, j * LANES, jitter * load(system, j, j * LANES))
        for lane in range(lanes):
            for j in range(size):
                centre = means[batch + lane, j] = solutions[0, j * LANES + lane]
                across = overshoot * (centre - draws[batch + lane, j])
                draws[batch + lane, j] = centre + across + solutions[1, j * LANES + lane]


@kernel
def squared_errors(rows: Rows, own: np.ndarray, other: np.ndarray, out: np.ndarray, first: int, last: int) -> None:
    for row in range(first, last):
        squares = 0.0
        for n in range(rows.starts[row], rows.starts[row + 1]):
            column, sums = rows.columns[n], splat(0)
            for block in range(own.shape[1] // LANES):
                sums += load(own, row, block * LANES) * load(other, column, block * LANES)
            a, b = own[row, 0], other[column, 0]
            miss = total(sums) - a * b + a + b - rows.values[n]
            squares += miss * miss
        out[row] = squares


@kernel
def draw_evidence(
    members: Rows,
    weights: np.ndarray,
    shares: np.ndarray,
    misses: np.ndarray,
    priors: np.ndarray,
    noise: np.ndarray,
    effects: np.ndarray,
) -> None:
    """One Gibbs pass over the regression of rows on the sets that they rated, or were rated by.

    Feature f adds shares[row] x effects[f] to each of its member rows, times the entry's weight if there are any.
    `misses` holds what is left unexplained, and is kept so. `priors` holds
    the precisions of the misses and of the effects, and a third row to work in.
    """
    blocks, rows = effects.shape[1] // LANES, members.columns
    for feature in range(len(effects)):
        first, last, mass = members.starts[feature], members.starts[feature + 1], splat(0)
        for block in range(blocks):
            store(priors, 2, block * LANES, splat(0))
        for n in range(first, last):
            _fetch_ahead(misses, rows, n)
            row, share = rows[n], splat(shares[rows[n]] * weights[n] if len(weights) else shares[rows[n]])
            mass += share * share
            for block in range(blocks):
                f = block * LANES
                store(priors, 2, f, load(priors, 2, f) + share * load(misses, row, f))
        for block in range(blocks):
            f = block * LANES
            precision = load(priors, 0, f) * mass + load(priors, 1, f)
            pull = load(priors, 0, f) * (load(priors, 2, f) + mass * load(effects, feature, f))
            new = pull / precision + load(noise, feature, f) / root(precision)
            store(priors, 2, f, new - load(effects, feature, f))
            store(effects, feature, f, new)
        for n in range(first, last):
            _fetch_ahead(misses, rows, n)
            row, share = rows[n], splat(shares[rows[n]] * weights[n] if len(weights) else shares[rows[n]])
            for block in range(blocks):
                f = block * LANES
                store(misses, row, f, load(misses, row, f) - share * load(priors, 2, f))
