import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import from_rows

import bench
from bench import BenchError, Ratings
from bench.core.arrays import stable_order


@given(st.lists(st.tuples(st.integers(0, 4), st.integers(0, 3), st.integers(1, 5)), min_size=1))
def test_ratings_built_by_hand_in_any_order_give_the_right_matrices(triples):
    expected = np.zeros((5, 4))
    for user, item, value in triples:
        expected[user, item] = value
    ratings = Ratings(*np.array(triples).T, np.arange(5), np.arange(4), (1, 5))
    assert (ratings.by_user.toarray() == expected).all() and (ratings.by_item.toarray() == expected.T).all()
    assert ratings.user_counts.tolist() == (expected > 0).sum(axis=1).tolist()


@pytest.mark.parametrize(("users", "message"), [([0, 2], "codes from 0 to 1"), ([-1, 0], "codes"), ([0], "one length")])
def test_arrays_that_do_not_fit_are_refused(users, message):
    with pytest.raises(BenchError, match=message):
        Ratings(users, [0, 0], [1, 2], ["a", "b"], ["x"], (1, 5))


@pytest.mark.parametrize("name", ["baseline", "als", "bayes-mf", "fast-user-knn"])
def test_fold_in_never_overwrites_a_user(name, ratings):
    model = bench.build(name)
    model.fit(ratings.subset(ratings.users >= 5))
    before = model.predict(ratings.users, ratings.items)
    with pytest.raises(BenchError, match="same codes"):
        model.fold_in(from_rows(("new", 3, 1.0), ("new", 4, 2.0)))
    with pytest.raises(BenchError, match="already knows user '5'"):
        model.fold_in(ratings.subset(ratings.users <= 5))
    np.testing.assert_array_equal(model.predict(ratings.users, ratings.items), before)


@given(st.lists(st.integers(0, 2**62) | st.integers(0, 3)))
def test_stable_order_is_a_stable_argsort(keys):
    assert stable_order(np.array(keys, np.int64)).tolist() == sorted(range(len(keys)), key=keys.__getitem__)
