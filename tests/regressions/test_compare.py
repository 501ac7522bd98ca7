"""Times are planted in the records, so that no test depends on a clock."""

from pathlib import Path

import numpy as np
import pytest
from support import cli, make_ratings, run

import bench
from bench import BenchError
from bench.core.machine import Hardware
from bench.experiment.finished import Results
from bench.metrics.metric import Answer


@pytest.fixture
def pair():
    run("baseline", "global-mean", data=make_ratings(1000), out="made")
    both = bench.open_run("made"), bench.open_run("made")
    for job in (job for results in both for job in results.record.jobs):
        job.seconds = {"fit": [1.0, 1.01, 1.03], "predict": [0.001, 0.001, 0.001]}
    return both


@pytest.mark.parametrize(
    ("change", "ok", "note"),
    [
        ({}, True, "same"),
        ({"seconds": {"fit": [1.3, 1.31, 1.33], "predict": [0.001] * 3}}, False, "fit +30%"),
        ({"seconds": {"fit": [1.1, 1.1, 1.1], "predict": [0.003] * 3}}, True, "same"),
        ({"seconds": {"fit": [1.25, 1.7, 1.9], "predict": [0.001] * 3}}, True, "fit +25%, within noise"),
        (
            {"seconds": {"fit": [9] * 3}, "hardware": Hardware("other", 1, 1, "")},
            True,
            "time not judged",
        ),
        ({"status": "failed", "note": "crashed"}, False, "ok -> failed"),
    ],
)
@pytest.mark.slow
def test_times_and_statuses(pair, change, ok, note):
    for name, value in change.items():
        setattr(pair[1].record.jobs[0], name, value)
    comparison = bench.compare(*pair)
    assert comparison.ok == ok and comparison.table["note"][0].startswith(note)


@pytest.mark.slow
def test_a_1_percent_rise_in_rmse_exits_with_1_and_shows_in_the_history(pair):
    old, new = pair
    truth, stored = new.record.hidden[0].values, new.record.answers[0].predictions
    new.record.answers[0] = Answer(truth + 1.01 * (stored - truth))
    old.save("old"), Results(new.record).save("new")
    done = cli("compare", "old", "old", "new", "--out", "history")
    assert done.status == 1 and "REGRESSION: RMSE +1.00%" in done.out
    assert len(list(Path("history/plots").iterdir())) == 4 and cli("compare", "new", "old").status == 0
    assert np.isclose(bench.compare("old", "new").table["new_rmse"][0], 1.01 * old.accuracy["rmse"][0])


@pytest.mark.parametrize(
    ("options", "message"), [({"seed": 1}, "different splits"), ({"data": make_ratings(seed=1)}, "different data")]
)
def test_other_data_or_splits_are_refused(ratings, options, message):
    with pytest.raises(BenchError, match=message):
        bench.compare(run("baseline", data=ratings), run("baseline", **{"data": ratings, **options}))


def test_a_time_that_was_reused_from_the_other_run_is_not_judged(ratings):
    old, new = (run("baseline", data=ratings) for _ in range(2))
    assert "reused from the old run" in bench.compare(old, new).table["note"][0]
