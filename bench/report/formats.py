"""One table as CSV, plain text, Markdown, HTML or LaTeX. In each, a user's text stays text."""

import re
from html import escape
from pathlib import Path

import pandas as pd

from bench.core.errors import printable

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


def _numeric(table: pd.DataFrame) -> list[bool]:
    return [all(re.fullmatch(r"[-+<]?[\d.,]*(%|e-\d+)?", str(cell)) for cell in table[name]) for name in table.columns]


def plain(table: pd.DataFrame) -> str:
    rows, right = _cells(table), _numeric(table)
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    padded = [[c.rjust(w) if r else c.ljust(w) for c, w, r in zip(row, widths, right, strict=True)] for row in rows]
    return "\n".join("  ".join(row).rstrip() for row in padded)


def markdown_text(text: str) -> str:
    return re.sub(r"([\\`*_\[\]|#$~])", r"\\\1", escape(text, quote=False)).replace("\n", " ")


def markdown(table: pd.DataFrame) -> str:
    header, *rows = ([markdown_text(cell) for cell in row] for row in _cells(table))
    rule = ["---:" if right else "---" for right in _numeric(table)]
    return "\n".join(f"| {' | '.join(row)} |" for row in (header, rule, *rows))


def html(table: pd.DataFrame) -> str:
    header, *rows = _cells(table)
    kinds = [
        ' class="number"' if right else ' class="long"' if max(len(row[n]) for row in (header, *rows)) > 30 else ""
        for n, right in enumerate(_numeric(table))
    ]

    def line(row: list[str], tag: str) -> str:
        return "<tr>" + "".join(f"<{tag}{k}>{escape(c)}</{tag}>" for c, k in zip(row, kinds, strict=True)) + "</tr>"

    body = "\n".join(line(row, "td") for row in rows)
    return f'<div class="table"><table><thead>{line(header, "th")}</thead><tbody>\n{body}\n</tbody></table></div>'


def latex(table: pd.DataFrame) -> str:
    header, *rows = (
        " & ".join(cell.translate(str.maketrans(_LATEX)) for cell in row) + r" \\" for row in _cells(table)
    )
    columns = "".join("r" if right else "l" for right in _numeric(table))
    return "\n".join(
        [rf"\begin{{tabular}}{{{columns}}}", r"\hline", header, r"\hline", *rows, r"\hline", r"\end{tabular}"]
    )
