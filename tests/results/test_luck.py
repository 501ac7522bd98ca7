"""No standing comes from a lucky seed, and a verdict claims only what was shown."""

from dataclasses import dataclass, replace

import numpy as np
import pytest
from support import from_rows, make_ratings, plugin, rows, run, run_here

import bench
from bench import Algorithm
from bench.algorithms.sgd_mf import SgdMF
from bench.data.synthetic import generate


@dataclass
class Lucky(Algorithm):
    """Its seed moves its score by far more than the choice of users does."""

    copy: int = 0
    handicap: float = 0.0

    def fit(self, train):
        self.value = train.mean + self.handicap + np.random.default_rng([self.seed, self.copy]).normal(1, 0.2)

    def predict(self, users, items):
        return np.full(len(users), self.value)


@dataclass
class SgdCopy(SgdMF):
    copy: int = 0

    def fit(self, train):
        self.seed = 2 * self.seed + self.copy
        super().fit(train)


def share_told_apart(kind, comparisons, **options):
    runs = (run_here(kind(copy=0), kind(copy=1), seed=seed, **options) for seed in range(comparisons))
    return np.mean([results.differences["significant"].any() for results in runs])


@pytest.mark.slow
@pytest.mark.parametrize("options", [{}, {"repeats": 3}, {"seeds": 3}], ids=str)
def test_copies_whose_scores_are_mostly_luck_differ_5_percent_of_the_time_at_most(options):
    assert share_told_apart(Lucky, 200, data=make_ratings(400), **options) <= 0.05


@pytest.mark.slow
def test_seed_copies_of_sgd_differ_5_percent_of_the_time_at_most():
    dense = share_told_apart(SgdCopy, 100, data=make_ratings(400))
    sparse = share_told_apart(SgdCopy, 100, data=generate(400, 600, 12_000), split="random")
    assert (dense + sparse) / 2 <= 0.05


def test_a_real_gap_is_still_found():
    results = run_here("sgd-mf", "baseline-svd")
    assert rows(results)["standing"].to_dict() == {"sgd-mf": "best", "baseline-svd": "worse"}


def test_more_seeds_go_only_where_a_standing_hangs_on_them():
    results = run_here(Lucky(handicap=0.8), Lucky(handicap=30), "global-mean", data=make_ratings(2000))
    assert rows(results)["seeds"].to_dict() == {"global-mean": 1, "lucky:handicap=0.8": 5, "lucky:handicap=30": 3}
    assert rows(results)["standing"].tolist() == ["best", "worse", "worse"]


def test_seeds_averages_the_scores(ratings):
    results = run(Lucky, "baseline", data=ratings, seeds=4)
    misses = results.predictions("lucky").eval("prediction - rating")
    assert results.predictions("lucky")["seed"].nunique() == 4 and len(results.manifest["jobs"]) == 5
    assert rows(results).loc["lucky", "mse"] == pytest.approx((misses**2).mean())


def test_with_one_seed_the_verdict_says_so(ratings):
    assert "Only one seed of lucky was tried" in run_here(Lucky(), "baseline", data=ratings, seeds=1).verdict


def test_compare_does_not_take_another_stream_of_random_numbers_for_a_regression():
    data = make_ratings(400)

    def version(number, handicap=0.0):
        fit = f"self.mean += {handicap} + np.random.default_rng([self.seed, {number}]).normal(1, 0.2)"
        return run_here(plugin("model", fit=fit), data=data)

    versions = [version(number) for number in range(8)]
    alarms = [not bench.compare(old, new, time_tolerance=1e9).ok for old in versions for new in versions]
    assert np.mean(alarms) <= 0.05
    assert not bench.compare(versions[0], version(0, handicap=1), time_tolerance=1e9).ok


def test_a_verdict_about_few_of_the_users_says_whom_it_is_about():
    sizes = [20] * 20 + [5] * 180
    data = from_rows(*((user, item, (user + item) % 5) for user, size in enumerate(sizes) for item in range(size)))
    verdict = run_here("baseline", data=data).verdict
    assert "only about users with more than 15 ratings" in verdict and "--split random" in verdict
    assert "only about" not in run_here("baseline", data=data, split="random").verdict


def test_on_heavy_tails_a_far_worse_row_is_unclear_and_not_tied(ratings):
    train, test = replace(ratings, scale=(-100, 100)).holdout(0)
    wild = plugin("wild", predict="return self.mean + 40 * (users == 3)")
    results = run_here(wild, "global-mean", data=train, test=test)
    table = rows(results)
    assert table.loc["wild", "rmse"] > 1.15 * table.loc["global-mean", "rmse"]
    assert table.loc["wild", "standing"] == "unclear" and "cannot tell whether wild is as good" in results.verdict
