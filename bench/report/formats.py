"""One table as CSV, plain text, Markdown, HTML or LaTeX. In each, a user's text stays text."""

import re
from html import escape
from pathlib import Path

import pandas as pd

from bench.core.errors import printable

_NUMBER = re.compile(r"[-+<]?[\d.,]*(%|e-\d+)?")
_LONG_CELL = 30  # characters, past which a page may wrap a column
_LATEX = {
    **{c: "\\" + c for c in "&%$#_{}"},
    **{"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "|": r"\textbar{}"},
    **{"<": r"\textless{}", ">": r"\textgreater{}", "[": "{[}", "]": "{]}", "*": "{*}"},
}


def write_csv(table: pd.DataFrame, path: Path) -> None:
    """A spreadsheet would run text that starts like a formula, so such text gets a leading apostrophe."""
    texts = table.select_dtypes(exclude=["number", "bool"]).columns
    guarded = table.assign(**{name: table[name].map(_guard) for name in texts})
    guarded.to_csv(path, index=False, float_format="%.10g", lineterminator="\n")


def _guard(cell: object) -> object:
    return f"'{cell}" if isinstance(cell, str) and re.match(r"\s*[=+@-]|[\t\r]", cell) else cell


def _cells(table: pd.DataFrame) -> list[list[str]]:
    rows = [list(table.columns), *table.to_numpy().tolist()]
    return [[printable(str(cell)) for cell in row] for row in rows]


def _are_numeric(table: pd.DataFrame) -> list[bool]:
    """For each column, whether it is set to the right."""
    return [all(_NUMBER.fullmatch(str(cell)) for cell in table[name]) for name in table.columns]


def plain(table: pd.DataFrame) -> str:
    columns = []
    for cells, is_numeric in zip(zip(*_cells(table), strict=True), _are_numeric(table), strict=True):
        width = max(map(len, cells))
        columns.append([cell.rjust(width) if is_numeric else cell.ljust(width) for cell in cells])
    return "\n".join("  ".join(row).rstrip() for row in zip(*columns, strict=True))


def markdown_text(text: str) -> str:
    return re.sub(r"([\\`*_\[\]|#$~])", r"\\\1", escape(text, quote=False)).replace("\n", " ")


def markdown(table: pd.DataFrame) -> str:
    header, *rows = ([markdown_text(cell) for cell in row] for row in _cells(table))
    rule = ["---:" if is_numeric else "---" for is_numeric in _are_numeric(table)]
    return "\n".join(f"| {' | '.join(row)} |" for row in (header, rule, *rows))


def html(table: pd.DataFrame) -> str:
    header, *rows = _cells(table)
    columns = zip(header, *rows, strict=True)
    classes = [_html_class(cells, is_numeric) for cells, is_numeric in zip(columns, _are_numeric(table), strict=True)]
    head = _html_row(header, "th", classes)
    body = "\n".join(_html_row(row, "td", classes) for row in rows)
    return f'<div class="table"><table><thead>{head}</thead><tbody>\n{body}\n</tbody></table></div>'


def _html_class(cells: tuple[str, ...], is_numeric: bool) -> str:
    if is_numeric:
        return ' class="number"'
    return ' class="long"' if max(map(len, cells)) > _LONG_CELL else ""


def _html_row(row: list[str], tag: str, classes: list[str]) -> str:
    cells = (f"<{tag}{kind}>{escape(cell)}</{tag}>" for cell, kind in zip(row, classes, strict=True))
    return f"<tr>{''.join(cells)}</tr>"


def latex(table: pd.DataFrame) -> str:
    header, *rows = map(_latex_row, _cells(table))
    columns = "".join("r" if is_numeric else "l" for is_numeric in _are_numeric(table))
    lines = [rf"\begin{{tabular}}{{{columns}}}", r"\hline", header, r"\hline", *rows, r"\hline", r"\end{tabular}"]
    return "\n".join(lines)


def _latex_row(row: list[str]) -> str:
    return " & ".join(cell.translate(str.maketrans(_LATEX)) for cell in row) + r" \\"
