"""Lists are judged, and not only reported."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from support import cli, make_interactions, notes, plugin, rows, run, run_here, write

import bench
from bench.splits.protocol import Protocol


@pytest.mark.slow
def test_interactions_are_judged_by_their_lists_among_the_rankers():
    results = run(data=make_interactions().to_frame(), seeds=1, out="run")
    table = rows(bench.open_run("run"))
    assert set(table.index) == {"popularity", "pure-svd", "ranking-knn", "ease", "graph-filter", "implicit-als"}
    assert table["rmse"].isna().all() and table["ndcg"].is_monotonic_decreasing and table.index[-1] == "popularity"
    assert "highest nDCG@10" in results.verdict and "RMSE" not in repr(results)
    assert results.manifest["protocol"]["kind"] == "per-user"
    assert table.equals(rows(results))


def test_several_cut_offs_equal_separate_runs():
    data, typed = make_interactions(), "ranking-knn:k=20,popularity=0.3"  # a search would follow the first cut-off
    both = rows(run_here(typed, data=data, top="5/20"))
    for top in (5, 20):
        alone = rows(run_here(typed, data=data, top=top))
        for name in ("ndcg", "map", "mrr", "hit_rate", "catalogue_coverage", "mean_popularity"):
            assert both[f"{name}@{top}"].to_dict() == pytest.approx(alone[name].to_dict())
    assert "Recall@20" in run_here("ranking-knn", data=data, top=5, metric="recall@20").verdict


def test_coverage_and_popularity_are_those_of_the_stored_lists():
    data = make_interactions()
    results = run("popularity", data=data, out="run")
    lists = pd.read_parquet(f"run/{results.manifest['jobs'][0]['ranking']}")
    counts = next(Protocol("per-user").splits(data)).train.item_counts
    row = results.accuracy.iloc[0]
    assert row["catalogue_coverage"] == pytest.approx(lists["item"].nunique() / 60)
    assert row["mean_popularity"] == pytest.approx(counts[lists["item"]].mean())


def test_a_model_that_scores_few_candidates_gets_no_ranking_score(ratings):
    picky = plugin("picky", predict="return np.where(items % 4 == 0, 1.0, np.nan)")
    results = run(picky, data=ratings, top=5, out="run")
    row = rows(bench.open_run("run")).loc["picky"]
    assert np.isnan(row["ndcg"]) and row["rmse"] > 0 and "candidates unscored" in notes(results)["picky"]


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"top": 5, "good": 11}, "nothing to find"),
        ({"top": 5, "metric": "catalogue_coverage"}, "cannot judge"),
        ({"top": "5/5"}, "different whole numbers"),
        ({"implicit": True, "min_rating": 1, "metric": "rmse"}, "interactions have none"),
    ],
)
def test_a_senseless_question_is_refused_before_any_job(ratings, options, words):
    with pytest.raises(bench.BenchError, match=words):
        run(plugin("never", top="open('ran', 'w')"), data=ratings, **options)
    assert not Path("ran").exists()


@pytest.mark.slow
def test_compare_sees_worse_lists_and_a_row_that_vanished():
    data = make_interactions()
    cli("new", "co-likes", "--ranker")
    assert cli("check", "algorithms/co_likes.py").status == 0
    old = run("co-likes", "ease", data=data, seeds=1)
    source = Path("algorithms/co_likes.py").read_text()
    write("algorithms/co_likes.py", source.replace("* self.scales", "* -self.scales"))
    assert "ranks-an-easy-problem: only" in cli("check", "algorithms/co_likes.py").out
    table = bench.compare(old, run("co-likes", data=data, seeds=1), time_tolerance=99).table.set_index("algorithm")
    assert table["regression"].to_dict() == {"popularity": False, "co-likes": True, "ease": True}
    assert "nDCG -" in table.loc["co-likes", "note"]


def test_a_blend_of_rankers_follows_the_better_one():
    noise = plugin("noise", predict="return np.random.rand(len(users))")
    table = rows(run("ease", f"ease+{noise}", data=make_interactions(400), seeds=1))
    assert table.loc["ease+noise", "ndcg"] > 0.95 * table.loc["ease", "ndcg"]


@pytest.mark.slow
def test_each_data_set_is_judged_by_what_suits_it(ratings):
    results = run("implicit-als", data=[ratings, make_interactions()], seeds=1, out="run")
    assert "RMSE" in results.verdict and "nDCG@10" in results.verdict
    assert bench.open_run("run").verdict == results.verdict and bench.compare("run", "run").ok


@pytest.mark.parametrize("folds", [1, 4])
def test_per_user_splits_hide_a_share_of_everyone(ratings, folds):
    splits = list(Protocol("per-user", 0.25, folds=folds).splits(ratings))
    for split in splits:
        assert np.abs(split.test.user_counts - ratings.user_counts / 4).max() < 1
    assert folds == 1 or (sum(split.test.by_user for split in splits) != ratings.by_user).nnz == 0


def test_latest_and_at_hide_only_what_came_later(ratings):
    timed = replace(ratings, times=1.4e9 + 1e8 * np.random.default_rng(0).random(len(ratings)))
    split = next(Protocol("latest", last=2).splits(timed))
    seen, hidden = (part.to_frame().groupby("user")["timestamp"] for part in (split.train, split.test))
    assert (hidden.size() == 2).all() and (seen.max() < hidden.min()).all()
    results = run_here("baseline", data=timed, split="temporal", at="2016-01-01")
    assert results.accuracy["n"][0] == (timed.times >= 1451606400).sum()
    with pytest.raises(bench.BenchError, match="run from 2014"):
        run_here("baseline", data=timed, split="temporal", at="2020-01-01")
