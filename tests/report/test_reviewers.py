"""What a reviewer asks for: more than accuracy, less data, other data sets, and the table as it should look."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.metrics.pairwise import cosine_distances
from support import (
    assert_fits_an_article,
    cli,
    make_interactions,
    make_log,
    make_ratings,
    rows,
    run_here,
    triples,
    write,
)

import bench
from bench.metrics.statistics import Difference, p_of_champion
from bench.report.paper_layout import Cell, Column, floats
from bench.results.stored import lists_table
from bench.splits.protocol import Protocol, split_kinds

EASE, KNN = "ease:regularisation=9", "ranking-knn:k=9,popularity=0.3"
GENRES = pd.DataFrame({"item": range(60), "genres": [f"a{n % 4}|b{n % 3}" for n in range(60)]})


def described():
    """A run, its first row's lists, and each item's training rows."""
    data = make_interactions()
    data = data.subset((data.users * 7 % 60 + data.items) < 90)
    results = run_here(EASE, data=data, item_features=GENRES, top=5)
    lists = lists_table(results.record, [job.algorithm for job in results.record.jobs].index(EASE))
    return results, lists, next(Protocol("per-user").splits(bench.load(data))).train


def test_what_describes_lists_agrees_with_other_libraries_and_outlasts_the_folder():
    results, lists, train = described()
    shares, times_listed = train.item_counts / train.n_users, np.bincount(lists["item"], minlength=60)
    vectors = GENRES["genres"].str.get_dummies().to_numpy()
    expected = {
        # Cross entropy is entropy plus divergence, and SciPy scales both sides to a sum of 1.
        "novelty": stats.entropy(times_listed, base=2)
        + stats.entropy(times_listed, shares, base=2)
        - np.log2(shares.sum()),
        # The Gini coefficient is the second L-moment over the first, but for n / (n - 1).
        "gini": stats.lmoment(times_listed.astype(float), 2) / times_listed.mean() * 59 / 60,
        "tail_share": (pd.Series(shares).rank(method="min", ascending=False) > 12)[lists["item"]].mean(),
        "diversity": np.mean([cosine_distances(vectors[own]).sum() / 20 for _, own in lists.groupby("user")["item"]]),
    }
    for table in (rows(results), rows(bench.open_run(results.save("out")))):
        assert table.loc[EASE, list(expected)].to_dict() == pytest.approx(expected)


@pytest.mark.slow
def test_gini_is_lenskits():
    pytest.importorskip("lenskit.data")  # its stats cannot be imported first
    gini = pytest.importorskip("lenskit.stats").gini
    results, lists, _ = described()
    assert rows(results).loc[EASE, "gini"] == pytest.approx(gini(np.bincount(lists["item"], minlength=60)))


@pytest.mark.parametrize("kind", split_kinds())
def test_training_shares_are_nested_on_the_same_hidden_rows(kind):
    data = bench.load(make_log(), quiet=True)
    few, some, whole = Protocol(kind, given=(5,), train_share=(0.1, 0.5, 1)).splits(data)
    (plain,) = Protocol(kind, given=(5,)).splits(data)
    assert triples(few.test) == triples(whole.test) == triples(plain.test) and triples(whole.train) == triples(
        plain.train
    )
    assert set(triples(few.train)) < set(triples(some.train)) and len(some.train) / len(whole.train) == pytest.approx(
        0.5, 0.15
    )
    assert kind != "given" or set(few.train.user_counts[few.test.users]) == {5}


@pytest.mark.parametrize("split", ["random", "temporal"])
@pytest.mark.slow
def test_a_sweep_of_them_has_its_column_and_its_curve(split):
    results = run_here(EASE, data=make_log(), implicit=True, split=split, train_share="0.1/0.3/1", out="out")
    for name in ("accuracy", "timing", "differences", "slices"):
        assert pd.read_csv(f"out/{name}.csv")["train_share"].unique().tolist() == [0.1, 0.3, 1]
    ndcg = results.accuracy.query("algorithm == @EASE")["ndcg"].tolist()
    assert ndcg[0] < ndcg[2] and list(Path("out/plots").glob("*-dataframe-train-share.pdf"))
    assert "30% of the training rows" in bench.open_run("out").verdict and bench.compare("out", "out").ok


@pytest.mark.slow
def test_ranks_across_data_sets_are_friedmans():
    names = "als:rank=2", "baseline", "global-mean", "fast-item-knn"
    results = run_here(*names, data=[make_ratings(seed=seed) for seed in range(4)], seeds=1, out="out")
    scores = results.accuracy.pivot(index="data", columns="algorithm", values="rmse")
    ranks = results.ranks.set_index("algorithm")
    assert ranks["mean_rank"].to_dict() == scores.rank(axis=1).mean().to_dict()
    assert ranks["agreement"].iloc[0] == pytest.approx(stats.friedmanchisquare(*scores.to_numpy().T).statistic / 12)
    assert ranks["p"].iloc[0] < 0.05 and ranks["critical_difference"].iloc[0] == pytest.approx(
        2.569 * (20 / 24) ** 0.5, 1e-3
    )
    assert "Kendall's W" in Path("out/report.md").read_text() and list(Path("out/plots").glob("*ranks-ratings.png"))


def test_equal_families_seldom_differ_however_many_rows_each_has():
    rng, alarms = np.random.default_rng(0), []
    for means in ([0, 0, 0, 0, 0, 0, 0], [0, 9, 9, 9, 0, 9, 9], [0, 0, 0, 0, 0, 3, 3]):
        for _ in range(1500):
            scores = rng.normal(means)
            p = 2 * stats.norm.sf(np.abs(scores[:, None] - scores) / 2**0.5)
            tests = {(a, b): Difference(p=p[a, b]) for a in range(7) for b in range(7)}
            ahead, behind = sorted(
                (sorted(own, key=scores.__getitem__) for own in (range(4), range(4, 7))), key=lambda own: scores[own[0]]
            )
            alarms.append(p_of_champion(tests, ahead, behind) < 0.05)
    assert np.reshape(alarms, (3, -1)).mean(axis=1).max() <= 0.06


@pytest.mark.slow
def test_the_table_as_a_paper_wants_it():
    for number in range(3):
        make_interactions(seed=number).to_frame().to_csv(f"{number}.csv", index=False)
    write(
        "e.toml",
        f"""
        folds = 2
        data = ["0.csv", "1.csv", "2.csv"]
        algorithms = [
            {{ name = "pure-svd:rank=1", label = "Ours", latex = 'Ours ($k{{=}}1$)' }},
            {{ name = "ease", label = "EASE, λ chosen" }},
            "{KNN}",
        ]
        """,
    )
    assert cli("run", "e.toml", "--seeds", 1, "--out", "out").status == 0
    table = cli("report", "out", "--latex", "--order", "typed", "--against", "Ours").out
    lines = [line for line in table.splitlines() if re.match(r"\S.* & ", line)][1:]
    ease = r"\begin{tabular}[t]{@{}l@{}}EASE, $\lambda$\\chosen\end{tabular}"
    knn = r"\begin{tabular}[t]{@{}l@{}}ranking-knn:\\k=9,\\popularity=\\0.3\end{tabular}"
    assert [line.split(" & ")[0] for line in lines] == ["Ours ($k{=}1$)", ease, knn, "popularity"]
    assert table.count(r"\hline") == 3 and lines[1].count("^{+}") == 6
    assert "Only one seed" in table and "seeds 3" not in table
    shown = cli("report", "out", "--markdown", "--show", "ndcg,gini").out
    assert shown.splitlines()[0].count("Gini@10") == 3 and "Recall" not in shown
    assert "--item-features" in cli("report", "out", "--latex", "--show", "diversity").err
    assert cli("report", "out", "--against", "Ours").status == 0
    assert "less Ours's" in Path("out/report.md").read_text() and "With Ours, " in Path("out/report.md").read_text()
    chosen = pd.read_csv("out/chosen.csv").query("parameter == 'regularisation' and data == '0.csv'")
    assert chosen["fold"].tolist() == [1, 2]
    assert_fits_an_article(table)


@pytest.mark.slow
def test_a_tall_table_goes_on_in_a_further_float_and_has_no_empty_column():
    for number in range(3):
        make_interactions(seed=number).to_frame().to_csv(f"{number}.csv", index=False)
    pd.DataFrame({"item": make_interactions().item_ids}).assign(size=lambda t: t.index % 3).to_csv("f.csv", index=False)
    write(
        "e.toml",
        """
        folds = 2
        seeds = 1
        algorithms = ["pure-svd:features=false,rank=1/2/3/4/5/6"]
        data = [{ data = "0.csv", item_features = "f.csv" }, { data = "1.csv" }, { data = "2.csv" }]
        """,
    )
    table = bench.run("e.toml").latex(show="ndcg,novelty,gini,tail_share,diversity")
    assert table.count("Diversity@10") == 1 and table.count("Gini@10") == 3
    assert table.count(r"\caption") == 1 and "continued" in table
    assert_fits_an_article(table)


def test_users_are_halved_where_most_have_the_longest_profile():
    rng = np.random.default_rng(0)
    rows = [(user, item) for user in range(60) for item in rng.choice(50, 20 if user > 14 else 10, replace=False)]
    slices = bench.run("popularity", data=pd.DataFrame(rows, columns=["user", "item"])).slices.set_index("slice")
    assert slices.loc[["light users", "heavy users"], "users"].tolist() == [15, 45]


@pytest.mark.parametrize(
    ("n_rows", "n_columns", "n_floats"), [(1, 1, 1), (40, 2, 1), (70, 4, 2), (40, 6, 2), (30, 13, 4)]
)
def test_each_score_stands_once_however_many_pages_the_table_takes(n_rows, n_columns, n_floats):
    labels = [f"row {n}" for n in range(n_rows)]
    columns = [
        Column(
            f"set {c // 2}", "nDCG@10", {label: Cell(f"0.{c:02}{r:02}", "0.5") for r, label in enumerate(labels)}, True
        )
        for c in range(n_columns)
    ]
    table = floats(columns, labels, {}, "A caption of some length. " * 12)
    scores = [cell.score for column in columns for cell in column.cells.values()]
    assert sorted(re.findall(r"0\.\d{4}", table)) == sorted(scores)
    assert table.count(r"\begin{table}") == n_floats
    assert_fits_an_article(table)
