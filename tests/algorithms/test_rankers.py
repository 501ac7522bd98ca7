"""The rankers and their kernels against dense statements of them."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from support import make_interactions, make_ratings, rows, run

import bench
from bench.algorithms.fast_knn import FastItemKNN
from bench.toolkit import autoencoder, item_graph, item_votes, subspace
from bench.toolkit.likes import likes
from bench.toolkit.projection import OnShortlists, Spectrum
from bench.toolkit.pruned import pruned_product
from bench.toolkit.ranking import Ladder, Trial, climb
from bench.toolkit.sparse import rows_of, times_dense

RANKERS = ["pure-svd", "ranking-knn", "ease", "graph-filter"]


def scores(typed, train):
    model = bench.build(typed)
    model.fit(train)
    return model.score_items(np.arange(train.n_users), train.n_items)


def dense_parts(train):
    likes = train.matrix(np.ones(len(train))).toarray()
    counts = likes.sum(axis=0)
    return likes, counts, likes / np.sqrt(np.outer(likes.sum(axis=1), counts))


def knn_scores(train, popularity):
    likes, counts, normalised = dense_parts(train)
    weights = normalised.T @ normalised * np.outer(counts**-popularity, counts**popularity)
    return likes @ (weights - np.diag(weights.diagonal()))


def svd_scores(train, matrix, rank, popularity):
    likes, counts, _ = dense_parts(train)
    vectors = np.linalg.svd(matrix)[2][:rank].T
    return likes * counts**-popularity @ vectors @ vectors.T * counts**popularity


@pytest.mark.parametrize("shape", [(90, 40), (40, 90)])
def test_each_ranker_follows_its_formula(shape):
    train = make_interactions(*shape)
    likes, counts, normalised = dense_parts(train)

    def ease(penalties):
        inverse = np.linalg.inv(likes.T @ likes + np.diag(penalties))
        return likes @ (np.eye(len(inverse)) - inverse / inverse.diagonal())

    expected = {
        "ranking-knn:k=99,popularity=0.3": knn_scores(train, 0.3),
        "pure-svd:rank=4": svd_scores(train, likes, 4, 0),
        "pure-svd:rank=4,normalisation=0.5,popularity=0.4": svd_scores(train, normalised, 4, 0.4),
        "graph-filter:k=99,popularity=0.4,rank=4,weight=0.3": knn_scores(train, 0.4)
        + 0.3 * svd_scores(train, normalised, 4, 0.4),
        "ease:regularisation=20": ease(np.full(len(counts), 20)),
        "ease:regularisation=5,dropout=2": ease(5 + 2 * counts),
    }
    for typed, formula in expected.items():
        np.testing.assert_allclose(scores(typed, train), formula, atol=1e-3, err_msg=typed)


@given(st.integers(0, 99), st.integers(1, 30), st.sampled_from([0.05, 0.3, 1]), st.booleans())
def test_pruning_keeps_each_rows_largest_entries(seed, k, density, tied):
    matrix = sparse.random_array((30, 25), density=density, rng=seed, format="csr")
    matrix.data = np.ones(matrix.nnz) if tied else matrix.data + 0.01
    whole = (matrix.T @ matrix).toarray() * (1 - np.eye(25))
    pruned = pruned_product(rows_of(matrix.T.tocsr()), rows_of(matrix), k)
    for row, (first, last) in enumerate(zip(pruned.starts, pruned.starts[1:], strict=False)):
        largest = np.sort(whole[row][whole[row] > 0])[::-1][:k]
        np.testing.assert_allclose(np.sort(pruned.values[first:last])[::-1], largest, rtol=1e-5)
        np.testing.assert_allclose(whole[row, pruned.columns[first:last]], pruned.values[first:last], rtol=1e-5)


@pytest.mark.parametrize("width", [1, 8, 70, 128])
def test_sparse_times_dense(width):
    left, right = sparse.random_array((20, 30), density=0.2, rng=0, format="csr"), np.random.rand(30, width)
    np.testing.assert_allclose(times_dense(rows_of(left), right), left @ right, atol=1e-5)


def test_iterated_vectors_are_the_singular_vectors(monkeypatch):
    monkeypatch.setattr(subspace, "_EXACT_SIDE", 0)
    likes, _, normalised = dense_parts(make_interactions(400, 300))
    squares, vectors = subspace.leading_vectors(sparse.csr_array(normalised.astype(np.float32)), 4)
    _, singular, exact = np.linalg.svd(normalised)
    np.testing.assert_allclose(squares, singular[:4] ** 2, rtol=1e-3)
    np.testing.assert_allclose(vectors @ vectors.T, exact[:4].T @ exact[:4], atol=1e-3)


def test_ease_in_blocks_is_near_the_exact_one_and_says_so():
    train = make_interactions(600, 200)
    exact, blocks = (scores(f"ease:regularisation=100,exact_up_to={most}", train) for most in (200, 150))
    assert 0.9 < np.corrcoef(exact.ravel(), blocks.ravel())[0, 1] < 1
    assert "approximate=in blocks of 150" in repr(run("ease:exact_up_to=150", data=train))


@pytest.mark.parametrize(("per_item", "shared_cells"), [(300, 2**27), (7, 2**27), (7, 2000), (300, 0)])
def test_a_block_keeps_the_largest_of_its_exact_weights(per_item, shared_cells, monkeypatch):
    monkeypatch.setattr(autoencoder, "_WEIGHTS_PER_ITEM", per_item)
    monkeypatch.setattr(autoencoder, "_MOST_SHARED_CELLS", shared_cells)
    matrix = likes(make_interactions(600, 100))
    penalties = np.linspace(20, 40, 100)
    blocks, expected = autoencoder.Blocks(matrix, core=30, halo=25), np.zeros((100, 100))
    for items, size in blocks.parts:
        block = matrix.toarray()[:, items].astype(float)
        inverse = np.linalg.inv(block.T @ block + np.diag(penalties[items]))
        weights = (np.eye(len(items)) - inverse / inverse.diagonal())[:, :size]
        least = np.sort(np.abs(weights).ravel())[::-1][: per_item * size][-1]
        expected[np.ix_(items, items[:size])] = np.where(np.abs(weights) >= least, weights, 0)
    found = blocks.scorer(penalties)(sparse.eye_array(100, format="csr"))
    np.testing.assert_allclose(found, expected, atol=1e-5)


def test_scores_on_shortlists_are_those_of_the_whole():
    matrix = likes(make_interactions(200, 60))
    spectrum, gains = Spectrum.of(matrix, 5, 0.3), np.linspace(1, 2, 5)
    shortlists = np.random.default_rng(0).integers(0, 60, (200, 7))
    expected = np.take_along_axis(spectrum.scorer(0.4, gains)(matrix), shortlists, axis=1)
    np.testing.assert_allclose(OnShortlists(spectrum, matrix, shortlists).scores(0.4, gains), expected, atol=1e-5)


def test_a_busy_user_ties_only_their_most_liked_items(monkeypatch):
    monkeypatch.setattr(item_graph, "_MOST_OF_A_USER", 3)
    matrix = sparse.csr_array(np.array([[1, 1, 1, 1, 1, 1], [0, 1, 0, 1, 0, 0], [0, 0, 0, 0, 0, 1]], np.float32))
    graph = item_graph.ItemGraph(matrix, item_graph.GraphSettings(10, 0.2, 0.2, 1))
    is_tied = graph(sparse.eye_array(6, format="csr")) > 1e-9
    assert np.argwhere(np.triu(is_tied)).tolist() == [[1, 3], [1, 5], [3, 5]]


@pytest.mark.parametrize("name", [*RANKERS, "implicit-als"])
@pytest.mark.slow
def test_a_folded_in_user_gets_nearly_the_list_of_a_trained_one(name):
    train, model = make_interactions(300), bench.build(name)
    model.fit(train.subset(train.users >= 20))
    model.fold_in(train.subset(train.users < 20))
    best = np.argmax(model.score_items(np.arange(20), train.n_items) - 1e3 * train.by_user[:20].toarray(), axis=1)
    assert np.mean(best % 4 == np.arange(20) % 4) > 0.8


@pytest.mark.parametrize("name", [*RANKERS, "implicit-als"])
@pytest.mark.parametrize("shape", [(1, 5), (5, 1), (2, 2)])
def test_tiny_data_is_scored(name, shape):
    tiny = replace(make_ratings(*shape, density=1), values=np.ones(np.prod(shape)), implicit=True)
    assert np.isfinite(scores(name, tiny)).all()


@pytest.mark.parametrize("name", RANKERS)
def test_ratings_that_hold_no_like_are_scored(name, ratings):
    assert np.isfinite(scores(name, replace(ratings, good=99))).all()


def test_a_trial_hides_ratings_of_its_own_users_alone():
    train = make_interactions(200)
    trial = Trial(train)
    assert 0.7 < len(trial.rest) / len(train) < 0.85
    assert trial.score_lists(trial.lists(lambda users: train.by_user[users].toarray()).items) == pytest.approx(1)


def test_a_climb_finds_the_top_and_leaves_typed_settings():
    ladders = {"a": Ladder(range(9), 0), "b": Ladder(range(9), 8)}
    assert climb(lambda a, b: 99 - (a - 3) ** 2 - (b - 5) ** 2, ladders) == {"a": 3, "b": 5}
    assert climb(lambda a, b: 99 - (a - b) ** 2, ladders, {"b": 2.2}) == {"a": 2, "b": 2.2}


@pytest.mark.parametrize("most_kept", [2**27, 300])
@pytest.mark.parametrize("options", [{"k": 5}, {"similarity": "pearson", "normalisation": "z-score"}])
def test_item_knn_ranks_by_its_predictions_from_similarities_made_once(options, most_kept, monkeypatch):
    monkeypatch.setattr(item_votes, "_MOST_KEPT", most_kept)
    train, model = make_ratings(scale=(1, 5), density=0.3), FastItemKNN(**options)
    model.fit(replace(train, values=train.values.round()))
    users = np.arange(80)
    np.testing.assert_allclose(model.score_items(users, 40), bench.Algorithm.score_items(model, users, 40))
    monkeypatch.setattr(item_votes, "_keep", None)
    model.score_items(users, 40)


@pytest.mark.parametrize(
    "name", ["AlternatingLeastSquares:factors=4", "BM25Recommender", "BayesianPersonalizedRanking"]
)
@pytest.mark.slow
def test_implicits_own_models_run(name):
    table = rows(run(f"implicit.{name}", data=make_interactions(400), seeds=1))
    assert table.loc[f"implicit.{name}", "ndcg"] > 1.5 * table.loc["popularity", "ndcg"]


@pytest.mark.slow
@pytest.mark.parametrize(
    "options", [{"data": "lastfm"}, {"data": "ml-latest-small", "min_rating": 4, "implicit": True}]
)
def test_every_ranker_is_well_above_popularity(real_data, options):
    ndcg = rows(run(seeds=1, **options))["ndcg"]
    assert len(ndcg) == 6 and (ndcg.drop("popularity") > 1.3 * ndcg["popularity"]).all()
