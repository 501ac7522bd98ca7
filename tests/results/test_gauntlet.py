"""No wrong winner under any split, candidates or metric. A new one of these is tested here without being named."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from bench.results.board import Board
from bench.splits.candidates import candidate_kinds
from bench.splits.protocol import split_kinds
from benchmarks import gauntlet

COMBINATIONS = gauntlet.combinations()
QUICK, FULL = 4, 60  # simulations of each combination


def of_split(split, simulate, simulations):
    return pd.concat({one: simulate(one, simulations) for one in COMBINATIONS if one.split == split})


def most_alarms(simulations):
    """The share that a true rate of 5% passes once in 5,000 times, as there are many such checks."""
    return stats.binom.isf(2e-4, simulations, 0.05) / simulations


def test_it_finds_every_split_and_every_kind_of_candidates():
    assert {one.split for one in COMBINATIONS} == set(split_kinds())
    assert {one.candidates.partition(":")[0] for one in COMBINATIONS} == set(candidate_kinds())


@pytest.mark.parametrize("split", split_kinds())
def test_quick_form(split):
    found = of_split(split, gauntlet.differences, QUICK)
    assert found["false_alarm"].mean() < 0.2 and found["found"].mean() > 0.5
    assert not of_split(split, gauntlet.tasteless_leads, 1)["has_won"].any()


@pytest.mark.slow
@pytest.mark.parametrize("split", split_kinds())
def test_equal_rows_seldom_differ_and_a_planted_gap_is_found(split):
    found = of_split(split, gauntlet.differences, FULL).rename_axis(["split", "candidates", None])
    each = found.groupby(["candidates", "metric"])[["false_alarm", "found"]].mean()
    assert each["false_alarm"].max() <= most_alarms(FULL)
    assert each["false_alarm"].groupby("metric").mean().max() <= most_alarms(FULL * len(each.index.levels[0]))
    # Among a user's few hidden or former items, any order makes much the same list.
    assert each["found"].xs("rmse", level="metric").min() > 0.9
    assert each["found"]["new"].median() > (0.2 if split_kinds()[split].samples_items else 0.5)  # there are few items


@pytest.mark.slow
@pytest.mark.parametrize("combination", COMBINATIONS, ids=str)
def test_rows_that_know_no_taste_beat_neither_chance_nor_the_floor(combination):
    leads = gauntlet.tasteless_leads(combination, 10)
    assert leads["has_won"].mean() < 0.005
    by_row = leads.groupby(["row", "metric"])[["over_chance", "over_floor"]]
    errors = by_row.sem() + 1e-6
    assert (by_row.mean() / errors).min(axis=1).max() < 5


@pytest.mark.slow
@pytest.mark.parametrize("split", [name for name, kind in split_kinds().items() if kind.samples_items])
def test_it_would_catch_a_split_that_did_not_say_what_it_samples(split, monkeypatch):
    monkeypatch.setattr(Board, "samples_items", False)
    found = gauntlet.differences(gauntlet.Combination(split, "new"), FULL)
    assert found.groupby("metric")["false_alarm"].mean().max() > most_alarms(FULL)


def test_it_would_catch_candidates_that_give_the_hidden_items_away(monkeypatch):
    monkeypatch.setattr("bench.splits.posing._catalogue", lambda train, *_, **__: np.ones(train.n_items, bool))
    leads = gauntlet.tasteless_leads(gauntlet.Combination("new-items", "new"), 1)
    assert leads.query("row == 'unseen-first' and metric == 'ndcg'")["has_won"].all()
