"""A document that is written once, and saved as a self-contained page and as Markdown."""

from __future__ import annotations

import re
from base64 import b64encode
from html import escape
from io import BytesIO
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd

from bench.report import formats

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_STYLE = """
body { font: 16px/1.5 system-ui, sans-serif; color: #1c2330; background: #fff; max-width: 68rem;
  margin: 2rem auto; padding: 0 1rem; overflow-wrap: anywhere; }
h1 { font-size: 1.7rem; } h2 { margin-top: 2.4rem; border-bottom: 1px solid #d8dde5; } h3 { margin-top: 1.8rem; }
.lead { font-size: 1.15rem; background: #eef4fb; border-left: 4px solid #0072b2; padding: .7rem 1rem; }
.table { overflow-x: auto; margin: 1rem 0; }
table { border-collapse: collapse; font-size: .92rem; font-variant-numeric: tabular-nums; }
th, td { padding: .3rem .7rem; text-align: left; white-space: nowrap; overflow-wrap: normal; vertical-align: top; }
th { border-bottom: 2px solid #1c2330; } tbody tr:nth-child(even) { background: #f5f7fa; }
.number { text-align: right; } .long { white-space: normal; min-width: 12rem; }
.verdict { padding-left: 1.2rem; color: #3b4557; } .hit { font-weight: 600; color: #00694d; background: #e3f5ee; }
.wraps table { width: 100%; min-width: 36rem; table-layout: fixed; }
.wraps :is(td, th) { white-space: normal; overflow-wrap: anywhere; }
img { max-width: 100%; height: auto; } pre { background: #f5f7fa; padding: .7rem 1rem; white-space: pre-wrap; }
"""
_DPI = 130


class Page:
    def __init__(self, title: str):
        self.title = title
        self.html: list[str] = []
        self.markdown: list[str] = []
        self.plots: dict[str, bytes] = {}
        self.documents: dict[str, bytes] = {}  # the same plots as PDF
        self.subject = ""  # the data set that plots are about for now, which their files are named after
        self.heading(title, 1)

    def _add(self, html: str, markdown: str) -> None:
        self.html.append(html)
        self.markdown.append(markdown)

    def heading(self, words: str, level: int = 2) -> None:
        self._add(f"<h{level}>{escape(words)}</h{level}>", f"{'#' * level} {formats.markdown_text(words)}")

    def say(self, words: str) -> None:
        self._add(f"<p>{escape(words)}</p>", formats.markdown_text(words))

    def lead(self, words: str) -> None:
        self._add(f'<p class="lead">{escape(words)}</p>', f"**{formats.markdown_text(words)}**")

    def points(self, sentences: list[str]) -> None:
        entries = "".join(f"<li>{escape(sentence)}</li>" for sentence in sentences)
        self._add(f'<ul class="verdict">{entries}</ul>', "\n".join(f"- {formats.markdown_text(s)}" for s in sentences))

    def code(self, words: str) -> None:
        self._add(f"<pre>{escape(words)}</pre>", "\n".join(f"    {line}" for line in words.splitlines()))

    def table(self, table: pd.DataFrame, wraps: bool = False) -> None:
        self._add(formats.html(table, wraps), formats.markdown(table))

    def plot(self, name: str, figure: Figure, description: str) -> None:
        from matplotlib import rc_context

        subject = re.sub(r"[^a-z0-9]+", "-", self.subject.lower()).strip("-")[-60:]
        image, path = BytesIO(), f"plots/{len(self.plots) + 1}-{'-'.join(filter(None, (subject, name)))}.png"
        figure.savefig(image, format="png", dpi=_DPI, metadata={"Software": None})
        self.plots[path] = image.getvalue()
        figure.set_layout_engine("none")  # it is laid out now
        document = BytesIO()
        with rc_context({"pdf.fonttype": 42}):  # publishers refuse Type 3 fonts
            figure.savefig(document, format="pdf", metadata={"Creator": None, "Producer": None, "CreationDate": None})
        self.documents[path.removesuffix(".png") + ".pdf"] = document.getvalue()
        source = f"data:image/png;base64,{b64encode(self.plots[path]).decode()}"
        self._add(
            f'<p><img alt="{escape(description)}" src="{source}"></p>',
            f"![{formats.markdown_text(description)}]({path})",
        )

    def write(self, folder: Path) -> None:
        head = '<meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">'
        head += f'<link rel="icon" href="data:,"><title>{escape(self.title)}</title><style>{_STYLE}</style>'
        body = "\n".join(self.html)
        page = f'<!doctype html>\n<html lang="en"><head>{head}</head><body>\n{body}\n</body></html>\n'
        (folder / "report.html").write_text(page, "utf-8")
        (folder / "report.md").write_text("\n\n".join(self.markdown) + "\n", "utf-8")
        for path, image in (self.plots | self.documents).items():
            (folder / path).parent.mkdir(exist_ok=True)
            (folder / path).write_bytes(image)
