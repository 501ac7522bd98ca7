"""The kernels of cross-mf. Users' and items' factors share one table, and `mixing` holds I + X."""

from typing import NamedTuple

import numpy as np

from bench.toolkit.factors import dot
from bench.toolkit.kernel import kernel
from bench.toolkit.lanes import LANES, load, load_one, root, splat, store, total

# Every scale is mapped onto MovieLens's, for which the model's constants were chosen.
LOW, HIGH = 0.5, 5.0


class Model(NamedTuple):
    factors: np.ndarray
    mixing: np.ndarray  # I + X
    mixing_t: np.ndarray
    squared: float  # the weight of the squared term
    sigmoid: bool


class Slopes(NamedTuple):
    """For each rating, or summed over them: the error times the prediction's derivative."""

    users: np.ndarray
    items: np.ndarray
    mixing: np.ndarray
    sums: np.ndarray  # the squared error, and the squared term's slope


@kernel(inline=True)
def _slope(model: Model, matrix: np.ndarray, own: int, other: int, out: np.ndarray, at: int) -> float:
    """out[at] = dz / d(own row), as `matrix` applies to the other row. Returns the sum of (u_f v_f)^2."""
    factors, squares = model.factors, splat(0)
    for block in range(factors.shape[1] // LANES):
        f = block * LANES
        a, b = load(factors, own, f), load(factors, other, f)
        squares += a * b * a * b
        slope = splat(2 * model.squared) * a * b * b
        for k in range(len(matrix)):
            slope += load_one(factors, other, k) * load(matrix, k, f)
        store(out, at, f, slope)
    return total(squares)


@kernel
def forward_backward(
    model: Model, users: np.ndarray, items: np.ndarray, values: np.ndarray, predictions: np.ndarray, slopes: Slopes
) -> None:
    factors, blocks = model.factors, model.factors.shape[1] // LANES
    errors = squared_slope = 0.0
    for n in range(len(users)):  # fetching the rows in a loop of their own lets the cache misses overlap
        predictions[n] = factors[users[n], 0] + factors[items[n], 0]
    for n in range(len(users)):
        user, item = users[n], items[n]
        squares = _slope(model, model.mixing_t, user, item, slopes.users, n)
        _slope(model, model.mixing, item, user, slopes.items, n)
        z = dot(factors, user, slopes.users, n) - model.squared * squares  # the slope counts that term twice
        prediction, gain = z, 1.0
        if model.sigmoid:
            share = 1 / (1 + np.exp(np.float32(-z)))
            prediction, gain = LOW + (HIGH - LOW) * share, (HIGH - LOW) * share * (1 - share)
        predictions[n] = prediction
        error = prediction - values[n]
        errors += error * error
        squared_slope += error * gain * squares
        pull = splat(error * gain)
        for block in range(blocks):
            f = block * LANES
            store(slopes.users, n, f, pull * load(slopes.users, n, f))
            store(slopes.items, n, f, pull * load(slopes.items, n, f))
            pulled = pull * load(factors, item, f)
            for k in range(len(slopes.mixing)):
                store(slopes.mixing, k, f, load(slopes.mixing, k, f) + load_one(factors, user, k) * pulled)
    slopes.sums[0], slopes.sums[1] = errors, squared_slope


@kernel
def gather_gradient(
    rows: np.ndarray,
    slopes: np.ndarray,
    weight: float,
    factors: np.ndarray,
    means: np.ndarray,
    pull: np.ndarray,
    first: int,
    last: int,
    gradient: np.ndarray,
) -> None:
    """Add weight x slope + pull x (factors - mean rating) to each of `rows` from `first` up to `last`."""
    for n in range(len(rows)):
        row = rows[n]
        if first <= row < last:
            for block in range(factors.shape[1] // LANES):
                f = block * LANES
                penalty = load(pull, 0, f) * (load(factors, row, f) - splat(means[row]))
                store(gradient, row, f, load(gradient, row, f) + splat(weight) * load(slopes, n, f) + penalty)


@kernel
def adam(
    values: np.ndarray, gradient: np.ndarray, mean: np.ndarray, square: np.ndarray, step: float, first: int, last: int
) -> None:
    """One step for every row, as in TensorFlow, whether or not the batch touched it. Clears the gradient."""
    # The tiny terms keep idle rows' moments from decaying into denormal numbers, which are slow.
    for row in range(first, last):
        for block in range(values.shape[1] // LANES):
            f = block * LANES
            g = load(gradient, row, f)
            m = splat(0.9) * load(mean, row, f) + splat(0.1) * g + splat(1e-30)
            v = splat(0.999) * load(square, row, f) + splat(0.001) * g * g + splat(1e-30)
            store(values, row, f, load(values, row, f) - splat(step) * m / (root(v) + splat(1e-8)))
            store(mean, row, f, m)
            store(square, row, f, v)
            store(gradient, row, f, splat(0))
