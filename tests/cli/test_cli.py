import subprocess
import sys
from pathlib import Path

import pytest
from support import cli


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("run sgd-fm", "did you mean 'sgd-mf'"),
        ("run sgd-mf:rnak=3", "did you mean 'rank'"),
        ("run sgd-mf:rank=many", "rank must be a whole number, not 'many'"),
        ("run sgd-mf:rank=0", "rank must be at least 1"),
        ("run sgd-mf:rank", "name=value"),
        ("run energy-svd:fill=zeros", "did you mean 'zero'"),
        ("run surprise.SVDp", "did you mean 'surprise.SVD"),
        ("run surprise.KNNBasic:user_base=false", "did you mean 'user_based'"),
        ("run absent.py", "no such file"),
        ("run --all --except user-kn", "did you mean 'user-knn'"),
        ("run als --data jestr-3", "did you mean 'jester-3'"),
        ("run als --data rating.csv", "did you mean 'ratings.csv'"),
        ("run als --data ratings.csv --test ratings.csv", "leak"),
        ("run als --data ratings.csv --users 9999", "--users must be 1 to 80"),
        ("run als --data ratings.csv --out ratings.csv", "cannot write to ratings.csv"),
        ("run als --split randm", "did you mean 'random'"),
        ("run als --split random --given 5", "--given would do nothing"),
        ("run als --split random --fold-in", "--split given only"),
        ("run als --scale 5", "LOW:HIGH"),
        ("run als --memory 8", "8GB"),
        ("run als --test-size 20", "between 0 and 1"),
        ("run als --repeat 2", "--repeats"),
        ("run als --jobs 0", "--jobs must be at least 1"),
        ("run", "--all"),
        ("rnu", "'run'"),
        ("study topr", "did you mean 'topor'"),
        ("report .", "not a finished run"),
        ("compare .", "two runs"),
    ],
)
def test_a_wrong_call_gets_one_line_and_exit_2(csv, command, message):
    done = cli(*command.split())
    assert done.status == 2 and message in done.err.splitlines()[-1] and done.err.count("error: ") == 1
    assert not list(Path().glob("results/*"))


def test_help_imports_nothing_heavy():
    done = subprocess.run([sys.executable, "-X", "importtime", "-m", "bench", "--help"], capture_output=True, text=True)
    assert "compare" in done.stdout and "numpy" not in done.stderr and " rich" not in done.stderr


def test_describe_summarises_and_draws(csv):
    done = cli("describe", csv, "--out", "out")
    assert "80 users, 40 items" in done.out and "Ratings per user" in done.out
    assert Path("out/plots/1-histograms.png").exists()
