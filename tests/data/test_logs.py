"""Logs as they come: in many files, with guests and returns."""

import gzip
import shutil
import zipfile
from pathlib import Path

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import triples

import bench
from bench import BenchError
from bench.data.formats import text
from bench.data.ids import Codes
from bench.data.load import is_at_hand
from bench.data.readers.limits import LIMITS

HEADER = "user,item,rating\n"
SHOP_HEADER = "InvoiceNo,StockCode,Description,Quantity,InvoiceDate,UnitPrice,CustomerID,Country\n"
SHOP = (
    SHOP_HEADER + '1,85A,"MUG, RED, ",6,2011-01-04 08:26:00,2.5,17.0,France\n'
    "1,71,LAMP,2,2011-01-04 08:26:00,3.5,17.0,France\n"
    "2,71,LAMP,9,2011-01-04 09:00:00,3.5,,France\n"
    "C3,71,LAMP,-1,2011-01-05 10:00:00,3.5,17.0,France\n"
    "4,71,LAMP,1,2011-01-06 11:00:00,3.5,23.0,Spain\n"
)
BOUGHT = [("17", "71", 2), ("17", "85A", 6), ("23", "71", 1)]


def load(source, **options):
    return bench.load(source, quiet=True, **options)


def saved(files, packing="folder"):
    """The name under which these files are loaded."""
    for name, content in files.items():
        (path := Path("log", name)).parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
    if packing == "zip":
        return Path(shutil.make_archive("log", "zip", base_dir="log")).name
    return "log/*" if packing == "glob" else "log"


@pytest.fixture(params=["folder", "zip", "glob"])
def packing(request):
    return request.param


def test_parts_of_any_format_and_column_order_are_one_log(packing):
    frame = pd.DataFrame({"Rating": [5], "item": ["z"], "user": [3]})
    files = {
        "day-0.csv": "",
        "day-1.csv": HEADER,
        "day-2.csv": HEADER + "1,x,1\n2,x,2\nTotal,,3\n",
        "day-3.csv.gz": gzip.compress("Our export\nitem;note;user;rating\né;hi;1.0;3,5\n".encode("cp1252")),
        "day-4.json": "[]",
        "day-5.jsonl": frame.assign(user=4).to_json(orient="records", lines=True),
        "later/day-6.parquet": frame.to_parquet(),
        "README": "Ratings, by day",
        "notes.md": "a,b",
        ".DS_Store": b"\0",
        "~$day-7.xlsx": b"\0",
        "_SUCCESS": "",
    }
    found = load(saved(files, packing))
    assert triples(found) == [("1", "x", 1), ("1", "é", 3.5), ("2", "x", 2), ("3", "z", 5), ("4", "z", 5)]
    assert "7 files" in repr(found) and "1 row of totals" in repr(found)


def test_parts_come_in_the_natural_order_of_their_names(packing):
    files = {f"day-{day}.csv": f"{HEADER}a,x,{day}\n" + f"b,{day},1\n" * (day == 9) for day in (10, 2, 9)}
    assert triples(load(saved(files, packing)))[0] == ("a", "x", 10)


@given(
    st.lists(st.tuples(st.integers(1, 5), st.integers(1, 5), st.integers(1, 5)), min_size=1, max_size=20),
    st.lists(st.integers(0, 20), max_size=5),
    st.sampled_from([HEADER, ""]),
)
def test_a_file_that_is_cut_anywhere_gives_the_same_ratings(rows, cuts, header):
    shutil.rmtree("log", ignore_errors=True)
    lines, ends = [",".join(map(str, row)) + "\n" for row in rows], [0, *sorted(cuts), 20]
    folder = saved({f"{n}.csv": header + "".join(lines[ends[n] : ends[n + 1]]) for n in range(len(ends) - 1)})
    latest = {(str(user), str(item)): rating for user, item, rating in rows}
    assert triples(load(folder, implicit=False)) == sorted((*pair, rating) for pair, rating in latest.items())


@pytest.mark.parametrize(
    ("first", "second", "words"),
    [
        (HEADER + "a,x,1\n", HEADER + "a,y,2\n\na,z,good\n", r"b.csv in log\S*, line 4: 'good'"),
        (HEADER + "a,x,1\n", HEADER + "a,y\n", r"b.csv in log\S*, line 2: 2 cells"),
        (HEADER + "a,x,1\n", gzip.compress(HEADER.encode(), mtime=0)[:-9], r"b.csv in log\S* is damaged"),
        (HEADER + "a,x,1\n", "item,price\nx,3\n", "b.csv .* not the same table as .*a.csv.* no column 'user'"),
        (HEADER + "a,x,1\n", "a,y,2\n", "b.csv .* not the same table"),
        ("user,item\na,x\n", HEADER + "a,y,2\n", "b.csv .* only it has the column 'rating'"),
        ("1,7\n2,7\n", "user,item\n1,8\n", "b.csv .* it has a header"),
        ("1,7\n2,7\n", "1,8,5\n", "b.csv .* 3 columns"),
        ("user,x,y\na,1,\n", "user,x,y,z\nb,1,,2\n", "b.csv .* only it has the column 'z'"),
        ("1 2\n2 3 4\n3 4 5 6\n", "some notes\n", "b.csv .* does not hold lists"),
        ("item,price,size\nx,3,S\n", HEADER + "a,x,1\n", "a.csv in log"),
    ],
)
def test_an_error_names_the_part(first, second, words, packing):
    with pytest.raises(BenchError, match=words):
        load(saved({"a.csv": first, "b.csv": second}, packing))


@pytest.mark.parametrize(
    ("names", "words"),
    [
        (["train.csv", "test.csv"], "sides of a split"),
        (["shopTrain.csv", "shopTest.csv"], "sides of a split"),
        (["u1.base", "u1.test"], "sides of a split"),
        (["training/1.csv", "validation/1.csv"], "sides of a split"),
        (["day.csv", "day.csv.bak"], "copies"),
    ],
)
def test_files_that_must_not_be_added_together_are_refused(names, words, packing):
    source = saved({name: f"{HEADER}a,{name},1\n" for name in names}, packing)
    with pytest.raises(BenchError, match=f"{words}.*--member"):
        load(source)
    assert triples(load(source, member=f"log/{names[1]}" if packing == "zip" else names[1])) == [("a", names[1], 1)]


def test_a_member_may_be_a_file_a_folder_or_a_glob(packing):
    source = saved({name: f"{HEADER}a,{name},1\n" for name in ("train/1.csv", "train/2.csv", "test/3.csv")}, packing)
    assert [len(load(source, member=member)) for member in ("3.csv", "train", "train/*.csv")] == [1, 2, 2]
    with pytest.raises(BenchError, match="unknown member"):
        load(source, member="4.csv")


def test_a_member_may_be_the_sheet_of_each_workbook():
    Path("log").mkdir()
    for day in (1, 2):
        with pd.ExcelWriter(f"log/{day}.xlsx") as book:
            for sheet in ("old", "new"):
                pd.DataFrame({"user": [day], "item": [sheet]}).to_excel(book, sheet_name=sheet, index=False)
    assert triples(load("log", member="new")) == [("1", "new", 1), ("2", "new", 1)]


def test_movielens_gives_its_ratings_alone(packing):
    files = {
        "ratings.csv": HEADER + "1,7,4\n",
        "tags.csv": "user,item,tag\n1,8,fun\n",
        "movies.csv": "item,title\n7,Up",
    }
    assert triples(load(saved(files, packing))) == [("1", "7", 4)]


def test_lists_and_labelled_matrices_may_come_in_parts():
    assert len(load(saved({"1.txt": "1 2\n2 3 4\n3 4 5 6\n", "2.txt": "4 2\n"}))) == 7
    matrices = saved({"1.txt": "user,x,y\na,1,\n", "2.txt": "user,y,x\nb,2,3\n"})
    assert triples(load(matrices)) == [("a", "x", 1), ("b", "x", 3), ("b", "y", 2)]
    with pytest.raises(BenchError, match="no labels to tell their users apart"):
        load(saved({"1.txt": "1,2\n", "2.txt": "3,4\n"}), layout="matrix")


def test_a_card_may_name_a_folder_or_a_glob():
    saved({"1.csv": HEADER + "a,x,1\n", "2.csv": HEADER + "a,y,2\n"})
    for files in ("log", "log/*.csv"):
        Path("shop.toml").write_text(f'file = "{files}"')
        assert len(load("shop.toml")) == 2 and is_at_hand(files)
    assert not is_at_hand("log/*.tsv")


@pytest.mark.parametrize("limit", ["rows", "unpacked bytes"])
def test_the_limits_hold_for_all_parts_together(limit, packing, monkeypatch):
    source = saved({f"{day}.csv": HEADER + "a,x,1\n" * 100 for day in range(20)}, packing)
    monkeypatch.setitem(LIMITS, limit, {"rows": 1000, "unpacked bytes": 10_000}[limit])
    with pytest.raises(BenchError, match="past the limit"):
        load(source)


@pytest.mark.parametrize("form", ["csv", "parquet", "workbook"])
def test_a_shops_guests_and_returns_are_set_aside_and_counted(form):
    Path("shop.csv").write_text(SHOP)
    frame = pd.read_csv("shop.csv", parse_dates=["InvoiceDate"])
    frame.to_parquet("shop.parquet")
    frame.assign(StockCode=["85A", 71, 71, 71, 71]).to_excel("Our Shop.xlsx", index=False)
    with zipfile.ZipFile("shop.workbook", "w") as archive:
        archive.write("Our Shop.xlsx")
    found = load(f"shop.{form}", implicit=True)
    assert triples(found) == BOUGHT and found.times.min() == 1294129560
    assert "1 row with no user, 1 return" in repr(found)
    with pytest.raises(BenchError, match="'Quantity' counts events.*--implicit"):
        load(f"shop.{form}")


@pytest.mark.parametrize("guest", ["NA", "NULL", "nan", r"\N"])
def test_a_word_for_nobody_among_numbers_is_a_guest(guest):
    found = load(saved({"1.csv": SHOP.replace(",,", f",{guest},")}), implicit=True)
    assert triples(found) == BOUGHT and "1 row with no user" in repr(found)
    assert len(load(saved({"1.csv": f"user,item\nann,x\n{guest},x\n"}))) == 2


@pytest.mark.parametrize(("many", "returned"), [("1 500", "(1)"), ("1\u202f500", "1-"), ("1'500", "-1")])
def test_a_quantity_may_be_written_as_in_accounts(many, returned):
    found = load(saved({"1.csv": f"user;item;qty;amount\na;x;{many};9\na;y;{returned};9\n"}), implicit=True)
    assert triples(found) == [("a", "x", 1500)] and "1 return" in repr(found)


def test_a_point_in_a_quantity_is_not_guessed_at():
    log = "user;item;quantity\na;x;2\na;y;1.500\n"
    with pytest.raises(BenchError, match="line 3: '1.500' may have a decimal or a thousands point"):
        load(saved({"1.csv": log}), implicit=True)
    assert triples(load(saved({"1.csv": log + "a;z;0.25\n"}), implicit=True))[1] == ("a", "y", 1.5)


def test_files_that_were_joined_with_their_headers_are_one_log():
    found = load(saved({"1.csv": "user,item\na,x\nuser,item\nb,x\n"}))
    assert triples(found) == [("a", "x", 1), ("b", "x", 1)] and "1 repeated header" in repr(found)
    with pytest.raises(BenchError, match="line 4: 'good'"):
        load(saved({"1.csv": f"{HEADER}a,x,1\n{HEADER}b,x,good\n"}))


def test_a_negative_rating_is_no_return():
    with pytest.raises(BenchError, match="--min-rating 0"):
        load(saved({"1.csv": HEADER + "a,x,-1\na,y,2\n"}), implicit=True)


@pytest.mark.parametrize(
    "header", ["Customer No,SKU,Qty,Order Date", "client_id,product_code,units,purchased_at", "buyer,EAN,quantity,date"]
)
def test_a_shops_usual_names_are_known(header):
    found = load(saved({"1.csv": f"{header},price,store\n1,7,2,2020-01-01,9.5,a\n"}), implicit=True)
    assert triples(found) == [("1", "7", 2)] and found.times is not None


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("Beleg,Ware,Menge,Preis,customer\nC5,7,1,2,9\n", "'C5' is not a rating.*matrix, with labels under 'customer'"),
        ("member,film,value\n1,7,high\n", "taken as user = member, item = film, rating = value"),
    ],
)
def test_a_cell_that_fails_shows_the_columns_that_were_guessed(content, words):
    with pytest.raises(BenchError, match=f"{words}.*--columns"):
        load(saved({"1.csv": content}))


def test_only_whole_numbers_lose_the_point_that_pandas_gave_them():
    ids = ["17850.0", "17850", "007", "7", "007.0", "1.10", "1.1"]
    found = load(saved({f"{n}.csv": f"user,item\n{user},x\n" for n, user in enumerate(ids)}))
    assert sorted(found.user_ids) == sorted(ids[1:])


@pytest.mark.parametrize("typed", ["17", 17, "17.0"])
def test_an_id_that_pandas_saved_matches_however_it_is_written(typed):
    Path("people.csv").write_text(f"customer,age\n{typed},30\n")
    found = load(saved({"1.csv": SHOP}), implicit=True, user_features="people.csv")
    assert found.user_features["age"][0] == 30
    assert Codes(found.user_ids).of([typed]).tolist() == [0]


def test_a_list_may_repeat_an_item():
    assert triples(load(saved({"1.txt": "1 7 8 7\n2 8\n3 7 9\n"})))[:2] == [("1", "7", 2), ("1", "8", 1)]


def test_a_space_before_a_closing_quote_needs_no_slow_parser(monkeypatch):
    monkeypatch.delattr(text._Text, "_parse_slowly")
    assert triples(load(saved({"1.csv": SHOP}), implicit=True)) == BOUGHT


@pytest.mark.slow
def test_the_gift_shop(real_data):
    found = load(real_data / "online-retail.zip", implicit=True)
    assert (found.n_users, found.n_items) == (4339, 3665)
    assert "135,080 rows with no user, 8,905 returns" in repr(found)
