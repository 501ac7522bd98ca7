"""How many of a user's good hidden items their list holds. Every user who has one counts once."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from bench.core.pairs import NO_ITEM, pair_keys
from bench.metrics.metric import Metric, Truth, UserSums


@dataclass(frozen=True)
class Hits:
    found: np.ndarray  # scored users x top: whether that place of the list is a hit
    wanted: np.ndarray  # each user's number of good hidden items

    @classmethod
    def of(cls, truth: Truth, lists: np.ndarray) -> "Hits":
        is_good = truth.values >= truth.good
        n_items = max(int(truth.items.max()), int(lists.max(initial=0))) + 1
        good = pair_keys(truth.user_rows[is_good], truth.items[is_good], n_items)
        listed = np.arange(len(lists))[:, None] * n_items + lists
        nearest = np.append(good, -1)[np.searchsorted(good, listed)]
        return cls((nearest == listed) & (lists != NO_ITEM), truth.sum_by_user(is_good).astype(np.int64))

    def per_user(self, scores: np.ndarray, out_of: np.ndarray | float = 1) -> UserSums:
        has_wanted = self.wanted > 0
        totals = np.divide(scores, out_of, out=np.zeros(len(scores)), where=has_wanted)
        return UserSums(totals, has_wanted.astype(np.int64))


def _precision(truth: Truth, lists: np.ndarray) -> UserSums:
    hits = Hits.of(truth, lists)
    return hits.per_user(hits.found.sum(axis=1), out_of=truth.top)


def _recall(truth: Truth, lists: np.ndarray) -> UserSums:
    hits = Hits.of(truth, lists)
    return hits.per_user(hits.found.sum(axis=1), out_of=hits.wanted)


def _ndcg(truth: Truth, lists: np.ndarray) -> UserSums:
    hits = Hits.of(truth, lists)
    most_hits = np.minimum(hits.wanted, truth.top)
    ideal = np.append(0, np.cumsum(gains(most_hits.max())))[most_hits]
    return hits.per_user(hits.found @ gains(lists.shape[1]), out_of=ideal)


def _average_precision(truth: Truth, lists: np.ndarray) -> UserSums:
    """Over all of the user's good items, as in trec_eval, and not only as many as a list can hold."""
    hits = Hits.of(truth, lists)
    precisions = hits.found.cumsum(axis=1) / np.arange(1, lists.shape[1] + 1)
    return hits.per_user((precisions * hits.found).sum(axis=1), out_of=hits.wanted)


def _reciprocal_rank(truth: Truth, lists: np.ndarray) -> UserSums:
    hits = Hits.of(truth, lists)
    return hits.per_user((hits.found / np.arange(1, lists.shape[1] + 1)).max(axis=1, initial=0))


def _hit_rate(truth: Truth, lists: np.ndarray) -> UserSums:
    hits = Hits.of(truth, lists)
    return hits.per_user(hits.found.sum(axis=1) > 0)


def gains(places: int) -> np.ndarray:
    return 1 / np.log2(np.arange(places) + 2)


def _of_hits(name: str, label: str, sums: Callable[[Truth, np.ndarray], UserSums], place: int, meaning: str) -> Metric:
    return Metric(name, label, "lists", lower_is_better=False, user_sums=sums, most=1, place=place, meaning=meaning)


PRECISION = _of_hits(
    "precision", "Precision", _precision, 0, "The share of a list that the {user} then {did}: its hits."
)
RECALL = _of_hits("recall", "Recall", _recall, 1, "The share of what a {user} then {did} that was on their list.")
NDCG = _of_hits("ndcg", "nDCG", _ndcg, 2, "A list's hits, counting more near its top; 1 for the best possible list.")
MAP = _of_hits("map", "MAP", _average_precision, 3, "Like recall, but a hit counts less for each miss above it.")
MRR = _of_hits(
    "mrr", "MRR", _reciprocal_rank, 4, "1 if a list's first {item} is a hit, a half if its second, and so on."
)
HIT_RATE = _of_hits("hit_rate", "Hit rate", _hit_rate, 5, "The share of {user}s who {did} something from their list.")
