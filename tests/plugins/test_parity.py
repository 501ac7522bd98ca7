"""Through an adapter, a model scores no worse than when it is used directly, as its library's docs advise.

The direct side shares no code with bench: it fits a frame, and its errors and nDCG are worked out here.
"""

from dataclasses import dataclass
from functools import cache
from importlib import import_module
from itertools import product

import numpy as np
import pandas as pd
import pytest
from scipy.sparse import csr_matrix
from support import make_interactions, rows, run_here

import bench

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore")]

KINDS = ["ratings", "likes", "plays", "lastfm"]
TOP, GOOD = 10, 3.0
# What other random draws, or ties that fall otherwise, may cost.
ERROR_MARGIN, NDCG_MARGIN, MARGIN_AMONG_TIES = 1.015, 0.94, 0.8


@dataclass
class Data:
    train: pd.DataFrame
    test: pd.DataFrame
    implicit: bool

    @property
    def likes(self):
        return (self.train if self.implicit else self.train[self.train["rating"] >= GOOD]).assign(rating=1.0)

    def matrix(self, frame):
        shape = self.train["user"].max() + 1, self.train["item"].max() + 1
        return csr_matrix((frame["rating"], (frame["user"], frame["item"])), shape)

    def rmse(self, predictions):
        return np.sqrt(np.mean((np.clip(predictions, 1, 5) - self.test["rating"].to_numpy()) ** 2))

    def ndcg(self, ranking_for):
        """`ranking_for(user)` is items, best first. Those that the user has had are passed over."""
        hits = self.test if self.implicit else self.test[self.test["rating"] >= GOOD]
        seen, gains, scores = self.train.groupby("user")["item"].agg(set), 1 / np.log2(np.arange(TOP) + 2), []
        for user, wanted in hits.groupby("user")["item"].agg(set).items():
            listed = [item for item in ranking_for(user) if item not in seen[user]][:TOP]
            found = sum(gain for gain, item in zip(gains, listed, strict=False) if item in wanted)
            scores.append(found / gains[: len(wanted)].sum())
        return np.mean(scores)

    def through_bench(self, name, metric):
        options = {"implicit": True} if self.implicit else {"scale": (1, 5)}
        if metric == "ndcg":
            options |= {"top": TOP} | ({} if self.implicit else {"good": GOOD})
        row = rows(run_here(name, data=self.train, test=self.test, seeds=1, **options)).loc[name]
        assert row["status"] == "ok", row["note"]
        return row[metric]


@cache
def data_of(kind):
    """Ratings and likes are Jester's. `plays` are synthetic, with as long a tail as those of `lastfm`."""
    rng = np.random.default_rng(0)
    if kind == "lastfm":
        frame = bench.load("lastfm", quiet=True).to_frame()
        frame = frame[frame.groupby("item")["user"].transform("size") >= 30]
    elif kind == "plays":
        frame = make_interactions(500, 100).to_frame()
        frame["rating"] = np.ceil(rng.lognormal(5, 1.5, len(frame)))
    else:
        frame = bench.load("jester-2k", quiet=True).to_frame()
        frame = frame[frame["user"].isin(frame["user"].unique()[:600])]
        if kind == "likes":
            frame = frame[frame["rating"] >= 3].assign(rating=1.0)
        else:
            frame = frame.assign(rating=3 + frame["rating"] / 5).sample(frac=0.6, random_state=0)
    frame = frame.sample(frac=1, random_state=0)
    is_hidden = rng.random(len(frame)) < 0.2
    train, test = frame[~is_hidden], frame[is_hidden]
    test = test[test["user"].isin(train["user"]) & test["item"].isin(train["item"])]
    codes = {side: {raw: code for code, raw in enumerate(sorted(set(train[side])))} for side in ("user", "item")}
    train, test = (part.assign(**{side: part[side].map(codes[side]) for side in codes}) for part in (train, test))
    return Data(train[["user", "item", "rating"]], test[["user", "item", "rating"]], implicit=kind != "ratings")


@pytest.fixture(autouse=True)
def seeded():
    np.random.seed(0)


@pytest.fixture(params=KINDS)
def data(request):
    if request.param == "lastfm":
        request.getfixturevalue("real_data")
    return data_of(request.param)


def assert_lists_are_no_worse(data, name, ranking_for):
    margin = MARGIN_AMONG_TIES if name == "cornac.ItemKNN" and data.implicit else NDCG_MARGIN
    assert data.through_bench(name, "ndcg") >= margin * data.ndcg(ranking_for)


def assert_errors_are_no_worse(data, name, predictions):
    assert data.through_bench(name, "rmse") <= ERROR_MARGIN * data.rmse(predictions)


def best_first(scores):
    """Ties fall at random, as they do in a run."""
    return np.lexsort((np.random.random(len(scores)), -scores))


def fitted_surprise(name, frame):
    from bench.toolkit.on_surprise import surprise

    reader = surprise.Reader(rating_scale=(frame["rating"].min(), frame["rating"].max()))
    return getattr(surprise, name)().fit(surprise.Dataset.load_from_df(frame, reader).build_full_trainset())


@pytest.mark.parametrize("name", ["SVD", "KNNBaseline", "SlopeOne", "NMF"])
def test_surprise_on_ratings(name):
    data = data_of("ratings")
    answers = fitted_surprise(name, data.train).test(data.test.itertuples(index=False))
    assert_errors_are_no_worse(data, f"surprise.{name}", [answer.est for answer in answers])


@pytest.mark.parametrize("kind", ["ratings", "plays"])
def test_surprise_lists(kind):
    """Its docs leave implicit data out, and on likes every estimate is 1."""
    data = data_of(kind)
    model, items = fitted_surprise("BaselineOnly", data.train), range(data.train["item"].max() + 1)
    assert_lists_are_no_worse(
        data, "surprise.BaselineOnly", lambda user: best_first(np.array([model.predict(user, i).est for i in items]))
    )


@pytest.mark.parametrize(
    ("module", "name"),
    [
        ("cpu.als", "AlternatingLeastSquares"),
        ("cpu.bpr", "BayesianPersonalizedRanking"),
        ("nearest_neighbours", "CosineRecommender"),
        ("nearest_neighbours", "BM25Recommender"),
    ],
)
def test_implicit(module, name, data):
    """Its examples give ones for liked ratings. Play counts go to BM25 as they are, and to ALS by BM25's weights."""
    from implicit.nearest_neighbours import bm25_weight

    matrix = data.matrix(data.train if data.implicit and name == "BM25Recommender" else data.likes)
    options, typed = {}, ""
    if module != "nearest_neighbours":
        options, typed = {"factors": 8, "random_state": 0}, ":factors=8"
    if name == "AlternatingLeastSquares" and data.implicit and data.train["rating"].nunique() > 1:
        matrix = bm25_weight(data.matrix(data.train).T, K1=100, B=0.8).T.tocsr()
    model = getattr(import_module(f"implicit.{module}"), name)(**options)
    model.fit(matrix, show_progress=False)
    assert_lists_are_no_worse(
        data, f"implicit.{name}{typed}", lambda user: model.recommend(user, matrix[user], N=100)[0].tolist()
    )


def fitted_cornac(name, frame):
    cornac = pytest.importorskip("cornac")
    data = cornac.data.Dataset.from_uir(list(frame.itertuples(index=False)), seed=0)
    return getattr(cornac.models, name)(seed=0, verbose=False).fit(data)


@pytest.mark.parametrize("name", ["MF", "PMF", "NMF", "UserKNN", "BaselineOnly"])
def test_cornac_on_ratings(name):
    data = data_of("ratings")
    model = fitted_cornac(name, data.train)
    pairs = zip(data.test["user"].map(model.uid_map), data.test["item"].map(model.iid_map), strict=True)
    assert_errors_are_no_worse(data, f"cornac.{name}", [model.rate(*pair) for pair in pairs])


@pytest.mark.parametrize(
    ("name", "data"),
    # ItemKNN takes a mean of the user's values. On ones that ranks only where most items have no neighbour to go by.
    [*product(["BPR", "EASE"], KINDS), ("ItemKNN", "ratings"), ("ItemKNN", "lastfm")],
    indirect=["data"],
)
def test_cornac_lists(name, data):
    """Its examples give a model the ratings as they are, and ones for implicit data."""
    model = fitted_cornac(name, data.likes if data.implicit else data.train)
    ids = np.array(list(model.iid_map))
    assert_lists_are_no_worse(
        data, f"cornac.{name}", lambda user: ids[best_first(np.ravel(model.score(model.uid_map[user])))].tolist()
    )


def trained_lenskit(make_pipeline, module, name, frame, **settings):
    pytest.importorskip("lenskit")
    from lenskit import pipeline
    from lenskit.data import from_interactions_df
    from lenskit.training import TrainingOptions

    made = getattr(pipeline, make_pipeline)(getattr(import_module(f"lenskit.{module}"), name)(**settings))
    made.train(
        from_interactions_df(frame.rename(columns={"user": "user_id", "item": "item_id"})), TrainingOptions(rng=0)
    )
    return made


def typed(settings):
    return ":" * bool(settings) + ",".join(f"{name}={value}" for name, value in settings.items())


@pytest.mark.parametrize(
    ("module", "name", "settings"),
    [
        ("knn", "ItemKNNScorer", {"min_nbrs": 20}),  # it then leaves many pairs to the pipeline's fallback
        ("knn", "UserKNNScorer", {}),
        ("als", "BiasedMFScorer", {"embedding_size": 8}),
        ("basic", "BiasScorer", {}),
    ],
)
def test_lenskit_on_ratings(module, name, settings):
    data = data_of("ratings")
    pipeline = trained_lenskit("predict_pipeline", module, name, data.train, **settings)
    from lenskit import predict
    from lenskit.data import ItemList

    predictions = data.test.groupby("user")["item"].transform(
        lambda items: predict(pipeline, int(items.name), ItemList(item_ids=items.to_numpy())).scores()
    )
    assert_errors_are_no_worse(data, f"lenskit.{name}{typed(settings)}", predictions.to_numpy())


@pytest.mark.parametrize(
    ("module", "name", "settings"),
    [
        ("knn", "ItemKNNScorer", {"feedback": "implicit"}),
        ("knn", "EASEScorer", {"regularization": 100}),
        ("als", "ImplicitMFScorer", {"embedding_size": 8}),
    ],
)
def test_lenskit_lists(module, name, settings, data):
    pipeline = trained_lenskit("topn_pipeline", module, name, data.train[["user", "item"]], **settings)
    from lenskit import recommend

    assert_lists_are_no_worse(
        data, f"lenskit.{name}{typed(settings)}", lambda user: recommend(pipeline, user, TOP).ids().tolist()
    )


def fitted_sklearn(module, name, frame):
    """Its guide encodes categories one-hot for a linear model, and by their targets for trees."""
    pytest.importorskip("sklearn")
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import OneHotEncoder, TargetEncoder

    encoder = OneHotEncoder() if module == "linear_model" else TargetEncoder(target_type="continuous")
    pipeline = make_pipeline(encoder, getattr(import_module(f"sklearn.{module}"), name)())
    return pipeline.fit(frame[["user", "item"]].to_numpy(), frame["rating"])


REGRESSORS = [("linear_model", "Ridge"), ("ensemble", "HistGradientBoostingRegressor")]


@pytest.mark.parametrize(("module", "name"), REGRESSORS)
def test_sklearn_on_ratings(module, name):
    data = data_of("ratings")
    predictions = fitted_sklearn(module, name, data.train).predict(data.test[["user", "item"]].to_numpy())
    assert_errors_are_no_worse(data, f"sklearn.{name}", predictions)


def test_sklearn_lists(data):
    """On interactions, it is taught which pairs there are."""
    frame, shape = data.train, data.matrix(data.train).shape
    if data.implicit:
        users, items = np.indices(shape).reshape(2, -1)
        frame = pd.DataFrame({"user": users, "item": items, "rating": data.matrix(data.likes).toarray().ravel()})
    model = fitted_sklearn("linear_model", "Ridge", frame)
    # With one-hot columns alone, every user has the same order.
    ranking = best_first(model.predict(np.column_stack([np.zeros(shape[1], int), np.arange(shape[1])])))
    assert_lists_are_no_worse(data, "sklearn.Ridge", lambda user: ranking.tolist())
