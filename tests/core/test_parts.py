"""A new metric, split, file format or adapter is one file."""

import shutil
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
from support import ROOT, write

NEW_FILES = {
    "bench/metrics/bias.py": """
        from bench.metrics.metric import Metric, UserSums

        def _too_high(truth, predictions):
            return UserSums(truth.sum_by_user(predictions > truth.values), truth.counts)

        TOO_HIGH = Metric("too_high", "Too high", "predictions", lower_is_better=True, user_sums=_too_high)
        """,
    "bench/splits/odd.py": """
        from bench.splits.protocol import SplitKind
        from bench.splits.split import Split

        def _make(protocol, ratings, rng):
            hidden = (ratings.users + ratings.items) % 5 == 0
            yield Split.of(ratings, ~hidden, hidden, fold=0)

        ODD = SplitKind("odd", lambda protocol: "every fifth diagonal", _make, options=())
        """,
    "bench/data/formats/backwards.py": """
        from io import BytesIO
        from bench.data.readers.files import FileFormat

        def _table(file):
            return file.unpacked(BytesIO(file.stream.read()[:3:-1]), None).table()

        BACKWARDS = FileFormat(lambda file: file.starts_with(b"BACK"), _table)
        """,
    "their_adapter.py": """
        from bench.algorithms.floors import Baseline

        def adapt(name):
            return Baseline
        """,
    "theirs-1.dist-info/METADATA": "Name: theirs\nVersion: 1",
    "theirs-1.dist-info/entry_points.txt": "[bench.adapters]\ntheirs = their_adapter:adapt",
}


@pytest.mark.slow
def test_one_new_file_of_each_kind_is_found(csv):
    for folder in ("bench", "algorithms", "datasets"):
        shutil.copytree(ROOT / folder, folder)
    for path, text in NEW_FILES.items():
        write(path, text)
    Path("odd.bin").write_bytes(b"BACK" + Path(csv).read_bytes()[::-1])
    command = "bench run theirs.Model global-mean --data odd.bin --split odd --metric too_high --out out"
    done = subprocess.run([sys.executable, "-m", *command.split()], capture_output=True, text=True)
    assert "has the lowest Too high" in done.stdout and "every fifth diagonal" in done.stderr, done.stderr
    assert pd.read_csv("out/accuracy.csv")["too_high"].between(0.3, 0.7).tolist() == [True, True]
