"""Helpers that several test files share."""

import io
import shutil
import subprocess
import sys
import textwrap
import time
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import patch

import numpy as np
import pandas as pd
import psutil
import pytest

import bench
from bench import Ratings
from bench.cli import main
from bench.experiment.plan import Plan
from bench.experiment.progress import Progress
from bench.experiment.settings import Settings
from bench.experiment.steps import take_steps
from bench.isolation.reads import Reads
from bench.metrics.rating_errors import rating_errors
from bench.plugins.catalog import Catalog
from bench.plugins.source import class_of

ROOT = Path(__file__).resolve().parent.parent
START = 1_577_836_800  # 1 January 2020


def make_ratings(users=80, items=40, density=0.6, seed=0, scale=(-10, 10)):
    """Synthetic ratings with biases and two tastes, to two decimals."""
    rng = np.random.default_rng(seed)
    u, i = np.nonzero(rng.random((users, items)) < density)
    p, q = rng.normal(size=(users, 3)), rng.normal(size=(items, 3))
    signal = p[u, 0] + q[i, 0] + (p[u, 1:] * q[i, 1:]).sum(axis=1) + rng.normal(0, 0.5, len(u))
    values = np.round(np.interp(signal, (-4.5, 4.5), scale), 2) + 0.0
    return Ratings(u, i, values, np.arange(users), np.arange(items), scale)


def make_interactions(users=200, items=60, seed=0):
    """Synthetic: each user keeps mostly to the items whose number is like theirs, modulo 4."""
    is_own = np.equal.outer(np.arange(users) % 4, np.arange(items) % 4)
    u, i = np.nonzero(np.random.default_rng(seed).random((users, items)) < np.where(is_own, 0.5, 0.05))
    return Ratings(u, i, np.ones(len(u)), np.arange(users), np.arange(items), (1, 1), implicit=True)


def built_ins():
    """Each built-in's class, by its name."""
    return {name: class_of(entry.source.load()[name]) for name, entry in Catalog().built_in.items()}


def make_walks(users=150, items=30, length=8, basket=1, seed=0):
    """Synthetic events: each user mostly moves on to the next item of a ring. `basket` of them share each time."""
    rng = np.random.default_rng(seed)
    moves = np.where(rng.random((users, length)) < 0.8, 1, rng.integers(items, size=(users, length)))
    walks = (rng.integers(items, size=(users, 1)) + moves.cumsum(axis=1)) % items
    u, steps = np.indices(walks.shape).reshape(2, -1)
    columns = u, walks.ravel(), np.ones(len(u)), np.arange(users), np.arange(items)
    return Ratings(*columns, (1, 1), (steps // basket).astype(float), implicit=True)


def from_rows(*rows, **options):
    return bench.load(pd.DataFrame(rows, columns=["user", "item", "rating"]), quiet=True, **options)


def triples(ratings):
    return sorted((str(u), str(i), r) for u, i, r in ratings.to_frame()[["user", "item", "rating"]].to_numpy(object))


def predictions(model, train, test):
    model.fit(train)
    return model.predict(test.users, test.items)


def score(model, train, test):
    return rating_errors(predictions(model, train, test), train, test)


def dense(ratings):
    matrix = np.full((ratings.n_users, ratings.n_items), np.nan)
    matrix[ratings.users, ratings.items] = ratings.values
    return matrix


def plugin(name, fit="pass", predict="return np.full(len(users), self.mean)", top="", folder="."):
    """Write a plug-in file. Its `fit` body is on line 11."""
    path = Path(folder) / f"{name}.py"
    path.parent.mkdir(exist_ok=True)
    source = f"""\
        import os, sys, time
        import numpy as np
        from bench import Algorithm
        {top}

        class Model(Algorithm):
            name = {name!r}

            def fit(self, train):
                self.mean = train.mean
                {fit}

            def predict(self, users, items):
                {predict}
        """
    path.write_text(textwrap.dedent(source))
    return str(path)


def cli(*arguments):
    """The command line, in this process."""
    out, err, status = io.StringIO(), io.StringIO(), None
    with patch.object(sys, "argv", ["bench", *map(str, arguments)]), redirect_stdout(out), redirect_stderr(err):
        try:
            main()
        except SystemExit as stop:
            status = stop.code
    return SimpleNamespace(status=status, out=out.getvalue(), err=err.getvalue())


def start(*arguments, **options):
    """The command line, in a process of its own."""
    pipe = subprocess.PIPE
    return subprocess.Popen([sys.executable, "-m", "bench", *arguments], stdout=pipe, stderr=pipe, text=True, **options)


def run(*algorithms, **options):
    return bench.run(*algorithms, **{"quiet": True, "timing_budget": 0, **options})


class _SameProcess:
    """Stands in for the isolator."""

    threads = 1
    surroundings = None

    def call(self, function, arguments, timeout, *limits_and_listeners):
        return function(*arguments)

    def printed(self):
        return ""

    def close(self):
        pass


def run_here(*algorithms, **options):
    """A run whose jobs have no processes of their own, for tests that need hundreds."""
    untracked = SimpleNamespace(finish=lambda: Reads(untracked="ran in the test's process"))
    settings = Settings.of({"timing_budget": 0, "fresh": True, **options})
    with (
        patch("bench.jobs.execute.Tracker", lambda surroundings: untracked),
        patch("bench.jobs.local.fingerprint", str),
        patch("gc.freeze"),
        patch.object(sys, "path", sys.path.copy()),
    ):
        return take_steps(Plan(list(algorithms), settings), _SameProcess(), Progress(quiet=True))


def rows(results):
    return results.accuracy.set_index("algorithm")


def write(path, text):
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(textwrap.dedent(text))
    return str(path)


def notes(results):
    return rows(results)["note"].to_dict()


def reused(results):
    return sorted(results.timing.loc[results.timing["reused"].eq(True), "algorithm"])


def wait_for(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def is_gone(process):
    try:
        return psutil.Process(getattr(process, "pid", process)).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def make_log(users=60, items=30, events=1500, seed=0, days=100):
    """A synthetic shop: tastes by number modulo 3, repeats, and customers and products that come late."""
    rng = np.random.default_rng(seed)
    day = np.sort(rng.integers(0, days, events))
    user, item = (rng.integers(0, count // 2 + (day + 1) * count // (2 * days)) for count in (users, items))
    item = np.where(rng.random(events) < 0.7, item - item % 3 + user % 3, item)
    columns = {"user": [f"u{n}" for n in user], "item": [f"i{n}" for n in item], "rating": rng.integers(1, 6, events)}
    return pd.DataFrame(columns | {"timestamp": START + 86_400 * day})


def assert_fits_an_article(latex):
    """It skips the rest of the test where there is no pdflatex."""
    if not shutil.which("pdflatex"):
        pytest.skip("pdflatex is not installed")
    write("p.tex", rf"\documentclass{{article}}\begin{{document}}{latex}\end{{document}}")
    command = ["pdflatex", "-halt-on-error", "-interaction=nonstopmode", "p.tex"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0 and "Overfull" not in done.stdout and "too large" not in done.stdout, done.stdout
