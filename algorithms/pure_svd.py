"""Truncated SVD for top-N lists (Cremonesi, Koren and Turrin, 2010)."""

from dataclasses import dataclass
from functools import cache
from typing import Annotated, Any, NamedTuple

import numpy as np

from bench import Count, LatentFactors, Range, Ratings
from bench.toolkit.projection import OnShortlists, Projection, Spectrum
from bench.toolkit.ranking import ProfileRanker, Scorer
from bench.toolkit.subspace import affordable_ranks
from bench.toolkit.trial import Ladder, Trial, climb

Exponent = Annotated[float, Range(-1, 1)]
_NORMALISATIONS = [0.4, 0.25, 0.0]
_REACH = 5  # times the length of a list: how far another popularity is taken to move an item


@dataclass
class PureSVD(ProfileRanker):
    """SVD for lists: a user's row is projected on the leading singular vectors of all the likes.

    x d^-p V V' d^p, where d counts an item's likes and p is `popularity`. V is from the likes divided by the power
    `normalisation` of both counts; 0 is the plain method. What is not typed is chosen on validation data; but with
    `rank` typed, the other two are 0.
    """

    rank: Count | None = None
    normalisation: Exponent | None = None
    popularity: Exponent | None = None

    family = "svd"
    only_its_trial_is_random = True
    space = {"rank": Range(4, 512, log=True), "normalisation": Range(0, 0.5), "popularity": Range(0, 0.6)}

    def choose(self, train: Ratings) -> dict[str, Any]:
        if self.rank:
            return {}
        trial, ranks = self.trial(train), affordable_ranks(self.profiles)
        first, *others = _NORMALISATIONS if self.normalisation is None else [self.normalisation]
        best = last = self._best_with(first, trial, ranks)
        for normalisation in others:
            if last.settings["rank"] == ranks[-1]:  # less normalisation suits only data that wants few vectors
                break
            last = self._best_with(normalisation, trial, ranks)
            if last.score > best.score:
                best = last
        return best.settings

    def scorer(self, train: Ratings) -> Scorer:
        spectrum = Spectrum.of(self.profiles, self.chosen["rank"], self.chosen["normalisation"] or 0)
        self.singular_values = spectrum.largest * np.sqrt(spectrum.squares)
        return spectrum.scorer(self.chosen["popularity"] or 0)

    def latent_factors(self) -> LatentFactors:
        """x d^-p V and d^p V. The singular values are those of the normalised likes."""
        assert isinstance(self.scores_of, Projection)
        items = self.scores_of.outward
        return LatentFactors(self.profiles @ self.scores_of.inward[:, : items.shape[1]], items, self.singular_values)

    def _best_with(self, normalisation: float, trial: Trial, ranks: list[int]) -> "_Found":
        spectrum = Spectrum.of(trial.likes, ranks[-1], normalisation)
        usual = self.popularity if self.popularity is not None else 0.3 if normalisation else 0

        @cache
        def shortlists(rank: int) -> tuple[np.ndarray, OnShortlists]:
            scorer = spectrum.first(rank).scorer(usual)
            items = trial.lists(lambda users: scorer(trial.likes[users]), _REACH * trial.validation.truth.top).items
            return items, OnShortlists(spectrum.first(rank), trial.profiles, items)

        @cache
        def score(rank: int, popularity: float) -> float:
            items, projected = shortlists(rank)
            return trial.reranked(items, projected.scores(popularity))

        ladders = {
            "rank": Ladder(ranks, ranks[len(ranks) * 2 // 3]),
            "popularity": Ladder([-0.2, 0, 0.2, 0.3, 0.4, 0.5, 0.6], usual),
        }
        best = climb(score, ladders, vars(self), standard_errors=0)
        return _Found(score(**best), best | {"normalisation": normalisation})


class _Found(NamedTuple):
    score: float
    settings: dict[str, Any]
