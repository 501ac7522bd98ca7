"""Adam for a table of which each batch touches few rows.

TensorFlow's Adam moves every row at every step, since an idle row still has momentum. That drift is a
geometric series, so here a row is left alone until it is next needed, and then catches up at once.
"""

from typing import NamedTuple

import numpy as np

from bench.toolkit.kernel import kernel
from bench.toolkit.lanes import LANES, load, prefetch, root, splat, store, table

_BETA_1, _BETA_2, _EPSILON = 0.9, 0.999, 1e-8
_FADE = _BETA_1 / _BETA_2**0.5  # of an idle row's step
_LONGEST_DRIFT = 200  # steps, after which nothing is left of it


class Adam(NamedTuple):
    values: np.ndarray
    moments: np.ndarray  # each row's first moment, then its second
    settled: np.ndarray  # the step that each row is up to date with
    sizes: np.ndarray  # each step's size, corrected for the moments' bias
    drifts: np.ndarray  # the sum of all later steps' sizes, faded
    decays: np.ndarray  # beta 1, beta 2 and the fade, to the power of each idle time
    plain: bool  # no moments: plain gradient descent

    @classmethod
    def of(cls, values: np.ndarray, step: float, steps: int, plain: bool) -> "Adam":
        t = np.arange(1, steps + _LONGEST_DRIFT + 1)
        sizes = np.append(0, step * (np.ones(len(t)) if plain else np.sqrt(1 - _BETA_2**t) / (1 - _BETA_1**t)))
        drifts = np.correlate(sizes[1:], _FADE ** np.arange(1, _LONGEST_DRIFT + 1), "valid")
        decays = np.array([_BETA_1, _BETA_2, _FADE]) ** np.arange(steps + 1)[:, None]
        decays[decays < 1e-12] = 0  # denormal numbers are slow
        moments, settled = table(len(values), 2 * values.shape[1]), np.zeros(len(values), np.int32)
        return cls(values, moments, settled, sizes, drifts, decays, plain)


class Gradient(NamedTuple):
    """A row's gradient is the sum of weight x slopes[n] + pull x (row - means[row]) over the n in its chain."""

    heads: np.ndarray  # each row's first n, or -1
    links: np.ndarray  # the n after each n, or -1
    slopes: np.ndarray
    weight: float
    pull: np.ndarray
    means: np.ndarray


@kernel
def chain(rows: np.ndarray, offset: int, heads: np.ndarray, links: np.ndarray, distinct: np.ndarray) -> int:
    """Link the batch's entries by row, list the distinct rows, and return how many there are."""
    count = 0
    for n in range(len(rows)):
        links[offset + n], heads[rows[n]], distinct[count] = heads[rows[n]], offset + n, rows[n]
        count += links[offset + n] < 0
    return count


@kernel(inline=True)
def _fetch_ahead(adam: Adam, rows: np.ndarray, place: int) -> None:
    row = rows[min(place + 12, len(rows) - 1)]
    prefetch(adam.values, row, 0)
    prefetch(adam.moments, row, 0)
    prefetch(adam.moments, row, adam.values.shape[1])


@kernel
def catch_up(adam: Adam, rows: np.ndarray, step: int) -> None:
    values, moments, settled, _, drifts, decays, _ = adam
    width = values.shape[1]
    for place, row in enumerate(rows):
        _fetch_ahead(adam, rows, place)
        idle = step - settled[row]
        drift = splat(drifts[settled[row]] - decays[idle, 2] * drifts[step])
        settled[row] = step
        for block in range(width // LANES):
            f = block * LANES
            m, v = load(moments, row, f), load(moments, row, width + f)
            store(values, row, f, load(values, row, f) - drift * m / (root(v) + splat(_EPSILON)))
            store(moments, row, f, splat(decays[idle, 0]) * m)
            store(moments, row, width + f, splat(decays[idle, 1]) * v)


@kernel
def descend(adam: Adam, rows: np.ndarray, step: int, gradient: Gradient) -> None:
    """Take this step for rows that have caught up with the last one, and clear their chains."""
    values, moments, settled, sizes, _, _, plain = adam
    heads, links, slopes, weight, pull, means = gradient
    width = values.shape[1]
    for place, row in enumerate(rows):
        _fetch_ahead(adam, rows, place)
        head, heads[row], settled[row] = heads[row], -1, step
        for block in range(width // LANES):
            f, g, n = block * LANES, splat(0), head
            penalty = load(pull, 0, f) * (load(values, row, f) - splat(means[row]))
            while n >= 0:
                g += splat(weight) * load(slopes, n, f) + penalty
                n = links[n]
            if not plain:
                m = splat(_BETA_1) * load(moments, row, f) + splat(1 - _BETA_1) * g
                v = splat(_BETA_2) * load(moments, row, width + f) + splat(1 - _BETA_2) * g * g
                store(moments, row, f, m)
                store(moments, row, width + f, v)
                g = m / (root(v) + splat(_EPSILON))
            store(values, row, f, load(values, row, f) - splat(sizes[step]) * g)
