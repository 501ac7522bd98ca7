from pathlib import Path

import pandas as pd
import pytest
from support import cli

from bench.report.page import Page
from bench.studies._findings import Findings


@pytest.mark.slow
@pytest.mark.parametrize(("name", "plots"), [("topor", 6), ("ozkan", 3)])
def test_on_other_data_a_study_runs_and_claims_nothing(name, plots, csv):
    assert cli("study", name, "--data", csv, "--samples", 2, "--out", "out").status == 0
    claims = pd.read_csv("out/claims.csv")
    assert list(claims.columns) == ["claim", "published", "reproduced", "low", "high", "verdict"]
    assert set(claims["verdict"]) == {"not comparable"} and claims["reproduced"].notna().all()
    assert Path("out/report.html").read_text().count("data:image/png") == plots


def test_verdicts_follow_the_figures():
    found = Findings(Page(""), comparable=True)
    for published in ("1.5", "2.0", "2.00", "0.9"):
        found.figure("x", published, (1.5, 1.0, 1.96))
    assert found.claims_table()["verdict"].tolist() == ["reproduced"] * 2 + ["outside the range"] * 2


@pytest.mark.slow
def test_topors_figures_are_reproduced_and_his_conclusion_is_not(real_data):
    assert cli("study", "topor", "--out", "out").status == 0
    verdicts = pd.read_csv("out/claims.csv").set_index("claim")["verdict"]
    figures = [
        "Rank at 90% energy",
        "SVD RMSE on its training ratings",
        "user-knn RMSE, held out",
        "item-knn RMSE, held out",
    ]
    assert set(verdicts[figures]) == {"reproduced"} and set(verdicts.filter(like="His SVD beats")) == {"does not hold"}
