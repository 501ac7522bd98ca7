import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings
from support import make_ratings

from bench.core.machine import RESTING_BLAS

settings.register_profile(
    "quick", max_examples=60, derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.register_profile("long", settings.get_profile("quick"), max_examples=5000, derandomize=False)
settings.load_profile(os.environ.get("HYPOTHESIS_PROFILE", "quick"))


@pytest.fixture(autouse=True)
def empty_folder_and_cache(tmp_path, tmp_path_factory, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("PYTEST_XDIST_WORKER", raising=False)  # or a suite that a test starts would not be timed
    monkeypatch.setenv("BENCH_CACHE_DIR", str(tmp_path_factory.mktemp("cache")))


@pytest.fixture(scope="session")
def real_data():
    folder = Path(os.environ.get("BENCH_DATA_DIR", "absent"))
    if not (folder / "jester-3-split").is_dir():
        pytest.skip("BENCH_DATA_DIR does not hold the real data")
    return folder


@pytest.fixture
def ratings():
    return make_ratings()


@pytest.fixture
def csv(ratings):
    ratings.to_frame().to_csv("ratings.csv", index=False)
    return "ratings.csv"


def pytest_configure():
    # xdist's workers inherit these. Otherwise each one's idle threads spin on the cores that the others need.
    os.environ.update(RESTING_BLAS, OMP_WAIT_POLICY="PASSIVE")
    if folder := os.environ.get("BENCH_DATA_DIR"):  # tests change the working directory
        os.environ["BENCH_DATA_DIR"] = str(Path(folder).resolve())
