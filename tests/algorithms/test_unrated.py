"""That an id without a training row is there at all tells of the hidden rows, so no model may heed it."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from support import START, built_ins, make_ratings

from bench.algorithms.bayes_mf import BayesMF
from bench.core.algorithm import Traits
from bench.core.answers import ask_predictions
from bench.core.question import Question

PREDICTORS = {name: kind for name, kind in built_ins().items() if not Traits.of(kind).ranker}
# The dense shape is just dense enough for interpolated-knn to fit a covariance, and the large one takes ARPACK.
SPARSE, DENSE, LARGE = (60, 50, 0.3), (200, 12, 0.8), (320, 310, 0.05)


def with_context(shape):
    ratings, rng = make_ratings(*shape), np.random.default_rng(0)
    users = pd.DataFrame({"age": rng.normal(size=ratings.n_users)})
    items = pd.DataFrame({"genre": rng.choice([*"abc"], ratings.n_items), "medium": "film"})
    times = START + rng.integers(10**5, size=len(ratings))
    return replace(ratings, times=times, user_features=users, item_features=items)


def with_unrated(ratings, count):
    """With so many further users and items anywhere among the codes. Also each side's new codes, the further last."""
    rng = np.random.default_rng(count)
    sides = []
    for old, features in ((ratings.n_users, ratings.user_features), (ratings.n_items, ratings.item_features)):
        shuffled = rng.permutation(old + count)
        codes = np.append(np.sort(shuffled[:old]), shuffled[old:])
        sides.append((codes, features.set_axis(codes[:old]).reindex(range(old + count))))
    (users, user_features), (items, item_features) = sides
    wider = replace(
        ratings,
        users=users[ratings.users],
        items=items[ratings.items],
        user_ids=np.arange(len(users)),
        item_ids=np.arange(len(items)),
        user_features=user_features,
        item_features=item_features,
    )
    return wider, users, items


def predicted(kind, ratings, count):
    """A table for the last users and items: up to 12 rated ones, and then the unrated ones."""
    wider, users, items = with_unrated(ratings, count)
    model = kind(epochs=20) if kind is BayesMF else kind()
    if ratings.question.fold_in:
        is_given = ratings.users >= ratings.n_users - 5
        model.fit(wider.subset(~is_given))
        model.fold_in(wider.subset(is_given))
    else:
        model.fit(wider)
    users, items = np.meshgrid(users[-12 - count :], items[-12 - count :], indexing="ij")
    times = np.full(users.size, START + 50_000)
    return ask_predictions(model, users.ravel(), items.ravel(), times).reshape(users.shape)


@pytest.mark.parametrize("name", PREDICTORS)
@pytest.mark.parametrize(
    ("shape", "question"),
    [
        (SPARSE, Question()),
        (SPARSE, Question("per-user")),
        (SPARSE, Question("temporal")),
        (SPARSE, Question("latest")),
        (SPARSE, Question("new-items")),
        (SPARSE, Question("given", given=5, fold_in=True)),
        (SPARSE, Question("per-user", metric="ndcg", top=5)),
        (DENSE, Question("new-items")),
        (DENSE, Question("given", given=5, fold_in=True)),
        pytest.param(LARGE, Question("random"), marks=pytest.mark.slow),
    ],
)
@pytest.mark.slow
def test_ids_without_a_rating_change_no_prediction(name, shape, question):
    kind = PREDICTORS[name]
    question = replace(question, fold_in=question.fold_in and Traits.of(kind).folds_in)
    ratings = replace(with_context(shape), question=question)
    none, one, twenty = (predicted(kind, ratings, count) for count in (0, 1, 20))
    np.testing.assert_allclose(one[:12, :12], none, atol=1e-4)
    # Each of the twenty is predicted as the one is.
    np.testing.assert_allclose(twenty, np.pad(one, (0, 19), mode="edge"), atol=1e-4)


@pytest.mark.parametrize(("split", "is_new"), [("random", False), ("new-items", True), ("temporal", True)])
def test_the_question_says_whether_an_unrated_item_is_rare_or_new(split, is_new):
    """Popular items get 4, and rare ones 2."""
    ratings = make_ratings(100, 61, density=1, scale=(1, 5))
    ratings = ratings.subset((ratings.items < 20) | ((ratings.items < 60) & (ratings.users // 2 == ratings.items - 20)))
    model = BayesMF(rank=2, epochs=60)
    model.fit(replace(ratings, values=np.where(ratings.items < 20, 4.0, 2.0), question=Question(split)))
    assert model.predict(np.array([0]), np.array([60]))[0] == pytest.approx(4 if is_new else 2, abs=0.5)
