"""Clicks, plays and purchases."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from support import make_ratings, triples, write

import bench
from bench.core.times import as_seconds, moment

PAIRS = [("1", "7", 1), ("2", "7", 1), ("2", "8", 2)]


def load(text, **options):
    return bench.load(write("data.txt", text), quiet=True, **options)


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("1,7\n2,7\n2,8\n2,8\n", {}),
        ("1 7\n2 7\n\n2 8\n2 8\n", {}),
        ("item;user\n7;1\n7;2\n8;2\n8;2\n", {}),
        ("who\twhat\n1\t7\n2\t7\n2\t8\n2\t8\n", {}),
        ("Our log\nuser_id,item_id\n1,7\n2,7\n2,8\n2,8\n", {}),
        ("user,item,date\n1,7,2020-01-01\n2,7,2020-01-01\n2,8,2020-01-01\n2,8,2020-02-01\n", {}),
        ("1,7,1\n2,7,1\n2,8,1\n2,8,1\n", {}),
        ("1,7,1600000000\n2,7,1600000000\n2,8,1600000000\n2,8,1600000009\n", {"implicit": True}),
        ("userID,artistID,weight\n1,7,1\n1,8,0\n2,7,1\n2,8,0.5\n2,8,1.5\n", {"implicit": True}),
        ("user,item,page\n1,7,a\n2,7,b\n2,8,a\n2,8,b\n", {"implicit": True}),
        ("7,x,1\n7,x,2\n8,x,2\n8,x,2\n", {"columns": "item,_,user"}),
        ("1 7\n2 7 8 8\n3\n", {"layout": "lists"}),
        ("user,7,8\n1,1,0\n2,1,2\n", {"implicit": True, "layout": "wide"}),
    ],
)
def test_every_form_gives_the_same_interactions(text, options):
    found = load(text, **options)
    assert found.implicit and triples(found) == PAIRS and "3 interactions" in repr(found)


def test_ids_with_spaces_stay_whole_in_two_columns():
    assert triples(load("Ann Lee,The Big Sleep\nBo,Up\nBo,La La Land\n"))[0] == ("Ann Lee", "The Big Sleep", 1)


@pytest.mark.parametrize(
    ("text", "options", "words"),
    [
        ("userID,artistID,weight\n1,7,300\n2,7,4\n", {}, "--implicit"),
        ("user,item,page\n1,7,a\n2,7,b\n", {}, "--implicit"),
        ("user,rating\n1,4\n2,5\n", {}, "no item column"),
        ("1,4.5\n2,3.5\n", {}, "fractions"),
        ("1,7,-2\n2,7,3\n", {"implicit": True}, "--min-rating 0"),
        ("1,7,2\n2,7,3\n", {"min_rating": 4}, "leaves nothing"),
        ("1,7,2\n2,7,3\n", {"core": 2}, "leaves nothing"),
        ("0 1 2 3 4 5\n1 2 3 4 5 6\n", {}, "--layout lists"),
    ],
)
def test_what_is_ambiguous_is_named(text, options, words):
    with pytest.raises(bench.BenchError, match=words):
        load(text, **options)


def test_lightgcns_lists_are_known_by_their_shape():
    assert len(load("0 1 2 3 4 5\n1 2 3\n2 9 8 7 \n")) == 10


def test_a_sum_of_events_has_the_time_of_the_last():
    found = load("user,item,time\n1,7,30\n1,7,50\n1,7,10\n")
    assert (found.values.tolist(), found.times.tolist()) == ([3], [50])


def test_min_rating_looks_at_the_later_rating_of_a_pair():
    assert triples(load("1,7,5\n1,7,2\n1,8,4\n2,8,5\n", min_rating=4)) == [("1", "8", 4), ("2", "8", 5)]


@pytest.mark.parametrize("seed", range(5))
def test_the_core_is_the_largest_part_in_which_everyone_has_enough(seed):
    frame = make_ratings(60, 50, 0.1, seed).to_frame()
    found = bench.load(frame, core=3, quiet=True)
    for _ in range(50):
        for side in ("user", "item"):
            frame = frame[frame.groupby(side)[side].transform("size") >= 3]
    assert triples(found) == triples(bench.load(frame, quiet=True))


@pytest.mark.parametrize("form", [sparse.csr_array, sparse.csc_matrix, sparse.coo_array])
def test_scipys_files_are_read(form):
    sparse.save_npz("m.npz", form(np.array([[False, True], [True, True]])))
    assert triples(bench.load("m.npz")) == [("0", "1", 1), ("1", "0", 1), ("1", "1", 1)]
    np.savez("other.npz", a=np.ones(3))
    with pytest.raises(bench.BenchError, match="NumPy arrays"):
        bench.load("other.npz")


def test_a_card_with_a_test_file_is_a_split_unless_another_is_asked_for():
    frame = make_ratings().to_frame()
    frame[::2].to_csv("a.csv", index=False)
    frame[1::2].to_csv("b.csv", index=False)
    card = write("pair.toml", 'file = "a.csv"\ntest = "b.csv"')
    assert len(bench.load(card)) == len(frame)
    sizes = [bench.run("baseline", data=card, quiet=True, **how).accuracy["n"][0] for how in ({}, {"split": "random"})]
    assert sizes == [len(frame) // 2, round(len(frame) / 5)]


def test_test_ratings_that_happen_to_be_equal_are_still_ratings(ratings):
    test = pd.DataFrame({"user": [0, 1], "item": [99, 99], "rating": [3, 3]})
    assert bench.run("baseline", data=ratings, test=test, quiet=True).accuracy["rmse"][0] > 0


@pytest.mark.parametrize("number", [1483228800, 1483228800e3, 1483228800e6, 1483228800e9, 20170101])
def test_times_have_one_unit(number):
    assert as_seconds(np.array([float(number)]))[0] == moment("2017-01-01") == moment(number) == 1483228800
    assert load(f"1,7,4,{number:.0f}\n1,8,5,{number:.0f}\n").times[0] == 1483228800
