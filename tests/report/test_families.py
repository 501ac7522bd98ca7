"""SVD or neighbours?"""

import re

import pytest
from support import make_ratings, plugin, reused, rows, run, run_here

import bench


def test_the_verdict_sets_the_best_of_each_family_against_each_other():
    names = "als", "energy-svd", "interpolated-knn", "fast-item-knn", "baseline"
    results = run_here(*names, data=make_ratings(300), split="random")
    pair = ["als", "interpolated-knn"]
    gap = results.differences.query(f"algorithm in {pair} and against in {pair}").iloc[0]
    assert re.search(r"best SVD-family model \(als, [\d.]+ s\)", results.verdict)
    assert re.search(r"best neighbourhood model \(interpolated-knn, [\d.]+ s\)", results.verdict)
    assert (
        f"by {gap.delta_rmse:.4f}" in results.verdict
        and f"{gap.delta_low:.4f} to {gap.delta_high:.4f}" in results.verdict
    )
    assert "svd*" in repr(results) and "published by Topor" in repr(results)


def test_a_win_over_an_articles_recipe_is_called_that(ratings):
    verdict = run_here("als", "fast-item-knn", data=ratings).verdict
    assert "SVD beats neighbours here" in verdict and "only Topor's recipe" in verdict


def test_families_and_recipes_are_kept_in_the_folder(ratings):
    typed = "energy-svd:published=true", "fast-item-knn:k=9", "surprise.KNNBasic", plugin("mine"), "cross-mf"
    run(*typed, data=ratings, out="run")
    table = rows(bench.open_run("run")).loc[[*typed[:3], "mine", "cross-mf"]]
    assert list(table["family"]) == ["svd", "neighbours", "neighbours", "other", "svd"]
    assert list(table["recipe_of"]) == ["Topor", "", "", "", "Ozkan"]


def test_one_family_alone_gets_no_such_sentence(ratings):
    assert "neighbours" not in run_here("als", "baseline", data=ratings).verdict


@pytest.mark.slow
def test_every_built_in_can_be_reused(ratings):
    run(data=ratings, seeds=1)
    again = run(data=ratings, seeds=1)
    assert reused(again) == sorted(again.accuracy["algorithm"])
