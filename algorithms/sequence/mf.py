"""A factor model for the next item."""

from dataclasses import dataclass
from functools import cache, partial
from typing import Annotated, Any, NamedTuple

import numpy as np
from scipy.sparse import csr_array

from bench import Count, LatentFactors, Range, Ratings
from bench.toolkit.factors import cosines
from bench.toolkit.ranking import ProfileRanker, Scorer, Trial
from bench.toolkit.reasons import strongest_voters

from .histories import Histories, beyond_the_next, check_order
from .network import Network, blocks_of, profiles_of
from .training import Design, Training

_PLAIN: dict[str, Any] = {"rank": 64, "hidden": 0, "dropout": 0.5}
_DEEP: dict[str, Any] = {"rank": 128, "hidden": 256, "dropout": 0.2}
_LONG_HISTORY, _LARGE_LOG = 20, 50_000  # events of the mean user and of all, from which the deep design is tried too
# Bounds on the work, in the unit of `Design.cost`. The first is for each design.
_SEARCH_BUDGET, _FIT_BUDGET = 0.9e12, 3.2e12
_FIRST_LOOK, _GROWTH, _PATIENCE, _MOST_EPOCHS = 2, 1.4, 2, 24
_FAR_SIGHT = 3  # where a user's next weeks are asked for, lasting tastes count and what shares a basket does not
_COOLING = 4 / 3  # a fit that cools needs this many times the epochs to go as far
_BEYOND_THE_SEARCH = 4  # times its epochs, where its budget ended it while the score still rose


@dataclass
class SequenceMF(ProfileRanker):
    """A factor model for the next item: a user's vector is made from the vectors of their latest items.

    softmax(q_i . p + b_i), where p = normalised(m A + relu(m W) V). m is four means of the history's normalised q,
    decayed by 0, 0.6, 0.9 and 0.99 for each step back, and W has `hidden` columns. It learns by a sampled softmax to
    tell each event from a history that ends, on average, `ahead` events short of it.
    What is not typed is chosen on validation data, within a budget of work; typed `epochs` have no budget.
    """

    rank: Count | None = None
    hidden: Annotated[int, Range(0)] | None = None
    dropout: Annotated[float, Range(0, 0.9)] | None = None
    ahead: Annotated[float, Range(0, 1e6)] | None = None
    epochs: Annotated[float, Range(0.001)] | None = None
    step: Annotated[float, Range(1e-6, 0.1)] = 0.003

    family = "svd"
    needs_order = True
    space = {"rank": [32, 64, 128], "dropout": Range(0, 0.7), "step": Range(0.001, 0.01, log=True)}

    def choose(self, train: Ratings) -> dict[str, Any]:
        check_order(train, "sequence-mf")
        self._searched: Network | None = None
        trial = cache(partial(self.trial, train))  # with all typed, none is drawn
        ahead = round(_FAR_SIGHT * beyond_the_next(trial())) if self.ahead is None else self.ahead
        designs = [self._design(usual, ahead) for usual in self._shapes(train)]
        design, epochs = designs[0], self.epochs
        if len(designs) > 1 or epochs is None:
            found = max((_try(one, trial(), self.seed) for one in designs), key=lambda found: found.score)
            design, self._searched = found.design, found.network
            epochs = epochs or _rounded(min(found.epochs, _affordable_epochs(design, train, _FIT_BUDGET)))
        settings = design._asdict() | {"epochs": epochs}
        return {name: value for name, value in settings.items() if self.chosen[name] is None}

    def scorer(self, train: Ratings) -> Scorer:
        self._searched = None
        self.network = self._trained(train, self.chosen["epochs"])
        return self.network

    def trial_scorer(self, rest: Ratings) -> Scorer:
        epochs = min(self.chosen["epochs"], _affordable_epochs(self._chosen_design, rest, _SEARCH_BUDGET))
        return self._searched or self._trained(rest, epochs)

    def profiles_of(self, ratings: Ratings) -> csr_array:
        return profiles_of(Histories.of(ratings, self.least_hit))

    def item_similarities(self, items: np.ndarray, n_items: int) -> np.ndarray:
        return cosines(self.network.vectors, items)

    def own_reasons(self, profiles: csr_array, items: np.ndarray) -> np.ndarray:
        """The network is not linear, so this is the item that is most alike, allowing for its weight in the history."""
        first, *others = blocks_of(profiles)
        return strongest_voters(sum(others, first), items, partial(cosines, self.network.vectors))

    def latent_factors(self) -> LatentFactors:
        """Their product, plus the item's bias, is what the softmax is taken of."""
        rank = self.network.rank
        return LatentFactors(self.network.user_vectors(self.profiles)[:, :rank], self.network.vectors[:, :rank])

    def memory(self, train: Ratings) -> float:
        return 80 * train.n_events + 20 * train.n_items * (self.rank or _DEEP["rank"])

    def _shapes(self, train: Ratings) -> list[dict[str, Any]]:
        if self.hidden is not None:
            return [_DEEP if self.hidden else _PLAIN]
        may_be_deep = _mean_length(train) >= _LONG_HISTORY and train.n_events >= _LARGE_LOG
        return [_PLAIN, _DEEP] if may_be_deep else [_PLAIN]

    def _design(self, usual: dict[str, Any], ahead: float) -> Design:
        typed = {name: self.chosen[name] for name in usual if self.chosen[name] is not None}
        return Design(**usual | typed, ahead=ahead, step=self.step)

    @property
    def _chosen_design(self) -> Design:
        return Design(*(self.chosen[name] for name in Design._fields))

    def _trained(self, train: Ratings, epochs: float) -> Network:
        training = Training.on(train, self._chosen_design, self.seed)
        training.run_until(epochs, cools=True)
        return training.network


class _Found(NamedTuple):
    score: float
    design: Design
    epochs: float  # for a fit that cools
    network: Network


def _try(design: Design, trial: Trial, seed: int) -> _Found:
    """Train at a steady step, and look at the score after ever longer stretches until it stops rising."""
    training = Training.on(trial.rest, design, seed)
    profiles = profiles_of(training.histories)
    most = min(_MOST_EPOCHS, _affordable_epochs(design, trial.rest, _SEARCH_BUDGET))
    looks = [most]
    while looks[0] / _GROWTH >= min(_FIRST_LOOK, most / 2):
        looks.insert(0, looks[0] / _GROWTH)
    scores = []
    for epochs in looks:
        training.run_until(epochs)
        scores.append(trial.score_users(lambda users: training.network(profiles[users])))
        if len(scores) - np.argmax(scores) > _PATIENCE:
            break
    epochs = looks[np.argmax(scores)]
    was_cut_short = epochs == most < _MOST_EPOCHS
    return _Found(max(scores), design, epochs * (_BEYOND_THE_SEARCH if was_cut_short else _COOLING), training.network)


def _mean_length(ratings: Ratings) -> float:
    return ratings.n_events / max(1, int(np.count_nonzero(ratings.user_counts)))


def _affordable_epochs(design: Design, ratings: Ratings, budget: float) -> float:
    examples = ratings.n_events if ratings.question.has_repeats else len(ratings)
    return budget / (design.cost(ratings.n_items, _mean_length(ratings)) * max(1, examples))


def _rounded(epochs: float) -> float:
    """So that the figure that is shown, if typed, gives the same fit."""
    return float(f"{epochs:.2g}")
