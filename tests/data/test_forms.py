"""Every form of a file gives the ratings of the clean one."""

import csv
import gzip
import io
import zipfile
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest
import xlwt
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from support import dense, make_ratings, triples

import bench
from bench.data.formats import text

NAMES = [("user", "item", "rating"), ("userId", "movieId", "score"), ("User-ID", "ISBN", "Book-Rating"), None]
IDS = [
    "007",
    "7",
    "NA",
    "null",
    "José",
    "Müller",
    "a b",
    "x,y",
    "x;y",
    'say "hi"',
    "=1+1",
    "<script>",
    "1e3",
    "12",
    "u1",
]
cells = st.dictionaries(
    st.tuples(*[st.sampled_from(IDS)] * 2), st.integers(-20, 20).map(lambda n: n / 2), min_size=6, max_size=40
)
cells = cells.filter(lambda found: not {-1, -9} & set(found.values()))


def loaded(source, **options):
    return triples(bench.load(source, quiet=True, **options))


def pack(content, packing):
    if packing == "zip":
        with zipfile.ZipFile("data", "w", zipfile.ZIP_DEFLATED) as archive:
            for name, entry in {
                "__MACOSX/d/._r.csv": b"\0",
                "d/.DS_Store": b"\0",
                "d/README.txt": b"hi",
                "d/r.csv": content,
            }.items():
                archive.writestr(name, entry)
    else:
        Path("data").write_bytes(gzip.compress(content) if packing == "gzip" else content)
    return "data"


@given(
    cells,
    st.sampled_from([",", ";", "\t", " ", "::", "|"]),
    st.sampled_from(NAMES),
    st.permutations(range(4)),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
    st.sampled_from(["\n", "\r\n", "\r"]),
    st.sampled_from(["plain", "gzip", "zip"]),
    st.sets(st.sampled_from(["decimal comma", "quotes", "padding", "empty rows", "title", "no last newline"])),
)
def test_long_text_round_trips(found, delimiter, names, order, encoding, newline, packing, habits):
    def written(cell):
        if "quotes" in habits or any(c in cell for c in ',;" '):
            cell = '"' + cell.replace('"', '""') + '"'
        return f" {cell} " if "padding" in habits else cell

    mark = "," if "decimal comma" in habits else "."
    table = [[user, item, str(value).replace(".", mark), "note"] for (user, item), value in found.items()]
    table = [[row[n] for n in order] for row in [[*names, "comment"], *table]] if names else [row[:3] for row in table]
    lines = [delimiter.join(map(written, row)) for row in table]
    if "empty rows" in habits:
        lines[2:2] = ["", delimiter * (len(table[0]) - 1)]
    if "title" in habits and names:
        lines[:0] = ["Ratings, as exported", ""]
    content = (newline.join(lines) + newline * ("no last newline" not in habits)).encode(encoding)
    assert loaded(pack(content, packing)) == sorted((*pair, value) for pair, value in found.items())


@given(cells, st.sampled_from(["parquet", "xlsx", "frame", "indexed"]))
def test_typed_long_tables_round_trip(found, form):
    frame = pd.DataFrame([(v, u, i) for (u, i), v in found.items()], columns=["Rating", "user_id", "item_id"])
    if form == "parquet":
        frame.to_parquet("data")
    if form == "xlsx":
        book = openpyxl.Workbook()
        for row in [["My ratings"], [], list(frame.columns), *frame.to_numpy().tolist()]:
            book.active.append(row)
        for cell in (cell for row in book.active for cell in row if cell.data_type == "f"):
            cell.data_type = "s"
        book.save("data")
    source = {"frame": frame, "indexed": frame.set_index(["user_id", "item_id"])}.get(form, "data")
    assert loaded(source) == sorted((*pair, value) for pair, value in found.items())


@given(
    st.integers(0, 999),
    st.sampled_from(["pandas", "R", "R table", "R csv2", "turned", "xlsx", "parquet", "frame"]),
    st.booleans(),
)
def test_labelled_matrices_round_trip(seed, form, numbered):
    long = make_ratings(9, 7, seed=seed).to_frame()
    if not numbered or form == "R table":
        long = long.assign(user="u" + long["user"].astype(str), item="j" + long["item"].astype(str))
    wide = long.pivot(index="user", columns="item", values="rating")
    bare = wide.rename_axis(index=None, columns=None)
    writers = {
        "pandas": lambda: wide.to_csv("data"),
        "R": lambda: bare.to_csv("data", na_rep="NA", quoting=csv.QUOTE_NONNUMERIC),
        "R table": lambda: bare.to_csv("data", sep=" ", na_rep="NA", index_label=False),
        "R csv2": lambda: bare.to_csv("data", sep=";", decimal=",", na_rep="NA"),
        "turned": lambda: wide.T.to_csv("data"),
        "xlsx": lambda: (wide.to_excel("data.xlsx"), Path("data.xlsx").replace("data")),
        "parquet": lambda: wide.rename(columns=str).to_parquet("data"),
        "frame": lambda: None,
    }
    writers[form]()
    assert loaded(wide if form == "frame" else "data") == loaded(long)


@pytest.mark.parametrize("form", ["xls", "csv", "zip", "european"])
def test_jesters_layout_is_known_by_its_counts(form, ratings):
    table = np.column_stack([ratings.user_counts, np.nan_to_num(dense(ratings), nan=99)])
    book, content = xlwt.Workbook(), io.BytesIO()
    sheet = book.add_sheet("jester")
    for (row, column), value in np.ndenumerate(table):
        sheet.write(row, column, value)
    book.save(content)
    plain = "\r\n".join(",".join(f"{value:g}" for value in row) for row in table)
    forms = {"csv": plain.encode(), "european": plain.replace(",", ";").replace(".", ",").encode()}
    found = bench.load(pack(forms.get(form, content.getvalue()), form))
    np.testing.assert_array_equal(dense(found), dense(ratings))


def test_arrays_and_sparse_matrices_keep_their_zeros():
    row = np.array([[5, 0, 3, np.nan, np.nan]])
    for source in (row, sparse.csr_array(([5, 0, 3], ([0, 0, 0], [0, 1, 2])), shape=(1, 4))):
        ratings = bench.load(source)
        assert (len(ratings), ratings.by_user.nnz, ratings.by_item.nnz) == (3, 3, 3)
        assert ratings.mean == pytest.approx(2.667, abs=1e-3)


def test_a_frames_integer_ids_stay_integers(ratings):
    assert bench.load(ratings.to_frame()).to_frame().equals(ratings.to_frame())


def test_blocks_may_end_anywhere(monkeypatch):
    monkeypatch.setattr(text._Text.blocks, "__defaults__", (37,))
    rows = [(f"user\n{n}", f"i{n % 7}", float(n % 5)) for n in range(200)]
    pd.DataFrame(rows, columns=NAMES[0]).to_csv("data", index=False)
    assert loaded("data") == sorted(rows)


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_the_first_accent_may_come_late(encoding):
    lines = [f"user{n},item{n % 50},3" for n in range(100_000)]
    Path("data").write_text("\n".join([*lines, "José,item1,4"]), encoding)
    assert "José" in bench.load("data").user_ids.tolist()


@pytest.mark.parametrize("start", ["ann,item1,3", "12345,67890,3.5", "17850,WHITE HANGING HEART,6"])
def test_an_accent_beyond_what_shows_the_encoding_is_never_misread(start, monkeypatch):
    monkeypatch.setattr(text, "_SHOWS_ENCODING", 2**12)
    lines = "".join(f"{n}{start}\n" for n in range(1000)) + "José,item1,4\n"
    Path("data").write_text(lines, "utf-8")
    assert "José" in bench.load("data").user_ids.tolist()
    Path("data").write_text(lines, "cp1252")
    with pytest.raises(bench.BenchError, match="not in one encoding throughout.*save it as UTF-8"):
        bench.load("data")


@pytest.mark.parametrize(
    "times",
    [
        ("999", "1000", "1000.5"),
        ("2023-12-31", "2024-01-02", "2024-02-01"),
        ("2024-01-01T12:00:00+09:00", "2024-01-01T05:00:00Z", "2024-01-01T01:00:00-05:00"),
        ("31/12/2023", "02/01/2024", "01/02/2024"),
        ("12/31/99 9:00", "1/2/24 10:00", "2/1/24 8:00"),
        ("31.12.2023 10:00", "2.1.2024 9:00", "1.2.2024 9:00"),
        ("31 Dec 2023", "2 Jan 2024", "1 Feb 2024"),
    ],
)
def test_times_keep_their_order(times):
    Path("data").write_text("user,item,rating,date\n" + "".join(f"a,{n},3,{time}\n" for n, time in enumerate(times)))
    assert (np.diff(bench.load("data").times) > 0).all()


def test_a_pivot_tables_margins_are_set_aside():
    long = make_ratings(9, 7).to_frame()
    long.pivot_table("rating", "user", "item", "sum", margins=True).to_csv("data")
    assert loaded("data", scale="-10:10") == loaded(long) and "2 lines of totals" in repr(bench.load("data"))


def test_a_matrix_may_have_its_user_column_anywhere():
    Path("data").write_text("a,b,c,d,userId\n1,,2,,ann\n")
    assert loaded("data") == [("ann", "a", 1), ("ann", "c", 2)]


def test_an_unlabelled_matrix_keeps_its_empty_rows_and_columns_in_place():
    Path("data").write_text(",,\n" + "1,,2\n" * 300 + "NA,NA,NA\n,5,\n")
    found = loaded("data", layout="matrix")
    assert ("2", "3", 2) in found and ("303", "2", 5) in found and len(found) == 601


def test_ratings_built_by_hand_are_put_in_order():
    ratings = bench.load(bench.Ratings([1, 0], [0, 1], [2, 3], np.array([5, 6]), np.array([9, 8]), (1, 5)))
    assert ratings.to_frame().to_numpy().tolist() == [[5, 8, 3], [6, 9, 2]]
