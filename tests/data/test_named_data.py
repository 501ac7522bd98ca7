"""Cards, downloads from a loopback server, and the cache."""

import os
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import numpy as np
import pytest
from support import cli, start, write

import bench
from bench import BenchError
from bench.core.storage import checksum
from bench.data.cards import card_paths, read_card
from bench.data.synthetic import generate


def card(name, content):
    Path("datasets").mkdir(exist_ok=True)
    Path(f"datasets/{name}.toml").write_text(content)


@pytest.fixture
def served(csv, monkeypatch):
    """A card `mine` whose first address is dead and whose second serves ratings.csv."""
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    server = ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=Path.cwd()))
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    urls = [f"http://127.0.0.1:{server.server_port}/{name}" for name in ("gone.csv", csv)]
    card("mine", f'file = "mine.csv"\nurls = {urls}\nsha256 = "{checksum(Path(csv))}"\nscale = [-10, 10]')
    yield Path(csv)
    server.shutdown()
    server.server_close()


def cached(pattern):
    return list(Path(os.environ["BENCH_CACHE_DIR"]).glob(pattern))


def test_the_embedded_sample_is_whole():
    ratings = bench.load()
    assert (len(ratings), ratings.n_users, (ratings.values == 0).sum()) == (145_877, 2000, 400)
    assert ratings.mean == pytest.approx(0.9688, abs=5e-5)


def test_every_real_data_set_has_its_credit():
    cards = [read_card(path) for path in card_paths().values()]
    assert len(cards) == 22 and all(card.synthetic or (card.credit and card.terms) for card in cards)


def test_a_download_is_parsed_once(served, ratings):
    assert bench.load("mine").checksum == ratings.checksum
    served.unlink()
    cached("downloads/*")[0].unlink()
    assert bench.load("mine").checksum == ratings.checksum


def test_a_truncated_download_is_never_used(served):
    served.write_bytes(served.read_bytes()[:-100])
    with pytest.raises(BenchError, match="checksum is wrong.* Get mine.csv from .* BENCH_DATA_DIR"):
        bench.load("mine")
    assert not cached("downloads/*")


def test_the_data_folder_replaces_the_download_and_is_checked(served, monkeypatch):
    Path("store").mkdir()
    monkeypatch.setenv("BENCH_DATA_DIR", "store")
    kept = served.replace("store/mine.csv")
    assert len(bench.load("mine")) and not cached("downloads/*")
    kept.write_text("user,item,rating\na,b,1")
    with pytest.raises(BenchError, match="damaged or replaced"):
        bench.load("mine", scale="-20:20")


def test_an_unpacked_archive_is_never_cached_as_the_genuine_one(monkeypatch):
    card("packed", f'file = "packed.zip"\nmember = "packed/r.csv"\nsha256 = "{"0" * 64}"')
    monkeypatch.setenv("BENCH_DATA_DIR", "store")
    for count in (1, 2):  # cut short, and then whole
        write("store/packed/r.csv", "user,item,rating\n" + "".join(f"{user},x,3\n" for user in range(count)))
        assert len(bench.load("packed")) == count


@pytest.mark.parametrize("place", np.linspace(0, 0.999, 12))
def test_a_damaged_cache_is_built_again(served, ratings, place):
    bench.load("mine")
    content = bytearray((entry := cached("data/*")[0]).read_bytes())
    content[int(place * len(content))] ^= 0x41
    for damaged in (content, content[: int(place * len(content))]):
        entry.write_bytes(damaged)
        assert bench.load("mine").checksum == ratings.checksum


@pytest.mark.slow
def test_two_processes_may_fill_one_cache(served):
    both = [start("describe", "mine", "--out", name) for name in "ab"]
    assert [(process.communicate(), process.returncode)[1] for process in both] == [0, 0]


def test_a_users_card_names_their_file_and_follows_its_changes():
    card("shop", 'file = "../s.txt"\ncolumns = "who,what,how"\nmissing = 0\ndescription = "Our shop"')
    for value in (4, 5):
        Path("s.txt").write_text(f"what;how;who\nx;{value};a\ny;0;a\n")
        assert bench.load("shop").values.tolist() == [value]
    assert "Our shop" in cli("list").out


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('file = "x"\nscael = [1, 5]', "did you mean 'scale'"),
        ("file = 3", "Expected `str`, got `int` .*file"),
        ("file = ", "bad.toml"),
        ("", "exactly one"),
    ],
)
def test_a_bad_card_is_explained(content, message):
    card("bad", content)
    with pytest.raises(BenchError, match=message):
        bench.load("bad")


def test_synthetic_ratings_are_seeded_skewed_and_labelled():
    ratings = bench.load("synthetic-1m")
    assert (len(ratings), ratings.n_users, ratings.n_items) == (1_000_209, 6040, 3706)
    assert ratings.checksum == generate(6040, 3706, 1_000_209).checksum == bench.load(ratings.to_frame()).checksum
    assert ratings.user_counts.min() >= 20 and ratings.item_counts.max() > 15 * np.median(ratings.item_counts)
    assert "synthetic;" in repr(ratings)


@pytest.mark.slow
def test_all_of_jester(real_data):
    ratings = bench.load("jester")
    assert (ratings.n_users, ratings.n_items, len(ratings), ratings.scale) == (73_421, 100, 4_136_360, (-10, 10))
