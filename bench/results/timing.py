"""A board's times and memory, as the table of timing.csv."""

import math
from collections import Counter, defaultdict
from statistics import median
from typing import Any

import pandas as pd

from bench.results.board import Board
from bench.results.record import JobRecord

_COLUMNS = (
    "algorithm fit_s predict_s peak_mb fit_min_s fit_max_s predict_min_s predict_max_s runs cpu_s threads "
    "shared_cores fold_in_s rank_s tune_s host reused"
).split()


def timing_table(board: Board) -> pd.DataFrame:
    rows = []
    for label in board.labels:
        cells = _timing(board.jobs[label]) if label in board.timed else {}
        rows.append({"algorithm": label, **cells})
    return board.labelled(pd.DataFrame(rows, columns=_COLUMNS).astype({"runs": "Int64", "threads": "Int64"}))


def seconds_to_answer(board: Board, label: str) -> float:
    """To fit, and to give what the main metric needs. NaN for a row that was made outside."""
    if label not in board.timed:
        return math.nan
    cells = _timing(board.jobs[label])
    asking = "rank_s" if board.metric.needs == "lists" else "predict_s"
    return sum(cells.get(stage, 0) for stage in ("fit_s", "fold_in_s", asking))


def _timing(jobs: list[JobRecord]) -> dict[str, Any]:
    """Medians over the jobs that ran on the row's most common hardware; other timings are not mixed in."""
    usual = Counter((job.hardware, job.threads) for job in jobs).most_common(1)[0][0]
    jobs = [job for job in jobs if (job.hardware, job.threads) == usual]
    runs: dict[str, list[float]] = defaultdict(list)
    for job in jobs:
        for stage, seconds in job.seconds.items():
            runs[stage] += seconds
    cells: dict[str, Any] = {}
    for stage, seconds in runs.items():
        cells |= {f"{stage}_s": median(seconds), f"{stage}_min_s": min(seconds), f"{stage}_max_s": max(seconds)}
    return cells | {
        "peak_mb": max(job.peak_mb or 0 for job in jobs),
        "runs": len(runs["fit"]),
        "threads": jobs[0].threads,
        "shared_cores": any(job.shared_cores for job in jobs),
        "host": "/".join(dict.fromkeys(job.host for job in jobs)),
        "reused": any(job.reused for job in jobs),
    }
