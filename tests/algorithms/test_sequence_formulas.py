"""The rankers for the next item against plain statements of them. All of the data is synthetic."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import make_walks

from bench.algorithms.sequence import softmax
from bench.algorithms.sequence.descent import Descent, ItemSlopes
from bench.algorithms.sequence.histories import Histories
from bench.algorithms.sequence.knn import SequenceKNN
from bench.algorithms.sequence.mf import SequenceMF
from bench.algorithms.sequence.network import Network
from bench.algorithms.sequence.softmax import Negatives, Sampler, slopes_of
from bench.algorithms.sequence.sums import Examples
from bench.algorithms.sequence.training import Design, Training

KNN = {
    **{"decay": 0.7, "focus": 0.5, "reach": 0.8, "backward": 0.3, "power": 0.6},
    **{"source_damping": 0.7, "target_damping": 0.2, "activity": 0.4},
}
DECAYS = [0, 0.6, 0.9, 0.99]


def histories(train):
    """Each user's items, and for each the steps back of all the places in its basket."""
    events = train.events
    for user in range(train.n_users):
        items, times = events.items[events.users == user], events.times[events.users == user]
        back = np.arange(len(items))[::-1]
        yield items, [back[times == time] for time in times]


def knn_scores(train, k):
    counts = train.item_counts
    pairs, profiles = np.zeros((train.n_items, train.n_items)), np.zeros((train.n_users, train.n_items))
    for user, (items, places) in enumerate(histories(train)):
        for i, place in zip(items, places, strict=True):
            profiles[user, i] = np.mean(KNN["decay"] ** place * (1.0 + place) ** -KNN["focus"])
            for j, other in zip(items, places, strict=True):
                steps = place.mean() - other.mean()
                direction = 1 if steps > 0 else KNN["backward"] if steps < 0 else (1 + KNN["backward"]) / 2
                weight = direction * KNN["reach"] ** abs(steps) / len(set(items)) ** KNN["activity"]
                pairs[i, j] += (i != j) * weight / sum(items == i) / sum(items == j)
    weights = pairs * np.outer(counts ** -KNN["source_damping"], counts ** -KNN["target_damping"])
    weights[weights < np.sort(weights, axis=1)[:, [-k]]] = 0
    return profiles @ weights ** KNN["power"]


@pytest.mark.parametrize(("basket", "k"), [(1, 12), (3, 12), (8, 12), (1, 4)])
def test_knn_follows_its_formula(basket, k):
    train, model = make_walks(60, 12, basket=basket), SequenceKNN(**KNN, k=k)
    assert train.n_events > len(train)  # there are repeats
    model.fit(train)
    np.testing.assert_allclose(model.scores_of(model.profiles_of(train)), knn_scores(train, k), rtol=1e-4, atol=1e-6)


def normalised(vectors):
    return vectors / np.sqrt(np.mean(vectors**2, axis=-1, keepdims=True))


def plain_weights(network):
    """In double precision, and without the padding."""
    is_real = np.arange(network.vectors.shape[1]) < network.rank
    direct, inward, outward = (weights.astype(float) for weights in network.layers)
    layers = direct[np.tile(is_real, 4)][:, is_real], inward[np.tile(is_real, 4)], outward[:, is_real]
    return [network.vectors[:, is_real].astype(float), network.biases.astype(float), *layers]


def logits(weights, items, places, kept=1.0):
    vectors, biases, direct, inward, outward = weights
    shares = np.array([[np.mean(decay**place) for place in places] for decay in DECAYS])
    means = kept * (shares / shares.sum(axis=1, keepdims=True) @ normalised(vectors[items])).ravel()
    return vectors @ normalised(means @ direct + np.maximum(means @ inward, 0) @ outward) + biases


@pytest.mark.parametrize(("basket", "rank", "hidden"), [(1, 8, 0), (3, 5, 7), (1, 20, 16)])
def test_mf_follows_its_formula(basket, rank, hidden):
    train, model = make_walks(basket=basket), SequenceMF(rank, hidden, ahead=0, epochs=3)
    model.fit(train)
    odds = np.exp([logits(plain_weights(model.network), *history) for history in histories(train)])
    expected = odds / odds.sum(axis=1, keepdims=True)
    np.testing.assert_allclose(model.scores_of(model.profiles_of(train)), expected, rtol=1e-3)


class Batch:
    """A few examples, with dropout and weighted negatives."""

    def __init__(self, hidden, masks_history):
        rng = np.random.default_rng(0)
        self.masks_history = masks_history
        self.network = Network(rng.integers(1, 9, 14), 8, hidden, rng)
        self.network.vectors *= 20  # their directions stay
        items = rng.integers(14, size=40).astype(np.int32)
        ends = np.array([1, 4, 12, 15, 38])
        self.examples = Examples(items, np.array([0, 0, 5, 5, 16]), ends, items[ends])
        self.negatives = Negatives(np.arange(2, 12), rng.normal(size=10).astype(np.float32))
        self.kept = rng.choice(np.float32([0, 1.25]), (5, 32), p=[0.2, 0.8])

    def slopes(self):
        return slopes_of(self.network, self.examples, self.negatives, self.kept, self.masks_history)

    def loss(self, weights):
        total = 0
        for first, end, target, kept in zip(*self.examples[1:], self.kept, strict=True):
            history = self.examples.items[first:end]
            found = logits(weights, history, np.arange(len(history))[::-1], kept)
            is_negative = ~np.isin(self.negatives.items, [target, *(history if self.masks_history else [])])
            others = np.exp(found[self.negatives.items] + self.negatives.log_weights)[is_negative]
            total += np.log(np.exp(found[target]) + others.sum()) - found[target]
        return total

    def measured_slopes(self):
        weights = plain_weights(self.network)
        before, slopes = self.loss(weights), [np.zeros_like(part) for part in weights]
        for part, slope in zip(weights, slopes, strict=True):
            for cell in np.ndindex(part.shape):
                part[cell] += 1e-7
                slope[cell] = (self.loss(weights) - before) / 1e-7
                part[cell] -= 1e-7
        return slopes


@pytest.mark.parametrize(("hidden", "masks_history"), [(0, False), (3, True)])
def test_the_gradient_is_that_of_the_loss(hidden, masks_history):
    batch = Batch(hidden, masks_history)
    network, slopes, measured = batch.network, batch.slopes(), batch.measured_slopes()
    by_item = ItemSlopes.of(network)
    by_item.add([slopes])
    for found, expected in zip([by_item.by_biases, *slopes.by_layers], measured[1:], strict=True):
        np.testing.assert_allclose(found, expected, atol=2e-3)

    # Adam's first step is the slope's sign, and it leaves a thousandth of the slope's square.
    before, descent = plain_weights(network), Descent(network)
    descent.step([slopes], 0.01)
    np.testing.assert_allclose(np.sqrt(1000 * descent.items.squares), abs(measured[0]), atol=2e-3)
    for old, new, slope in zip(before, plain_weights(network), measured, strict=True):
        is_steep = abs(slope) > 0.01
        np.testing.assert_allclose((old - new)[is_steep], 0.01 * np.sign(slope[is_steep]), rtol=0.02)
    np.testing.assert_allclose(network.units, normalised(network.vectors), atol=1e-5)
    assert not any(part.any() for part in descent.slopes)


def test_weighted_negatives_stand_for_the_whole_catalogue():
    rng = np.random.default_rng(0)
    counts = rng.zipf(1.5, 4 * softmax.NEGATIVES).clip(max=10**5) * (rng.random(4 * softmax.NEGATIVES) < 0.9)
    sampler, totals = Sampler(counts), np.zeros(len(counts))
    for _ in range(2000):
        negatives = sampler.draw(rng)
        totals[negatives.items] += np.exp(negatives.log_weights) / 2000
    assert not totals[counts == 0].any()
    for group in (counts == 1, counts > 100):
        assert totals[group].mean() == pytest.approx(1, abs=0.01)
    assert abs(totals[counts > 0] - 1).max() < 0.6


@given(st.integers(0, 99), st.integers(1, 5), st.booleans(), st.sampled_from([0, 4]))
def test_an_example_is_told_from_earlier_events_of_its_own_user(seed, basket, has_repeats, ahead):
    train = make_walks(9, 6, basket=basket, seed=seed)
    events = Histories.of(train, 0)
    training = Training(events, Design(8, 0, 0, ahead, 0.01), has_repeats, seed)
    items, places = next(training.batches)
    examples = training._examples(items, places, training.rng)
    assert len(places) == (train.n_events if has_repeats else len(train)) - train.n_users
    assert sorted(zip(events.baskets, items, strict=True)) == sorted(zip(events.baskets, events.items, strict=True))
    assert (events.users[examples.firsts] == events.users[places]).all()
    assert (examples.firsts < examples.ends).all() and (examples.ends <= places).all()
    assert (examples.ends == places).all() == (ahead == 0)


def test_ties_are_baskets_unless_the_files_order_counts():
    tied = make_walks(basket=4)
    assert set(Histories.of(tied, 0).basket_sizes) == {4}
    assert set(Histories.of(replace(tied, ordered=True), 0).basket_sizes) == {1}
