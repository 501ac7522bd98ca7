"""The docs' examples run, their links lead somewhere, and they name every flag."""

import re
import shlex
import sys
from types import ModuleType

import pytest
from support import ROOT, cli

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def examples(page):
    blocks = re.findall(r"(?s)```(sh|python)\n(.*?)```", page.read_text("utf-8"))
    return [(language, code) for language, code in blocks if "venv" not in code]  # CI runs the set-up itself


@pytest.mark.slow
@pytest.mark.parametrize("page", [page for page in PAGES if examples(page)], ids=lambda page: page.name)
def test_examples_run(page, monkeypatch):
    monkeypatch.setitem(sys.modules, "notebook_cell", cell := ModuleType("notebook_cell"))
    for language, code in examples(page):
        if language == "python":
            exec(code, vars(cell))
        for line in code.splitlines() if language == "sh" else ():
            program, *arguments = shlex.split(line, comments=True)
            done = cli(*arguments)
            assert program == "bench" and done.status == 0, line + done.err


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, _, anchor in (link.partition("#") for link in re.findall(r"\]\(([^):]+)\)", page.read_text("utf-8"))):
        path = page.parent / target if target else page
        assert path.exists()
        assert not anchor or f"# {anchor.replace('-', ' ')}\n" in path.read_text("utf-8").lower().replace("-", " ")


def test_every_flag_of_run_is_documented():
    manual = " ".join(page.read_text("utf-8") for page in PAGES)
    flags, documented = (set(re.findall(r"--[a-z-]+", text)) for text in (cli("run", "--help").out, manual))
    assert flags - documented == {"--help"} - documented
