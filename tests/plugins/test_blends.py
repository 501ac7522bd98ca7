"""`a+b`."""

import numpy as np
import pandas as pd
import pytest
from support import cli, make_ratings, notes, plugin, reused, rows, run, run_here, write

import bench
from bench.plugins.blend import convex_weights
from bench.plugins.catalog import Catalog
from bench.plugins.resolution import resolve


def members(typed):
    return [[member.label for member in spec.source.members] for spec in resolve(Catalog(), typed)]


def test_a_plus_parts_algorithms_and_not_values_or_paths():
    assert members("als:regularisation=1e+1+baseline") == [["als:regularisation=1e+1", "baseline"]]
    assert members("als:rank=2/4+surprise.SVD") == [["als:rank=2", "surprise.SVD"], ["als:rank=4", "surprise.SVD"]]
    assert members(plugin("mine", folder="c++") + "+als") == [["mine", "als"]]
    assert resolve(Catalog(), "c++/mine.py")[0].label == "mine"


@pytest.mark.parametrize(("typed", "words"), [("als+", "each side"), ("als+basline", "did you mean 'baseline'")])
def test_a_wrong_blend_is_explained(typed, words):
    with pytest.raises(bench.BenchError, match=words):
        bench.build(typed)


def test_weights_are_those_of_least_squares_on_the_simplex():
    rng = np.random.default_rng(0)
    truth, noise = rng.normal(size=50_000), rng.normal(size=(50_000, 3))
    found = convex_weights(truth[:, None] + np.column_stack([noise[:, 0], 2 * noise[:, 1], 3 * noise[:, 0]]), truth)
    np.testing.assert_allclose(found, [0.8, 0.2, 0], atol=0.01)


def test_a_useless_member_gets_no_weight_and_costs_nothing():
    noise = plugin("noise", predict="return np.random.normal(0, 5, len(users))")
    results = run("als", f"als+{noise}", data=make_ratings(400), split="random", seeds=1)
    table = rows(results)
    assert table.loc["als+noise", "rmse"] < 1.01 * table.loc["als", "rmse"]
    assert float(notes(results)["als+noise"].rpartition("+")[2]) < 0.05
    assert table.loc["als+noise", "family"] == "hybrid" and "weights=" in repr(results)


def test_where_one_member_has_no_prediction_the_other_answers(ratings):
    blend = bench.build(plugin("silent", predict="return np.full(len(users), np.nan)") + "+baseline")
    alone = bench.build("baseline")
    for model in (blend, alone):
        model.fit(ratings)
    pairs = ratings.users, ratings.items
    np.testing.assert_allclose(blend.predict(*pairs), alone.predict(*pairs).clip(-10, 10))


def test_a_blend_folds_in_only_if_its_members_do(ratings):
    table = rows(run_here("als+baseline", "als+item-knn", data=ratings, fold_in=True, given=5))
    assert table["status"].to_dict() == {"als+baseline": "ok", "als+item-knn": "skipped"}


@pytest.mark.slow
def test_an_edit_to_a_member_runs_the_blend_again(ratings):
    typed = plugin("mine") + "+baseline"
    assert [reused(run(typed, data=ratings)) for _ in range(2)] == [[], ["mine+baseline"]]
    plugin("mine", fit="self.mean += 1")
    assert reused(run(typed, data=ratings)) == []


def test_a_broken_member_fails_the_blend(ratings):
    assert "SyntaxError" in notes(run(write("bad.py", "def ("), "bad.py+als", data=ratings))["bad+als"]


SHIFTED = """
    from dataclasses import dataclass
    import numpy as np
    from bench import Algorithm, Range

    @dataclass
    class Shifted(Algorithm):
        shift: float = 4.0
        slope: float = 0.0
        seed: int = 5
        space = {"shift": Range(-1, 1), "slope": [0.0]}

        def fit(self, train):
            self.value = train.mean + self.shift

        def predict(self, users, items):
            return np.full(len(users), self.value)
    """


@pytest.mark.slow
def test_tuning_reaches_the_members_and_their_values_come_back(csv, ratings):
    pytest.importorskip("optuna")
    write("shifted.py", SHIFTED)
    results = run("shifted.py+shifted.py:slope=0", data=csv, tune=4, seeds=1, out="run")
    chosen = results.best.parameters
    assert list(chosen) == ["shifted.shift", "shifted.slope", "shifted#2.shift"]
    assert f"shifted#2.shift={chosen['shifted#2.shift']}" in notes(results)["shifted+shifted:slope=0"]
    shifts = [float(chosen[name]) for name in ("shifted.shift", "shifted#2.shift")]
    assert [member.parameters["shift"] for member in results.best.spec().source.members] == shifts
    write("pairs.csv", "user,item\n1,2\n3,4\n")
    assert cli("recommend", "--from", "run", "--pairs", "pairs.csv", "--out", "out.csv").status == 0
    assert (pd.read_csv("out.csv")["prediction"] - ratings.mean).between(min(shifts) - 1e-3, max(shifts) + 1e-3).all()
    assert max(map(abs, shifts)) <= 1


def test_a_members_own_seed_follows_the_runs():
    (spec,) = resolve(Catalog(), write("shifted.py", SHIFTED) + "+surprise.SVD:random_state=1+baseline")
    settings = spec.reseeded(9).settings()
    assert settings["shifted.seed"] == settings["surprise.SVD.random_state"] == 9
