"""For each row: predict its asked columns from its known ones, as K[asked, known] (K[known, known] + noise)^-1 y.

K[a, b] = constant + the sum over the two channels of scale[a] x (a Gram sum, less the row's own part) x scale[b].
"""

from typing import NamedTuple

import numpy as np

from bench.core.arrays import offsets
from bench.toolkit.interpolation.item_sums import CHANNELS, Gram, sums_with
from bench.toolkit.kernel import kernel
from bench.toolkit.lanes import LANES, load, splat, store, table, total
from bench.toolkit.rows import Rows

_MOST_STEPS = 200
_TOLERANCE = 1e-7  # of the squared residual, as a share of the squared right-hand side

_RIGHT, _SOLUTION, _RESIDUAL, _DIRECTION, _IMAGE = range(5)
_BY_SOLUTION, _BY_ERRORS, _BY_ADJOINT = CHANNELS, 2 * CHANNELS, 3 * CHANNELS


class _Scratch(NamedTuple):
    matrix: np.ndarray  # one system, as a single row
    work: np.ndarray  # rows _RIGHT to _IMAGE
    scaled: np.ndarray  # a row for each channel's scales, and more from _BY_SOLUTION, _BY_ERRORS and _BY_ADJOINT on


class Weighting(NamedTuple):
    """The terms of K, or the slopes of a loss by their logarithms."""

    known_scales: np.ndarray  # known entries x CHANNELS
    asked_scales: np.ndarray
    noise: np.ndarray  # for each known entry
    constant: np.ndarray  # one number


class Systems(NamedTuple):
    """A few rows' sums, gathered once so that they can be solved under many weightings."""

    known: Rows  # the values are y
    asked: Rows  # the values are for predictions
    starts: np.ndarray  # of each row's block in `sums`
    sums: np.ndarray  # CHANNELS x cells; a block is (known, then asked) x (known, padded to whole lanes)
    weights: np.ndarray  # the last solution, and the last adjoint, for each known entry

    @classmethod
    def gather(cls, gram: Gram, known: Rows, asked: Rows, known_own: np.ndarray, asked_own: np.ndarray) -> "Systems":
        """Each row's columns must rise. The `own` arrays have each entry's values in the Gram sums, or zeros."""
        starts = offsets(block_cells(known.counts, asked.counts))
        sums = table(CHANNELS, max(1, starts[-1]))
        systems = cls(known, asked, starts, sums, np.zeros((2, len(known.columns)), np.float32))
        places = np.full((2, len(gram.columns.starts)), -1, np.int32)
        longest = max(known.counts.max(), asked.counts.max(), 1)
        _gather(gram, systems, known_own, asked_own, places, table(CHANNELS, longest))
        return systems

    def predict(self, weighting: Weighting) -> np.ndarray:
        _solve(self, weighting, self._scratch(), np.empty(0), weighting)
        return self.asked.values

    def slopes(self, weighting: Weighting, targets: np.ndarray) -> tuple[np.ndarray, Weighting]:
        """The predictions, and the slopes of half their squared error."""
        slopes = Weighting(*map(np.zeros_like, weighting))
        _solve(self, weighting, self._scratch(), targets, slopes)
        return self.asked.values, slopes

    def _scratch(self) -> _Scratch:
        longest = max(1, self.known.counts.max())
        return _Scratch(table(longest, longest).reshape(1, -1), table(5, longest), table(4 * CHANNELS, longest))


def block_cells(known: np.ndarray, asked: np.ndarray) -> np.ndarray:
    return (known + asked) * (-(-known // LANES) * LANES)


@kernel
def copy_shared_entries(source: Rows, rows: np.ndarray, asked: Rows, out: np.ndarray) -> None:
    """For each asked entry that its row of the source has too, put the source's values in `out`."""
    for system, row in enumerate(rows):
        n, last = source.starts[row], source.starts[row + 1]
        for t in range(asked.starts[system], asked.starts[system + 1]):
            while n < last and source.columns[n] < asked.columns[t]:
                n += 1
            if n < last and source.columns[n] == asked.columns[t]:
                out[t, 0], out[t, 1] = source.values[n, 0], source.values[n, 1]


@kernel
def _gather(
    gram: Gram, systems: Systems, known_own: np.ndarray, asked_own: np.ndarray, places: np.ndarray, line: np.ndarray
) -> None:
    sums = systems.sums
    for row in range(len(systems.starts) - 1):
        first, last = systems.known.starts[row], systems.known.starts[row + 1]
        known, own = systems.known.columns[first:last], known_own[first:last]
        first, last = systems.asked.starts[row], systems.asked.starts[row + 1]
        asked, own_asked = systems.asked.columns[first:last], asked_own[first:last]
        start, width = systems.starts[row], -(-len(known) // LANES) * LANES
        below = start + len(known) * width
        _mark(known, places[0], True)
        _mark(asked, places[1], True)
        for a in range(len(known)):
            for b in range(sums_with(gram, np.int64(known[a]), known, places[0], line)):
                for channel in range(CHANNELS):
                    others = line[channel, b] - own[a, channel] * own[b, channel]
                    sums[channel, np.uint64(start + a * width + b)] = others
                    sums[channel, np.uint64(start + b * width + a)] = others
            for t in range(sums_with(gram, np.int64(known[a]), asked, places[1], line)):
                for channel in range(CHANNELS):
                    others = line[channel, t] - own_asked[t, channel] * own[a, channel]
                    sums[channel, np.uint64(below + t * width + a)] = others
        for t in range(len(asked)):
            for b in range(sums_with(gram, np.int64(asked[t]), known, places[0], line)):
                for channel in range(CHANNELS):
                    others = line[channel, b] - own_asked[t, channel] * own[b, channel]
                    sums[channel, np.uint64(below + t * width + b)] = others
        _mark(known, places[0], False)
        _mark(asked, places[1], False)


@kernel(inline=True)
def _mark(columns: np.ndarray, places: np.ndarray, present: bool) -> None:
    for place in range(len(columns)):
        places[columns[place]] = place if present else -1


@kernel(inline=True)
def _dot(left: np.ndarray, row: int, start: int, right: np.ndarray, other: int, width: int) -> float:
    """left[row, start : start + width] . right[other, :width]"""
    even = odd = splat(0)
    for f in range(0, width - LANES, 2 * LANES):
        even += load(left, row, start + f) * load(right, other, f)
        odd += load(left, row, start + f + LANES) * load(right, other, f + LANES)
    if width % (2 * LANES):
        even += load(left, row, start + width - LANES) * load(right, other, width - LANES)
    return total(even + odd)


@kernel
def _conjugate_gradients(matrix: np.ndarray, size: int, width: int, work: np.ndarray) -> None:
    """Improve work[_SOLUTION] until the matrix takes it to work[_RIGHT]."""
    for a in range(size):
        work[_RESIDUAL, a] = work[_RIGHT, a] - _dot(matrix, 0, a * width, work, _SOLUTION, width)
        work[_DIRECTION, a] = work[_RESIDUAL, a]
    enough = _TOLERANCE * _dot(work, _RIGHT, 0, work, _RIGHT, width) + 1e-20
    norm = _dot(work, _RESIDUAL, 0, work, _RESIDUAL, width)
    for _ in range(_MOST_STEPS):
        if norm <= enough:
            break
        for a in range(size):
            work[_IMAGE, a] = _dot(matrix, 0, a * width, work, _DIRECTION, width)
        length = norm / _dot(work, _DIRECTION, 0, work, _IMAGE, width)
        for a in range(size):
            work[_SOLUTION, a] += length * work[_DIRECTION, a]
            work[_RESIDUAL, a] -= length * work[_IMAGE, a]
        previous, norm = norm, _dot(work, _RESIDUAL, 0, work, _RESIDUAL, width)
        for a in range(size):
            work[_DIRECTION, a] = work[_RESIDUAL, a] + norm / previous * work[_DIRECTION, a]


class _Block(NamedTuple):
    """Where one row's system lies."""

    first: int  # of its known entries
    size: int
    first_asked: int
    last_asked: int
    start: int  # in the sums
    width: int


@kernel
def _solve(systems: Systems, weighting: Weighting, scratch: _Scratch, targets: np.ndarray, slopes: Weighting) -> None:
    """Without targets, the slopes are left alone."""
    known, asked = systems.known.starts, systems.asked.starts
    for row in range(len(systems.starts) - 1):
        size = known[row + 1] - known[row]
        block = _Block(known[row], size, asked[row], asked[row + 1], systems.starts[row], -(-size // LANES) * LANES)
        _set_up(systems, weighting, block, scratch)
        _conjugate_gradients(scratch.matrix, size, block.width, scratch.work)
        weight_sum = _answer(systems, weighting, block, scratch)
        if len(targets):
            error_sum = _slopes_of_asked(systems, weighting, block, scratch, targets, slopes)
            _conjugate_gradients(scratch.matrix, size, block.width, scratch.work)
            adjoint_sum = _slopes_of_known(systems, weighting, block, scratch, slopes)
            slopes.constant[0] += weighting.constant[0] * weight_sum * (error_sum - adjoint_sum)


@kernel(inline=True)
def _set_up(systems: Systems, weighting: Weighting, block: _Block, scratch: _Scratch) -> None:
    """K[known, known] + noise, with y on the right and the last solution to start from."""
    matrix, work, scaled = scratch
    first, size, width = block.first, block.size, block.width
    for a in range(size, width):
        for line in range(len(work)):
            work[line, a] = 0
        for line in range(len(scaled)):
            scaled[line, a] = 0
    for a in range(size):
        for channel in range(CHANNELS):
            scaled[channel, a] = weighting.known_scales[first + a, channel]
        work[_RIGHT, a] = systems.known.values[first + a]
        work[_SOLUTION, a] = systems.weights[0, first + a]
    for a in range(size):
        for f in range(0, width, LANES):
            at = block.start + a * width + f
            one = splat(scaled[0, a]) * load(systems.sums, 0, at) * load(scaled, 0, f)
            two = splat(scaled[1, a]) * load(systems.sums, 1, at) * load(scaled, 1, f)
            store(matrix, 0, a * width + f, one + two + splat(weighting.constant[0]))
        matrix[0, a * width + a] += weighting.noise[first + a]


@kernel(inline=True)
def _answer(systems: Systems, weighting: Weighting, block: _Block, scratch: _Scratch) -> float:
    """Keep the solution, and predict from it. Returns its sum."""
    _, work, scaled = scratch
    weight_sum = 0.0
    for a in range(block.size):
        weight = systems.weights[0, block.first + a] = work[_SOLUTION, a]
        weight_sum += weight
        for channel in range(CHANNELS):
            scaled[_BY_SOLUTION + channel, a] = scaled[channel, a] * weight
    for t in range(block.first_asked, block.last_asked):
        prediction = weighting.constant[0] * weight_sum
        for channel in range(CHANNELS):
            prediction += _channel_part(systems, weighting, block, scaled, t, channel)
        systems.asked.values[t] = prediction
    return weight_sum


@kernel(inline=True)
def _asked_start(block: _Block, t: int) -> int:
    return block.start + (block.size + t - block.first_asked) * block.width


@kernel(inline=True)
def _channel_part(
    systems: Systems, weighting: Weighting, block: _Block, scaled: np.ndarray, t: int, channel: int
) -> float:
    sums = _dot(systems.sums, channel, _asked_start(block, t), scaled, _BY_SOLUTION + channel, block.width)
    return weighting.asked_scales[t, channel] * sums


@kernel(inline=True)
def _slopes_of_asked(
    systems: Systems, weighting: Weighting, block: _Block, scratch: _Scratch, targets: np.ndarray, slopes: Weighting
) -> float:
    """Also sets up the adjoint system, which has K[known, asked] x errors on the right. Returns the errors' sum."""
    _, work, scaled = scratch
    for a in range(block.size):
        for channel in range(CHANNELS):
            scaled[_BY_ERRORS + channel, a] = 0
    error_sum = 0.0
    for t in range(block.first_asked, block.last_asked):
        error = systems.asked.values[t] - targets[t]
        error_sum += error
        at = _asked_start(block, t)
        for channel in range(CHANNELS):
            slopes.asked_scales[t, channel] = error * _channel_part(systems, weighting, block, scaled, t, channel)
            pull, line = splat(error * weighting.asked_scales[t, channel]), _BY_ERRORS + channel
            for f in range(0, block.width, LANES):
                store(scaled, line, f, load(scaled, line, f) + pull * load(systems.sums, channel, at + f))
    for a in range(block.size):
        work[_RIGHT, a] = weighting.constant[0] * error_sum
        for channel in range(CHANNELS):
            work[_RIGHT, a] += scaled[channel, a] * scaled[_BY_ERRORS + channel, a]
        work[_SOLUTION, a] = systems.weights[1, block.first + a]
    return error_sum


@kernel(inline=True)
def _slopes_of_known(
    systems: Systems, weighting: Weighting, block: _Block, scratch: _Scratch, slopes: Weighting
) -> float:
    """From the solution and the adjoint. Returns the adjoint's sum."""
    _, work, scaled = scratch
    first, adjoint_sum = block.first, 0.0
    for a in range(block.size):
        adjoint = systems.weights[1, first + a] = work[_SOLUTION, a]
        adjoint_sum += adjoint
        slopes.noise[first + a] = -adjoint * systems.weights[0, first + a] * weighting.noise[first + a]
        for channel in range(CHANNELS):
            slopes.known_scales[first + a, channel] = (
                scaled[_BY_SOLUTION + channel, a] * scaled[_BY_ERRORS + channel, a]
            )
            scaled[_BY_ADJOINT + channel, a] = scaled[channel, a] * adjoint
    for a in range(block.size):
        at = block.start + a * block.width
        for channel in range(CHANNELS):
            by_solution, by_adjoint = _BY_SOLUTION + channel, _BY_ADJOINT + channel
            one = scaled[by_adjoint, a] * _dot(systems.sums, channel, at, scaled, by_solution, block.width)
            two = scaled[by_solution, a] * _dot(systems.sums, channel, at, scaled, by_adjoint, block.width)
            slopes.known_scales[first + a, channel] -= one + two
    return adjoint_sum
