"""What a study produces: a page, its tables, and a verdict on each published claim."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from bench import Algorithm, Ratings
from bench.jobs.fitting import Asking, fit_and_ask
from bench.jobs.inputs import Inputs
from bench.metrics.rating_errors import settle
from bench.plugins.spec import fresh_model, seeded
from bench.report import formats
from bench.report.page import Page
from bench.splits.split import Split

Estimate = tuple[float, float, float]  # the estimate, low and high


def spread_of(samples: Any) -> Estimate:
    """The mean, minus and plus two standard deviations."""
    mean, deviation = float(np.mean(samples)), float(np.std(samples, ddof=1))
    return mean, mean - 2 * deviation, mean + 2 * deviation


def has_shape(ratings: Ratings, users: int, count: int) -> bool:
    """Whether these are an article's ratings, by whatever route they were read."""
    return (ratings.n_users, len(ratings)) == (users, count) and not ratings.origin.synthetic


def held_out(model: Algorithm, split: Split, seed: int) -> np.ndarray:
    """Predictions of the hidden ratings, made and settled as in a run."""
    predictions = fit_and_ask(seeded(fresh_model(model, {}), seed), Inputs.of(split), Asking(), seed).answer.predictions
    assert predictions is not None
    return settle(predictions, split.train.mean, split.train.scale)


def figure_text(value: Any) -> str:
    if isinstance(value, str):
        return value
    if pd.isna(value):
        return ""
    return f"{value:,.0f}" if abs(value) >= 1000 or value == round(value) else f"{value:#.4g}"


@dataclass
class Findings:
    page: Page
    comparable: bool
    conclusion: str = ""
    claims: list[tuple[str, str, float, float, float, str]] = field(default_factory=list)
    tables: dict[str, pd.DataFrame] = field(default_factory=dict)

    def figure(self, claim: str, published: str, found: Estimate) -> None:
        """A published number, which is given the slack of its own rounding."""
        slack = 0.5 * 10.0 ** -len(published.partition(".")[2])
        inside = found[1] - slack <= float(published) <= found[2] + slack
        self._add(claim, published, found, "reproduced" if inside else "outside the range")

    def statement(self, claim: str, published: str, found: Estimate, holds: bool) -> None:
        self._add(claim, published, found, "holds" if holds else "does not hold")

    def lesson(self, claim: str, published: str, found: Estimate, holds: bool) -> None:
        """A conclusion about the method, which any ratings can test. Its published figure is only for the article's."""
        self.claims.append((claim, published if self.comparable else "", *found, "holds" if holds else "does not hold"))

    def _add(self, claim: str, published: str, found: Estimate, verdict: str) -> None:
        self.claims.append((claim, published, *found, verdict if self.comparable else "not comparable"))

    def claims_table(self) -> pd.DataFrame:
        return pd.DataFrame(self.claims, columns=["claim", "published", "reproduced", "low", "high", "verdict"])

    def show(self, table: pd.DataFrame) -> None:
        self.page.table(table.map(figure_text).rename(columns=lambda name: name.replace("_", " ")))

    def __str__(self) -> str:
        return f"{formats.plain(self.claims_table().map(figure_text))}\n\n{self.conclusion}"

    def write(self, folder: Path) -> None:
        self.page.write(folder)
        claims = self.claims_table()
        for name, table in {
            "claims.csv": claims.assign(published=pd.to_numeric(claims["published"])),
            **self.tables,
        }.items():
            formats.write_csv(table, folder / name)
