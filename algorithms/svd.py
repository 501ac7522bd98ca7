"""Truncated SVD of an imputed rating matrix: Topor's recipe, and the same idea done well."""

from dataclasses import dataclass
from typing import Annotated, Literal

import numpy as np

from bench import Count, LatentFactors, NonNegative, Range, Ratings
from bench.toolkit.biases import Biases, damped_mean
from bench.toolkit.cold import among_all
from bench.toolkit.factors import FIRST_FACTOR, FactorModel, as_table
from bench.toolkit.spectrum import Filled, is_cheap_in_full, leading_singular
from bench.toolkit.validation import Validation

_USUAL_ENERGY_RANK, _MAX_ENERGY_RANK = 32, 1024
_RANKS = (*range(13), 14, 16, 19, 22, 26, 30, 35, 42, 50, 64, 80, 100, 128, 160, 200)  # that validation tries


@dataclass
class EnergySVD(FactorModel):
    """Topor's SVD: fill the missing cells, and keep 90% of the energy.

    A missing cell is m + b_u + b_i, clipped, where each bias is a plain mean of (r - m). The rank is
    the fewest singular values whose squares reach `energy` of the total, unless `rank` is given.
    `published` follows his code, which divides each bias by its count again and keeps one value fewer.
    """

    energy: Annotated[float, Range(0, 1)] = 0.9
    fill: Literal["baseline", "mean", "zero"] = "baseline"
    rank: Count | None = None
    published: bool = False

    recipe_of = "Topor"
    recipe_variants = ("published",)
    deterministic = True
    space = {"rank": Range(1, 60, log=True)}

    def fit(self, train: Ratings) -> None:
        self.level = 0.0 if self.fill == "zero" else train.mean
        self.item_bias = self._bias(train.items, train, train.item_counts)
        # Only users and items with a rating are in the matrix.
        has_user, has_item = train.user_counts > 0, train.item_counts > 0
        levels, limits = self.level + self.user_bias(train)[has_user], self._limits(train)
        matrix = Filled(train.compact(), levels, self.item_bias[has_item], limits)
        self.singular_values, vectors = self._decompose(matrix)
        self.kept = min(self.rank or self._rank_by_energy(matrix), len(self.singular_values))
        vectors = np.ascontiguousarray(vectors[:, : self.kept])
        scores = matrix @ vectors
        # Any other is a row or a column of fills, which is projected.
        empty_row = np.clip(self.level + self.item_bias[has_item], *limits) @ vectors
        squares = self.singular_values[: self.kept] ** 2
        empty_column = np.clip(levels, *limits) @ scores / np.where(squares > 0, squares, np.inf)
        self.vectors = among_all(vectors, has_item)
        self.user_rows = as_table(among_all(scores, has_user, empty_row))
        self.item_rows = as_table(among_all(vectors, has_item, empty_column))
        self.record(rank=self.kept)

    def fold_in(self, given: Ratings) -> None:
        new = given.user_counts > 0
        self.user_rows[new] = as_table(self.filled(given) @ self.vectors)[new]

    def latent_factors(self) -> LatentFactors:
        kept = slice(self.kept)
        return LatentFactors(self.user_rows[:, kept], self.item_rows[:, kept], self.singular_values[kept])

    def item_vectors(self) -> np.ndarray:
        return self.vectors * self.singular_values[: self.kept]

    def memory(self, train: Ratings) -> float:
        """Without a typed rank it is a guess: zeros spread the energy over far more values than a baseline does."""
        shape = train.n_users, train.n_items
        rank = min(*shape, self.rank or (_MAX_ENERGY_RANK if self.fill == "zero" else _USUAL_ENERGY_RANK))
        gram_cells = min(shape) ** 2 if is_cheap_in_full(shape, rank) else 0
        return 32 * len(train) + 24 * (sum(shape) * rank + gram_cells)

    def user_bias(self, ratings: Ratings) -> np.ndarray:
        return self._bias(ratings.users, ratings, ratings.user_counts)

    def filled(self, ratings: Ratings) -> Filled:
        return Filled(ratings, self.level + self.user_bias(ratings), self.item_bias, self._limits(ratings))

    def _limits(self, ratings: Ratings) -> tuple[float, float]:
        return (0.0, 0.0) if self.fill == "zero" else ratings.scale

    def _bias(self, codes: np.ndarray, ratings: Ratings, counts: np.ndarray) -> np.ndarray:
        if self.fill != "baseline":
            return np.zeros(len(counts))
        bias = damped_mean(codes, ratings.values - self.level, counts)
        return bias / np.maximum(counts, 1) if self.published else bias

    def _decompose(self, matrix: Filled) -> tuple[np.ndarray, np.ndarray]:
        """Enough of the spectrum for the rank or the energy; all of it where that costs no more."""
        rank = self.rank or 1
        while not is_cheap_in_full(matrix.shape, rank):
            singular, vectors = leading_singular(matrix, rank)
            if self.rank or singular @ singular > self.energy * matrix.energy:
                return singular, vectors
            if rank >= _MAX_ENERGY_RANK:
                raise ValueError(f"{self.energy:.0%} of the energy needs a rank above {rank}; set rank")
            rank *= 4
        return leading_singular(matrix, min(matrix.shape))

    def _rank_by_energy(self, matrix: Filled) -> int:
        reached, wanted = np.cumsum(self.singular_values**2), self.energy * matrix.energy
        return max(1, int((reached <= wanted).sum())) if self.published else int((reached < wanted).sum()) + 1


@dataclass
class BaselineSVD(FactorModel):
    """A damped baseline plus a truncated SVD of its residuals, with the rank chosen on validation data.

    Imputing the baseline makes every missing residual zero, so the matrix to factor is sparse.
    """

    rank: Count | None = None
    max_rank: Count = 50
    damping: NonNegative = 3.0

    space = {"rank": Range(1, 60, log=True), "damping": Range(0.5, 50, log=True)}

    def fit(self, train: Ratings) -> None:
        rank = self.rank or self._best_rank(train.validation(self.seed))
        self._set_tables(train, self._factor(train, rank))
        self.record(rank=self.vectors.shape[1])

    def fold_in(self, given: Ratings) -> None:
        self.biases.fold_in(given)
        new = given.user_counts > 0
        self.user_rows[new] = self._user_table(given.matrix(self.biases.residuals(given)) @ self.vectors)[new]

    def latent_factors(self) -> LatentFactors:
        users, items, _ = self.biased_factors(self.vectors.shape[1])
        return LatentFactors(users, items, np.linalg.norm(users, axis=0))

    def _set_tables(self, ratings: Ratings, scores: np.ndarray) -> None:
        self.centre = ratings.mean
        self.user_rows = self._user_table(scores)
        self.item_rows = as_table(np.ones(ratings.n_items), self.biases.item, self.vectors)

    def _user_table(self, scores: np.ndarray) -> np.ndarray:
        return as_table(self.biases.user, np.ones(len(scores)), scores)

    def _factor(self, ratings: Ratings, rank: int) -> np.ndarray:
        """Fit the baseline and the item vectors, and return each user's coordinates."""
        self.biases = Biases.fit(ratings, self.damping, self.damping)
        residuals = ratings.compact().matrix(self.biases.residuals(ratings))
        vectors = leading_singular(residuals, rank)[1] if rank else np.empty((residuals.shape[1], 0))
        self.vectors = among_all(vectors, ratings.item_counts > 0)
        return among_all(residuals @ vectors, ratings.user_counts > 0)

    def _best_rank(self, validation: Validation) -> int:
        scores = self._factor(validation.train, self.max_rank)
        self._set_tables(validation.train, scores)
        items, ranks = self.item_rows.copy(), [rank for rank in _RANKS if rank < scores.shape[1]] + [scores.shape[1]]

        def loss(rank: int) -> float:
            self.item_rows = items * (np.arange(items.shape[1]) < FIRST_FACTOR + rank)
            return validation.loss(self)

        return min(ranks, key=loss)
