import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from support import cli, plugin, run

from bench.report.score_plot import pareto_front

HOSTILE = ["=1+1", "<script>window.ran=1</script>", r"$\oops{ & 100%_|"]


@pytest.fixture
def folder(ratings):
    frame = ratings.to_frame().astype({"item": str}).replace({"item": dict(zip("012", HOSTILE, strict=True))})
    frame.to_csv("<b>$x.csv", index=False)
    for number, name in enumerate(HOSTILE):
        path = Path(plugin(f"p{number}", fit=f"self.mean += {number}"))
        path.write_text(path.read_text().replace(f"'p{number}'", repr(name)))
    assert run("als", "p0.py", "p1.py", "p2.py", data="<b>$x.csv", top=3, out="out").ok
    return Path("out")


def test_users_text_stays_text_and_the_report_is_rebuilt_without_the_code(folder):
    assert "'=1+1" in pd.read_csv(folder / "accuracy.csv")["algorithm"].tolist()
    assert set(HOSTILE) <= set(pd.read_parquet(next(folder.glob("predictions/*")))["item"])
    page, markdown = ((folder / name).read_text() for name in ("report.html", "report.md"))
    assert "<script>" not in page + markdown and "<b>" not in page and r"100%\_\|" in markdown
    for path in (*Path().glob("*.py"), folder / "report.html"):
        path.unlink()
    assert cli("report", folder).status == 0 and (folder / "report.html").read_text() == page
    assert r"\$\textbackslash{}oops\{ \& 100\%\_\textbar{}" in cli("report", folder, "--latex").out


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium on PATH")
@pytest.mark.slow
def test_the_page_works_in_chromium(folder):
    playwright = pytest.importorskip("playwright.sync_api")
    address, requests, faults = (folder / "report.html").resolve().as_uri(), [], []
    with playwright.sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=shutil.which("chromium"), args=["--disable-quic"])
        page = browser.new_page(viewport={"width": 400, "height": 800})
        page.on("request", lambda request: requests.append(request.url))
        page.on("console", faults.append)
        page.goto(address)
        assert "als has the highest nDCG@3" in page.inner_text(".verdict")
        assert set(HOSTILE) <= set(page.locator("td").all_inner_texts()) and page.evaluate("window.ran") is None
        assert page.evaluate("[...document.images].map(image => image.naturalWidth > 500)") == [True] * 3
        assert page.evaluate("document.documentElement.scrollWidth") <= 400
        page.set_viewport_size({"width": 1200, "height": 900})
        standing = page.locator("th:text-is('Standing')")
        assert standing.bounding_box()["x"] < 600 and standing.bounding_box()["y"] < 900
        browser.close()
    assert requests == [address] and not faults


def test_the_pareto_front():
    assert pareto_front(np.array([3, 1, 2, 4, 1]), np.array([1, 5, 6, 1, 4])).tolist() == [4, 0]
