"""Models that were written for other libraries, against the real ones. .ci/run installs Cornac and LensKit for this."""

from dataclasses import replace
from importlib import import_module

import numpy as np
import pandas as pd
import pytest
from support import cli, make_interactions, make_ratings, notes, rows, run, run_here, write

import bench
from bench.core.parameters import parameters_of
from bench.core.question import Question
from bench.plugins.catalog import Catalog
from bench.plugins.resolution import resolve
from bench.plugins.space import WholeRange, searchable
from bench.toolkit.on_surprise import surprise

pytestmark = pytest.mark.slow

OLD_MODEL = """
    from surprise import AlgoBase, PredictionImpossible

    class ByName(AlgoBase):
        def __init__(self, shift=0.0):
            AlgoBase.__init__(self)
            self.shift = shift

        def fit(self, trainset):
            AlgoBase.fit(self, trainset)
            return self

        def estimate(self, u, i):
            if not self.trainset.knows_item(i):
                raise PredictionImpossible
            return int(self.trainset.to_raw_iid(i)) / 100 + self.shift
    """


def test_a_subclass_of_algobase_is_a_plug_in_with_its_parameters_and_raw_ids(ratings):
    frame = ratings.to_frame()
    results = run(write("old.py", OLD_MODEL) + ":shift=1", data=frame.assign(item=frame["item"] + 100))
    found = results.predictions("by-name:shift=1")
    np.testing.assert_allclose(found["prediction"], found["item"] / 100 + 1)


def test_one_of_surprises_instances_runs_as_it_was_made(ratings):
    table = rows(run(surprise.KNNBasic(k=3, verbose=False), "surprise.KNNBasic:k=3", data=ratings))
    assert table.loc["surprise-knn-basic", "rmse"] == table.loc["surprise.KNNBasic:k=3", "rmse"]


def test_a_regressor_sees_features_and_biases_that_did_not_see_its_rating():
    ensemble, linear = pytest.importorskip("sklearn.ensemble"), pytest.importorskip("sklearn.linear_model")
    sparse = make_ratings(2000, 1000, 0.002)  # in-sample biases would be trusted far too much here
    table = rows(
        run(
            "sklearn.Ridge:alpha=2",
            ensemble.HistGradientBoostingRegressor(),
            "baseline",
            data=sparse,
            split="random",
            seeds=1,
        )
    )
    assert (table["rmse"] < 1.08 * table.loc["baseline", "rmse"]).all()
    ratings = make_ratings(200, 100)
    means = ratings.to_frame().groupby("item")["rating"].mean().rename("worth")
    table = rows(run(linear.Ridge, "baseline", data=ratings, item_features=pd.DataFrame(means), split="new-items"))
    assert table.loc["sklearn-ridge", "rmse"] < 0.95 * table.loc["baseline", "rmse"]


@pytest.mark.parametrize(
    "name",
    ["lenskit.ItemKNNScorer:max_nbrs=30", "lenskit.BiasedMFScorer", "cornac.MF:learning_rate=0.005", "cornac.UserKNN"],
)
def test_predictors_beat_the_mean(name):
    pytest.importorskip(name.partition(".")[0])
    table = rows(run(name, "global-mean", data=make_ratings(200, scale=(1, 5)), top=5, metric="rmse", seeds=1))
    assert table.loc[name, "rmse"] < 0.9 * table.loc["global-mean", "rmse"] and table.loc[name, "ndcg"] > 0


@pytest.mark.parametrize("name", ["lenskit.ItemKNNScorer", "lenskit.ImplicitMFScorer:embedding_size=4", "cornac.EASE"])
def test_rankers_beat_popularity(name):
    pytest.importorskip(name.partition(".")[0])
    table = rows(run(name, data=make_interactions(), seeds=1))
    assert table.loc[name, "ndcg"] > 1.5 * table.loc["popularity", "ndcg"]


def test_a_misspelt_class_is_named():
    with pytest.raises(bench.BenchError, match="did you mean 'implicit.BM25Recommender'"):
        bench.build("implicit.BM25Recomender")


def needs(name):
    pytest.importorskip(name.partition(".")[0])


def spec_of(algorithm):
    (spec,) = resolve(Catalog(), algorithm)
    return spec


def test_a_pipeline_runs_and_its_steps_are_tuned(ratings):
    needs("sklearn"), needs("optuna")
    from sklearn.linear_model import Ridge
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    results = run(make_pipeline(StandardScaler(), Ridge()), "global-mean", data=ratings, tune=3, seeds=1)
    errors = rows(results)["rmse"]
    assert errors["sklearn-pipeline"] < 0.9 * errors["global-mean"]
    assert "tuned: ridge__alpha=" in notes(results)["sklearn-pipeline"]
    assert not searchable(spec_of(make_pipeline(StandardScaler(), StandardScaler(), Ridge(alpha=7))))


@pytest.mark.parametrize(
    ("name", "text", "value"),
    [
        ("SVR:gamma", "0.1", 0.1),
        ("SVR:gamma", "auto", "auto"),
        ("ExtraTreeRegressor:max_features", "1", 1),
        ("ExtraTreeRegressor:max_features", "0.5", 0.5),
        ("ExtraTreeRegressor:max_features", "sqrt", "sqrt"),
        ("ExtraTreeRegressor:max_features", "none", None),
        ("DecisionTreeRegressor:max_features", "1.0", 1.0),
        ("HistGradientBoostingRegressor:early_stopping", "true", True),
        ("MLPRegressor:max_iter=2,hidden_layer_sizes", "(4,3)", (4, 3)),
    ],
)
@pytest.mark.filterwarnings("ignore:Stochastic Optimizer")
def test_a_regressor_gets_a_parameter_as_it_was_typed(name, text, value, ratings):
    needs("sklearn")
    model = bench.build(f"sklearn.{name}={text}")
    model.fit(ratings)
    assert repr(model.model.get_params()[name.replace(",", ":").rpartition(":")[2]]) == repr(value)


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("sklearn.SVR:gamma=big", "gamma must be a number or auto or scale"),
        ("sklearn.VotingRegressor", "an instance"),
        ("lenskit.SLIMScorer:max_nbrs=2.5", "whole number"),
        ("cornac.SASRec", "not fitted on a table of users and items"),
        ("cornac.MF:num_threads=4", "unknown parameter"),
    ],
)
def test_what_an_adapter_cannot_apply_is_refused(name, message):
    needs(name)
    with pytest.raises(bench.BenchError, match=message):
        bench.build(name)


def stock_names(library):
    if library == "sklearn":
        return [name for name, _ in import_module("sklearn.utils").all_estimators("regressor") if name not in ODD]
    if library == "implicit":
        return [cls.__name__ for cls in import_module("bench.plugins.adapters.implicit")._SPACES]
    modules = {"surprise": ["surprise"], "cornac": ["cornac.models"]}.get(library)
    modules = modules or [f"lenskit.{module}" for module in ("als", "basic", "flexmf", "funksvd", "knn")]
    return [name for module in modules for name in dir(import_module(module)) if name[0].isupper()]


# These need several targets or a single feature, so they cannot be fitted here; the last only wraps another.
ODD = ("CCA", "IsotonicRegression", "PLSCanonical", "TransformedTargetRegressor")


@pytest.mark.parametrize("library", ["surprise", "implicit", "cornac", "lenskit", "sklearn"])
@pytest.mark.filterwarnings("ignore::FutureWarning")
def test_every_model_with_settings_has_a_space(library):
    needs(library)
    adapt, with_settings = import_module(f"bench.plugins.adapters.{library}").adapt, []
    for name in (f"{library}.{name}" for name in stock_names(library)):
        try:
            with_settings += [name] if parameters_of(adapt(name)) else []
        except bench.BenchError:  # no model, or not one for ratings
            continue
    assert len(with_settings) >= 7
    assert [name for name in with_settings if not searchable(spec_of(name))] == []


@pytest.mark.parametrize(
    "name",
    "lenskit.SLIMScorer lenskit.EASEScorer lenskit.ImplicitMFScorer:epochs=2 cornac.ItemKNN cornac.BPR:max_iter=5 "
    "implicit.BM25Recommender sklearn.DecisionTreeRegressor sklearn.SGDRegressor".split(),
)
def test_no_trial_of_a_space_fails(name):
    needs(name), needs("optuna")
    note = notes(run_here(name, data=make_interactions(), tune=4, seeds=1))[name]
    assert "tuned: " in note and "failed" not in note


def test_a_count_with_no_default_is_searched_in_whole_numbers():
    needs("sklearn")
    spec = replace(spec_of("sklearn.DecisionTreeRegressor"), space={"max_depth": bench.Range(2.0, 9.0)})
    assert isinstance(searchable(spec)["max_depth"], WholeRange)


@pytest.mark.parametrize("name", ["implicit.CosineRecommender", "cornac.ItemKNN", "cornac.UserKNN"])
def test_a_filter_gets_ones_for_play_counts_unless_it_is_told_otherwise(name):
    needs(name)
    likes = make_interactions()
    counts = np.ceil(np.random.default_rng(0).lognormal(4, 2, len(likes)))
    plays = replace(likes, values=counts, scale=(counts.min(), counts.max()))
    table = rows(run_here(name, f"{name}:values=raw", data=plays, seeds=1))
    assert table.loc[name, "ndcg"] == rows(run_here(name, data=likes, seeds=1)).loc[name, "ndcg"]
    assert table.loc[name, "ndcg"] != table.loc[f"{name}:values=raw", "ndcg"]
    assert "values=ones" in table.loc[name, "note"]


@pytest.mark.parametrize("name", ["lenskit.ItemKNNScorer:feedback=implicit", "cornac.ItemKNN:values=ones"])
def test_a_predictor_that_is_given_ones_only_ranks(name, ratings):
    needs(name)
    row = rows(run_here(name, "baseline", data=ratings, top=5, seeds=1)).loc[name]
    assert row["status"] == "ok" and row["ndcg"] > 0 and np.isnan(row["rmse"])


@pytest.mark.parametrize(("name", "used"), [("cornac.MF", 1), ("cornac.ItemKNN", 2), ("surprise.BaselineOnly", 1)])
def test_the_timing_table_has_the_threads_that_a_library_used(name, used):
    needs(name)
    results = run(name, "baseline", data=make_ratings(scale=(1, 5)), threads=2, seeds=1)
    assert results.timing.set_index("algorithm")["threads"].to_dict() == {name: used, "baseline": 2}


@pytest.mark.parametrize("threads", [1, 3])
def test_lenskit_sizes_its_pools_by_threads(threads, csv):
    needs("lenskit")
    source = """
        import torch
        from lenskit.parallel import get_parallel_config
        from bench.plugins.adapters.lenskit import adapt

        class Spy(adapt("lenskit.ItemKNNScorer")):
            def fit(self, train):
                super().fit(train)
                config = get_parallel_config()
                self.record(pool=getattr(config, "num_threads", None) or config.threads, torch=torch.get_num_threads())
        """
    done = cli("run", write("spy.py", source), "--data", csv, "--threads", threads, "--seeds", 1, "--out", "run")
    assert f"pool={threads}, torch={threads}" in pd.read_csv("run/accuracy.csv")["note"][0], done.err


@pytest.mark.parametrize(("threads", "n_jobs"), [(1, -1), (1, 4), (3, None)])
def test_a_regressor_has_the_runs_threads_whatever_its_n_jobs(threads, n_jobs, ratings, monkeypatch):
    needs("sklearn")
    from joblib import effective_n_jobs
    from sklearn.linear_model import LinearRegression

    from bench.plugins.adapters.sklearn import wrap

    class Spy(LinearRegression):
        def fit(self, rows, targets):
            self.threads_ = effective_n_jobs(self.n_jobs)

    monkeypatch.setenv("BENCH_THREADS", str(threads))
    model = wrap(Spy(n_jobs=n_jobs))()
    model.fit(ratings)
    assert model.model.threads_ == threads


@pytest.mark.parametrize("name", ["implicit.CosineRecommender", "sklearn.Ridge", "cornac.MF", "lenskit.ItemKNNScorer"])
def test_an_adapted_model_passes_the_checks(name):
    needs(name)
    done = cli("check", name)
    assert done.status == 0, done.out


def test_items_with_no_vote_rank_last_without_swamping_a_blend():
    needs("lenskit")
    model = bench.build("lenskit.ItemKNNScorer:min_sim=0.3")
    model.fit(make_interactions())
    scores = model.score_items(np.arange(20), 60)
    is_last = scores == scores.min(axis=1, keepdims=True)
    assert (is_last.sum(axis=1) > 1).all() and scores.min() > 0.29


def with_unrated_ids(ratings, count, question):
    """The same rows and features, with so many more users and items among them; and where the old ones went."""
    rng, own, others = np.random.default_rng(count), np.random.default_rng(0), {}
    for side, size in (("user", ratings.n_users), ("item", ratings.n_items)):
        places = np.sort(rng.choice(size + count, size, replace=False))
        features = pd.DataFrame(
            {"size": rng.normal(9, 9, size + count), "kind": rng.choice(list("cdef"), size + count)}
        )
        features.loc[places, "size"], features.loc[places, "kind"] = (
            own.normal(size=size),
            own.choice(list("abc"), size),
        )
        others |= {side: places, f"{side}_features": features, f"{side}_ids": np.arange(size + count)}
    users, items = others.pop("user"), others.pop("item")
    times = own.integers(10**9, 2 * 10**9, len(ratings))
    wider = replace(ratings, users=users[ratings.users], items=items[ratings.items], times=times, **others)
    return replace(wider, question=question), users, items


@pytest.mark.parametrize("implicit", [False, True])
@pytest.mark.parametrize(
    ("name", "split"),
    [
        *(("sklearn.ExtraTreeRegressor", split) for split in ("random", "new-items", "temporal", "latest")),
        *(
            (name, "random")
            for name in "surprise.SVD surprise.KNNBaseline implicit.AlternatingLeastSquares implicit.BM25Recommender "
            "implicit.BayesianPersonalizedRanking implicit.LogisticMatrixFactorization implicit.TFIDFRecommender "
            "cornac.MF cornac.BPR cornac.UserKNN cornac.EASE lenskit.BiasedMFScorer lenskit.ItemKNNScorer "
            "lenskit.ImplicitMFScorer lenskit.EASEScorer lenskit.PopScorer".split()
        ),
    ],
)
def test_ids_without_a_training_row_change_nothing(name, split, implicit, monkeypatch):
    needs(name)
    monkeypatch.setenv("BENCH_THREADS", "1")  # some libraries' threads race
    answers = []
    for count in (1, 20):
        ratings = make_interactions(80, 40) if implicit else make_ratings(scale=(1, 5))
        train, users, items = with_unrated_ids(ratings, count, Question(split))
        model = bench.build(name)
        model.fit(train)
        scores = model.score_items(np.arange(train.n_users), train.n_items)
        answers.append(scores[np.ix_(users, items)].ravel())
        if spec_of(name).traits.predicts:
            everyone, everything = np.indices(scores.shape).reshape(2, -1)
            predictions = model.predict(everyone, everything).reshape(scores.shape)
            answers[-1] = np.append(answers[-1], predictions[np.ix_(users, items)])
    assert np.isfinite(answers[0]).all()
    np.testing.assert_allclose(*answers, rtol=1e-5, atol=1e-6)
