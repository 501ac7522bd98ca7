"""Nothing is dropped, retyped or guessed in silence."""

import gzip
import zipfile
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import triples

import bench
from bench import BenchError
from bench.data.readers.limits import LIMITS

HEADER = "user,item,rating\n"
MANY = "".join(f"{n % 9},{n % 3 + 1},{1000 + n}\n" for n in range(200))


def load(content, **options):
    Path("r.csv").write_bytes(content if isinstance(content, bytes) else content.encode())
    return bench.load("r.csv", **options)


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        (HEADER + "a,x,4\n\na,y,-3\n", {"scale": "1:5"}, r"r.csv, line 4: the rating -3 is outside the scale 1 to 5"),
        (HEADER + '"a\nb",x,4\na,y,four\n', {}, r"line 4: 'four' is not a rating"),
        (HEADER + "a,x,inf\n", {}, "line 2: 'inf'"),
        (HEADER + "a,x,1e300\n", {}, "line 2: .* too large"),
        (HEADER + "a,x,4\n,y,3\n", {}, "line 3: a rating has no user"),
        (HEADER + "a,x,4\na,y\n", {}, "line 3: 2 cells where 3 belong"),
        (HEADER + "a,x,4\na,y,3,5\n", {}, "line 3: 4 cells where 3 belong"),
        ('user,rating,item\na,4,"x\nb,3,y\nc,3,y\n', {}, "line 2: a quote is opened and never closed"),
        ("1,2\n1,3,4\n", {"layout": "long"}, "line 1: 2 cells, but the rows below have more"),
        (HEADER, {}, "holds no ratings"),
        ("", {}, "holds no ratings"),
        ("a,1.5\nb,2.5\n", {}, "need a user, an item and a value"),
        ("1,2,five\n1,3,4\n", {}, "line 1: 'five' is neither"),
        (HEADER + "a,x,4\n", {"columns": "user,iten,rating"}, "did you mean 'item'"),
        (b"\x89PNG\r\n\x1a\n" + bytes(range(256)) * 4, {}, "r.csv"),
        (gzip.compress(MANY.encode(), mtime=0)[:-20], {}, "damaged or cut short"),
        ("user,x,y,z\na,1,,2\na,3,4,\n", {}, "repeats a row label"),
    ],
)
def test_bad_input_is_named(content, options, message):
    with pytest.raises(BenchError, match=message):
        load(content, **options)


@pytest.mark.parametrize(
    ("content", "flag", "options", "count"),
    [
        (HEADER + "a,x,4\na,y,99\nb,x,-2\n", "--missing=99", {"missing": 99}, 2),
        (HEADER + "a,x,4\na,y,99\nb,x,-2\n", "--scale", {"scale": (-100, 100)}, 3),
        (HEADER + "a,x,4\na,y,-1\nb,x,1\n", "--missing=-1", {"missing": -1}, 2),
        ("user,x,y,z\na,1,0,5\nb,0,2,0\n", "--missing 0", {"missing": 0}, 3),
        ("user,x,y,z\na,1,0,5\nb,0,2,0\n", "--missing none", {"missing": "none"}, 6),
        ("who,what,how\na,x,4\nb,y,2\n", "--columns", {"columns": "who,what,how"}, 2),
        ("user,item,score,stars\na,x,4,1\n", "--columns", {"columns": "user,item,stars"}, 1),
        (",a,b,c\n0,1,2,3\n1,1,3,4\n", "--columns", {"columns": "a,b,c"}, 2),
        (",a,b,c\n0,1,2,3\n1,1,3,4\n", "--layout wide", {"layout": "wide"}, 6),
        ("1,2,3,5\n1,3,4,5\n", "--columns", {"columns": "1,2,4"}, 2),
        (MANY, "--columns", {"columns": "user,rating,item"}, 200),
        ("1,2,,4,5\n5,,3,2,1\n", "--layout matrix", {"layout": "matrix"}, 8),
        ("j1,j2,j3,j4,j5\n1,2,NA,4,5\n5,NA,3,2,1\n", "--layout matrix", {"layout": "matrix"}, 8),
        ("user;item;rating\na;x;1,234\n", "--scale", {"scale": "1:5"}, 1),
        ("user,item,rating,date\na,x,1,01/02/2024\na,x,2,02/01/2024\n", "--dates", {"dates": "dmy"}, 1),
    ],
)
def test_an_ambiguous_file_names_the_flag_that_settles_it(content, flag, options, count):
    with pytest.raises(BenchError, match=flag):
        load(content)
    assert len(load(content, **options)) == count


def test_ids_stay_as_typed_and_a_first_row_of_data_is_kept():
    assert triples(load("NA,007,1\nnull,7,2\nNA,7,3\n")) == [("NA", "007", 1), ("NA", "7", 3), ("null", "7", 2)]


def test_a_first_row_of_data_may_look_like_names():
    assert triples(load("u,i,2\nu,i,4\n")) == [("u", "i", 4)]


def test_the_later_of_two_ratings_is_kept_and_counted(capsys):
    assert triples(load(HEADER + "u,i,2\nv,i,1\nu,i,4\nv,j,\n")) == [("u", "i", 4), ("v", "i", 1)]
    said = capsys.readouterr().err
    assert "1 earlier rating of a repeated pair" in said and "1 row with no rating" in said and said.count("\n") == 1
    assert triples(load("user,item,rating,time\nu,i,2,50\nu,i,4,10\nu,i,3,20\n")) == [("u", "i", 2)]


def test_an_unreadable_time_is_reported_and_not_used():
    ratings = load("user,item,rating,time\na,x,1,5\na,y,2,soon\n")
    assert ratings.times is None and "line 3 has 'soon'" in repr(ratings)


def test_a_frame_of_unknown_numeric_columns_is_not_taken_for_a_matrix():
    frame = pd.DataFrame({"a": [1, 2], "b": [7, 8], "c": [3, 4]})
    with pytest.raises(BenchError, match="--columns"):
        bench.load(frame)
    assert (len(bench.load(frame, columns=["a", "b", "c"])), len(bench.load(frame, layout="wide"))) == (2, 6)


def test_a_narrow_array_is_ambiguous():
    with pytest.raises(BenchError, match="layout="):
        bench.load(np.ones((5, 3)))
    assert len(bench.load(np.array([[1, 1, 4], [1, 2, 5]]), layout="long")) == 2


def test_a_zip_with_two_tables_needs_a_member():
    with zipfile.ZipFile("two.zip", "w") as archive:
        archive.writestr("a.csv", "1,1,1,1600000000\n")
        archive.writestr("b.csv", "1,1,2\n")
    with pytest.raises(BenchError, match="b.csv in two.zip is not the same table as a.csv.* --member"):
        bench.load("two.zip")
    assert bench.load("two.zip", member="b.csv").mean == 2


@pytest.mark.parametrize("limit", ["unpacked bytes", "rows", "matrix cells", "bytes in one line"])
def test_input_past_a_limit_is_refused(limit, monkeypatch):
    monkeypatch.setitem(LIMITS, limit, 1500)
    matrix = "user,x,y,z\n" + "".join(f"u{n},1,,2\n" for n in range(2000))
    with pytest.raises(BenchError, match=f"past the limit of 1,500 {limit}"):
        load(gzip.compress(b"x" * 5000 if "line" in limit else matrix.encode()))


def test_a_workbook_with_a_far_corner_is_refused_unread():
    book = openpyxl.Workbook()
    book.active["A1"] = book.active["XFD1048576"] = 1
    book.save("far.xlsx")
    with pytest.raises(BenchError, match="workbook cells"):
        bench.load("far.xlsx")


PIECES = [
    *',,;\t "\n\n\n#:.-\0é',
    "::",
    "user",
    "item",
    "rating",
    "time",
    "1",
    "2",
    "99",
    "NA",
    "3,5",
    "1/2/2024",
    "\r",
]
OPTIONS = [{"layout": name} for name in (None, None, "long", "wide", "matrix", "jester")] + [{"columns": "1,2,3,4"}]
PIECE = st.sampled_from(PIECES)
TABLES = st.lists(st.lists(st.sampled_from(PIECES[13:] + [""]), min_size=2, max_size=6).map(",".join)).map("\n".join)


def ratings_or_a_clear_error(content, options):
    try:
        ratings = load(content, quiet=True, **options)
    except BenchError as error:
        assert "r.csv" in str(error)
    else:
        assert len(ratings) and np.isfinite(ratings.values).all()


@given(st.lists(PIECE, max_size=60).map("".join) | TABLES | st.binary(), st.sampled_from(OPTIONS))
def test_fuzzed_text_gives_ratings_or_a_clear_error(content, options):
    ratings_or_a_clear_error(content, options)


@given(st.sampled_from(["x.parquet", "x.xlsx", "x.zip", "x.gz"]), st.floats(0, 1), st.integers(0, 256))
def test_damaged_files_give_ratings_or_a_clear_error(name, place, byte):
    frame = pd.DataFrame({"user": list("abc"), "item": [1, 2, 3], "rating": [1.5, 2, 3]})
    {"x.parquet": frame.to_parquet, "x.xlsx": frame.to_excel}.get(name, frame.to_csv)(name, index=False)
    content = Path(name).read_bytes()
    at = int(place * (len(content) - 1))
    ratings_or_a_clear_error(content[:at] + (bytes([byte]) + content[at + 1 :] if byte < 256 else b""), {})
