"""What every built-in's model can do. A new built-in joins these by itself."""

import pickle
import pickletools
import warnings
from functools import cache

import numpy as np
import pandas as pd
import pytest
from support import built_ins, make_log, make_ratings

import bench
from bench.core.algorithm import Traits, offers
from bench.toolkit.validation import Validation
from bench.use import pickling

pytestmark = pytest.mark.slow
ALL = built_ins()
RANKERS = [name for name, cls in ALL.items() if Traits.of(cls).ranker]
LOG = make_log(users=120, items=40, events=2500)


@cache
def fitted(name):
    if name in RANKERS:
        return bench.fit(name, LOG, implicit=True, horizon="20d", candidates="all", quiet=True)
    return bench.fit(name, make_ratings(), quiet=True)


@pytest.mark.parametrize("name", [*ALL, "als+ease"])
def test_a_model_pickles_and_is_not_fitted_again(name, monkeypatch):
    model = fitted(name)
    pickled = pickle.dumps(model)
    monkeypatch.setattr("bench.use.fitting.Fitter.fit", None)
    with warnings.catch_warnings(action="error"):
        pd.testing.assert_frame_equal(pickle.loads(pickled).recommend(), model.recommend())
    steps = [step.name for step, _, _ in pickletools.genops(pickled)]
    assert steps.count("STACK_GLOBAL") == 1  # all but the function that opens it is plain data


@pytest.mark.parametrize("name", ALL)
def test_other_code_fits_it_again_with_no_search(name, monkeypatch):
    model = fitted(name)
    pickled = pickle.dumps(model)
    monkeypatch.setattr(pickling, "own_source", lambda: "a later release")
    monkeypatch.setattr("bench.use.model.shared_scores", lambda ratings: model.shared_scores)
    searches = Validation.made
    with pytest.warns(UserWarning, match="fitted again"):
        again = pickle.loads(pickled)
    assert Validation.made == searches or name == "interpolated-knn"  # it learns weights there, which are no settings
    scores = [one.recommend(top=5)["score"] for one in (model, again)]
    np.testing.assert_allclose(*scores, rtol=1e-3, atol=1e-4)


@pytest.mark.parametrize("name", [*RANKERS, "als", "bayes-mf", "als+ease"])
def test_a_new_user_needs_no_second_fit_and_is_scored_like_their_double(name, monkeypatch):
    model = fitted(name)
    before = model.recommend()
    monkeypatch.setattr("bench.use.fitting.Fitter.fit", None)
    rows, user = (LOG, "u7") if name in RANKERS else (model.ratings.to_frame(), 7)
    new = model.recommend_for(rows[rows["user"] == user].assign(user="new"), top=40)
    both = model.recommend(user, top=40).merge(new, on="item")
    assert len(both) == len(new) and both["score_x"].corr(both["score_y"]) > 0.9
    pd.testing.assert_frame_equal(model.recommend(), before)


@pytest.mark.parametrize("name", [name for name, cls in ALL.items() if Traits.of(cls).folds_in])
def test_a_known_users_new_rows_join_their_old_ones(name):
    model = fitted(name)
    rows = LOG if name in RANKERS else model.ratings.to_frame()
    old = rows[rows["user"] == rows["user"].iloc[0]]
    extra = rows[~rows["item"].isin(old["item"])].tail(1).assign(user=old["user"].iloc[0])
    found = model.recommend_for(extra, top=99, candidates="new")
    whole = model.recommend_for(pd.concat([old, extra]).assign(user="new"), top=99, candidates="new")
    assert set(found["item"]) == set(rows["item"]) - {*old["item"], *extra["item"]}
    if model.spec.offers("for_new_users"):
        np.testing.assert_allclose(found["score"], whole["score"], rtol=1e-5)


@pytest.mark.parametrize("name", [name for name in RANKERS if offers(ALL[name], "reasons_for")])
def test_a_reason_is_one_of_the_users_own_items(name):
    model = fitted(name)
    told = model.recommend(why=True).dropna(subset="why")
    assert len(told) > 500 and {*zip(told["user"], told["why"], strict=True)} <= {
        *zip(LOG["user"], LOG["item"], strict=True)
    }
    of_two_tastes = ["i3", "i4"]
    assert set(model.recommend_for(of_two_tastes, top=30, why=True)["why"].dropna()) == set(of_two_tastes)


@pytest.mark.parametrize("name", ALL)
def test_pairs_have_the_scores_that_lists_have(name):
    lists = fitted(name).recommend(top=3).sample(frac=1, random_state=0)
    scored = fitted(name).score(lists[["user", "item"]])
    assert scored.index.equals(lists.index) and not scored["fallback"].any()
    np.testing.assert_allclose(scored["score"], lists["score"], rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize("name", [name for name, cls in ALL.items() if cls.family == "svd"])
def test_a_factor_model_has_factors_by_id_without_padding(name):
    model = fitted(name)
    users, items = model.user_factors, model.item_factors
    assert users.index.tolist() == model.ratings.user_ids.tolist()
    assert items.index.tolist() == model.ratings.item_ids.tolist()
    assert users.shape[1] == items.shape[1] <= model.spec.with_choices(model.chosen).settings()["rank"]
    assert users.any().all() and items.any().all() and (items.std() > 0).all()
    assert hasattr(model, "singular_values") == name.endswith("svd")
