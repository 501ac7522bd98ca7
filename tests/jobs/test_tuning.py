from dataclasses import dataclass

import numpy as np
import pytest
from support import notes, rows, run

from bench import Algorithm, Range
from bench.core.errors import BenchError
from bench.core.parameters import parameters_of
from bench.jobs.fitting import Asking
from bench.plugins.catalog import Catalog
from bench.plugins.resolution import resolve
from bench.plugins.space import searchable

tuning = pytest.importorskip("bench.jobs.tuning")


@dataclass
class Shifted(Algorithm):
    shift: float = 3.0
    spare: int = 0

    space = {"shift": Range(-4, 4), "spare": [0, 1]}

    def __post_init__(self):
        self.derived = self.shift

    def fit(self, train):
        self.value = train.mean + self.derived

    def predict(self, users, items):
        return np.full(len(users), self.value)


def with_space(**space):
    return type("Spaced", (Shifted,), {"space": space})


def test_tuning_searches_only_what_was_not_set(ratings):
    results = run(Shifted, Shifted(shift=2), "global-mean", data=ratings, tune=15)
    jobs = {job["algorithm"]: job for job in results.manifest["jobs"]}
    assert abs(float(jobs["shifted"]["tuned"]["shift"])) < 1 and jobs["shifted"]["seconds"]["tune"][0] > 0
    assert list(jobs["shifted:shift=2"]["tuned"]) == ["spare"] and not jobs["global-mean"]["tuned"]


def test_an_instance_is_tuned_through_its_post_init(ratings):
    errors = rows(run(Shifted(spare=1), "global-mean", data=ratings, tune=15))["rmse"]
    assert errors["shifted:spare=1"] < 1.1 * errors["global-mean"]


@pytest.mark.parametrize(
    ("space", "message"),
    [
        ({"shift": Range(0, 4, log=True)}, "must start above 0"),
        ({"shift": Range(4, 1)}, "low below"),
        ({"shift": Range(1)}, "finite"),
        ({"shift": []}, "empty"),
        ({"shift": "big"}, "a Range or a list"),
        ({"shift": ["big"]}, "must be a number"),
        ({"spare": Range(0.2, 0.8)}, "no whole number"),
        ({"shfit": [1]}, "did you mean 'shift'"),
    ],
)
def test_a_space_that_cannot_be_searched_is_refused(space, message):
    with pytest.raises(BenchError, match=message):
        searchable(resolve(Catalog(), with_space(**space))[0])


def test_a_row_whose_space_cannot_be_searched_fails(ratings):
    table = rows(run(with_space(shift=Range(0, 4, log=True)), data=ratings, tune=5))
    assert table.loc["spaced", "status"] == "failed" and "cannot be searched" in table.loc["spaced", "note"]


def test_ten_trials_get_past_the_random_start(ratings, monkeypatch):
    random_draws = []
    sampler = tuning.optuna.samplers.RandomSampler
    draw = sampler.sample_independent
    monkeypatch.setattr(sampler, "sample_independent", lambda *given: random_draws.append(1) or draw(*given))
    (spec,) = resolve(Catalog(), with_space(shift=Range(-4, 4)))
    tuning.tune(spec, ratings, Asking(), trials=10, seed=0)
    assert 1 <= len(random_draws) <= 3


def test_surprise_is_tuned_and_the_verdict_names_what_was_not(ratings):
    results = run(
        "surprise.SVD", "surprise.KNNBaseline", "surprise.SlopeOne", "global-mean", data=ratings, tune=3, seeds=1
    )
    assert (
        "tuned: n_factors=" in notes(results)["surprise.SVD"] and "tuned: k=" in notes(results)["surprise.KNNBaseline"]
    )
    assert "Not tuned, for lack of a space to search: surprise.SlopeOne." in results.verdict


@dataclass
class Loose(Shifted):
    gamma: float | str = "scale"
    features: int | float | str | None = None


@pytest.mark.parametrize("value", [1, 1.0, 0.123456789, "sqrt", None])
def test_a_chosen_value_is_read_back_as_it_was(value):
    parameter = parameters_of(Loose)["features"]
    assert repr(parameter.parse(parameter.text_of(value))) == repr(value)


@pytest.mark.parametrize(("text", "value"), [("0.1", 0.1), ("2", 2.0), ("auto", "auto"), ("true", "true")])
def test_a_number_is_text_only_where_no_number_will_do(text, value):
    assert repr(parameters_of(Loose)["gamma"].parse(text)) == repr(value)
