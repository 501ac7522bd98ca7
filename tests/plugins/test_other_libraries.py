"""Models that were written for other libraries, against the real ones. .ci/run installs Cornac and LensKit for this."""

import numpy as np
import pandas as pd
import pytest
from support import make_interactions, make_ratings, rows, run, write

import bench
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
