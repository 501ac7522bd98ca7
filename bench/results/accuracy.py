"""A board's scores and differences, as the tables of accuracy.csv and differences.csv."""

from collections import Counter
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from bench.metrics.metric import Metric
from bench.metrics.statistics import LEVEL, intervals, widened
from bench.results.board import Board
from bench.results.record import JobRecord

Cells = dict[str, Any]
_FIRST_COLUMNS = ("algorithm", "status", "rmse", "mse", "mae", "coverage", "n")
_COLUMN_TYPES = {"n": "Int64", "seeds": "Int64"}


def accuracy_table(board: Board) -> pd.DataFrame:
    rows = {label: _identity(board, label) for label in board.labels}
    for needs in ("predictions", "lists"):
        for label, cells in _scores(board, [metric for metric in board.metrics if metric.needs == needs]).items():
            rows[label] |= cells
    for label in board.ranked:
        rows[label] |= _standing(board, label)
    table = pd.DataFrame(rows.values(), columns=_columns(board)).astype(_COLUMN_TYPES)
    if len(board.data.cuts) > 1:  # so that every cut-off can be had by its name
        main = [metric for metric in board.metrics if metric.needs == "lists" and not metric.cut]
        table = table.assign(**{metric.at(board.data.top).name: table[metric.name] for metric in main})
    return board.labelled(table)


def differences_table(board: Board) -> pd.DataFrame:
    """Every pair once, the worse row first."""
    pairs = sorted(combinations(board.ranked, 2), key=lambda pair: board.ranked.index(pair[1]))
    rows = []
    for better, worse in pairs:
        difference = board.pairs[worse, better]
        rows.append((worse, better, *difference, difference.p < LEVEL))
    return board.labelled(pd.DataFrame(rows, columns=["algorithm", "against", *_test_columns(board), "significant"]))


def _columns(board: Board) -> list[str]:
    scores: dict[str, list[str]] = {"predictions": [], "lists": []}
    for metric in board.metrics:
        scores[metric.needs] += _with_ends(metric)
    columns = [*_FIRST_COLUMNS, *scores["predictions"], *_test_columns(board)]
    if scores["lists"]:
        columns += [*scores["lists"], "ranked_users"]
    return list(
        dict.fromkeys([*columns, "data", "given", "note", "standing", "seeds", "seed_sd", "family", "recipe_of"])
    )


def _with_ends(metric: Metric) -> list[str]:
    return [metric.name, f"{metric.name}_low", f"{metric.name}_high"] if metric.judges else [metric.name]


def _test_columns(board: Board) -> list[str]:
    return [f"delta_{board.metric.name}", "delta_low", "delta_high", "p_holm"]


def _identity(board: Board, label: str) -> Cells:
    note = _note(board.jobs[label])
    if board.jobs[label][0].outside and (gaps := board.gaps_in(label)):
        note += f"; {gaps}"
    return {
        "algorithm": label,
        "status": board.status(label),
        "note": note,
        "family": board.family(label),
        "recipe_of": board.jobs[label][0].recipe_of,
    }


def _scores(board: Board, alike: list[Metric]) -> dict[str, Cells]:
    """By metrics that need the same answers."""
    labels = board.rows_with(alike[0]) if alike else []
    rows: dict[str, Cells] = {label: {} for label in labels}
    for (label, metric), ends in _intervals(board, labels, [metric for metric in alike if metric.judges]).items():
        rows[label].update(zip(_with_ends(metric), (board.score(label, metric), *ends), strict=True))
    for label in labels:
        rows[label] |= {metric.name: board.score(label, metric) for metric in alike if not metric.judges}
        if alike[0].needs == "predictions":
            rows[label] |= {"coverage": board.coverage(label), "n": board.n_hidden}
        else:
            rows[label]["ranked_users"] = len(board.user_sums(label, alike[0]).counts)
    return rows


def _intervals(board: Board, labels: list[str], metrics: list[Metric]) -> dict[tuple[str, Metric], np.ndarray]:
    """Metrics that count the same things are resampled together, since drawing the users is the slow part."""
    sums = {(label, metric): board.user_sums(label, metric) for label in labels for metric in metrics}
    alike: dict[bytes, list[tuple[str, Metric]]] = {}
    for cell, user_sums in sums.items():
        alike.setdefault(user_sums.counts.tobytes(), []).append(cell)
    found = {}
    for cells in alike.values():
        ends = intervals(np.column_stack([sums[cell].totals for cell in cells]), sums[cells[0]].counts)
        for (label, metric), pair in zip(cells, ends.T, strict=True):
            found[label, metric] = metric.finish(pair)
    for (label, metric), pair in found.items():
        if board.samples_items:
            pair = widened(pair, board.score(label, metric), board.row_sums(label, metric).noise(metric))
        found[label, metric] = np.clip(pair, 0, metric.most)
    return found


def _standing(board: Board, label: str) -> Cells:
    difference = board.pairs[label, board.ranked[0]]
    return {
        **dict(zip(_test_columns(board), difference, strict=True)),
        "standing": board.standing(label),
        "seeds": board.seeds(label),
        "seed_sd": np.nan if board.has_one_seed(label) else board.seed_noises[label].variance ** 0.5,
    }


def _note(jobs: list[JobRecord]) -> str:
    if faults := Counter(job.note for job in jobs if job.status != "ok"):
        commonest = faults.most_common(1)[0][0]
        return commonest if faults.total() == len(jobs) else f"{commonest} ({faults.total()} of {len(jobs)} jobs)"
    parts = []
    if tuned := _facts([job.tuned for job in jobs]):
        parts.append(f"tuned: {tuned}")
    parts.append(_facts([job.recorded for job in jobs]))
    parts += [job.note for job in jobs]
    parts += [job.seed_failure for job in jobs]
    if reused := sum(job.reused for job in jobs):
        parts.append("reused" if reused == len(jobs) else f"reused {reused} of {len(jobs)} jobs")
    return "; ".join(dict.fromkeys(filter(None, parts)))


def _facts(by_job: list[dict[str, Any]]) -> str:
    """Such as "rank=8/12, epochs=30", where jobs differ in the rank."""
    values: dict[str, dict[str, None]] = {}
    for facts in by_job:
        for name, value in facts.items():
            values.setdefault(name, {})[str(value)] = None
    return ", ".join(f"{name}={'/'.join(distinct)}" for name, distinct in values.items())
