"""Whatever chooses a setting validates on a slice that asks the run's question."""

from dataclasses import dataclass, replace

import numpy as np
import pytest
from support import (
    START,
    cli,
    make_interactions,
    make_log,
    make_ratings,
    make_walks,
    notes,
    rows,
    run,
    run_here,
    triples,
)

import bench
from bench.core.question import Question
from bench.toolkit.trial import Trial
from bench.toolkit.validation import Validation

DAY = 86_400


def asking(**question):
    return replace(bench.load(make_log(), implicit=True, quiet=True), question=Question(**question))


def test_by_time_it_is_the_last_window_of_the_past():
    validation = asking(split="temporal", horizon=10 * DAY, candidates="all").validation(0)
    assert validation.train.times.max() < START + 90 * DAY == validation.hidden.event_times.min()
    assert validation.train.has(validation.hidden.users, validation.hidden.items).any() and not validation.is_drawn


def test_under_given_its_users_reveal_as_many_and_the_draw_follows_the_seed():
    first, again, other = (asking(split="given", given=3).validation(seed) for seed in (0, 0, 1))
    assert set(first.train.user_counts[first.users]) == {3} and first.is_drawn
    assert triples(first.hidden) == triples(again.hidden) != triples(other.hidden)


def test_under_new_items_it_hides_whole_items():
    validation = asking(split="new-items").validation(0)
    assert not validation.train.item_counts[validation.hidden.items].any()


@pytest.mark.parametrize("split", ["per-user", "latest", "given"])
def test_users_who_are_not_scored_keep_their_rows(split, monkeypatch):
    monkeypatch.setattr("bench.toolkit.validation._MOST_USERS", 5)
    monkeypatch.setattr("bench.toolkit.validation._FEW_HIDDEN", 5)
    train = asking(split=split, given=3, candidates="all")
    validation = Validation.of(train, 0)
    assert len(validation.users) == 5 and validation.train.n_events + validation.hidden.n_events == train.n_events


def test_where_few_rows_are_hidden_every_user_is_scored_and_no_seed_has_a_say(monkeypatch):
    monkeypatch.setattr("bench.toolkit.validation._MOST_USERS", 5)
    validation = Validation.of(replace(make_walks(), question=Question("latest", candidates="all")), 0)
    assert len(validation.users) == 150 and not validation.is_drawn


def test_the_users_within_reach_are_those_with_a_hit_far_down_their_list(monkeypatch):
    monkeypatch.setattr("bench.toolkit.trial._MANY_USERS", 5)
    trial = Trial(replace(make_walks(items=90), question=Question("latest", candidates="all", top=2)))
    scores = np.random.default_rng(0).random((trial.rest.n_users, trial.rest.n_items))
    hidden, near = trial.validation.hidden, trial.within_reach(scores.__getitem__)
    places = (scores[hidden.users] > scores[hidden.users, hidden.items, None]).sum(axis=1)
    assert near.users.tolist() == hidden.users[places < 40].tolist() != trial.users.tolist()
    totals = [one.score_users(scores.__getitem__) * len(one.users) for one in (trial, near)]
    assert totals[0] == pytest.approx(totals[1]) and totals[0] > 0


@pytest.mark.parametrize(("name", "options"), [("als", {"metric": "mae"}), ("pure-svd:rank=3", {"metric": "recall@3"})])
def test_its_score_is_what_a_run_on_the_slice_gives(name, options):
    ratings = make_ratings(200)
    metric, _, top = options["metric"].partition("@")
    validation = replace(ratings, question=Question("per-user", metric=metric, top=int(top or 0))).validation(0)
    model = bench.build(name)
    model.fit(validation.train)
    results = run_here(name, data=validation.train, test=validation.hidden, seeds=1, **options)
    assert validation.score(model) == pytest.approx(rows(results).loc[name, metric])


@dataclass
class Witness(bench.Algorithm):
    """Records the question, and under --tune prefers `own` if the user's own items can be hits."""

    own: float = 0.0
    space = {"own": [0.0, 1.0]}

    def fit(self, train):
        self.question, self.rows = train.question, train.by_user.toarray()
        self.record(split=train.question.split, candidates=train.question.candidates)

    def score_items(self, users, n_items):
        return self.own * self.rows[users] - np.arange(n_items)[::-1] / 999


def test_tuning_asks_it_too_and_the_winner_is_fitted_for_it():
    make_log().to_csv("log.csv", index=False)
    options = {"data": "log.csv", "implicit": True, "horizon": "20d", "except_items": "i0", "seeds": 1}
    results = run_here(Witness, candidates="all", tune=6, exclude="popularity,trending,history", **options)
    assert notes(results)["witness"] == "tuned: own=1; split=temporal, candidates=all"
    model = bench.fit(results.best)
    question = model.algorithm.question
    assert (question.split, question.horizon, question.candidates) == ("temporal", 20 * DAY, "all")
    assert model.ratings.has(
        *(ids.of(model.recommend("u1", 1)[role]) for ids, role in ((model.users, "user"), (model.items, "item")))
    )
    assert "i0" not in set(model.recommend()["item"])
    assert bench.fit(results.best, split="latest").algorithm.question.split == "latest"


def test_fit_can_be_told_the_question():
    question = bench.fit(Witness, make_log(), implicit=True, last=2, metric="recall", top=5).algorithm.question
    assert (question.split, question.last, question.metric, question.top) == ("latest", 2, "recall", 5)
    with pytest.raises(bench.BenchError, match="needs timestamps"):
        bench.fit(Witness, make_ratings(), split="temporal")


@pytest.mark.slow
def test_recommend_inherits_it_from_a_runs_folder():
    make_log().to_csv("log.csv", index=False)
    cli(*"run ease --data log.csv --implicit --split latest --candidates again --out r".split())
    assert cli("recommend", "--from", "r", "--out", "lists.csv").status == 0
    lists = bench.load("lists.csv", columns="user,item", quiet=True).to_frame()
    assert len(lists.merge(make_log()[["user", "item"]].drop_duplicates())) == len(lists)


def test_a_rankers_draw_is_part_of_its_luck():
    table = rows(run_here("ranking-knn", "ranking-knn:k=9,popularity=0.3", data=make_interactions(), seeds=3))
    assert table.loc["ranking-knn", "seed_sd"] > 0


@pytest.mark.slow
def test_under_given_15_graph_filter_keeps_up_with_the_neighbours_that_it_contains(real_data):
    table = rows(run("ranking-knn", "graph-filter", data="ml-latest-small", top=10, folds=5, seeds=1))
    assert table.loc["graph-filter", "ndcg"] > 0.99 * table.loc["ranking-knn", "ndcg"]
