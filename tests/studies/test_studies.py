from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from support import cli, dense, make_ratings

from bench.report.page import Page
from bench.studies._findings import Findings


@pytest.mark.slow
def test_on_other_data_ozkans_study_runs_and_claims_nothing(csv):
    assert cli("study", "ozkan", "--data", csv, "--samples", 2, "--out", "out").status == 0
    claims = pd.read_csv("out/claims.csv")
    assert list(claims.columns) == ["claim", "published", "reproduced", "low", "high", "verdict"]
    assert set(claims["verdict"]) == {"not comparable"} and claims["reproduced"].notna().all()
    assert Path("out/report.html").read_text().count("data:image/png") == 3


@pytest.mark.slow
@pytest.mark.parametrize(("scale", "is_centred"), [((1, 5), False), ((-10, 10), True)])
def test_on_other_data_topors_study_teaches_its_lesson(scale, is_centred):
    ratings = make_ratings(density=1, scale=scale)
    ratings.to_frame().to_csv("full.csv", index=False)
    done = cli("study", "topor", "--data", "full.csv", "--samples", 2, "--out", "out")
    squares = np.linalg.svd(dense(ratings), compute_uv=False) ** 2
    assert f"first singular value holds {squares[0] / squares.sum():.1%} of the energy" in done.out
    assert ("ratings are not centred" in done.out) != is_centred
    claims = pd.read_csv("out/claims.csv")
    assert (
        len(claims) == 3 and set(claims["verdict"]) <= {"holds", "does not hold"} and claims["published"].isna().all()
    )
    assert Path("out/report.html").read_text().count("data:image/png") == 6


def test_verdicts_follow_the_figures():
    found = Findings(Page(""), comparable=True)
    for published in ("1.5", "2.0", "2.00", "0.9"):
        found.figure("x", published, (1.5, 1.0, 1.96))
    assert found.claims_table()["verdict"].tolist() == ["reproduced"] * 2 + ["outside the range"] * 2


@pytest.mark.slow
def test_topors_figures_are_reproduced_and_his_conclusion_is_not(real_data):
    assert cli("study", "topor", "--samples", 8, "--out", "out").status == 0
    verdicts = pd.read_csv("out/claims.csv").set_index("claim")["verdict"]
    figures = [
        "Rank at 90% energy",
        "SVD RMSE on its training ratings",
        "user-knn RMSE, held out",
        "item-knn RMSE, held out",
    ]
    assert set(verdicts[figures]) == {"reproduced"} and set(verdicts.filter(like="His SVD beats")) == {"does not hold"}
