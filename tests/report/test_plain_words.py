"""A report that can be handed to a shop's manager."""

import html
import re
from pathlib import Path

import pytest
from support import START, make_log, rows, run_here

import bench
from bench.report.leaderboard import Leaderboard
from bench.report.plain_words import found

EASE = "ease:regularisation=9"
CUT = START + 70 * 86_400


@pytest.fixture
def shop():
    log = make_log().rename(columns={"user": "CustomerID", "item": "StockCode", "rating": "Quantity"})
    log["CustomerID"] = log["CustomerID"].str.replace("u", "secret")
    return log


def text_of(folder):
    return html.unescape(re.sub(r'src="[^"]*"', "", (Path(folder) / "report.html").read_text()))


def test_it_opens_with_what_was_asked_and_found(shop):
    results = run_here(EASE, data=shop, implicit=True, at=CUT, known_users=True, top=3, out="out")
    best, floor = (round(100 * rows(results).loc[label, "hit_rate"]) for label in (EASE, "popularity"))
    page = text_of("out")
    assert f"{best} of 100 customers bought something from their list, against {floor} with best sellers" in page
    assert page.index("The purchases from 2020-03-11 on were held back") < page.index("of 100") < page.index("nDCG")
    body = page[: page.index("<h2>Reproduce")]
    assert not re.search(r"\b(rating|interaction)s?\b", body.partition("</style>")[2])
    assert page.count("counting more near its top") == 1 and "secret" not in page


def test_the_best_floor_stands_beside_the_best_sellers(shop):
    results = run_here(EASE, data=shop, implicit=True, at=CUT, known_users=True, top=3, candidates="all")
    own = round(100 * rows(results).loc["history", "hit_rate"])
    assert f"with best sellers and {own} with what they had had before" in found(
        Leaderboard(results.leaderboards[0].board, EASE)
    )


@pytest.mark.slow
def test_the_marked_items_are_the_hits_and_the_history_is_the_past(shop):
    results = run_here(EASE, data=shop, implicit=True, at=CUT, top=3, out="out")
    facts, hidden = results.record.splits[0], results.record.hidden[0]
    tables = re.findall(r'(?s)<div class="table wraps">.*?</div>', text_of("out"))
    assert len(tables) == 3
    for example, table in zip(facts.examples, tables, strict=True):
        own = shop[shop["CustomerID"] == hidden.user_ids[hidden.scored_users[example.place]]]
        past, future = (set(own["StockCode"][side]) for side in (own["timestamp"] < CUT, own["timestamp"] >= CUT))
        cells = [re.findall(r"<td[^>]*>(.*?)</td>", row) for row in table.split("<tr>")[2:]]
        assert {row[0] for row in cells} - {""} <= past
        listed = [cell for row in cells for cell in row[1:] if cell]
        assert listed and all(cell.startswith("✓") == (cell.removeprefix("✓ ") in future) for cell in listed)
    assert text_of(bench.open_run("out").save("again")).count("✓") == text_of("out").count("✓")


def test_a_file_without_a_header_gives_no_id_away(shop):
    shop.to_csv("log.csv", header=False, index=False)
    run_here(EASE, data="log.csv", implicit=True, out="out")
    assert "secret" not in text_of("out") + Path("out/report.md").read_text()


@pytest.mark.parametrize("names", ["Description", "products.csv"])
@pytest.mark.slow
def test_lists_are_shown_by_name_and_the_winner_keeps_the_names(shop, names):
    shop["Description"] = "Mug <" + shop["StockCode"].str.upper() + ">"
    shop.to_csv("log.csv", index=False)
    shop[["StockCode", "Description"]].drop_duplicates().to_csv("products.csv", index=False)
    run_here(EASE, data="log.csv", implicit=True, at=CUT, top=3, names=names, out="out")
    tables = re.findall(r'(?s)<div class="table wraps">.*?</div>', text_of(bench.open_run("out").save("again")))
    cells = [cell for table in tables for cell in re.findall(r"<td[^>]*>(.+?)</td>", table.replace("<td></td>", ""))]
    assert len(cells) > 20 and all(re.fullmatch(r"(✓ )?Mug <I\d+>", cell) for cell in cells)
    assert bench.fit(bench.open_run("out").best).recommend("secret1").isin(set(shop["Description"])).any(axis=None)
