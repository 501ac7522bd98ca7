"""Every sentence of a verdict is true, and every output carries the same caveats."""

import html
import re
import time
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from support import START, cli, make_interactions, make_log, make_ratings, notes, reused, rows, run, run_here, write

import bench
from bench import Algorithm, BenchError
from bench.algorithms.als import ALS
from bench.algorithms.floors import Baseline
from bench.splits.protocol import Protocol


class Failing(Algorithm):
    family = "neighbours"

    def fit(self, train):
        raise ValueError("no")

    def predict(self, users, items):
        return users


class WeakNeighbours(Algorithm):
    family = "neighbours"
    deterministic = True

    def fit(self, train):
        self.mean = train.mean

    def predict(self, users, items):
        return np.full(len(users), self.mean)


def outputs(results):
    """As plain text."""
    folder = results.save("out")
    texts = {name: (folder / name).read_text() for name in ("report.html", "report.md", "paper.md", "paper.tex")}
    texts = {name: html.unescape(text).replace("\\", "").replace("{}", "") for name, text in texts.items()}
    return texts | {"terminal": repr(results), "families.csv": (folder / "families.csv").read_text()}


@pytest.mark.slow
def test_every_output_has_every_caveat():
    log = make_log().drop_duplicates(["user", "item"])
    names = "bayes-mf:epochs=9", "fast-item-knn:k=5", Failing, "surprise.SlopeOne", "baseline"
    results = run_here(*names, data=log, split="random", seeds=1, tune=2)
    caveats = (
        "standings: failing (failed)",
        "Only one seed of",
        "Not tuned",
        "bayes-mf:epochs=9 used times",
        "Topor's method|floor",
    )
    for name, text in outputs(results).items():
        assert [words for words in caveats if not any(one in text for one in words.split("|"))] == [], name


def test_no_family_claim_is_made_without_a_missing_row(ratings):
    results = run_here("als", Failing, "fast-item-knn:k=5", data=ratings)
    assert "beats" not in results.verdict and "failing (failed)" in results.verdict
    assert results.families["winner"].tolist() == ["no claim"]
    assert r"failing & failed & failed \\" in results.latex()


def test_a_skipped_recipe_is_named_and_does_not_silence_a_stronger_row(ratings):
    results = run_here("als", "interpolated-knn", "user-knn", "global-mean", data=ratings, fold_in=True, given=5)
    assert "user-knn (skipped)" in results.verdict and results.families["winner"][0] != "no claim"


def test_nor_over_a_row_that_loses_to_a_floor(ratings):
    results = run_here("als", WeakNeighbours, "baseline", data=ratings)
    assert "SVD beats" not in results.verdict and "weak-neighbours does not beat the floor" in results.verdict
    assert "No floor" in run_here("als", WeakNeighbours, data=ratings).verdict


def test_a_lead_is_a_share_of_the_score_that_is_behind():
    results = run_here("pure-svd:rank=1", "ease:regularisation=9", data=make_interactions(400), exclude="popularity")
    ahead, behind = rows(results)["ndcg"]
    assert ahead > 2 * behind and results.verdict.count(f"({ahead / behind - 1:.1%}") == 2
    assert results.families["svd_lead"][0] == pytest.approx(1 - ahead / behind)


def test_no_score_of_lists_may_be_over_100_percent_worse():
    for seed in range(6):
        verdict = run_here("ease:regularisation=9", data=make_interactions(4, seed=seed), top=2).verdict
        assert all(float(share) < 100 for share in re.findall(r"up to ([\d.]+)% worse", verdict))


@pytest.mark.parametrize(("stranger", "cause"), [("item", "no hidden item"), ("user", "no scored user")])
def test_where_no_row_found_anything_there_is_no_winner(stranger, cause):
    frame = make_interactions().to_frame().drop(columns="rating").assign(timestamp=1)
    test = frame.assign(timestamp=2, **{stranger: frame[stranger] + 1000})
    results = run_here("ease:regularisation=9", data=frame, test=test)
    assert "there is no winner" in results.verdict and cause in results.verdict
    assert set(rows(results)["standing"]) == {"unclear"} and "bold" not in results.latex()
    with pytest.raises(BenchError, match="no winner"):
        _ = results.best


@dataclass
class Sleepy(Algorithm):
    seconds: float = 0.0

    def fit(self, train):
        time.sleep(self.seconds * (len(train) > 999))
        self.value = train.mean + np.random.default_rng(self.seed).normal(3, 0.8)

    def predict(self, users, items):
        return np.full(len(users), self.value)


@pytest.mark.slow
def test_no_standing_depends_on_the_clock(ratings):
    quick, slow, hurried = (
        run_here(Sleepy(seconds), "global-mean", data=ratings, timeout=timeout).accuracy
        for seconds, timeout in ((0, 99), (0.6, 99), (0.6, 1))
    )
    for table in (slow, hurried):
        assert table[["p_holm", "seeds", "standing"]].equals(quick[["p_holm", "seeds", "standing"]])


def test_further_seeds_do_not_repeat_the_search_and_are_counted(csv):
    results = run_here("als", data=csv, tune=3)
    assert rows(results).loc["als", "seeds"] == 3 and "Each search ran once" in results.verdict
    done = cli("run", "als", "--data", csv, "--tune", 3, "--verbose")
    assert done.err.count("trial 1 of 3") == 1 and "[3/3] further seeds" in done.err


def test_a_job_is_reused_whatever_seeds_says(ratings):
    run("als", data=ratings)
    assert reused(run("als", data=ratings, seeds=1)) == ["als"]
    assert [job["reused"] for job in run("als", data=ratings, seeds=4).manifest["jobs"]] == [True] * 3 + [False]


def test_a_caption_says_what_was_done(ratings):
    one_seed = run_here("als", "baseline", data=ratings, seeds=1).markdown()
    assert "t-test over users," in one_seed and "Only one seed of als" in one_seed
    assert "over users and seeds," in run_here("als", "baseline", data=ratings).markdown()
    repeated = run_here("als", "baseline", data=make_log(), split="temporal", repeats=3).markdown()
    assert "over users, items and seeds," in repeated and "standard deviation" not in repeated and "±" not in repeated
    skipped = run_here("als", "user-knn", "baseline", data=ratings, fold_in=True).markdown(against="user-knn")
    assert "mark rows" not in skipped and "user-knn has no score" in skipped


def test_an_all_run_is_not_told_to_try_all(ratings):
    options = {"data": ratings, "seeds": 1}
    weak = "bayes-mf,interpolated-knn,user-knn,item-knn,sgd-mf,cross-mf,implicit-als,baseline"
    assert "--all has" not in run_here(all=True, exclude=weak, **options).verdict
    assert "--all has" in run_here("als", "fast-item-knn", **options).verdict


class ReadsFeatures(Baseline):
    family = "other"

    def fit(self, train):
        self.prices = train.subset(train.users > 3).item_features
        super().fit(train)


def test_the_table_marks_a_plug_in_that_had_more_to_go_on(ratings):
    features = pd.DataFrame({"item": range(40), "price": range(40)})
    results = run_here(ReadsFeatures, ALS, data=ratings, item_features=features)
    assert (
        "other†" in repr(results) and "svd†" not in repr(results) and "reads-features used features" in results.verdict
    )
    assert results.latex().count(r"\dagger") == 1
    assert "†" not in repr(run_here(ReadsFeatures, ALS, data=ratings))


def test_a_win_by_a_row_that_searched_over_one_that_did_not_says_so():
    verdict = run_here("ease", "implicit.CosineRecommender:K=2", data=make_interactions()).verdict
    assert "ease chose its settings on validation data, and implicit.CosineRecommender:K=2 did not" in verdict
    verdict = run_here("pure-svd", "ease", "implicit.CosineRecommender:K=2", data=make_interactions()).verdict
    assert "ease and pure-svd chose their settings on validation data" in verdict


def test_published_scores_are_in_the_table(csv):
    write("e.toml", f'algorithms = ["als"]\n[[data]]\ndata = "{csv}"\npublished = {{ SASRec = 0.0588 }}')
    for name, text in outputs(run("e.toml")).items():
        assert name == "families.csv" or re.search(r"SASRec \(published\)\D*0.0588", text), name


@dataclass
class WrongOnHalf(Algorithm):
    half: int = 0
    deterministic = True

    def fit(self, train):
        self.item_ids = train.item_ids

    def predict(self, users, items):
        return 1.0 * (self.item_ids[items] % 2 == self.half)


@pytest.mark.slow
@pytest.mark.parametrize("items", [40, 200])
def test_opposite_errors_on_items_are_no_difference_when_items_were_sampled(items):
    data = make_ratings(100, items)
    data = replace(data, values=np.random.default_rng(0).normal(0, 0.3, len(data)))
    runs = (run_here(WrongOnHalf(0), WrongOnHalf(1), data=data, split="new-items", seed=seed) for seed in range(100))
    alarms = np.mean([results.differences["significant"][0] for results in runs])
    assert alarms <= 0.05


# Rows that were made outside


def hidden_frame(ratings):
    return next(Protocol("random").splits(ratings)).test.to_frame()


def test_a_predictions_file_is_never_scored_by_its_true_ratings(ratings):
    hidden, options = hidden_frame(ratings), {"data": ratings, "split": "random"}
    for column in ("predicted_rating", "rating_pred", "est", "y_hat"):
        results = run_here(predictions=hidden.assign(**{column: 0.0}), **options)
        assert rows(results)["rmse"].min() > 1 and f"column {column}" in notes(results)["outside"]
    for frame, words in (
        (hidden, "needs a header"),
        (hidden.assign(mine=0.0), "needs a header"),
        (hidden.assign(pred_a=0.0, pred_b=1.0), "could each be"),
        (hidden.rename(columns={"rating": "score"}), "hidden ratings themselves"),
    ):
        with pytest.raises(BenchError, match=words):
            run_here(predictions=frame, **options)


def ranked(pairs):
    return pairs[["user", "item"]].assign(rank=pairs.groupby("user").cumcount() + 1)


def test_lists_of_only_hidden_pairs_are_refused_unless_those_are_the_candidates(ratings):
    options = {"data": ratings, "split": "random", "top": 5, "predictions": ranked(hidden_frame(ratings))}
    with pytest.raises(BenchError, match="only hidden pairs"):
        run_here(**options)
    assert run_here(candidates="hidden", **options).ok


def test_short_and_absent_lists_are_counted(ratings):
    split = next(Protocol("random").splits(ratings))
    lists = bench.fit("popularity", split.train, quiet=True).recommend(range(50), top=3)
    results = run_here(predictions=lists[["user", "rank", "item"]], data=ratings, split="random", top=5)
    scored = np.flatnonzero(split.test.user_counts)
    words = f"{(scored >= 50).sum()} users with no list, {(scored < 50).sum()} lists cut short"
    assert words in notes(results)["outside"] and words in bench.open_run(results.save("out")).verdict


def test_a_core_that_leaves_few_of_the_future_is_a_caveat_and_the_caption_says_what_was_kept():
    log, cut = make_log(), START + 50 * 86_400
    results = run_here("popularity", data=log, implicit=True, at=cut, core=4, users=30, candidates="all")
    split = results.record.splits[0]
    assert split.scored_users < split.tally.users and split.test < 0.9 * split.tally.rows
    for text in (results.verdict, results.markdown()):
        assert f"{split.scored_users} of the {split.tally.users} test users were scored" in text
    assert "the 4-core, a sample of 30 users; " in results.markdown()


def test_under_new_items_the_caption_names_the_real_candidates_and_equal_rows_have_no_lead():
    twins = "ease:regularisation=9", "ease:regularisation=10"
    results = run_here(*twins, data=make_log(), implicit=True, split="new-items", top=2, out="out")
    assert "among the items that were held out" in results.latex()
    assert "scored the same" in (page := Path("out/report.md").read_text()) and "its lead" not in page
