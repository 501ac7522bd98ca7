"""A stored job is reused only if it would read the same again."""

import os
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import scipy.io
import scipy.sparse
from support import make_ratings, notes, plugin, reused, run, write

from bench.jobs import executor


@pytest.mark.slow
def test_only_what_changed_runs_again(ratings):
    def reused_with(**options):
        return reused(run("a.py", "b.py", "baseline", **{"data": ratings, **options}))

    Path("helper.py").write_text("X = 1")
    plugin("a"), plugin("b", fit="__import__('helper')")
    assert reused_with() == [] and reused_with() == ["a", "b", "baseline"]
    plugin("a", fit="self.mean += 1")
    assert reused_with() == ["b", "baseline"]
    Path("helper.py").write_text("X = 2")
    assert reused_with() == ["a", "baseline"]
    for change in ({"fresh": True}, {"seed": 1}, {"threads": 7}, {"data": make_ratings(seed=1)}):
        assert reused_with(**change) == []


READERS = {
    "helper": "__import__('versioned').X",
    "optional-import": "int(bool(__import__('importlib.util').util.find_spec('appears'))) + 1",
    "opened": "int(open('x.txt').read())",
    "numpy": "int(np.loadtxt('x.txt'))",
    "pandas": "int(__import__('pandas').read_csv('x.txt', header=None).iloc[0, 0])",
    "listed": "len(os.listdir('folder'))",
    "asked": "1 + os.path.exists('folder/2')",
    "variable": "int(os.environ['SHIFT'])",
    "unset-variable": "int(os.getenv('APPEARS', 1))",
}


@pytest.mark.slow
def test_a_job_runs_again_when_anything_that_it_read_has_changed(ratings, monkeypatch):
    readers = [plugin(name, fit=f"self.record(x={read})", folder="plugins") for name, read in READERS.items()]
    readers.append(plugin("at-import", top="X = int(os.environ['SHIFT'])", fit="self.record(x=X)", folder="plugins"))
    for version in (1, 2):
        write(f"v{version}/versioned.py", f"X = {version}")
        write(f"folder/{version}", "")
        write("x.txt", f"{version}")
        monkeypatch.syspath_prepend(f"v{version}")  # as PYTHONPATH does
        monkeypatch.setenv("SHIFT", str(version))
        if version == 2:
            write("v2/appears.py", "")
            monkeypatch.setenv("APPEARS", "2")
        assert set(notes(run(readers, data=ratings)).values()) == {f"x={version}"}
        monkeypatch.setenv("UNREAD", str(version))
        assert set(notes(run(readers, data=ratings)).values()) == {f"x={version}; reused"}


SIDE_FILES = {
    "mmread": "__import__('scipy.io').io.mmread('x.mtx')[0, 0]",
    "loadmat": "__import__('scipy.io').io.loadmat('x.mat')['x'][0, 0]",
    "load-npz": "__import__('scipy.sparse').sparse.load_npz('x.npz').sum()",
    "fromfile": "np.fromfile('x.bin')[0]",
    "memmap": "np.memmap('x.bin', float, 'r')[0]",
    "parquet": "__import__('pandas').read_parquet('x.parquet').iloc[0, 0]",
    "feather": "__import__('pandas').read_feather('x.feather').iloc[0, 0]",
    "arrow-map": "np.frombuffer(__import__('pyarrow').memory_map('x.bin').read())[0]",
    "linecache": "__import__('linecache').getline('x.txt', 1)",
}


@pytest.mark.slow
def test_an_edited_side_file_is_read_again_whatever_reads_it(ratings):
    readers = [plugin(name, fit=f"self.record(x=int({read}))", folder="plugins") for name, read in SIDE_FILES.items()]
    for version in (1, 2):
        matrix = np.full((1, 1), float(version))
        scipy.io.mmwrite("x.mtx", matrix)
        scipy.io.savemat("x.mat", {"x": matrix})
        scipy.sparse.save_npz("x.npz", scipy.sparse.csr_array(matrix))
        matrix.tofile("x.bin")
        pd.DataFrame(matrix, columns=["x"]).to_parquet("x.parquet")
        pd.DataFrame(matrix, columns=["x"]).to_feather("x.feather")
        write("x.txt", f"{version}")
        assert notes(run(readers, data=ratings)) == dict.fromkeys(SIDE_FILES, f"x={version}")


@pytest.mark.skipif(os.name != "posix", reason="runs cat")
def test_a_job_that_reads_unseen_is_not_reused(ratings, capsys):
    write("x.csv", "x\n1")
    shell = plugin("shell", fit="os.popen('cat x.csv').read()")
    arrow = plugin("arrow", top="import pyarrow.csv", fit="pyarrow.csv.read_csv('x.csv')")
    database = plugin("database", top="import sqlite3", fit="sqlite3.connect('x.db')")
    assert run(shell, arrow, database, data=ratings).ok
    assert reused(run(shell, arrow, database, data=ratings, quiet=False)) == []
    assert "not kept: it starts other processes" in capsys.readouterr().err


@pytest.mark.slow
def test_jobs_that_other_code_of_bench_stored_are_not_reused(ratings, monkeypatch):
    run("baseline", data=ratings)
    edited = Path(shutil.copytree(executor.PACKAGE, "edited", ignore=shutil.ignore_patterns("__pycache__")))
    monkeypatch.setattr(executor, "PACKAGE", edited)
    assert reused(run("baseline", data=ratings)) == ["baseline"]
    with (edited / "isolation/answer.py").open("a") as source:
        source.write("\n")
    assert reused(run("baseline", data=ratings)) == []
