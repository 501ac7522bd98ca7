"""A paper's table as LaTeX that fits the pages of `article`, with no package."""

import re
from collections.abc import Iterator, Mapping
from itertools import groupby
from typing import NamedTuple

from bench.report.formats import latex_text, tabular

_MOST_COLUMNS = 6  # side by side; more go below them
_MOST_WIDE_COLUMNS = 4  # with the spread beside the score
# Estimates, in lines and characters of the table's type.
_PAGE_LINES, _CAPTION_WIDTH = 54, 55
_PAGE_WIDTH, _PADDING, _WIDEST_HEADING = 73, 2, 9

_Row = list[str]


class Cell(NamedTuple):
    score: str = ""  # or why there is none
    spread: str = ""
    is_best: bool = False
    mark: str = ""
    had_more: bool = False  # to go on than other rows


class Column(NamedTuple):
    data: str
    metric: str
    cells: dict[str, Cell]
    is_tested: bool


class _Block(NamedTuple):
    """One tabular, of cells that are LaTeX already."""

    headers: list[_Row]
    rows: list[_Row]

    @property
    def height(self) -> int:
        space_below = 1
        return sum(map(_height, self.headers + self.rows)) + space_below

    def cut_at(self, height: float) -> tuple["_Block", "_Block"]:
        """The rows that fit, or at least one, and the rest."""
        count = len(self.rows)
        while count > 1 and self._replace(rows=self.rows[:count]).height > height:
            count -= 1
        return self._replace(rows=self.rows[:count]), self._replace(rows=self.rows[count:])

    def latex(self) -> str:
        n_scores = len(self.headers[-1]) - 1
        return tabular(self.headers, self.rows, "l" + "c" * n_scores)


def floats(columns: list[Column], labels: list[str], typed_latex: Mapping[str, str], caption: str) -> str:
    """What one page cannot hold goes on in a further float. `typed_latex` stands in for some of the labels."""
    blocks = [_block(part, labels, typed_latex) for part in _side_by_side(columns)]
    first, *further = _pages(blocks, room=_PAGE_LINES - len(caption) / _CAPTION_WIDTH)
    caption = latex_text(caption).replace("--", "-{}-")  # a flag is no dash
    parts = [_float(rf"\caption{{{caption}}}", first)]
    parts += [_float(r"\tablename~\thetable, continued\par", page) for page in further]
    return "\n".join(parts)


def _side_by_side(columns: list[Column]) -> list[list[Column]]:
    """A data set's columns stay together where they can."""
    parts: list[list[Column]] = [[]]
    for _, group in groupby(columns, key=lambda column: column.data):
        own = list(group)
        for piece in (own[first : first + _MOST_COLUMNS] for first in range(0, len(own), _MOST_COLUMNS)):
            if len(parts[-1]) + len(piece) > _MOST_COLUMNS:
                parts.append([])
            parts[-1] += piece
    return parts


def _pages(blocks: list[_Block], room: float) -> Iterator[list[_Block]]:
    """The first has this much room. A block is cut only where it has a page to itself."""
    page: list[_Block] = []
    for block in blocks:
        while block.rows and block.height > room:
            if not page:
                fitting, block = block.cut_at(room)
                page = [fitting]
            yield page
            page, room = [], _PAGE_LINES
        if block.rows:
            page.append(block)
            room -= block.height
    if page:
        yield page


def _float(heading: str, blocks: list[_Block]) -> str:
    opening = [r"\begin{table}", r"\centering\footnotesize\setlength{\tabcolsep}{4pt}", heading, r"\smallskip"]
    body = "\n\n\\medskip\n".join(block.latex() for block in blocks)
    return "\n".join([*opening, body, r"\end{table}"]) + "\n"


def _block(columns: list[Column], labels: list[str], typed_latex: Mapping[str, str]) -> _Block:
    spreads_go_below = len(columns) > _MOST_WIDE_COLUMNS
    widths = [_width(column, with_spread=not spreads_go_below) for column in columns]
    groups = []
    for name in dict.fromkeys(column.data for column in columns):
        own = [width for width, column in zip(widths, columns, strict=True) if column.data == name]
        groups.append(rf"\multicolumn{{{len(own)}}}{{c}}{{{_wrapped(name, sum(own), 'c')}}}")
    metrics = [_wrapped(column.metric, _WIDEST_HEADING, "c") for column in columns]
    rows = []
    for label in labels:
        if any(label in column.cells for column in columns):
            scores = [_cell(column.cells.get(label, Cell()), spreads_go_below) for column in columns]
            rows.append([_label(label, typed_latex, _PAGE_WIDTH - sum(widths)), *scores])
    return _Block([["", *groups], ["Algorithm", *metrics]], rows)


def _width(column: Column, with_spread: bool) -> int:
    texts = [column.metric[:_WIDEST_HEADING]]
    texts += [f"{cell.score}±{cell.spread}" if with_spread else cell.score for cell in column.cells.values()]
    return _PADDING + max(map(len, texts))


def _height(row: _Row) -> int:
    return 1 + max(cell.count(r"\\") for cell in row)


def _label(label: str, typed_latex: Mapping[str, str], width: int) -> str:
    """A grid's rows have its parameters after the label."""
    name = label.partition(":")[0]
    if label in typed_latex:
        return typed_latex[label]
    if name in typed_latex:
        return typed_latex[name] + latex_text(label[len(name) :])
    return _wrapped(label, width, "l")


def _cell(cell: Cell, spread_goes_below: bool) -> str:
    if not cell.score:
        return "--"
    score = rf"\textbf{{{cell.score}}}" if cell.is_best else cell.score
    signs = (f"^{{{cell.mark}}}" if cell.mark else "") + (r"_{\dagger}" if cell.had_more else "")
    marks = rf"\rlap{{${signs}$}}" if signs else ""
    if not cell.spread:
        return score + marks
    spread = rf"{{\scriptsize$\pm${cell.spread}}}"
    return _stacked([score + marks, spread], "c") if spread_goes_below else rf"{score}\,{spread}{marks}"


def _wrapped(text: str, width: int, alignment: str) -> str:
    """A cell of text, in lines of about this many characters. They break after a space or a sign."""
    lines = [""]
    for piece in re.split(r"(?<=[ :,=+-])", text):
        if lines[-1] and len(lines[-1] + piece.rstrip()) > width:
            lines.append("")
        lines[-1] += piece
    return latex_text(text) if len(lines) == 1 else _stacked([latex_text(line.strip()) for line in lines], alignment)


def _stacked(lines: list[str], alignment: str) -> str:
    """One cell, of lines that are LaTeX already."""
    body = r"\\".join(lines)
    return rf"\begin{{tabular}}[t]{{@{{}}{alignment}@{{}}}}{body}\end{{tabular}}"
