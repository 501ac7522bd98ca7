"""Features, parts, times and matrices that could be read as something that they are not."""

import gzip
import shutil
import tracemalloc
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from support import triples, write

import bench
from bench import BenchError
from bench.core.times import as_seconds, moment
from bench.data.readers.limits import LIMITS

NOON = datetime(2017, 1, 31, 12, tzinfo=UTC).timestamp()


def load(source, **options):
    return bench.load(source, quiet=True, **options)


def with_feature(name, cells):
    items = range(len(cells))
    pd.DataFrame({"item": items, "kind": "film", name: cells}).to_csv("items.csv", index=False)
    return load(pd.DataFrame({"user": 1, "item": items}), item_features="items.csv")


@pytest.mark.parametrize("name", ["avg_rating", "averageRating", "score:float", "user_score"])
@pytest.mark.parametrize("cells", [["4.5", "Unknown"], ["4.5/5", "3/5"], ["★★★", "★"], ["1,200", "#REF!"]])
def test_a_figure_made_from_the_ratings_is_left_out_however_it_is_written(name, cells):
    found = with_feature(name, cells)
    assert list(found.item_features) == ["kind"] and f"without {name}" in repr(found)


@pytest.mark.parametrize("name", ["content_rating", "age_rating", "operating_system"])
def test_a_name_that_only_resembles_one_is_kept(name):
    assert name in with_feature(name, ["a", "b"]).item_features


@pytest.mark.parametrize(
    ("cells", "numbers"),
    [
        (["1,200", "950", "12,500.50"], [1200, 950, 12500.5]),
        (["1,200", "1,000,000"], [1200, 1e6]),
        (["1,200", "9,5"], [1.2, 9.5]),
        (["1.200", "9"], [1.2, 9]),
        (["1.200", "1.200,50 €"], [1200, 1200.5]),
        (["$1,200.00", "$9", "n/a"], [1200, 9, np.nan]),
        (["1\u202f200", "0,5"], [1200, 0.5]),
        (["1.5", "2,5"], [1.5, 2.5]),
    ],
)
def test_a_features_numbers_are_read_as_they_were_meant(cells, numbers):
    np.testing.assert_array_equal(with_feature("price", cells).item_features["price"], numbers)


@pytest.mark.parametrize(
    ("cells", "words"),
    [
        (["950", "1,200", "12,500"], "item '1': '1,200' may have a decimal or a thousands comma"),
        (["950", "3", "#DIV/0!"], "item '2': '#DIV/0!' is a spreadsheet's error"),
    ],
)
def test_a_features_unclear_number_is_named(cells, words):
    with pytest.raises(BenchError, match=f"items.csv, column 'price', {words}"):
        with_feature("price", cells)


def test_a_stray_word_among_many_numbers_is_no_value_and_is_reported():
    found = with_feature("episodes", [*range(12), "Unknown"])
    np.testing.assert_array_equal(found.item_features["episodes"], [*range(12), np.nan])
    assert "'Unknown' in episodes" in repr(found)


@pytest.mark.parametrize("cells", [["38", "40", "XL"], ["01234", "55117"], ["#1", "#2"], ["1,2,3", "4"]])
def test_labels_stay_categories(cells):
    assert with_feature("size", cells).item_features["size"].tolist() == cells


def test_recboles_types_are_obeyed():
    write(
        "ml.item", "item_id:token\tgenre:token_seq\tyear:token\tprice:float\n1\tAction Sci-Fi\t1995\t2\n2\t\t1996\t3\n"
    )
    frame = load(pd.DataFrame({"user": 1, "item": [1, 2]}), item_features="ml.item").item_features
    assert frame.to_dict("list") == {"genre": ["Action|Sci-Fi", None], "year": ["1995", "1996"], "price": [2, 3]}


def parquet_parts(*parts):
    Path("parts").mkdir()
    for number, columns in enumerate(parts):
        pd.DataFrame(columns).to_parquet(f"parts/part-{number}.parquet")
    return "parts"


def test_parquet_parts_may_differ_in_their_types():
    first, second = {"user": [7], "item": [1], "rating": [4]}, {"user": ["007"], "item": [1.0], "rating": [3.5]}
    assert triples(load(parquet_parts(first, second))) == [("007", "1", 3.5), ("7", "1", 4)]


def test_a_parquet_part_without_ratings_is_named():
    with pytest.raises(BenchError, match="part-1.parquet .*part-0.parquet .*'rating'"):
        load(parquet_parts({"user": [7], "item": [1]}, {"user": [8], "item": [1], "rating": [3]}))


def test_folders_give_their_column_to_text_parts_too():
    for day in (1, 2):
        Path(f"log/date=2017-01-0{day}").mkdir(parents=True)
        write(f"log/date=2017-01-0{day}/part.csv", f"user,item,rating\n1,{day},4\n")
    assert load("log").times.tolist() == [moment("2017-01-01"), moment("2017-01-02")]


@pytest.mark.parametrize(("log", "kind"), [("_delta_log/0.json", "Delta"), ("metadata/1.metadata.json", "Iceberg")])
def test_a_table_that_keeps_its_removed_rows_is_refused_by_name(log, kind):
    parquet_parts({"user": [7], "item": [1], "rating": [4]})
    Path("parts", log).parent.mkdir()
    Path("parts", log).write_text("{}")
    for source in ("parts", shutil.make_archive("table", "zip", "parts"), "parts/*" + ".parquet" * (kind == "Delta")):
        with pytest.raises(BenchError, match=f"{kind} table"):
            load(source)


@pytest.mark.parametrize(
    "time",
    [
        "20170131120000",
        "20170131120000000",
        "201701311200",
        "2017013112",
        "Tue Jan 31 2017 14:00:00 GMT+0200",
        "Tue Jan 31 2017 07:00:00 GMT-0500 (Eastern Standard Time)",
        "2017-01-31 14:00:00 UTC+02:00",
        "31 Jan 2017 14:00 GMT+2",
        "31 Jan 2017 12:00:00 GMT",
    ],
)
def test_a_time_is_the_moment_that_was_meant(time):
    assert load(write("data.csv", f"user,item,rating,time\n1,7,4,{time}\n")).times.tolist() == [NOON]


@given(st.datetimes(datetime(1950, 1, 1), datetime(2099, 1, 1)), st.sampled_from(["", "%H", "%H%M", "%H%M%S"]))
def test_compact_times_agree_with_the_standard_library(when, clock):
    typed = when.strftime(f"%Y%m%d{clock}")
    assert moment(typed) == datetime.strptime(typed, f"%Y%m%d{clock}").replace(tzinfo=UTC).timestamp()


def test_seconds_that_now_and_then_look_like_dates_stay_seconds():
    seconds = np.linspace(1.9e9, 2.1e9, 5001)
    np.testing.assert_array_equal(as_seconds(seconds), seconds)


@pytest.mark.parametrize(
    ("times", "words"), [([20170131120000] * 5 + [0], "1 time with no valid date"), (["08:26"], "'08:26'")]
)
def test_what_is_no_moment_is_reported(times, words):
    found = load(pd.DataFrame({"user": 1, "item": range(len(times)), "time": times}))
    assert found.times is None and words in repr(found)


def test_a_date_is_preferred_to_a_time_of_day():
    found = load(write("data.csv", "user,item,date,time\n1,7,2017-01-31,08:26\n"), implicit=True)
    assert found.times[0] == moment("2017-01-31")


def test_a_date_whose_seconds_look_like_a_date_is_not_read_again():
    assert load(write("data.csv", "user,item,time\n1,7,2033-12-01T03:38:32\n")).times[0] == 2017021112


def test_parts_may_write_their_times_in_different_units():
    times = ["2017-01-31 12:00", int(NOON), int(NOON * 1000), 20170131120000]
    source = parquet_parts(*({"user": [1], "item": [item], "time": [time]} for item, time in enumerate(times)))
    assert load(source).times.tolist() == [NOON] * 4


@pytest.mark.parametrize("form", [lambda dense: sparse.bsr_array(dense, blocksize=(4, 4)), sparse.dia_array])
def test_a_sparse_matrixs_padding_is_no_rating(form):
    matrix = form(np.diag([1.0, 2, 3, 4])[::-1])
    stored = matrix.data.copy()
    sparse.save_npz("m.npz", matrix)
    assert sorted(load("m.npz").values) == sorted(load(matrix).values) == [1, 2, 3, 4]
    np.testing.assert_array_equal(matrix.data, stored)


@pytest.mark.parametrize(
    ("start", "filling", "limit"),
    [
        (b"%%MatrixMarket matrix coordinate real general\n9 9 900000000\n", b"1 1 1\n", "rows"),
        (b"%%MatrixMarket matrix coordinate real general\n9 9 1\n", b"1 1 1\n", "unpacked bytes"),
        (b"[[", b"0, ", "bytes of one JSON document"),
        (b'{"user": 1, "item": 1}\n', b" ", "bytes in one line"),
        (b"ARROW1", b"\0", "unpacked bytes"),
        (b"\xd0\xcf\x11\xe0", b"\0", "unpacked workbook bytes"),
    ],
    ids=["entries", "matrix", "json", "json line", "feather", "workbook"],
)
def test_a_small_file_that_unpacks_past_a_limit_is_refused_in_little_memory(start, filling, limit, monkeypatch):
    size = 2**25
    Path("data").write_bytes(gzip.compress(start + filling * (size // len(filling)), 1))
    monkeypatch.setitem(LIMITS, "bytes in one line", 2**20)
    monkeypatch.setattr("bench.data.formats.text._SHOWS_ENCODING", 2**20)
    monkeypatch.setitem(LIMITS, limit, size - 2**22)
    with pytest.raises(BenchError):
        load("data")  # so that what it imports is not measured
    tracemalloc.start()
    try:
        with pytest.raises(BenchError, match=f"past the limit of .* {limit}"):
            load("data")
        assert tracemalloc.get_traced_memory()[1] < size / 3
    finally:
        tracemalloc.stop()


def test_a_matrix_that_declares_more_than_it_holds_is_refused_unread():
    with pytest.raises(BenchError, match="fewer than the 150,000,000 entries"):
        load(write("m.mtx", "%%MatrixMarket matrix coordinate real general\n% ours\n9 9 150000000\n1 1 1\n"))


def test_a_scipy_file_with_too_many_cells_is_refused_unread(monkeypatch):
    sparse.save_npz("m.npz", sparse.eye_array(9, format="csr"))
    monkeypatch.setitem(LIMITS, "rows", 8)
    monkeypatch.setattr(sparse, "load_npz", None)
    with pytest.raises(BenchError, match="past the limit of 8 rows"):
        load("m.npz")
