"""The forward and backward pass of cross-mf. Users' and items' factors share one table."""

from typing import NamedTuple

import numpy as np

from bench.toolkit.factors import dot
from bench.toolkit.kernel import kernel
from bench.toolkit.lanes import LANES, load, splat, store, total

# Every scale is mapped onto MovieLens's, for which the model's constants were chosen.
LOW, HIGH = 0.5, 5.0


class Model(NamedTuple):
    factors: np.ndarray
    mixing: np.ndarray  # I + X, padded like the factors
    squared: float  # the weight of the squared term
    sigmoid: bool


class Pass(NamedTuple):
    """A slope is the sum over the ratings of error x d prediction / d parameter."""

    predictions: np.ndarray
    squared_error: float
    mixing_slope: np.ndarray
    squared_slope: float


def run_pass(
    model: Model, users: np.ndarray, items: np.ndarray, values: np.ndarray, du: np.ndarray, dv: np.ndarray
) -> Pass:
    """Predict the ratings, and leave each one's slopes for its user's and its item's row in `du` and `dv`."""
    u, v = model.factors.take(users, axis=0), model.factors.take(items, axis=0)
    np.matmul(v, model.mixing.T, out=du)
    np.matmul(u, model.mixing, out=dv)
    predictions = np.empty(len(values), np.float32)
    squared_error, squared_slope = _finish(u, v, du, dv, values, model.squared, model.sigmoid, predictions)
    return Pass(predictions, squared_error, u.T @ v, squared_slope)


@kernel
def _finish(
    u: np.ndarray,
    v: np.ndarray,
    du: np.ndarray,
    dv: np.ndarray,
    values: np.ndarray,
    squared: float,
    sigmoid: bool,
    predictions: np.ndarray,
) -> tuple[float, float]:
    """Add the squared term and the sigmoid, and scale du, dv and u by error x d prediction / dz."""
    squared_error = squared_slope = 0.0
    for n in range(len(values)):
        squares = splat(0)
        for block in range(u.shape[1] // LANES):
            product = load(u, n, block * LANES) * load(v, n, block * LANES)
            squares += product * product
        z = dot(u, n, du, n) + squared * total(squares)
        prediction, gain = z, 1.0
        if sigmoid:
            share = 1 / (1 + np.exp(np.float32(-z)))
            prediction, gain = LOW + (HIGH - LOW) * share, (HIGH - LOW) * share * (1 - share)
        predictions[n], error = prediction, prediction - values[n]
        squared_error += error * error
        squared_slope += error * gain * total(squares)
        pull = splat(error * gain)
        for block in range(u.shape[1] // LANES):
            f = block * LANES
            a, b = load(u, n, f), load(v, n, f)
            both = splat(2 * squared) * a * b
            store(du, n, f, pull * (load(du, n, f) + both * b))
            store(dv, n, f, pull * (load(dv, n, f) + both * a))
            store(u, n, f, pull * a)
    return squared_error, squared_slope
