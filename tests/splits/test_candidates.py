"""Every kind of candidates against a few lines of NumPy, and the users for whom a model has nothing."""

from dataclasses import dataclass, replace
from zlib import crc32

import numpy as np
import pandas as pd
import pytest
from support import START, cli, make_log, make_ratings, rows, run_here

import bench
from bench.results.stored import lists_table
from bench.splits.candidates import candidate_kinds

CUT = START + 70 * 86_400
TOP = 4


def liking(user, item):
    return crc32(f"{user} {item}".encode())


@dataclass
class ByName(bench.Algorithm):
    deterministic = True

    def fit(self, train):
        self.scores = np.array([[liking(user, item) for item in train.item_ids] for user in train.user_ids])

    def score_items(self, users, n_items):
        return self.scores[users]


def lists_by_user(results, label):
    job = next(n for n, job in enumerate(results.record.jobs) if job.algorithm == label)
    return lists_table(results.record, job).groupby("user")["item"].agg(list).to_dict()


def ndcg(listed, good):
    gains = 1 / np.log2(np.arange(TOP) + 2)
    return gains[: len(listed)] @ np.isin(listed, list(good)) / gains[: len(good)].sum()


@pytest.mark.parametrize("barred", [(), ("i0", "i4")])
@pytest.mark.parametrize("kind", candidate_kinds())
@pytest.mark.slow
def test_lists_and_scores_are_those_of_a_plain_statement(kind, barred):
    frame = make_log(events=900)
    past, future = frame[frame["timestamp"] < CUT], frame[frame["timestamp"] >= CUT]
    future = future.groupby(["user", "item"], as_index=False)["rating"].sum()
    catalogue = set(past["item"]) - set(barred)
    typed = "sampled:999" if kind == "sampled" else kind  # with so many others, it is all that is new
    options = {"candidates": typed, "except_items": barred or None, "known_users": True, "good": 3, "top": TOP}
    results = run_here(ByName, data=frame, implicit=True, at=CUT, **options)
    found, scores = lists_by_user(results, "by-name"), []
    for user, had in past.groupby("user")["item"].agg(set).items():
        hidden = future[(future["user"] == user) & ~future["item"].isin(barred)]
        if kind != "all":
            hidden = hidden[hidden["item"].isin(had) == (kind == "again")]
        pools = {"all": catalogue, "again": had, "hidden": set(hidden["item"])}
        pool = pools.get(kind, catalogue - had) & catalogue
        listed = sorted(pool, key=lambda item: -liking(user, item))[:TOP]
        assert found.get(user, []) == (listed if len(hidden) else [])
        if good := set(hidden["item"][hidden["rating"] >= 3]):
            scores.append(ndcg(listed, good))
    assert rows(results).loc["by-name", "ndcg"] == pytest.approx(np.mean(scores))
    assert rows(bench.open_run(results.save("out")))["ndcg"].equals(rows(results)["ndcg"])


def test_sampled_items_are_drawn_evenly_and_are_the_same_for_every_row():
    data = replace(make_ratings(600, 30, 0.2), implicit=True, values=np.ones(len(make_ratings(600, 30, 0.2))))
    results = run_here(ByName, data=data, candidates="sampled:5", top=30)
    ours, floor = (lists_by_user(results, label) for label in ("by-name", "popularity"))
    had = data.to_frame().groupby("user")["item"].agg(set)
    others = {user: set(listed) - had[user] for user, listed in ours.items()}
    assert all(set(ours[user]) == set(floor[user]) and len(others[user]) == 5 for user in ours)
    drawn = np.bincount([item for items in others.values() for item in items])
    assert drawn.max() < 1.7 * drawn.min()
    assert "can put methods in another order" in results.verdict


class UnseenFirst(bench.Algorithm):
    def fit(self, train):
        self.scores = (train.item_counts == 0).astype(float)

    def score_items(self, users, n_items):
        return np.tile(self.scores, (len(users), 1))


def test_under_new_items_the_candidates_are_the_hidden_items():
    results = run_here(UnseenFirst, data=make_ratings(400, 200, 0.1), split="new-items", top=10)
    hidden = results.record.hidden[0]
    listed = {item for items in lists_by_user(results, "popularity").values() for item in items}
    assert listed <= set(hidden.item_ids[hidden.items])
    assert rows(results).loc["unseen-first", "precision"] == pytest.approx(
        rows(results).loc["popularity", "precision"], 0.2
    )


@pytest.mark.parametrize("named", [False, True])
def test_an_item_that_comes_after_the_cut_is_a_candidate_only_if_features_name_it(named):
    frame = make_log()
    late = sorted(set(frame["item"]) - set(frame["item"][frame["timestamp"] < CUT]))
    features = pd.DataFrame({"item": ["i0", late[0], "never sold"], "price": [1, 2, 3]}) if named else None
    results = run_here(UnseenFirst, data=frame, implicit=True, at=CUT, known_users=True, item_features=features)
    listed = {item for items in lists_by_user(results, "unseen-first").values() for item in items}
    assert listed & {*late, "never sold"} == ({late[0], "never sold"} if named else set())
    assert (results.record.hidden[0].item_ratings == 0).sum() > 5  # buying them still counts as a miss


def test_newcomers_get_one_list_from_every_row_and_from_recommend():
    frame = make_log()
    past = frame[frame["timestamp"] < CUT]
    results = run_here("ranking-knn", "ease", "pure-svd", ByName, data=frame, implicit=True, at=CUT, seeds=1)
    new = set(frame["user"]) - set(past["user"])
    shared = {tuple(lists_by_user(results, label)[user]) for label in rows(results).index for user in new}
    assert shared == {tuple(bench.fit("ease", past, implicit=True).recommend("nobody")["item"])}
    share = len(new) / results.record.splits[0].scored_users
    assert f"{share:.0%} of the scored users had no training row" in results.verdict


def test_a_user_who_liked_nothing_gets_it_from_models_that_know_only_likes(ratings):
    frame = ratings.to_frame()
    frame.loc[frame["user"] == 0, "rating"] = -5
    names = ("ranking-knn:k=9,popularity=0.3", "ease:regularisation=9", "pure-svd:rank=3", "als")
    *rankers, predictor = (bench.fit(name, frame).recommend(0) for name in names)
    assert all(table.equals(rankers[0]) and table["fallback"].all() for table in rankers)
    assert not predictor["fallback"].any()


class GoodWithKnownUsers(bench.Algorithm):
    def fit(self, train):
        self.guesses = np.where(train.user_counts > 0, 1.0, -9.0)

    def predict(self, users, items):
        return self.guesses[users]


def test_the_verdict_names_another_winner_among_known_users():
    past = [(user, 0, 1 + 8 * (user > 0), 0) for user in range(10)]
    future = [(user, 1, 1 if user < 10 else 9, 5) for user in range(40)]
    frame = pd.DataFrame(past + future, columns=["user", "item", "rating", "timestamp"])
    verdict = run_here(GoodWithKnownUsers, "global-mean", data=frame, at=3).verdict
    assert "global-mean has the lowest" in verdict and "among the others good-with-known-users has the best" in verdict


def test_recommend_takes_the_same_candidates():
    frame = make_log()
    had = set(frame["item"][frame["user"] == "u1"])
    model, everything = bench.fit(ByName, frame, implicit=True), set(frame["item"])
    for kind, pool in {"new": everything - had, "all": everything, "again": had}.items():
        assert set(model.recommend("u1", 99, kind)["item"]) == pool
        narrowed = model.recommend("u1", 99, kind, items=[f"i{n}" for n in range(20)], except_items="i1,i2")
        assert set(narrowed["item"]) == pool & {f"i{n}" for n in (0, *range(3, 20))}
    with pytest.raises(bench.BenchError, match="only a run has"):
        model.recommend("u1", candidates="sampled:5")


def test_outside_lists_are_held_to_the_candidates_and_compare_to_the_question():
    make_log().to_csv("log.csv", index=False)
    options = {"data": "log.csv", "implicit": True, "at": CUT, "except_items": "i0"}
    assert cli("split", *f"--data log.csv --implicit --at {CUT} --except-items i0 --candidates again --out s".split())
    listed = pd.read_csv("s/candidates.csv")
    assert "i0" not in set(listed["item"]) and len(pd.read_csv("s/events.csv")) > len(pd.read_csv("s/train.csv"))
    listed["rank"] = listed.groupby("user").cumcount() + 1
    again = run_here(predictions=listed, candidates="again", **options)
    assert rows(again).loc["outside", "ndcg"] > 0
    with pytest.raises(bench.BenchError, match="no list may hold"):
        run_here(predictions=listed, **options)
    with pytest.raises(bench.BenchError, match="different splits"):
        bench.compare(again, run_here(candidates="all", **options))
