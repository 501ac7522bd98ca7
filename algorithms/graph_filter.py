"""Item neighbours and an SVD as one filter on the graph of likes (after GF-CF, 2021, and ChebyCF, 2025)."""

from dataclasses import dataclass
from functools import cache, lru_cache, partial
from typing import Annotated, Any

import numpy as np
from scipy.sparse import csr_array

from bench import Count, NonNegative, Range, Ratings
from bench.toolkit.item_graph import GraphSettings, ItemGraph
from bench.toolkit.projection import OnShortlists, Spectrum
from bench.toolkit.ranking import Ladder, ProfileRanker, Scorer, Trial, climb
from bench.toolkit.subspace import affordable_ranks

Exponent = Annotated[float, Range(-2, 2)]
_CANDIDATES, _RANKS_TRIED = 200, 6
_NORMALISATION = 0.35
_LADDERS = {
    "weight": Ladder([0, 0.025, 0.05, 0.1, 0.2, 0.4, 0.8, 1.6, 3.2], 0.2),
    "sharpening": Ladder([0, 0.1, 0.2, 0.35, 0.5, 0.7, 1, 2], 0.35),
    "svd_popularity": Ladder([0, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6], 0.3),
    "boost": Ladder([-0.2, -0.1, 0, 0.1, 0.2, 0.3], 0),  # of the neighbours' popularity, once they have company
}


@dataclass
class GraphFilter(ProfileRanker):
    """ranking-knn plus pure-svd, which reaches further than any neighbour.

    The second part is x d^-p V (weight - sharpening x s^4) V' d^p, where p is `svd_popularity` and s are the singular
    values as shares of the first. Sharpening takes away what two steps through the graph explain.
    What is not typed is chosen on validation data. But with `k`, `popularity`, `rank` and `weight` typed, nothing is:
    it is then GF-CF, with a normalisation of 1/2, one popularity and no sharpening.
    """

    k: Count | None = None
    popularity: Exponent | None = None
    rarity: Exponent | None = None
    activity: Exponent | None = None
    rank: Count | None = None
    weight: NonNegative | None = None
    sharpening: NonNegative | None = None
    normalisation: Exponent | None = None
    svd_popularity: Exponent | None = None

    family = "hybrid"
    only_its_trial_is_random = True
    space = {
        "k": Range(20, 2000, log=True),
        "popularity": Range(0, 0.7),
        "activity": Range(0, 1.2),
        "rank": Range(8, 1024, log=True),
        "weight": Range(0, 0.8),
        "sharpening": Range(0, 1),
        "normalisation": Range(0.2, 0.5),
    }

    def choose(self, train: Ratings) -> dict[str, Any]:
        graph = GraphSettings.if_typed(self.chosen)
        if graph and self.rank and self.weight is not None:
            return {}
        trial = self.trial(train)
        return self._best_beside(graph or GraphSettings.chosen(trial, self.chosen), trial)

    def scorer(self, train: Ratings) -> Scorer:
        graph = GraphSettings.of(self.chosen)
        svd = self._chosen_or(rank=0, weight=0, sharpening=0, normalisation=0.5, svd_popularity=graph.popularity)
        spectrum = Spectrum.of(self.profiles, svd["rank"], svd["normalisation"])
        gains = _neighbours_scale(self.profiles, graph) * (svd["weight"] - svd["sharpening"] * spectrum.squares**2)
        return Filter(ItemGraph(self.profiles, graph), spectrum.scorer(svd["svd_popularity"], gains))

    def _chosen_or(self, **defaults: float) -> dict[str, Any]:
        return {name: usual if self.chosen[name] is None else self.chosen[name] for name, usual in defaults.items()}

    def _best_beside(self, graph: GraphSettings, trial: Trial) -> dict[str, Any]:
        """Given the neighbours' settings, the rest only has to reorder the best of their candidates."""
        neighbours = ItemGraph(trial.likes, graph)
        trial = trial.within_reach(lambda users: neighbours(trial.likes[users]))
        candidates = trial.lists(lambda users: neighbours(trial.likes[users]), _CANDIDATES)
        ranks = [self.rank] if self.rank else affordable_ranks(self.profiles)
        fixed = self._chosen_or(normalisation=_NORMALISATION)
        spectrum = Spectrum.of(trial.likes, ranks[-1], fixed["normalisation"])
        counts = spectrum.counts[candidates.items]

        @lru_cache(maxsize=1)
        def of_rank(rank: int) -> OnShortlists:
            return OnShortlists(spectrum.first(rank), trial.profiles, candidates.items)

        @cache
        def projected(rank: int, popularity: float, power: int) -> np.ndarray:
            return of_rank(rank).scores(popularity, spectrum.squares[:rank] ** power)

        def score(rank: int, weight: float, sharpening: float, svd_popularity: float, boost: float) -> float:
            second = weight * projected(rank, svd_popularity, 0) - sharpening * projected(rank, svd_popularity, 2)
            level = _neighbours_scale(trial.likes, graph._replace(popularity=graph.popularity + boost))
            return trial.reranked(candidates.items, candidates.scores * counts**boost + level * second)

        # A weight that suits one rank may be far off for the next, so each rank has a climb of its own.
        typed_settings = vars(self) | {"boost": None if self.popularity is None else 0}
        tried = [
            {"rank": rank} | climb(partial(score, rank), _LADDERS, typed_settings) for rank in ranks[-_RANKS_TRIED:]
        ]
        svd = max(tried, key=lambda settings: score(**settings))
        return graph._replace(popularity=round(graph.popularity + svd.pop("boost"), 6))._asdict() | svd | fixed


class Filter:
    """A scorer."""

    def __init__(self, neighbours: ItemGraph, projection: Scorer):
        self.neighbours, self.projection = neighbours, projection

    def __call__(self, profiles: csr_array) -> np.ndarray:
        return self.neighbours(profiles, onto=self.projection(profiles))


def _neighbours_scale(likes: csr_array, graph: GraphSettings) -> float:
    """The size of the neighbours' scores, against what it is where their two exponents are equal."""
    mean_count = max(1, likes.nnz) / max(1, len(np.flatnonzero(np.bincount(likes.indices))))
    return mean_count ** (graph.popularity - graph.rarity)
