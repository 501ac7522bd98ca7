"""Neighbours whose weights are solved for jointly (Bell and Koren, 2007), in the form of kriging.

It is told here with items as the neighbours. For users as the neighbours, pass ratings that were transposed.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from bench.core.arrays import offsets, sort_keeping_order
from bench.core.pairs import pair_keys
from bench.core.ratings import Ratings
from bench.toolkit.biases import Biases, damped_mean
from bench.toolkit.interpolation.covariance import fitted_covariance
from bench.toolkit.interpolation.item_sums import CHANNELS, Gram, tabled_columns
from bench.toolkit.interpolation.kriging import Systems, Weighting, block_cells, copy_shared_entries
from bench.toolkit.rows import Rows
from bench.toolkit.threads import each, even_cuts

DAMPING = 3.0  # of the biases
_ACTIVITY_DAMPING = 10  # in a user's weight in the overlap, and in an item's variance
_USUAL_NORM = 30.0  # a sum of squares at which the powers change nothing
_CELLS_PER_BATCH = 2**19
_MOST_ASKED = 4096  # items in one system; a user who is asked for more gets several
# A covariance is fitted where there are few items, and most pairs of them have many raters in common.
_FEW_ITEMS, _MANY_RATERS = 256, 100
_COVARIANCE_STEPS, _COVARIANCE_USERS, _COVARIANCE_WEIGHT = 20, 20_000, 8.0


class Terms(NamedTuple):
    """K = level + the sum, over agreement and overlap, of weight x sum[a, b] x scale[a] x scale[b].

    An item's scale is (its own sum + shrinkage)^-power x its variance^trust. With a power of 1/2 that is a cosine.
    A rating's noise is (1 + rarity / (its item's count + 2)) x its item's variance^noise_trust.
    """

    agreement: float = 1.0  # the sums of products of residuals
    overlap: float = 1.0  # the sums over the users who rated both items
    agreement_shrinkage: float = 30.0
    overlap_shrinkage: float = 1.0
    level: float = 0.5
    rarity: float = 1.0
    agreement_power: float = 0.5
    overlap_power: float = 0.5
    agreement_trust: float = 0.1
    overlap_trust: float = 0.1
    noise_trust: float = 0.0


# A fitted covariance already holds each user's level and each rating's noise.
COVARIANCE_TERMS = Terms(overlap=0.05, level=0.0, rarity=0.0, agreement_trust=0.0, overlap_trust=0.0)
# The first six terms are positive, and are searched by their logarithms.
_POSITIVE = 6
_PRIOR_SPREADS = np.array([1.2, 1.2, 1, 1, 1, 1, 0.15, 0.15, 0.3, 0.3, 0.5])


class Interpolator:
    """Predicts m + b_i + K[i, S] (K[S, S] + noise)^-1 (r - m - b)[S], where S is what the user rated.

    The user's own ratings are taken out of K and of b, or the system would explain them by themselves.
    Of a longer profile, S is the `longest` most rated items.
    """

    def __init__(
        self, train: Ratings, biases: Biases, longest: int, most_bytes: float, has_covariance: bool | None = None
    ):
        self.unit, self.longest = train.spread, longest
        # Within this class, items are numbered from the most rated down. Right after the rated ones comes a spare
        # number, which answers for every item that has no rating.
        self.spare = int(np.count_nonzero(train.item_counts))
        counts = np.append(0, train.item_counts)
        by_count = np.argsort(-counts, kind="stable")
        self.number = np.argsort(by_count)[1:].astype(np.uint32)
        self.levels = biases.mean + np.append(0, biases.item)[by_count]
        self.counts = counts[by_count]
        self.usual_length = np.average(train.user_counts, weights=train.user_counts)
        profiles = self._profiles(train)
        users, items = profiles.entry_rows(), profiles.columns
        residuals = profiles.values - (biases.user / self.unit).astype(np.float32)[users]
        self.profiles = profiles._replace(
            values=profiles.values + residuals / (self.counts[items] + DAMPING - 1).astype(np.float32)
        )
        residuals /= residuals.std() or 1
        self.log_variances = np.log(1 + damped_mean(items, residuals**2 - 1, self.counts, _ACTIVITY_DAMPING))
        presence = ((train.user_counts + _ACTIVITY_DAMPING) ** -0.5).astype(np.float32)[users]
        self.own = np.column_stack([residuals, presence / np.sqrt(np.mean(presence**2))])
        self.has_covariance = (
            suits_a_covariance(train.user_counts, self.spare) if has_covariance is None else has_covariance
        )
        if self.has_covariance:
            self.own[:, 0] = 0
        self.norms = np.column_stack([np.bincount(items, column**2, len(counts)) for column in self.own.T])
        tabled = self.spare + 1 if self.has_covariance else tabled_columns(train.user_counts, self.spare, most_bytes)
        self.gram = Gram.of(profiles._replace(values=self.own), len(counts), tabled)
        if self.has_covariance:
            self._fit_covariance(profiles)

    def _profiles(self, ratings: Ratings) -> Rows:
        """Each user's r - m - b_i, standardised, with the most rated items first."""
        items = self.number[ratings.items]
        order = sort_keeping_order(pair_keys(ratings.users, items, len(self.counts)))
        values = ((ratings.values - self.levels[items]) / self.unit).astype(np.float32)
        return Rows(offsets(ratings.user_counts), items[order], values[order])

    def _fit_covariance(self, profiles: Rows) -> None:
        """In place of the agreement. One user's part in it is too small to need taking out."""
        users = np.flatnonzero(profiles.counts)
        starts, entries = profiles.entries_of(users[:: len(users) // _COVARIANCE_USERS + 1], _FEW_ITEMS)
        sample = Rows(starts, profiles.columns[entries], profiles.values[entries])
        covariance = fitted_covariance(sample, self.spare, _COVARIANCE_STEPS)
        # An unrated item varies with each rated one as the others do on average.
        usual = (covariance.sum(axis=0) - covariance.diagonal()) / max(1, self.spare - 1)
        covariance = np.pad(covariance, (0, 1))
        covariance[-1, :-1] = usual
        self.gram.table[:, 0] = _COVARIANCE_WEIGHT * _USUAL_NORM * covariance[np.tril_indices_from(covariance)]

    def fold_in(self, given: Ratings) -> None:
        """New users are predicted from their ratings, and have no part in K."""
        new = self._profiles(given)
        self.own = np.insert(self.own, np.repeat(self.profiles.starts[1:], new.counts), 0, axis=0)
        self.profiles = self.profiles.joined(new)

    def predict(self, users: np.ndarray, items: np.ndarray, terms: Terms) -> np.ndarray:
        questions = _Questions(self, users, items)
        deviations = np.empty(len(questions.items))

        def answer(systems: slice) -> None:
            batch = _Batch(self, questions, systems)
            deviations[batch.asked] = batch.systems.predict(batch.weighting(terms))

        each(answer, questions.batches())
        return (self.levels[questions.items] + self.unit * deviations)[questions.places]

    def relative_lengths(self, users: np.ndarray) -> np.ndarray:
        """Of their profiles, against the one that a typical training rating lies in."""
        return self.profiles.counts[users] / self.usual_length

    def cells(self, validation: Ratings) -> np.ndarray:
        """For each user, the memory and the work that learning from their validation ratings takes."""
        known = np.minimum(self.profiles.counts, self.longest)
        return np.where(validation.user_counts > 0, block_cells(known, validation.user_counts), 0)


def suits_a_covariance(user_counts: np.ndarray, n_items: int) -> bool:
    """`n_items` counts those that have a rating."""
    pairs = np.square(user_counts, dtype=float).sum() - user_counts.sum()
    return n_items <= _FEW_ITEMS and pairs >= _MANY_RATERS * n_items**2


def learned_terms(
    folds: Sequence[tuple[Interpolator, Ratings]], start: Terms, fixed: Sequence[str], steps: int
) -> Terms:
    """The terms with the least squared error on each fold's validation ratings, under a weak prior at `start`."""
    from scipy.optimize import minimize

    lessons = [lesson for interpolator, validation in folds for lesson in _lessons(interpolator, validation)]
    is_free = ~np.isin(Terms._fields, fixed)
    if folds[0][0].has_covariance:
        is_free &= np.isin(Terms._fields, ("agreement", "overlap"))
    spreads = is_free * _PRIOR_SPREADS

    def terms_at(point: np.ndarray) -> Terms:
        shifts = point * spreads
        positive = np.array(start[:_POSITIVE]) * np.exp(shifts[:_POSITIVE])
        return Terms(*positive.tolist(), *(start[_POSITIVE:] + shifts[_POSITIVE:]).tolist())

    def loss_and_slopes(point: np.ndarray) -> tuple[float, np.ndarray]:
        terms = terms_at(point)
        found = np.empty((len(lessons), 1 + len(terms)))

        def learn(number: int) -> None:
            batch, targets = lessons[number]
            found[number] = batch.loss_and_slopes(terms, targets)

        each(learn, range(len(lessons)))
        loss, *slopes = found.sum(axis=0)
        return loss + 0.25 * point @ point, slopes * spreads + 0.5 * point

    bounds = [(-5, 5)] * len(start)
    best = minimize(loss_and_slopes, np.zeros(len(start)), jac=True, bounds=bounds, options={"maxfun": steps})
    return terms_at(best.x)


def _lessons(interpolator: Interpolator, validation: Ratings) -> list[tuple["_Batch", np.ndarray]]:
    questions = _Questions(interpolator, validation.users, validation.items)
    targets = damped_mean(questions.places, validation.values, np.bincount(questions.places))
    targets = (targets - interpolator.levels[questions.items]) / interpolator.unit
    parts = questions.batches()
    batches: dict[int, _Batch] = {}
    each(lambda number: batches.update({number: _Batch(interpolator, questions, parts[number])}), range(len(parts)))
    return [(batches[number], targets[batches[number].asked]) for number in range(len(parts))]


class _Questions:
    """The distinct pairs in order, and the systems that they fall into. `places` leads back to the asked ones."""

    def __init__(self, interpolator: Interpolator, users: np.ndarray, items: np.ndarray):
        n_items = len(interpolator.counts)
        keys = pair_keys(users, np.minimum(interpolator.number[items], interpolator.spare), n_items)
        order = sort_keeping_order(keys)
        is_new = np.diff(keys, prepend=-1) != 0
        self.places = np.empty(len(order), np.int64)
        self.places[order] = np.cumsum(is_new) - 1
        self.users, items = np.divmod(keys[is_new], n_items)
        self.items = items.astype(np.uint32)
        user_starts = np.flatnonzero(np.diff(self.users, prepend=-1))
        cuts = np.arange(0, len(self.users), _MOST_ASKED)
        self.starts = np.append(np.union1d(user_starts, cuts), len(self.users))
        self.owners = self.users[self.starts[:-1]]
        known = np.minimum(interpolator.profiles.counts[self.owners], interpolator.longest)
        self.cells = block_cells(known, np.diff(self.starts)) + 64

    def batches(self) -> list[slice]:
        if not len(self.cells):
            return []
        cuts = np.unique(even_cuts(self.cells, int(self.cells.sum() // _CELLS_PER_BATCH) + 1)).tolist()
        return list(map(slice, cuts, cuts[1:]))


class _Batch:
    """Some systems with their sums gathered, and the features of their entries."""

    def __init__(self, interpolator: Interpolator, questions: _Questions, systems: slice):
        profiles, owners = interpolator.profiles, questions.owners[systems]
        asked_starts = questions.starts[systems.start : systems.stop + 1]
        self.asked = slice(asked_starts[0], asked_starts[-1])
        asked = Rows(
            asked_starts - asked_starts[0], questions.items[self.asked], np.empty(asked_starts[-1] - asked_starts[0])
        )
        starts, entries = profiles.entries_of(owners, interpolator.longest)
        known = Rows(starts, profiles.columns[entries], profiles.values[entries])
        known_own = interpolator.own[entries]
        asked_own = np.zeros((len(asked.columns), CHANNELS), np.float32)
        copy_shared_entries(profiles._replace(values=interpolator.own), owners, asked, asked_own)
        self.systems = Systems.gather(interpolator.gram, known, asked, known_own, asked_own)
        # The known entries, and then the asked ones.
        items = np.concatenate([known.columns, asked.columns])
        self.n_known = len(entries)
        self.norms = (interpolator.norms[items] - np.vstack([known_own, asked_own]) ** 2).clip(0).astype(np.float32)
        self.log_variances = interpolator.log_variances[items, None].astype(np.float32)
        self.rarities = (1 / (interpolator.counts[known.columns] + 2)).astype(np.float32)
        self.is_scaled = np.array([not interpolator.has_covariance, True])

    def _pair(self, first: float, second: float) -> np.ndarray:
        return np.array([first, second], np.float32)

    def _log_norms(self, terms: Terms) -> np.ndarray:
        shrunk = self.norms + self._pair(terms.agreement_shrinkage, terms.overlap_shrinkage)
        return np.log(shrunk / np.float32(_USUAL_NORM)) * self.is_scaled

    def weighting(self, terms: Terms) -> Weighting:
        powers = self._pair(terms.agreement_power, terms.overlap_power)
        trusts = self._pair(terms.agreement_trust, terms.overlap_trust)
        scales = np.exp(trusts * self.log_variances - powers * self._log_norms(terms))
        scales *= np.sqrt(self._pair(terms.agreement, terms.overlap) / np.float32(_USUAL_NORM))
        noise = (1 + terms.rarity * self.rarities) * np.exp(terms.noise_trust * self.log_variances[: self.n_known, 0])
        return Weighting(scales[: self.n_known], scales[self.n_known :], noise, np.array([terms.level], np.float32))

    def loss_and_slopes(self, terms: Terms, targets: np.ndarray) -> list[float]:
        """Half the squared error, and its slope by each term, or by the logarithm of a positive one."""
        predictions, slopes = self.systems.slopes(self.weighting(terms), targets)
        by_scale = np.vstack([slopes.known_scales, slopes.asked_scales])
        shrinkages = self._pair(terms.agreement_shrinkage, terms.overlap_shrinkage)
        powers = self._pair(terms.agreement_power, terms.overlap_power) * self.is_scaled
        rarity = terms.rarity * self.rarities
        return [
            np.square(predictions - targets).sum() / 2,
            *_sums(by_scale) / 2,
            *-powers * shrinkages * _sums(by_scale / (self.norms + shrinkages)),
            slopes.constant[0],
            (slopes.noise * rarity / (1 + rarity)).sum(),
            *-_sums(by_scale * self._log_norms(terms)),
            *_sums(by_scale * self.log_variances),
            (slopes.noise * self.log_variances[: self.n_known, 0]).sum(),
        ]


def _sums(columns: np.ndarray) -> np.ndarray:
    return np.einsum("ij->j", columns)
