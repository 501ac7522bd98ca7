"""The formats that the field's data sets come in, and files that used to be misread."""

import bz2
import json
import lzma
import pickle
import uuid
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pytest
from pyarrow import parquet
from scipy import io, sparse
from support import triples, write

import bench
from bench.data import download
from bench.data.formats import text
from bench.data.readers import limits

FRAME = pd.DataFrame({"user": ["007", "7", "7"], "item": ["é", "é", "NA"], "rating": [4.5, 0, 2]})
EXPECTED = [("007", "é", 4.5), ("7", "NA", 2), ("7", "é", 0)]
CSV = FRAME.to_csv(index=False).encode()


def load(source="data", **options):
    return bench.load(source, quiet=True, **options)


def parts(path):
    FRAME.to_parquet(path, partition_cols=["user"])
    (path / "_SUCCESS").touch()
    (path / ".part.crc").write_text("x")


WRITERS = {
    **{way: lambda path, way=way: FRAME.to_json(path, orient=way) for way in ("records", "columns", "split", "table")},
    "wrapped": lambda path: path.write_text(json.dumps({"a": 1, "b": 2, "ratings": FRAME.to_dict("records")})),
    "indented": lambda path: path.write_text(json.dumps(FRAME.to_dict("records"), indent=2), "utf-16"),
    "lines": lambda path: FRAME.to_json(path, orient="records", lines=True, force_ascii=False),
    "gzipped lines": lambda path: FRAME.to_json(path, orient="records", lines=True, compression="gzip"),
    "feather": FRAME.to_feather,
    "parts": parts,
    "bz2": lambda path: path.write_bytes(bz2.compress(CSV)),
    "xz": lambda path: path.write_bytes(lzma.compress(CSV)),
    "zstd": lambda path: path.write_bytes(pa.compress(CSV, "zstd", asbytes=True)),
}


@pytest.mark.parametrize("form", WRITERS)
def test_each_format_gives_the_same_ratings_under_the_same_limits(form, monkeypatch):
    WRITERS[form](Path("data"))
    assert triples(load()) == EXPECTED
    monkeypatch.setitem(limits.LIMITS, "rows", 1)
    with pytest.raises(bench.BenchError, match="past the limit"):
        load()


@pytest.mark.parametrize("form", ["records", "lines", "feather", "bz2", "xz", "zstd"])
def test_a_file_that_was_cut_short_is_refused(form):
    WRITERS[form](Path("data"))
    Path("data").write_bytes(Path("data").read_bytes()[:-9])
    with pytest.raises(bench.BenchError):
        load()


def test_amazons_reviews_have_times_and_mixed_types_agree():
    review = {
        "reviewerID": "A1",
        "asin": "B1",
        "helpful": [0, 0],
        "overall": 5.0,
        "vote": "2",
        "unixReviewTime": 1393545600,
    }
    others = [review | {"asin": 17, "overall": "3"}, review | {"asin": "B2", "overall": float("nan")}]
    ratings = load(write("data", "\n\n".join(map(json.dumps, [review, *others]))))
    assert triples(ratings) == [("A1", "17", 3), ("A1", "B1", 5)] and set(ratings.times) == {1393545600}
    with pytest.raises(bench.BenchError, match="line 3: 'good'"):
        load(write("data", "\n\n".join(map(json.dumps, [review, review | {"overall": "good"}]))))


def test_matrix_markets_size_line_is_no_rating():
    io.mmwrite("m.mtx", sparse.coo_array(([4, 2.5], ([0, 2], [1, 0])), shape=(3, 4)))
    assert triples(load("m.mtx")) == [("1", "2", 4), ("3", "1", 2.5)]


@pytest.mark.parametrize("block", [8, 2**23])
def test_netflixs_blocks(block, monkeypatch):
    monkeypatch.setattr(text.blocks_of_lines, "__defaults__", (block,))
    ratings = load(write("data", "17:\n14,3,2005-09-06\n15,4,2005-09-07\n2:\r\n14,5,2004-01-01\n"))
    assert triples(ratings) == [("14", "17", 3), ("14", "2", 5), ("15", "17", 4)] and ratings.times.min() == 1072915200


@pytest.mark.parametrize("last", ["Total,163190,1189", "Grand total:,,1189\n\n", "Sum,9,9\nAverage,4.5,3"])
def test_a_last_row_of_totals_is_set_aside(last):
    ratings = load(write("data", f"user,item,rating\n1,7,4\nAll,7,3\n2,8,5\n{last}\n"), scale="1:5")
    assert len(ratings) == 3 and "of totals" in repr(ratings)


@pytest.mark.parametrize("error", ["#DIV/0!", "#REF!"])
def test_a_workbooks_error_cell_is_an_error(error):
    book = openpyxl.Workbook()
    for row in (["user", "item", "rating"], [1, 7, 4], [2, 7, error], [2, 8, 3]):
        book.active.append(row)
    book.save("r.xlsx")
    with pytest.raises(bench.BenchError, match=f"row 3: '{error}'"):
        load("r.xlsx")


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be"])
def test_utf_16_without_a_mark_whose_first_accent_comes_late(encoding):
    rows = "".join(f"user{n},item{n % 50},{n % 5 + 1}\n" for n in range(40_000))
    Path("data").write_text(f"user,item,rating\n{rows}José,item1,4\n", encoding)
    assert len(ratings := load()) == 40_001 and "José" in ratings.user_ids


def test_without_a_header_the_summary_shows_a_first_row():
    write("data", "B000000012,A00000A3F1C2,5.0,1365811200\nB000000013,A00000A3F1C2,4.0,1365811201\n")
    assert "first row: user B000000012, item A00000A3F1C2, rating 5.0" in repr(load())
    assert "first row: user A00000A3F1C2" in repr(load(columns="item,user,rating,timestamp"))


def test_zeros_among_high_ratings_are_not_guessed_at():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"user": range(500), "item": 1, "rating": rng.binomial(9, 0.75, 500) + 1})
    with_zeros = frame.assign(rating=frame["rating"] * (rng.random(500) < 0.5))
    with pytest.raises(bench.BenchError, match="--missing 0.*--scale"):
        load(with_zeros)
    assert load(with_zeros, missing=0).values.min() > 0 and len(load(with_zeros, scale="0:10")) == 500
    assert len(load(frame.assign(rating=rng.integers(0, 4, 500)))) == 500


@pytest.mark.parametrize("typed", ["4/5", "4.0 out of 5 stars"])
def test_a_rating_with_its_scale_gets_advice_that_fits(typed):
    with pytest.raises(bench.BenchError, match="keep only the number") as raised:
        load(write("data", f"user,item,rating\n1,7,{typed}\n"))
    assert "--missing" not in str(raised.value)


def test_uuids_are_text():
    ids = [uuid.UUID(int=number) for number in (1, 2)]
    table = pa.table({"user": pa.array([one.bytes for one in ids], pa.uuid()), "item": [7, 7], "rating": [4, 5]})
    parquet.write_table(table, "data")
    for source in ("data", table.to_pandas(types_mapper=pd.ArrowDtype), FRAME[:2].assign(user=ids)):
        assert sorted(load(source).user_ids) == list(map(str, ids))


@pytest.mark.parametrize(
    ("content", "words"),
    [(pickle.dumps(FRAME), "pickle"), (b"%PDF-1.4\n1,2,3", "PDF"), (b"\n<!DOCTYPE html>\n<p>1,2,3", "web page")],
    ids=["pickle", "pdf", "html"],
)
def test_a_file_that_is_none_of_ours_is_named(content, words):
    Path("data").write_bytes(content)
    with pytest.raises(bench.BenchError, match=words):
        load()


def test_an_expired_certificate_is_named():
    error = OSError("[SSL: CERTIFICATE_VERIFY_FAILED] certificate verify failed: certificate has expired")
    assert "certificate has expired" in download._cause(error)


@pytest.mark.parametrize("time", ['"964,982,703"', "964.982.703", "964\u00a0982\u00a0703", '"964,982,703.00"'])
def test_a_time_with_thousands_marks_is_read(time):
    Path("data").write_text(f"user,item,rating,time\n1,7,4,{time}\n", "utf-8")
    assert load().times.tolist() == [964982703]


def test_a_workbook_with_only_a_header_holds_no_ratings():
    FRAME[:0].to_excel("r.xlsx", index=False)
    with pytest.raises(bench.BenchError, match="no ratings"):
        load("r.xlsx")


def test_json_below_a_comment_is_not_read_as_a_table():
    with pytest.raises(bench.BenchError, match="line 1: not valid JSON"):
        load(write("data", "// ours\n" + FRAME.to_json(orient="records", lines=True)))
