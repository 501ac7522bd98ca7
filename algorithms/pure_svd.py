"""Truncated SVD for top-N lists (Cremonesi, Koren and Turrin, 2010)."""

from dataclasses import dataclass
from functools import cache
from typing import Annotated, Any, NamedTuple

from bench import Count, Range, Ratings
from bench.toolkit.projection import Spectrum
from bench.toolkit.ranking import Ladder, ProfileRanker, Scorer, Trial, climb
from bench.toolkit.subspace import affordable_ranks

Exponent = Annotated[float, Range(-1, 1)]
_NORMALISATIONS = [0.4, 0.25, 0.0]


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

    def scorer(self, train: Ratings) -> Scorer:
        if self.rank:
            return Spectrum.of(self.profiles, self.rank, self.normalisation or 0).scorer(self.popularity or 0)
        trial, ranks = self.trial(train), affordable_ranks(self.profiles)
        tried = []
        for normalisation in _NORMALISATIONS if self.normalisation is None else [self.normalisation]:
            tried.append(self._best_with(normalisation, trial, ranks))
            if tried[-1].settings["rank"] == ranks[-1]:  # less normalisation suits only data that wants few vectors
                break
        _, settings, start = max(tried, key=lambda found: found.score)
        self.record(**settings)
        return Spectrum.of(self.profiles, settings["rank"], settings["normalisation"], start).scorer(
            settings["popularity"]
        )

    def _best_with(self, normalisation: float, trial: Trial, ranks: list[int]) -> "_Found":
        spectrum = Spectrum.of(trial.likes, ranks[-1], normalisation)

        @cache
        def score(rank: int, popularity: float) -> float:
            return trial.score(spectrum.first(rank).scorer(popularity))

        ladders = {
            "rank": Ladder(ranks, ranks[len(ranks) * 2 // 3]),
            "popularity": Ladder([-0.2, 0, 0.2, 0.3, 0.4, 0.5, 0.6], 0.3 if normalisation else 0),
        }
        best = climb(score, ladders, vars(self))
        return _Found(score(**best), best | {"normalisation": normalisation}, spectrum)


class _Found(NamedTuple):
    score: float
    settings: dict[str, Any]
    spectrum: Spectrum
