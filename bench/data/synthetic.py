"""Seeded synthetic ratings with MovieLens's skew. They measure speed and memory, never accuracy."""

import numpy as np

from bench.core.arrays import offsets
from bench.core.errors import BenchError
from bench.core.ratings import Origin, Ratings

_RANK, _LEAST_PER_USER, _BLOCK = 8, 20, 2**20


def generate(users: int, items: int, ratings: int, seed: int = 0) -> Ratings:
    """Log-normal user activity and item popularity; half stars from biases, rank-8 tastes and noise."""
    if not 0 < users <= ratings <= min(users * (items // 2), 200_000_000) or seed < 0:
        raise BenchError("synthetic data needs a rating for each user, and at least half of its cells empty")
    rng = np.random.default_rng(seed)
    counts = _activity(users, max(items // 3, -(-ratings // users)), ratings, rng)
    user_codes = np.repeat(np.arange(users, dtype=np.int32), counts)
    item_codes = _choose_items(counts, items, rng)
    tastes, traits = (rng.normal(0, 0.4, (n, _RANK)).astype(np.float32) for n in (users, items))
    user_bias, item_bias = rng.normal(0, 0.42, users), rng.normal(0, 0.45, items)
    values = rng.normal(3.55, 0.75, ratings)
    for start in range(0, ratings, _BLOCK):
        u, i = user_codes[start : start + _BLOCK], item_codes[start : start + _BLOCK]
        values[start : start + _BLOCK] += user_bias[u] + item_bias[i] + np.einsum("ij,ij->i", tastes[u], traits[i])
    values = np.clip(np.round(2 * values) / 2, 0.5, 5)
    times = rng.integers(800_000_000, 1_400_000_000, users)[user_codes] + rng.integers(0, 30_000_000, ratings)
    ids = np.arange(1, users + 1), np.arange(1, items + 1)
    origin = Origin("synthetic", synthetic=True)
    return Ratings(user_codes, item_codes, values, *ids, (0.5, 5.0), times.astype(np.float64), origin)


def _activity(users: int, most: int, ratings: int, rng: np.random.Generator) -> np.ndarray:
    counts, weights = np.full(users, min(_LEAST_PER_USER, ratings // users)), rng.lognormal(0, 1.25, users)
    while lacking := ratings - counts.sum():
        weights[counts == most] = 0
        counts = np.minimum(counts + rng.multinomial(lacking, weights / weights.sum()), most)
    return counts


def _choose_items(counts: np.ndarray, items: int, rng: np.random.Generator) -> np.ndarray:
    # A wider catalogue has a longer tail. The cap keeps the top items from being rated by nearly everyone.
    popularity = np.sort(rng.lognormal(0, max(1.0, 0.72 * np.log(items) - 4.5), items))
    rarity = rng.permutation(1 / np.minimum(popularity, popularity[-min(items, 30)])).astype(np.float32)
    chosen, starts = np.empty(counts.sum(), np.int32), offsets(counts)
    # An exponential race draws without replacement; one window of a shared pool serves each user.
    pool, windows = rng.standard_exponential(2**22 + items, np.float32), rng.integers(0, 2**22, len(counts))
    for user, (window, count) in enumerate(zip(windows.tolist(), counts.tolist(), strict=True)):
        arrivals = pool[window : window + items] * rarity
        arrivals[user :: len(counts)] = 0  # so that every item has a rating
        keys = arrivals.view(np.int32)  # positive floats sort as their bits do, and integers sort faster
        last = np.partition(keys, count - 1)[count - 1]
        chosen[starts[user] : starts[user + 1]] = np.flatnonzero(keys <= last)[:count]
    return chosen
