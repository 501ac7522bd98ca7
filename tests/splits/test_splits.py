from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import from_rows, make_ratings, triples

import bench
from bench import BenchError
from bench.data.pairs import pair_files
from bench.results.record import SplitRecord
from bench.splits.protocol import Protocol


def pairs(ratings):
    return set(zip(ratings.users.tolist(), ratings.items.tolist(), strict=True))


@given(st.integers(0, 1000), st.sampled_from(["given", "random", "temporal"]), st.integers(1, 4), st.integers(1, 12))
def test_train_and_test_never_share_a_rating(seed, kind, folds, revealed):
    ratings = make_ratings(seed=seed)
    ratings = replace(ratings, times=np.random.default_rng(seed).integers(0, 50, len(ratings)).astype(float))
    splits = list(Protocol(kind, given=(revealed,), folds=folds, seed=seed).splits(ratings))
    hidden = [pair for split in splits for pair in pairs(split.test)]
    assert len(splits) == folds and len(hidden) == len(set(hidden))
    for split in splits:
        assert not pairs(split.train) & pairs(split.test)
        if kind == "temporal":
            assert split.train.times.max() < split.test.times.min()
        else:
            assert pairs(split.train) | pairs(split.test) == pairs(ratings)
        if kind == "given":
            assert set(split.train.user_counts[split.test.users]) == {revealed}
            assert split.test_users.sum() in (16, 20, 26, 27, 40)


def test_only_users_with_more_than_given_are_scored():
    ratings = from_rows(*((f"{n}-{copy}", item, 3) for n in (14, 15, 16) for copy in range(20) for item in range(n)))
    splits = list(Protocol(folds=3).splits(ratings))
    assert {user[:2] for split in splits for user, _, _ in triples(split.test)} == {"16"}
    records = [SplitRecord.of("", split) for split in splits]
    assert sum(record.test for record in records) == 20
    assert sum(record.unscored_users for record in records) == 40


def test_nobody_with_more_than_given_is_explained():
    with pytest.raises(BenchError, match="no user .* more than 15 .* --given.* --split random"):
        next(Protocol().splits(make_ratings(items=15)))


def test_a_sweep_nests_its_revealed_sets_and_hides_the_same_ratings(ratings):
    few, some, many = Protocol(given=(5, 10, 15)).splits(ratings)
    assert pairs(few.train) < pairs(some.train) < pairs(many.train)
    assert pairs(few.test) == pairs(some.test) == pairs(many.test) == pairs(next(Protocol().splits(ratings)).test)


def test_all_but_n_hides_n(ratings):
    (split,) = Protocol(given=(-3,)).splits(ratings)
    assert set(split.test.user_counts[split.test_users]) == {3}
    assert len(split.train) + len(split.test) == len(ratings)


def test_the_split_follows_the_seed_and_not_the_row_order(ratings):
    shuffled = bench.load(ratings.to_frame().sample(frac=1, random_state=0).astype({"user": str}))
    first, again, other = (
        triples(next(Protocol(seed=s).splits(r)).test) for s, r in ((1, ratings), (1, shuffled), (2, ratings))
    )
    assert first == again != other


@pytest.mark.parametrize("kind", ["given", "random"])
def test_a_validation_slice_comes_from_training_ratings_by_the_same_protocol(ratings, kind):
    protocol = Protocol(kind, given=(7,))
    inner = (split := next(protocol.splits(ratings))).train.validation(0).split
    assert pairs(inner.train) | pairs(inner.test) == pairs(split.train)
    assert kind == "random" or set(inner.train.user_counts[inner.test.users]) == {7}


def test_temporal_needs_times(ratings):
    with pytest.raises(BenchError, match="needs timestamps"):
        next(Protocol("temporal").splits(ratings))


def test_a_pair_in_both_files_is_a_leak():
    with pytest.raises(BenchError, match="leak: 1 pair .* user '1' with item 'x'"):
        pair_files(from_rows((1, "x", 1), (2, "y", 2)), from_rows(("1", "x", 5), ("b", "z", 2)))


def test_codes_cover_ids_that_only_the_test_file_has():
    train, test = pair_files(from_rows(("b", "x", 1), ("b", "z", 2)), from_rows(("a", "y", 5)))
    assert (train.n_users, train.n_items, triples(test)) == (2, 3, [("a", "y", 5)])


def test_ids_written_with_a_point_in_one_file_only_are_the_same_ids():
    train, _ = pair_files(from_rows(("1", "x", 1)), from_rows(("1.0", "y", 5)))
    assert train.n_users == 1
