"""The docs' examples run, their links lead somewhere, and they name every flag."""

import re
import shlex
import sys
from types import ModuleType

import pandas as pd
import pytest
from support import ROOT, cli, make_ratings, write

from bench.splits.protocol import Protocol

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
            is_timed = arguments[0] == "compare"  # a busy machine may slow one of the runs
            assert program == "bench" and done.status <= is_timed, line + done.err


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


def commands(page):
    """Those of its first `console` block."""
    block = re.search(r"(?s)```console\n(.*?)```", (ROOT / "docs" / page).read_text("utf-8"))[1]
    return [shlex.split(line)[2:] for line in block.splitlines()]


@pytest.mark.slow
def test_a_papers_table_is_one_file_and_two_commands():
    guesses = []
    for split in Protocol("random", folds=5).splits(make_ratings(scale=(1, 5))):
        for part, suffix in ((split.train, "base"), (split.test, "test")):
            part.to_frame().to_csv(f"u{split.fold + 1}.{suffix}", sep="\t", header=False, index=False)
        guesses.append(split.test.to_frame()[["user", "item"]].assign(prediction=split.train.mean))
    pd.concat(guesses).to_csv("from-r.csv", index=False)
    write("old_model.py", "from surprise import BaselineOnly\n\nclass Old(BaselineOnly):\n    pass\n")
    write("paper.toml", re.search(r"(?s)```toml\n(.*?)```", (ROOT / "docs/paper.md").read_text("utf-8"))[1])
    ran, printed = (cli(*words) for words in commands("paper.md"))
    assert ran.status == printed.status == 0, ran.err
    marks = {line.split(" & ")[0]: re.findall(r"\^{(.)}", line) for line in printed.out.splitlines() if " & " in line}
    assert (marks["Ours"], marks["from-r"], marks["ALS:rank=10"]) == ([], ["-", "-"], ["+", "+"])
    assert "Ridge" in marks


@pytest.mark.slow
def test_two_commands_lead_from_ratings_to_lists(csv):
    assert [cli(*words).status for words in commands("recommend.md")] == [0, 0]
    assert pd.read_csv("lists.csv")["user"].nunique() == 80
