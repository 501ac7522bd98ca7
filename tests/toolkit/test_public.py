"""The built-ins use `bench` and its toolkit alone, and whatever they use is documented."""

import ast

import pytest
from support import ROOT

import bench
from bench.algorithms import BUILT_IN, files_of


@pytest.mark.parametrize("stem", BUILT_IN)
def test_a_built_in_imports_only_what_is_public(stem):
    manual = "".join((ROOT / "docs" / page).read_text() for page in ("toolkit.md", "built-in-parts.md"))
    nodes = [node for path in files_of(stem) for node in ast.walk(ast.parse(path.read_text()))]
    has_a_folder = "." in stem  # which is where a model's own kernels go
    imports = [node for node in nodes if isinstance(node, ast.ImportFrom)]
    assert not any(node.level > has_a_folder for node in imports)
    for node in (node for node in imports if node.module.startswith("bench")):
        names = {alias.name for alias in node.names}
        if node.module == "bench":
            assert names <= set(bench.__all__)
        else:
            assert node.module.startswith("bench.toolkit.") and (has_a_folder or "kernel" not in names)
            assert [name for name in names if f"`{name}" not in manual] == []
