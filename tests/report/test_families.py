"""SVD or neighbours?"""

import re

import pytest
from support import make_ratings, plugin, reused, rows, run, run_here

import bench
from bench.report.conditions import leads_by_condition, wins_by_condition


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


@pytest.mark.slow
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


@pytest.mark.parametrize("options", [{}, {"top": 5}], ids=["errors", "lists"])
def test_a_familys_lead_in_a_slice_follows_from_the_two_rows_scores_there(options):
    results = run_here("als", "fast-item-knn:k=3", data=make_ratings(300), split="random", seeds=1, **options)
    scores = results.slices.query("algorithm != 'popularity'").pivot(index="slice", columns="algorithm", values="score")
    svd, neighbours = scores["als"], scores["fast-item-knn:k=3"]
    leads = (svd - neighbours) / scores.min(axis=1) if options else (neighbours - svd) / scores.max(axis=1)
    table = results.family_slices.set_index("slice")
    assert table["svd_lead"].to_dict() == pytest.approx(leads.to_dict()) and len(table) == 4
    assert (table["lead_low"] < table["svd_lead"]).all() and (table["svd_lead"] < table["lead_high"]).all()
    assert table["winner"].eq("svd").equals(table["p"].lt(0.05) & table["svd_lead"].gt(0))


def test_no_family_wins_a_slice_over_a_missing_row():
    broken = plugin("broken", fit="1 / 0", top="Algorithm = type('A', (Algorithm,), {'family': 'neighbours'})")
    results = run("als", "fast-item-knn", broken, data=make_ratings(300), split="random", seeds=1)
    assert set(results.family_slices["winner"]) == {"no claim"}


@pytest.mark.slow
def test_the_conditions_are_of_the_most_data_but_for_the_least():
    data = [make_ratings(200, seed=seed) for seed in (0, 1)]
    results = run_here("als", "fast-item-knn", data=data, split="random", train_share="0.3/0.6/1", seeds=1)
    families, slices = results.families, results.family_slices
    leads = leads_by_condition(families, slices)
    by_condition = leads.groupby("condition")["svd_lead"].agg(list)
    assert by_condition["least data"] == families.query("train_share == 0.3")["svd_lead"].tolist()
    assert by_condition["overall"] == families.query("train_share == 1")["svd_lead"].tolist()
    light = slices.query("train_share == 1 and slice == 'light users'")
    assert by_condition["short profiles"] == light["svd_lead"].tolist() and leads["name"].nunique() == 2
    wins = wins_by_condition(leads).set_index("Condition")
    assert wins.loc["short profiles", "SVD"] == light["winner"].eq("svd").sum()
    assert (wins[["SVD", "Neighbours", "Neither"]].sum(axis=1) == 2).all()
    assert "How often each family" in (results.save("run") / "report.md").read_text()
