"""`bench.monitor`: whether a deployed model still earns its place, by a rolling backtest on today's log."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from bench.core.errors import BenchError, unknown
from bench.core.times import as_date
from bench.experiment.runner import run
from bench.experiment.settings import MONITOR_OPTIONS, Settings
from bench.metrics.statistics import LEVEL, Difference, Noise
from bench.plugins.catalog import Catalog
from bench.plugins.selection import one_spec
from bench.results.board import Board, boards_of
from bench.results.windows import window_scores
from bench.use.fitting import undisturbed
from bench.use.winner import Winner

WINDOWS, _FEWEST_WINDOWS = 6, 4
_ROW = "deployed"
_FLOOR_OF_RATINGS = "baseline"  # those of lists join a run by themselves


@dataclass(frozen=True, repr=False)
class Health:
    """`windows` has a row for each window's start: the model's score, the best floor with its score, and the lead."""

    label: str
    metric: str
    windows: pd.DataFrame
    end: str = ""  # of the latest window
    latest: Difference = Difference()  # the lead there, with its interval
    failure: str = ""

    @property
    def is_ahead(self) -> bool:
        return not self.failure and self.latest.value > 0

    @property
    def least_usual_lead(self) -> float:
        """The low end of the 95% prediction interval for one more window like the earlier ones."""
        earlier = self.windows["lead"].to_numpy()[:-1]
        spread = Noise(earlier.var(ddof=1) * (1 + 1 / len(earlier)), len(earlier) - 1)
        return float(earlier.mean() - spread.margin(LEVEL))

    @property
    def has_fallen(self) -> bool:
        return not self.failure and self.latest.value < self.least_usual_lead - 1e-12

    @property
    def ok(self) -> bool:
        return self.is_ahead and not self.has_fallen

    def __repr__(self) -> str:
        if self.failure:
            return f"NOT FINE: {self.label} has no score: {self.failure}"
        lead, floor = self.latest, self.windows["floor"].iloc[-1]
        standing = (
            f"From {self.windows.index[-1]} to {self.end}, {self.label} is "
            f"{'ahead of' if self.is_ahead else 'not ahead of'} the best floor, {floor}: "
            f"its lead in {self.metric} is {lead.value:.4f} (95% interval {lead.low:.4f} to {lead.high:.4f})."
        )
        doubt = " This window alone cannot tell them apart." if not lead.p < LEVEL else ""
        trend = (
            f"The lead has {'fallen' if self.has_fallen else 'not fallen'} beyond the earlier windows' spread: "
            f"they averaged {self.windows['lead'].iloc[:-1].mean():.4f}, "
            f"and allow for as little as {self.least_usual_lead:.4f}."
        )
        table = self.windows.reset_index().to_string(index=False, float_format="{:.4f}".format)
        return f"{table}\n\n{standing}{doubt}\n{trend}\n{'FINE' if self.ok else 'NOT FINE'}"


def monitor(algorithm: Any, ratings: Any = None, *, quiet: bool = False, **options: Any) -> Health:
    """Backtest one algorithm, or `results.best` with its settings and its run's options, on the latest windows.

    The options are those of `bench.fit`, with `horizon` for a window's length and `folds` for their number.
    """
    if others := options.keys() - set(MONITOR_OPTIONS):
        raise unknown("option", min(others), MONITOR_OPTIONS)
    options = {name: value for name, value in options.items() if value is not None}
    with undisturbed():
        if isinstance(algorithm, Winner):
            spec = algorithm.spec_under({name: value for name, value in options.items() if name != "horizon"})
            options = algorithm.options_under(options | {"split": "temporal"}, ratings)
        elif ratings is None:
            raise BenchError("name the log to check on")
        else:
            options |= {"data": ratings, "split": "temporal"}
            spec = one_spec(Catalog(), algorithm, "lists" if options.get("top") else "ratings")
    options = {"folds": WINDOWS, **options, "test_size": None, "seeds": 1, "timing_budget": 0}
    settings = Settings.of(options)
    if settings.horizon is None:
        raise BenchError("say how long a window is, as in --horizon 7d")
    if (settings.folds or 0) < _FEWEST_WINDOWS:
        raise BenchError(f"--folds must be at least {_FEWEST_WINDOWS}, so that the earlier windows have a spread")
    rows = [replace(spec, label=_ROW), *([_FLOOR_OF_RATINGS] if _judges_ratings(settings, spec.traits.ranker) else [])]
    (board,) = boards_of(run(rows, quiet=quiet, **options).record)
    return health_of(board, spec.label, spec.name)


def _judges_ratings(settings: Settings, is_ranker: bool) -> bool:
    return not (settings.implicit or is_ranker) and settings.judging(implicit=False)[1] == ()


def health_of(board: Board, label: str, name: str) -> Health:
    """A deployed floor is held against the other floors."""
    if _ROW not in board.ranked:
        cause = next((job.note for job in board.jobs[_ROW] if job.note), "it gave no answers")
        return Health(label, board.metric.label, pd.DataFrame(), failure=cause)
    floors = [row for row in board.ranked if row not in (_ROW, name)]
    if not floors:
        raise BenchError(f"there is no other floor to hold {label} against")
    scores = window_scores(board)
    if len(scores) < len(board.splits):
        raise BenchError("a window has nobody to score; choose a longer --horizon")
    sign = -1 if board.metric.lower_is_better else 1
    best = (sign * scores[floors]).idxmax(axis=1)
    floor_scores = np.array([scores.at[start, floor] for start, floor in best.items()])
    columns = {"score": scores[_ROW], "floor": best, "floor_score": floor_scores}
    windows = pd.DataFrame(columns | {"lead": sign * (scores[_ROW] - floor_scores)}).rename_axis("window")
    latest = Board(board.record, board.splits[-1:])
    difference = latest.plain_tests[_ROW, best.iloc[-1]]
    window = latest.split_records[0].window
    assert window is not None
    lead = difference if sign > 0 else difference.swapped()
    return Health(label, board.metric.label, windows, as_date(window[1]), lead)
