import tracemalloc

import numpy as np
import pytest
import pytrec_eval
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from bench import Ratings
from bench.algorithms.floors import Popularity
from bench.metrics.metric import Answer, Truth, metric_named
from bench.metrics.rating_errors import RMSE
from bench.metrics.statistics import all_pairs, corrected, holm, intervals, paired
from bench.splits.candidates import Candidates
from bench.toolkit.lists import top_items
from bench.toolkit.top import top_lists


def population(rng, users, algorithms=1):
    """Users of very uneven activity, whose errors share a level for each user and for each algorithm."""
    counts = np.ceil(rng.lognormal(3, 1.1, users))
    levels = rng.gamma(4, 1 / 4, (users, 1)) * rng.gamma(50, 1 / 50, (users, algorithms))
    return levels * rng.chisquare(counts[:, None], (users, algorithms)), counts


@pytest.mark.parametrize("hits", range(1, 7))
def test_the_interval_of_a_few_hits_reaches_about_poissons_exact_bound(hits):
    totals = (np.arange(600) < hits).astype(float)
    high = 600 * intervals(totals[:, None], np.ones(600))[1, 0]
    assert 0.85 < high / stats.gamma.ppf(0.975, hits + 1) < 1.35


@pytest.mark.slow
def test_intervals_cover_about_95_percent():
    rng = np.random.default_rng(0)
    bounds = np.array([intervals(*population(rng, 120))[:, 0] for _ in range(500)])
    assert 0.92 <= np.mean((bounds[:, 0] <= 1) & (bounds[:, 1] >= 1)) <= 0.98


@pytest.mark.slow
@pytest.mark.parametrize("algorithms", [2, 6])
def test_equal_algorithms_are_told_apart_5_percent_of_the_time_at_most(algorithms):
    rng = np.random.default_rng(0)
    alarms = []
    for _ in range(4000):
        totals, counts = population(rng, 120, algorithms)
        tests = corrected(all_pairs(RMSE, dict(enumerate(totals.T)), counts))
        alarms.append(any(test.p < 0.05 for test in tests.values()))
    assert 0.005 < np.mean(alarms) <= 0.055


def test_the_paired_test_is_a_t_test_for_equally_active_users_and_finds_a_real_gap():
    sums, counts = population(np.random.default_rng(0), 400, 2)
    found = paired(RMSE, 1.15 * sums[:, 0], sums[:, 1], counts)
    even = paired(RMSE, sums[:, 0], sums[:, 1], np.full(400, 9))
    assert even.p == pytest.approx(stats.ttest_rel(*sums.T).pvalue) and found.p < 0.01
    assert found.value == pytest.approx(
        np.sqrt(1.15 * sums[:, 0].sum() / counts.sum()) - np.sqrt(sums[:, 1].sum() / counts.sum())
    )


def test_holm():
    assert holm(np.array([0.01, 0.04, 0.03, 0.005])).tolist() == pytest.approx([0.03, 0.06, 0.06, 0.02])


def test_ranking_scores_by_hand():
    users, items, values = np.array([0, 0, 0, 1, 2]), np.array([0, 1, 2, 0, 0]), np.array([0, 3, -1, 5, -5])
    truth = Truth(users, items, values, (-5, 5), good=0, top=3)
    answer = Answer(lists=np.array([[2, 1, 3], [1, 2, 3], [0, 1, 2]]))
    gain = 1 / np.log2(3)
    for name, first_users in {"precision": 1 / 3, "recall": 1 / 2, "ndcg": gain / (1 + gain)}.items():
        sums = metric_named(name).sums(truth, answer)
        assert sums.totals.tolist() == pytest.approx([first_users, 0, 0]) and sums.counts.tolist() == [1, 1, 0]


@pytest.mark.parametrize("top", [1, 5, 12])
def test_ranking_scores_are_trec_evals(top):
    rng = np.random.default_rng(top)
    users, items = np.nonzero(rng.random((50, 30)) < 0.3)
    truth = Truth(users, items, np.ones(len(users)), (0, 1), good=0, top=top)
    lists = np.argsort(rng.random((50, 30)), axis=1)[:, :top]
    wanted = {str(user): {str(item): 1 for item in items[users == user]} for user in range(50)}
    ranked = {str(user): {str(item): -float(place) for place, item in enumerate(lists[user])} for user in range(50)}
    theirs = {"precision": f"P_{top}", "recall": f"recall_{top}", "ndcg": f"ndcg_cut_{top}", "map": f"map_cut_{top}"}
    theirs |= {"mrr": "recip_rank", "hit_rate": f"success_{top}"}
    by_user = pytrec_eval.RelevanceEvaluator(wanted, set(theirs.values())).evaluate(ranked)
    for name, key in theirs.items():
        expected = np.mean([scores[key] for scores in by_user.values()])
        assert metric_named(name).score(truth, Answer(lists=lists)) == pytest.approx(expected), name


def test_lists_skip_revealed_items_and_break_ties_evenly():
    scores, users = np.array([9, 1, 1, 1, np.nan, 5, 1]), np.arange(2000)
    seen = Candidates(np.ones(7, bool), np.arange(2001), np.zeros(2000, np.int32))
    lists = top_lists(lambda block: np.broadcast_to(scores, (len(block), 7)), users, seen, top=50).items
    assert set(lists[:, 0]) == {5} and set(lists[:, 5]) == {4} and set(lists[:, 6]) == {-1}
    np.testing.assert_allclose(np.bincount(lists[:, 1]) / 2000, [0, 0.25, 0.25, 0.25, 0, 0, 0.25], atol=0.04)


@given(
    st.integers(0, 999),
    st.integers(1, 400),
    st.sampled_from([np.float32, float, int]),
    st.sampled_from([0, 0.3, 0.99]),
    st.booleans(),
)
def test_lists_are_those_of_a_full_sort(seed, top, kind, gaps, are_listed):
    rng = np.random.default_rng(seed)
    scores = (20 * rng.normal(size=(4, 300))).astype(kind)
    if kind is not int:
        scores[rng.random(scores.shape) < gaps] = rng.choice([np.nan, -np.inf])
    catalogue = rng.random(300) < 0.9
    in_row = (rng.random(scores.shape) < 0.2) & (catalogue | (not are_listed))
    rows = np.append(0, in_row.sum(axis=1).cumsum()), np.nonzero(in_row)[1].astype(np.int32)
    is_seen = ~catalogue | (in_row != are_listed)
    lists = top_lists(scores.__getitem__, np.arange(4), Candidates(catalogue, *rows, are_listed), top, seed, 900)
    for user, listed in enumerate(lists.items):
        ranked = np.nan_to_num(scores[user].astype(float), nan=-np.inf, neginf=-np.inf)
        listed = listed[listed >= 0]
        assert ranked[listed].tolist() == sorted(ranked[~is_seen[user]], reverse=True)[:top]
        assert len(set(listed)) == len(listed) and not is_seen[user, listed].any()
        assert lists.unscored[user] == np.isinf(ranked[~is_seen[user]]).sum()


@pytest.mark.slow
def test_top_n_over_10_000_users_and_100_000_items_stays_small():
    users = np.arange(10_000)
    train, model = (Ratings(users, users * 10, np.ones(10_000), users, np.arange(100_000), (0, 1)), Popularity())
    model.fit(train)
    model.counts = np.random.default_rng(0).random(100_000)
    tracemalloc.start()
    lists = top_items(model, train, users, 10, seed=0).items
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert lists.shape == (10_000, 10) and lists.min() >= 0 and peak < 100e6
