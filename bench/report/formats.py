"""One table as CSV, plain text, Markdown, HTML or LaTeX. In each, a user's text stays text."""

import re
import textwrap
from html import escape
from pathlib import Path
from typing import IO

import pandas as pd

from bench.core.errors import printable

_NUMBER = re.compile(r"[-+<]?[\d.,]*(%|e[-+]\d+)?")
_FORMULA = re.compile(r"(?!-\d+$)(\s*[=+@-]|[\t\r])")
HIT = "✓"  # starts a cell that is to stand out
_WIDTH = 100  # of a terminal
_LONG_CELL = 30  # characters, past which a page may wrap a column
_LATEX = {
    **{c: "\\" + c for c in "&%$#_{}"},
    **{"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "|": r"\textbar{}"},
    **{"<": r"\textless{}", ">": r"\textgreater{}", "[": "{[}", "]": "{]}", "*": "{*}"},
}
_GREEK_NAMES = "alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi o pi rho varsigma sigma tau"
_GREEK_NAMES += " upsilon phi chi psi omega"
_CAPITALS = "A B Gamma Delta E Z H Theta I K Lambda M N Xi O Pi P S Sigma T Upsilon Phi X Psi Omega"
_GREEK = {
    chr(first + place): f"$\\{name}$" if len(name) > 1 else name
    for first, names in ((ord("α"), _GREEK_NAMES), (ord("Α"), _CAPITALS))
    for place, name in enumerate(names.split())
} | {"µ": r"$\mu$", "†": r"$\dagger$", "±": r"$\pm$", "≤": r"$\le$", "≥": r"$\ge$", "∞": r"$\infty$", "ℓ": r"$\ell$"}


def write_csv(table: pd.DataFrame, target: Path | IO[str], exact: bool = False, header: bool = True) -> None:
    """A spreadsheet would run text that starts like a formula, so such text gets a leading apostrophe."""
    texts = table.select_dtypes(exclude=["number", "bool"]).columns
    guarded = table.assign(**{name: _guarded(table[name]) for name in texts})
    guarded.to_csv(target, index=False, header=header, float_format=None if exact else "%.10g", lineterminator="\n")


def _guarded(column: pd.Series) -> pd.Series:
    risky = [cell for cell in column.unique() if isinstance(cell, str) and _FORMULA.match(cell)]
    return column.mask(column.isin(risky), "'" + column.astype(str)) if risky else column


def _cells(table: pd.DataFrame) -> list[list[str]]:
    rows = [list(table.columns), *table.to_numpy().tolist()]
    return [[printable(str(cell)) for cell in row] for row in rows]


def _are_numeric(table: pd.DataFrame) -> list[bool]:
    """For each column, whether it is set to the right."""
    return [all(_NUMBER.fullmatch(str(cell)) for cell in table[name]) for name in table.columns]


def plain(table: pd.DataFrame) -> str:
    """To fit a terminal, a long last cell is wrapped, and a long first cell gets a line of its own."""
    rows, are_numeric = _cells(table), _are_numeric(table)
    widths = [max(map(len, cells)) for cells in zip(*rows, strict=True)]
    for column, least in ((-1, 30), (0, 12)):
        excess = sum(widths) + 2 * (len(widths) - 1) - _WIDTH
        if excess > 0 and not are_numeric[column]:
            widths[column] = min(widths[column], max(least, widths[column] - excess))
    indent = " " * (sum(widths[:-1]) + 2 * (len(widths) - 1))
    lines = []
    for row in rows:
        if len(row[0]) > widths[0] and len(row) > 1:
            lines.append(row[0])
            row[0] = ""
        row[-1], *rest = textwrap.wrap(row[-1], max(1, widths[-1]), break_long_words=False, break_on_hyphens=False) or [
            ""
        ]
        cells = (
            cell.rjust(w) if is_numeric else cell.ljust(w)
            for cell, w, is_numeric in zip(row, widths, are_numeric, strict=True)
        )
        lines += ["  ".join(cells).rstrip(), *(indent + line for line in rest)]
    return "\n".join(lines)


def markdown_text(text: str) -> str:
    return re.sub(r"([\\`*_\[\]|#$~])", r"\\\1", escape(text, quote=False)).replace("\n", " ")


def markdown(table: pd.DataFrame) -> str:
    header, *rows = ([markdown_text(cell) for cell in row] for row in _cells(table))
    return markdown_rows(header, rows, _are_numeric(table))


def markdown_rows(header: list[str], rows: list[list[str]], are_numeric: list[bool]) -> str:
    """Of cells that are Markdown already."""
    rule = ["---:" if is_numeric else "---" for is_numeric in are_numeric]
    return "\n".join(f"| {' | '.join(row)} |" for row in (header, rule, *rows))


def html(table: pd.DataFrame, wraps: bool = False) -> str:
    """One that `wraps` has columns of one width, all set to the left."""
    header, *rows = _cells(table)
    columns = zip(header, *rows, strict=True)
    classes = [_html_class(cells, is_numeric) for cells, is_numeric in zip(columns, _are_numeric(table), strict=True)]
    classes = [""] * len(classes) if wraps else classes
    head = _html_row(header, "th", classes)
    body = "\n".join(_html_row(row, "td", classes) for row in rows)
    kind = "table wraps" if wraps else "table"
    return f'<div class="{kind}"><table><thead>{head}</thead><tbody>\n{body}\n</tbody></table></div>'


def _html_class(cells: tuple[str, ...], is_numeric: bool) -> str:
    if is_numeric:
        return ' class="number"'
    return ' class="long"' if max(map(len, cells)) > _LONG_CELL else ""


def _html_row(row: list[str], tag: str, classes: list[str]) -> str:
    kinds = (' class="hit"' if cell.startswith(HIT) else kind for cell, kind in zip(row, classes, strict=True))
    cells = (f"<{tag}{kind}>{escape(cell)}</{tag}>" for cell, kind in zip(row, kinds, strict=True))
    return f"<tr>{''.join(cells)}</tr>"


def latex(table: pd.DataFrame) -> str:
    header, *rows = ([latex_text(cell) for cell in row] for row in _cells(table))
    return tabular([header], rows, "".join("r" if is_numeric else "l" for is_numeric in _are_numeric(table)))


def tabular(headers: list[list[str]], rows: list[list[str]], alignments: str) -> str:
    """Of cells that are LaTeX already."""
    head, body = ([" & ".join(row) + r" \\" for row in part] for part in (headers, rows))
    lines = [rf"\begin{{tabular}}{{{alignments}}}", r"\hline", *head, r"\hline", *body, r"\hline", r"\end{tabular}"]
    return "\n".join(lines)


def latex_text(text: str) -> str:
    return printable(text).translate(str.maketrans(_LATEX | _GREEK))
