"""Models whose prediction is a dot product of a user's row and an item's row."""

from typing import Self

import numpy as np

from bench.core.algorithm import Algorithm, LatentFactors
from bench.core.new_users import without_users
from bench.core.ratings import Ratings
from bench.toolkit.kernel import kernel
from bench.toolkit.lanes import LANES, load, splat, table, total
from bench.toolkit.rows import checked_codes
from bench.toolkit.threads import each

# A biased model's rows are (b_u, 1, p_u) and (1, b_i, q_i), so that one product holds every term.
USER_BIAS, ITEM_BIAS, FIRST_FACTOR = 0, 1, 2


@kernel(inline=True)
def dot(left: np.ndarray, row: int, right: np.ndarray, other: int) -> float:
    sums = splat(0)
    for f in range(left.shape[1] // LANES):
        sums += load(left, row, f * LANES) * load(right, other, f * LANES)
    return total(sums)


@kernel
def _products(left: np.ndarray, rows: np.ndarray, right: np.ndarray, others: np.ndarray, out: np.ndarray) -> None:
    for n in range(len(out)):
        out[n] = dot(left, rows[n], right, others[n])


def products(left: np.ndarray, rows: np.ndarray, right: np.ndarray, others: np.ndarray) -> np.ndarray:
    """left[rows[n]] . right[others[n]] for each n."""
    if len(rows) != len(others):
        raise ValueError("users and items must have the same length")
    rows, others, out = checked_codes(rows, len(left)), checked_codes(others, len(right)), np.empty(len(rows))
    size = max(64, 2**22 // left.shape[1])
    parts = [slice(start, start + size) for start in range(0, len(out), size)]
    each(lambda part: _products(left, rows[part], right, others[part], out[part]), parts)
    return out


def as_table(*blocks: np.ndarray) -> np.ndarray:
    """Columns and matrices side by side, padded for kernels."""
    joined = blocks[0] if len(blocks) == 1 and blocks[0].ndim == 2 else np.column_stack(blocks)
    padded = table(len(joined), max(1, joined.shape[1]))
    padded[:, : joined.shape[1]] = joined
    return padded


def biased_table(counts: np.ndarray, rank: int, one: int, noise: float, rng: np.random.Generator) -> np.ndarray:
    """Starting rows: 1 in column `one`, and factors of this standard deviation where there are ratings."""
    rows = table(len(counts), FIRST_FACTOR + rank)
    if noise:
        draws = rng.random((np.count_nonzero(counts), rows.shape[1]), np.float32)
        factors = slice(FIRST_FACTOR, FIRST_FACTOR + rank)
        rows[counts > 0, factors] = (draws[:, factors] - 0.5) * np.float32(noise * 12**0.5)
    rows[:, one] = 1
    return rows


class FactorModel(Algorithm):
    """Predicts centre + unit x (user_rows[u] . item_rows[i]), from tables that `fit` sets."""

    family = "svd"
    user_rows: np.ndarray
    item_rows: np.ndarray
    centre = 0.0
    unit = 1.0

    def standardised(self, ratings: Ratings) -> np.ndarray:
        return ((ratings.values - self.centre) / self.unit).astype(np.float32)

    def predict(self, users: np.ndarray, items: np.ndarray) -> np.ndarray:
        scores = products(self.user_rows, users, self.item_rows, items)
        if not np.isfinite(scores).all():
            raise FloatingPointError("the fit diverged")
        return self.centre + self.unit * scores

    def score_items(self, users: np.ndarray, n_items: int) -> np.ndarray:
        return self.user_rows[users] @ self.item_rows.T

    def with_users(self, rows: np.ndarray) -> Self:
        """For `for_new_users`: a copy with these starting rows in place of the users', ready for `fold_in`."""
        twin = without_users(self)
        twin.user_rows = rows
        return twin

    def biased_factors(self, rank: int) -> LatentFactors:
        """Of biased tables, in the unit of the ratings."""
        columns = slice(FIRST_FACTOR, FIRST_FACTOR + rank)
        return LatentFactors(self.unit * self.user_rows[:, columns], self.item_rows[:, columns])

    def item_vectors(self) -> np.ndarray:
        """The items' factors without their biases. By default the rows are taken for a biased table."""
        return self.item_rows[:, FIRST_FACTOR:]

    def item_similarities(self, items: np.ndarray, n_items: int) -> np.ndarray:
        return cosines(self.item_vectors(), items)


def cosines(vectors: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Of these rows with all. A short vector is mostly noise, so a part of the usual length is added to each."""
    squares = np.einsum("ij,ij->i", vectors, vectors)
    lengths = np.sqrt(squares + 0.25 * squares.mean() + 1e-30)
    return vectors[rows] / lengths[rows, None] @ vectors.T / lengths
