from pathlib import Path

import pytest
from support import ROOT, cli, plugin, rows, run, write

from bench.algorithms.svd import EnergySVD
from bench.core.algorithm import name_of


@pytest.mark.parametrize(
    ("written", "name"), [("ItemMean", "item-mean"), ("EnergySVD", "energy-svd"), ("SVDPlus2", "svd-plus2")]
)
def test_names_come_from_classes(written, name):
    assert name_of(type(written, (), {})) == name


def test_parameters_are_checked_when_a_class_is_used_directly():
    with pytest.raises(ValueError, match="did you mean 'zero'"):
        EnergySVD(fill="zeros")


@pytest.mark.slow
def test_a_new_plug_in_is_listed_passes_its_checks_and_is_not_overwritten():
    assert cli("new", "my-idea").status == 0
    assert "damping=5" in cli("list").out.partition("my-idea")[2]
    assert "All 14 checks passed" in cli("check", "algorithms/my_idea.py").out
    assert cli("new", "my-idea").status == cli("new", "als").status == cli("new", "../x").status == 2


@pytest.mark.slow
def test_all_finds_folders_and_entry_points_and_survives_broken_ones(ratings, monkeypatch):
    (
        plugin("local", folder="algorithms"),
        plugin("broken", top="1 / 0", folder="algorithms"),
        plugin("als", folder="algorithms"),
    )
    plugin("packaged", folder="site")
    Path("site/packaged-1.dist-info").mkdir()
    Path("site/packaged-1.dist-info/METADATA").write_text("Name: packaged\nVersion: 1")
    Path("site/packaged-1.dist-info/entry_points.txt").write_text("[bench.algorithms]\npackaged = packaged:Model")
    monkeypatch.syspath_prepend(Path("site").resolve())
    table = rows(run(data=ratings, exclude="user-knn,bayes-mf"))
    assert table.loc[["local", "packaged", "als"], "status"].tolist() == ["ok"] * 3 and "user-knn" not in table.index
    assert "broken.py, line 4" in table.loc["broken", "note"] and "is taken" in table.loc["als (als.py)", "note"]


@pytest.mark.parametrize(
    ("original", "copy", "typed"),
    [("als", "als", "als"), ("als", "mine", "als:rank=2+baseline"), ("svd", "svd", "energy-svd")],
)
def test_an_edited_copy_of_a_built_in_never_runs_as_the_built_in(original, copy, typed, csv):
    write(f"algorithms/{copy}.py", (ROOT / f"algorithms/{original}.py").read_text() + "EDITED = True\n")
    done = cli("run", typed, "--data", csv)
    assert done.status == 2 and f"{copy}.py; rename that class" in done.err


def test_two_plug_ins_of_one_name_are_refused_when_it_is_typed(csv):
    write("algorithms/second.py", Path(plugin("twin", folder="algorithms")).read_text())
    done = cli("run", "twin", "--data", csv)
    assert done.status == 2 and "twin.py" in done.err and "second.py" in done.err


def test_a_built_in_runs_beside_an_exact_copy_and_a_namesake_that_is_no_algorithm(ratings):
    write("algorithms/als.py", (ROOT / "algorithms/als.py").read_text())
    plugin("helped", top="class ALS: pass", folder="algorithms")
    plugin("unrelated", top="open('imported', 'w')", folder="algorithms")
    assert run("als:rank=2", data=ratings, seeds=1).ok and not Path("imported").exists()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("check", "parts"),
    [
        ("shape", {"predict": "return np.ones(2)"}),
        ("finite-values", {"predict": "return users * np.nan"}),
        ("same-seed-same-result", {"fit": "self.mean += np.random.default_rng().random()"}),
        ("refit-forgets", {"fit": "self.fits = getattr(self, 'fits', 0) + 1; self.mean += self.fits"}),
        ("order-invariance", {"predict": "return np.sort(items)"}),
        ("subset-invariance", {"predict": "return items - items.mean()"}),
        ("predict-changes-nothing", {"predict": "self.mean += 0.1; return np.full(len(users), self.mean)"}),
        ("unseen-users-and-items", {"fit": "self.of = np.bincount(train.items)", "predict": "return self.of[items]"}),
        ("zero-and-negative-ratings", {"fit": "self.mean = np.log(train.values).mean()"}),
        ("learns-an-easy-problem", {}),
    ],
)
def test_each_check_catches_its_fault(check, parts):
    done = cli("check", plugin("faulty", **parts))
    assert done.status == 1 and f"FAIL  faulty  {check}:" in done.out


def test_stock_surprise_takes_its_own_parameters(ratings):
    names = ["surprise.SVDpp:n_factors=2,n_epochs=2", "surprise.KNNBasic:name=msd/pearson,user_based=false"]
    names += [f"surprise.{name}" for name in ("SlopeOne", "CoClustering", "NormalPredictor", "BaselineOnly:method=sgd")]
    table = rows(run(names, data=ratings))
    assert set(table["status"]) == {"ok"} and table["rmse"].nunique() == 7


def test_a_version_that_is_a_subclass_of_text_can_be_saved(csv):
    """PyTorch's is one."""
    write("versioned.py", "class Version(str): pass\n__version__ = Version('1.2')")
    assert cli("run", plugin("mine", top="import versioned"), "--data", csv, "--out", "run").status == 0
    assert '"versioned": "1.2"' in Path("run/run.json").read_text()
