"""A plug-in runs the code that it would run outside the harness."""

import os
import re
import shutil
import subprocess
import sys
from dataclasses import replace
from importlib import import_module
from pathlib import Path

import numpy as np
import pytest
from support import ROOT, notes, plugin, rows, run, start, write

from bench.algorithms import BUILT_IN, files_of
from bench.plugins.source import ModuleSource


def notes_of_command(*arguments, **options):
    process = start("run", *arguments, "--out", "out", **options)
    said = process.communicate()[1]
    assert process.returncode == 0, said
    return Path("out/accuracy.csv").read_text()


@pytest.mark.slow
def test_the_helper_beside_a_plug_in_comes_before_the_working_folders(csv):
    write("utils.py", "WHOSE = 'stranger'")
    write("models/utils.py", "WHOSE = 'own'")
    path = plugin("mine", top="import utils", fit="self.record(whose=utils.WHOSE)", folder="models")
    assert "whose=own" in notes_of_command(path, "--data", csv)


@pytest.mark.slow
def test_a_users_fork_of_a_library_comes_before_the_one_beside_an_installed_bench(csv):
    for folder in ("bench", "algorithms", "datasets"):
        target = Path("site-packages/bench") / folder.removeprefix("bench")
        shutil.copytree(ROOT / folder, target, dirs_exist_ok=True)
    write("site-packages/library.py", "WHOSE = 'installed'")
    write("fork/library.py", "WHOSE = 'fork'")
    fit = "self.record(whose=library.WHOSE, wheel='site-packages' in sys.modules['bench'].__file__)"
    path = plugin("mine", top="import library", fit=fit)
    environment = {
        **os.environ,
        "PYTHONPATH": os.pathsep.join(str(Path(f).resolve()) for f in ("fork", "site-packages")),
    }
    assert "whose=fork, wheel=True" in notes_of_command(path, "--data", csv, env=environment)


@pytest.mark.slow
@pytest.mark.parametrize("decorator", ["kernel", "njit(cache=True)"])
def test_a_compiled_function_follows_a_constant_from_another_file(ratings, decorator):
    write(
        "compiled.py",
        f"""
        from numba import njit
        from bench.toolkit.kernel import kernel
        from constants import SHIFT

        @{decorator}
        def shift():
            return SHIFT
        """,
    )
    path = plugin("mine", top="import compiled", fit="self.record(shift=compiled.shift())")
    for shift in (1, 2):
        write("constants.py", f"SHIFT = {shift}")
        assert notes(run(path, data=ratings)) == {"mine": f"shift={shift}"}
    assert list(Path("__pycache__").glob("*.nbi"))


@pytest.mark.slow
def test_a_class_from_memory_runs_its_helper_as_it_is_in_memory(csv):
    write("helper.py", "def whose(): return 'memory'\nLEVEL = 1")
    write(
        "notebook.py",
        """
        import pathlib, numpy as np, bench, helper
        from helper import whose

        class Mine(bench.Algorithm):
            def fit(self, train):
                import helper as again
                self.record(whose=whose(), level=helper.LEVEL, again=again.LEVEL)

            def predict(self, users, items):
                return np.zeros(len(users))

        pathlib.Path("helper.py").write_text("def whose(): return 'disk'\\nLEVEL = 9")
        for helper.LEVEL in (2, 3):
            print(bench.run(Mine, data="ratings.csv", quiet=True).accuracy["note"][0])
        """,
    )
    done = subprocess.run([sys.executable, "notebook.py"], capture_output=True, text=True)
    assert done.stdout.splitlines() == [f"whose=memory, level={n}, again={n}" for n in (2, 3)], done.stderr


def test_a_plug_in_given_by_path_cannot_take_a_built_ins_name(ratings):
    table = rows(run(plugin("als", folder="mine"), "als", data=ratings))
    assert table["status"].to_dict() == {"als": "ok", "als (als.py)": "failed"}
    assert "is taken by a built-in" in table.loc["als (als.py)", "note"]


POOLS = {
    "joblib": "sum(__import__('joblib').Parallel(2)(__import__('joblib').delayed(square)(n) for n in range(4)))",
    "spawn": "sum(__import__('multiprocessing').get_context('spawn').Pool(2).map(square, range(4)))",
}


@pytest.mark.slow
@pytest.mark.parametrize("stem", ["mine", "my-model.v2", "json"])
@pytest.mark.parametrize("pool", POOLS)
def test_a_pools_workers_can_import_the_plug_in(ratings, pool, stem):
    pytest.importorskip("joblib")
    fit = f"len(train) > 1000 and self.record(total={POOLS[pool]})"
    path = plugin(stem, top="def square(n): return n * n", fit=fit, folder="models")
    assert notes(run(path, data=ratings, seeds=1)) == {stem: "total=14"}


@pytest.mark.slow
def test_numbas_own_cache_works_in_a_plug_in(ratings):
    top = "from numba import njit; double = njit(cache=True)(lambda x: 2 * x)"
    path = plugin("mine", top=top, fit="self.record(x=double(2), loaded=bool(double.stats.cache_hits))")
    assert notes(run(path, data=ratings)) == {"mine": "x=4, loaded=False"}
    assert notes(run(path, data=ratings, fresh=True)) == {"mine": "x=4, loaded=True"}


@pytest.mark.slow
def test_each_built_ins_file_runs_as_a_plug_in_once_copied_and_renamed(ratings):
    ratings = replace(ratings, times=np.random.default_rng(0).permutation(len(ratings)).astype(float))
    copies, originals = [], []
    for stem in BUILT_IN:
        module = import_module(f"bench.algorithms.{stem}")
        text = Path(module.__file__).read_text()
        for name, algorithm in ModuleSource(module.__name__).load().items():
            text = re.sub(rf"\b{algorithm.__name__}\b", f"My{algorithm.__name__}", text)
            originals.append(name)
        copy = Path(f"my_{stem.replace('.', '/')}.py")
        for part in files_of(stem)[1:]:
            if not copy.with_name(part.name).exists():
                write(copy.with_name(part.name), part.read_text())
        copies.append(write(copy, text))
    table = rows(run(copies, originals, data=ratings, top=3, seeds=1))
    assert set(table["status"]) == {"ok"}
    assert table.loc[[f"my-{name}" for name in originals], "ndcg"].tolist() == table.loc[originals, "ndcg"].tolist()
