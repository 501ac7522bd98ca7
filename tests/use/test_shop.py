"""docs/shop.md from top to bottom, on a synthetic archive with the gift shop's columns."""

import json
import re
import shlex
import socket
import subprocess
import sys
import zipfile
from http.client import HTTPConnection

import numpy as np
import pandas as pd
import pytest
from support import ROOT, cli, wait_for, write

PAGE = (ROOT / "docs/shop.md").read_text("utf-8")
CODES = np.array(["85123A", "22423", "POST", "DOT", "M", *map(str, range(30_000, 30_075))])
GONE = CODES[5:10]  # they stop selling in the summer


def write_archive():
    rng = np.random.default_rng(0)
    day, customer = rng.integers(0, 360, 6000), rng.integers(0, 400, 6000)
    codes = CODES[rng.integers(0, 20, 6000) * 4 + customer % 4]
    lines = pd.DataFrame({"InvoiceNo": day * 1000 + customer, "StockCode": codes})
    lines["Description"] = "GIFT " + lines["StockCode"]
    lines["Quantity"] = np.where(rng.random(6000) < 0.02, -1, rng.integers(1, 13, 6000))
    lines["InvoiceDate"] = pd.Timestamp("2010-12-01 09:00") + pd.to_timedelta(day, "D")
    lines["UnitPrice"], lines["CustomerID"] = 2.55, np.where(rng.random(6000) < 0.1, np.nan, 12_000 + customer)
    lines["Country"] = "United Kingdom"
    lines = lines[~np.isin(codes, GONE) | (day < 240)]
    with zipfile.ZipFile("online-retail.zip", "w") as archive:
        for month, part in lines.groupby(lines["InvoiceDate"].dt.to_period("M")):
            archive.writestr(f"online-retail/{month}.csv", part.to_csv(index=False))
    return {*lines.query("Quantity > 0").dropna()[["CustomerID", "StockCode"]].itertuples(index=False, name=None)}


def ask_service(code, path):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    process = subprocess.Popen([sys.executable, write("service.py", code.replace("8000", str(port)))])

    def is_listening():
        assert process.poll() is None
        with socket.socket() as caller:
            return caller.connect_ex(("127.0.0.1", port)) == 0

    try:
        wait_for(is_listening)
        connection = HTTPConnection("127.0.0.1", port)
        connection.request("GET", path)
        return json.load(connection.getresponse())
    finally:
        process.terminate()
        process.wait()


@pytest.mark.slow
def test_the_page_leads_from_the_archive_to_lists_a_service_and_the_nightly_check(tmp_path, monkeypatch):
    monkeypatch.setenv("BENCH_DATA_DIR", str(tmp_path))
    bought = write_archive()
    for line in re.findall(r"(?m)^\$ bench (.*)", PAGE.replace("\\\n", "")):
        done = cli(*shlex.split(line))
        assert done.status == 0, line + done.out + done.err
    for file, is_repeat in (("new.csv", False), ("again.csv", True)):
        lists = pd.read_csv(file, dtype={"item": str})
        assert {pair in bought for pair in zip(lists["user"], lists["item"], strict=True)} == {is_repeat}
        assert lists["name"].equals("GIFT " + lists["item"]) and not {*GONE, "POST"} & {*lists["item"]}

    fitting, service = re.findall(r"(?s)```py\n(.*?)```", PAGE)
    exec(fitting, {})
    assert len([line for line in service.splitlines() if line]) <= 10
    entries = ask_service(service, re.search(r"curl 127.0.0.1:8000(\S+)", PAGE)[1])
    assert len(entries) == 10 and {entry["why"] for entry in entries} <= {"85123A", "22423", None}
    assert all(entry["name"] == f"GIFT {entry['item']}" and not entry["fallback"] for entry in entries)
