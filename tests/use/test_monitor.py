"""The nightly check, on synthetic logs whose latest window is known to be fine or not."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from support import START, cli, make_log, run_here

import bench
from bench.metrics.statistics import Difference
from bench.use import monitor
from bench.use.monitor import Health

KNN = "ranking-knn:k=30,popularity=0.3,times=false"
OPTIONS = {"implicit": True, "horizon": "10d", "top": 5}


@pytest.fixture(autouse=True)
def jobs_in_this_process(monkeypatch):
    monkeypatch.setattr(monitor, "run", lambda rows, quiet, **options: run_here(*rows, **options))


def shop(loyalty_at_the_end):
    """Customers buy from one of five ranges, but for a share of the last ten days' rows, which are best sellers."""
    rng = np.random.default_rng(0)
    day, user = rng.integers(0, 100, 6000), rng.integers(0, 600, 6000)
    is_loyal = rng.random(6000) < np.where(day >= 90, loyalty_at_the_end, 0.9)
    item = np.where(is_loyal, 10 + rng.integers(0, 20, 6000) * 5 + user % 5, rng.integers(0, 10, 6000))
    return pd.DataFrame({"user": user, "item": item, "timestamp": START + 86_400 * day})


@pytest.mark.parametrize(("loyalty", "is_ahead", "has_fallen"), [(0.9, True, False), (0.0, False, True)])
def test_the_status_follows_the_latest_window(loyalty, is_ahead, has_fallen):
    shop(loyalty).to_csv("log.csv", index=False)
    health = bench.monitor(KNN, "log.csv", **OPTIONS)
    assert (health.is_ahead, health.has_fallen) == (is_ahead, has_fallen)
    assert len(health.windows) == 6 and health.latest.value == pytest.approx(health.windows["lead"].iloc[-1])
    done = cli("monitor", KNN, "--data", "log.csv", "--horizon", "10d", "--top", 5)
    assert (done.status, done.out.splitlines()[-1]) == ((0, "FINE") if is_ahead else (1, "NOT FINE"))


def test_the_scores_are_a_backtests():
    health = bench.monitor(KNN, shop(0.9), folds=4, **OPTIONS)
    last = run_here(KNN, data=shop(0.9), **OPTIONS).accuracy.set_index("algorithm")["ndcg"]
    assert health.windows.iloc[-1][["score", "floor_score"]].tolist() == pytest.approx(
        [last[KNN], last.drop(KNN).max()]
    )


def health_with(leads):
    return Health("model", "nDCG", pd.DataFrame({"lead": leads}), latest=Difference(leads[-1]))


def test_a_lead_that_has_shrunk_fails_though_it_is_still_a_lead():
    earlier = [0.10, 0.11, 0.09, 0.10, 0.12]
    limit = np.mean(earlier) + stats.t.ppf(0.025, 4) * np.std(earlier, ddof=1) * 1.2**0.5
    assert health_with([*earlier, limit + 1e-4]).ok and health_with([*earlier, 0.5]).ok
    assert health_with([*earlier, limit - 1e-4]).is_ahead and not health_with([*earlier, limit - 1e-4]).ok


def test_a_steady_lead_falls_in_one_window_of_forty():
    nights = np.random.default_rng(0).normal(1, 0.1, (2000, 6))
    assert 0.015 < np.mean([health_with(leads).has_fallen for leads in nights]) < 0.035


def test_yesterdays_winner_is_checked_on_todays_log_with_its_settings(monkeypatch):
    today = shop(0.9)
    today[today["timestamp"] < START + 90 * 86_400].to_csv("log.csv", index=False)
    run_here("ranking-knn", data="log.csv", seeds=1, except_items="3", **OPTIONS).save("run")
    today.to_csv("log.csv", index=False)
    asked = []
    monkeypatch.setattr(
        monitor, "run", lambda rows, quiet, **options: asked.append((rows, options)) or run_here(*rows, **options)
    )
    done = cli("monitor", "--from", "run", "--horizon", "5d")
    (((spec,), options),) = asked
    assert done.status == 0 and "to 2020-04-09" in done.out
    assert spec.parameters["k"] and (options["except_items"], options["horizon"]) == ("3", "5d")


def test_errors_are_held_against_the_baseline_and_a_floor_against_the_other_floors():
    health = bench.monitor("global-mean", make_log(), horizon="10d")
    assert set(health.windows["floor"]) == {"baseline"}
    assert np.allclose(health.windows["lead"], health.windows["floor_score"] - health.windows["score"])
    assert set(bench.monitor("trending", shop(0.9), **OPTIONS).windows["floor"]) == {"popularity"}


@dataclass
class Broken(bench.Algorithm):
    def fit(self, train):
        raise RuntimeError("no luck")

    def score_items(self, users, n_items):
        return np.zeros((len(users), n_items))


def test_a_model_that_fails_is_not_fine():
    health = bench.monitor(Broken, shop(0.9), **OPTIONS)
    assert not health.ok and "no luck" in repr(health)


@pytest.mark.parametrize(
    ("flags", "words"),
    [([], "--horizon 7d"), (["--horizon", "9d", "--folds", 2], "at least 4"), (["--horizon", "90d"], "no row before")],
)
def test_a_bad_call_exits_with_2(flags, words):
    shop(0.9).to_csv("log.csv", index=False)
    done = cli("monitor", KNN, "--data", "log.csv", *flags)
    assert done.status == 2 and words in done.err
