"""Item neighbours for top-N lists."""

from dataclasses import dataclass
from typing import Annotated, Any

from bench import Count, Range, Ratings
from bench.toolkit.item_graph import GraphSettings, ItemGraph
from bench.toolkit.ranking import ProfileRanker, Scorer

Exponent = Annotated[float, Range(-2, 2)]


@dataclass
class RankingKNN(ProfileRanker):
    """Item neighbours for lists: each of a user's items votes for the k that most often go with it.

    x d^-rarity (R'R) d^popularity, where d counts an item's likes and R is the likes over the roots of both counts.
    `activity` is the power of a user's count that their part in R'R is divided by. What is not typed is chosen on
    validation data; but with `k` and `popularity` typed, `rarity` follows the popularity and `activity` is 1.
    """

    k: Count | None = None
    popularity: Exponent | None = None
    rarity: Exponent | None = None
    activity: Exponent | None = None

    family = "neighbours"
    only_its_trial_is_random = True
    space = {
        "k": Range(20, 2000, log=True),
        "popularity": Range(0, 0.7),
        "rarity": Range(-0.4, 0.6),
        "activity": Range(0, 1.2),
    }

    def choose(self, train: Ratings) -> dict[str, Any]:
        if GraphSettings.if_typed(self.chosen):
            return {}
        return GraphSettings.chosen(self.trial(train), self.chosen)._asdict()

    def scorer(self, train: Ratings) -> Scorer:
        return ItemGraph(self.profiles, GraphSettings.of(self.chosen))
