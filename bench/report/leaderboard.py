"""A board's tables as people read them: with headings, and rounded."""

from collections.abc import Callable
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd

from bench.metrics.metric import Metric
from bench.metrics.rating_errors import RMSE
from bench.report.numbers import p_value, rounded, seconds
from bench.results.accuracy import accuracy_table
from bench.results.board import Board
from bench.results.slices import slices_table
from bench.results.timing import timing_table

_BRIEF = ("rmse", "mae", "ndcg", "recall")
_FURTHER = ("map", "mrr")  # unless one is the main metric, a page has no room for them beside it
_STAGES = {"fit": "Fit", "predict": "Predict", "fold_in": "Fold-in", "rank": "Rank", "tune": "Tune", "cpu": "CPU"}


def title(board: Board) -> str:
    words = f"{board.data.name} (synthetic ratings)" if board.data.synthetic else board.data.name
    return words + sweep_in_words(board.given, board.train_share)


def sweep_in_words(given: int | None, train_share: float | None) -> str:
    words = "" if given is None else f", given {given}" if given > 0 else f", given all but {-given}"
    return words if train_share in (None, 1) else f"{words}, {100 * train_share:g}% of the training rows"


def heading(board: Board, metric: Metric) -> str:
    return f"{metric.label}@{metric.cut or board.data.top}" if metric.needs == "lists" else metric.label


def published_label(name: str) -> str:
    return f"{name} (published)"


class Leaderboard:
    def __init__(self, board: Board, against: str | None = None):
        self.board, self.against = board, against

    @property
    def reference(self) -> str:
        """The row that the others are set against: the one that was asked for if it has a score, or else the best."""
        return self.against if self.against in self.board.ranked else self.board.ranked[0]

    @cached_property
    def accuracy(self) -> pd.DataFrame:
        return accuracy_table(self.board)

    @cached_property
    def timing(self) -> pd.DataFrame:
        return timing_table(self.board)

    @cached_property
    def slices(self) -> pd.DataFrame:
        return slices_table(self.board)

    def written(self, metric: Metric | None = None, fewer: int = 0) -> Callable[[Any], str]:
        """Writes a score with enough digits for its scale."""
        return partial(rounded, pattern=f".{max(0, self.board.decimals(metric) - fewer)}f")

    def standings(self, brief: bool = False) -> pd.DataFrame:
        """The main metric and those like it. A brief one has only a few, and adds the times."""
        board, table = self.board, self.accuracy
        scores = self._scores(table, board.metric, brief)
        standing = table["standing"].astype(object).fillna(table["status"].replace("ok", ""))
        first = {} if brief else {"Standing": standing}  # so that no page is too narrow to show it
        columns = {"Algorithm": table["algorithm"], **first, **self._families(), **scores}
        if board.metric.needs == "predictions" and not (brief and table["coverage"].dropna().eq(1).all()):
            columns["Coverage"] = table["coverage"].map(partial(rounded, pattern=".1%"))
        columns["Standing"] = standing
        if brief:
            for stage in ("fit", "rank" if board.metric.needs == "lists" else "predict"):
                columns[f"{_STAGES[stage]} s"] = self.timing[f"{stage}_s"].map(seconds)
        return self._with_published(pd.DataFrame(columns))

    def _with_published(self, table: pd.DataFrame) -> pd.DataFrame:
        score = heading(self.board, self.board.metric)
        rows = [
            {"Algorithm": published_label(name), score: self.written()(value)}
            for name, value in self.board.data.published.items()
        ]
        return pd.concat([table, pd.DataFrame(rows)], ignore_index=True).fillna("") if rows else table

    def _families(self) -> dict[str, Any]:
        table = self.accuracy
        if (table["family"] == "other").all() and not self.board.further_inputs:
            return {}
        marks = np.where(table["recipe_of"] == "", "", "*")
        return {
            "Family": table["family"] + marks + np.where(table["algorithm"].isin(self.board.further_inputs), "†", "")
        }

    def footnotes(self) -> list[str]:
        notes = []
        if authors := sorted(set(self.accuracy["recipe_of"]) - {""}):
            notes.append(f"* A recipe as published by {' or '.join(authors)}, and not its family's best effort.")
        if inputs := sorted({name for names in self.board.further_inputs.values() for name in names}):
            notes.append(f"† It had more to go on than other rows: {' or '.join(inputs)}.")
        return notes

    def other_scores(self, brief: bool = False) -> pd.DataFrame:
        """Lists where the run is judged on predictions, and the other way round. It may have no rows."""
        others = [metric for metric in self.board.metrics if metric.needs != self.board.metric.needs]
        if not others:
            return pd.DataFrame()
        lead = RMSE if RMSE in others else next(metric for metric in others if metric.name == "ndcg")
        table = self.accuracy.dropna(subset=lead.name).sort_values(lead.name, key=lead.loss, kind="stable")
        return pd.DataFrame(self._scores(table, lead, brief))

    def other_cuts(self) -> pd.DataFrame:
        """The main scores of the lists at each further cut-off. It may have no rows."""
        metrics = [
            m
            for m in self.board.metrics
            if m.cut and m.name.partition("@")[0] in ("precision", "recall", "ndcg", self.board.metric.name)
        ]
        if not metrics:
            return pd.DataFrame()
        table = self.accuracy.dropna(subset=metrics[0].name)
        return pd.DataFrame({"Algorithm": table["algorithm"], **self._columns(table, metrics)})

    def further_scores(self) -> pd.DataFrame:
        """The lists' other scores, and the figures that only describe them. It may have no rows."""
        metrics = [one for one in self.board.metrics if one.name in _FURTHER or not (one.judges or one.cut)]
        metrics = [one for one in metrics if one != self.board.metric and self.board.rows_with(one)]
        if not metrics:
            return pd.DataFrame()
        table = self.accuracy.dropna(subset=metrics[0].name)
        return pd.DataFrame({"Algorithm": table["algorithm"], **self._columns(table, metrics)})

    def _scores(self, table: pd.DataFrame, lead: Metric, brief: bool) -> dict[str, Any]:
        digits = self.written(lead, fewer=int(lead.needs == "predictions"))
        columns = {
            "Algorithm": table["algorithm"],
            heading(self.board, lead): table[lead.name].map(self.written(lead)),
            "95% interval": _spans(table[f"{lead.name}_low"], table[f"{lead.name}_high"], digits),
        }
        alike = [
            metric for metric in self.board.metrics if metric.needs == lead.needs and not metric.cut and metric.judges
        ]
        others = [
            metric
            for metric in alike
            if metric is not lead and (metric.name in _BRIEF if brief else metric.name not in _FURTHER)
        ]
        return columns | self._columns(table, others)

    def _columns(self, table: pd.DataFrame, metrics: list[Metric]) -> dict[str, Any]:
        return {heading(self.board, metric): table[metric.name].map(self.written(metric)) for metric in metrics}

    @cached_property
    def differences(self) -> pd.DataFrame:
        """Each other row against the reference: the accuracy table's columns, with value, low, high and p."""
        table = self.accuracy.dropna(subset="standing")
        table = table[table["algorithm"] != self.reference].reset_index(drop=True)
        return table.join(pd.DataFrame([self.board.pairs[label, self.reference] for label in table["algorithm"]]))

    def gaps(self) -> pd.DataFrame:
        table = self.differences
        columns = {
            "Algorithm": table["algorithm"],
            f"{heading(self.board, self.board.metric)} less {self.reference}'s": table["value"].map(self.written()),
            "95% interval": _spans(table["low"], table["high"], self.written()),
            "p (Holm)": table["p"].map(p_value),
            "Seeds": table["seeds"],
            "Spread over seeds": table["seed_sd"].map(self.written()),
        }
        return pd.DataFrame(columns)

    def by_slice(self, labels: list[str]) -> pd.DataFrame:
        table = self.slices.drop_duplicates("slice").set_index("slice")
        columns = {"Slice": table.index, "With": table["definition"], "Hidden": table["n"].map("{:,}".format)}
        scores = self.slices.pivot(index="slice", columns="algorithm", values="score").reindex(table.index)
        return pd.DataFrame(columns | {label: scores[label].map(self.written()) for label in labels})

    def changes_of_winner(self) -> str:
        ahead = self.slices[self.slices["beats_overall_best"]].sort_values("score", key=self.board.metric.loss)
        best = self.board.ranked[0]
        if not len(ahead):
            return f"No row is significantly ahead of {best} in any slice."
        places = (f"{row.algorithm} on {row.slice}" for row in ahead.drop_duplicates("slice").itertuples())
        return f"The winner changes. Significantly ahead of {best}: {'; '.join(places)}."

    def times(self) -> pd.DataFrame:
        table = self.timing.dropna(subset="fit_s")
        columns: dict[str, Any] = {"Algorithm": table["algorithm"]}
        for stage, name in _STAGES.items():
            if table[f"{stage}_s"].notna().any():
                columns[f"{name} s"] = table[f"{stage}_s"].map(seconds)
        columns["Fit, range"] = _spans(table["fit_min_s"], table["fit_max_s"], seconds)
        columns["Runs"] = table["runs"]
        columns["Peak MB"] = table["peak_mb"].map(partial(rounded, pattern=",.0f"))
        sharing = table["shared_cores"].map({True: ", cores shared", False: ""})
        columns["Threads"] = [f"{threads}{shared}" for threads, shared in zip(table["threads"], sharing, strict=True)]
        if table["host"].nunique() > 1:
            columns["Host"] = table["host"]
        return pd.DataFrame(columns)

    def notes(self) -> pd.DataFrame:
        table = self.accuracy[self.accuracy["note"] != ""]
        return pd.DataFrame({"Algorithm": table["algorithm"], "Status": table["status"], "Note": table["note"]})


def _spans(lows: pd.Series, highs: pd.Series, write: Callable[[Any], str]) -> list[str]:
    return ["" if pd.isna(low) else f"{write(low)} to {write(high)}" for low, high in zip(lows, highs, strict=True)]
