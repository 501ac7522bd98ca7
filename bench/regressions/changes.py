"""One run set against another: which rows have become slower, or less accurate."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from bench.core.errors import BenchError
from bench.metrics.metric import Metric, metric_named
from bench.metrics.statistics import LEVEL, Noise, paired
from bench.regressions.judge import Judge
from bench.results.board import Board, boards_of
from bench.results.record import Record
from bench.results.timing import timing_table

_LEAST_SECONDS = 0.005  # a smaller change is the scheduler's
_NOISE_OF_ONE_RUN = 0.25
_NOISE_OF_ONE_SEED = 0.02  # of a random algorithm's score, where neither run tried another
_SHOWN_STAGES = ("fit", "predict", "rank")
_TIMED_STAGES = (*_SHOWN_STAGES, "fold_in")


@dataclass
class _Findings:
    faults: list[str] = field(default_factory=list)
    remarks: list[str] = field(default_factory=list)
    p: float = np.nan


def comparison_table(old: Record, new: Record, judge: Judge, metric_name: str | None = None) -> pd.DataFrame:
    """A regression is past both noise and the tolerance. The metric defaults to the new run's main one."""
    rows = []
    scores: dict[str, None] = {}
    for old_board, new_board in zip(boards_of(old), boards_of(new), strict=True):
        metric = _common_metric(old_board, new_board, metric_name)
        scores |= dict.fromkeys((f"old_{metric.name}", f"new_{metric.name}"))
        sides = {"old": _side(old_board, metric), "new": _side(new_board, metric)}
        for label in old_board.jobs | new_board.jobs:
            found = _findings(old_board, new_board, label, metric, judge)
            row = {"algorithm": label, "data": new_board.data.name, "given": new_board.given, "p": found.p}
            row["train_share"] = new_board.train_share
            for age, side in sides.items():
                row |= {f"{age}_{name}": cell for name, cell in side.get(label, {"status": ""}).items()}
            note = "; ".join(found.faults + found.remarks) or "same"
            rows.append(row | {"regression": bool(found.faults), "note": note, "metric": metric.name})
    if not any(row["old_status"] and row["new_status"] for row in rows):
        raise BenchError("the runs have no algorithm in common")
    times = [f"{age}_{stage}_s" for stage in _SHOWN_STAGES for age in ("old", "new")]
    first = "algorithm data given old_status new_status".split()
    return pd.DataFrame(rows, columns=[*first, *scores, "p", *times, "regression", "note", "metric", "train_share"])


def _common_metric(old: Board, new: Board, name: str | None) -> Metric:
    metric = metric_named(name) if name else new.metric
    if not (metric.judges and metric in new.metrics and metric in old.metrics):
        raise BenchError(f"the runs cannot both be judged by {metric.name}; choose another --metric")
    if metric.needs == "lists" and (old.data.top, old.data.good) != (new.data.top, new.data.good):
        raise BenchError(f"the runs differ in --top or --good, so their {metric.label} cannot be compared")
    return metric


def check_alike(old: Record, new: Record) -> None:
    """Only runs on the same hidden ratings can be compared."""
    both = old.manifest, new.manifest
    old_data, new_data = ([(data.checksum, data.test_checksum) for data in run.data] for run in both)
    if old_data != new_data:
        names = (", ".join(f"{data.name} ({data.checksum[:8]})" for data in run.data) for run in both)
        raise BenchError(f"the runs are on different data: {' and '.join(names)}")
    old_protocol, new_protocol = (
        "; ".join(dict.fromkeys(run.protocol_of(data).description for data in run.data)) for run in both
    )
    if old_protocol != new_protocol:
        raise BenchError(f"the runs have different splits: {old_protocol!r} and {new_protocol!r}")
    if len(old.splits) != len(new.splits) or not all(_is_same_split(old, new, n) for n in range(len(new.splits))):
        raise BenchError("the runs have different splits or scales, though their protocols agree")


def _is_same_split(old: Record, new: Record, split: int) -> bool:
    before, after = old.hidden[split], new.hidden[split]
    return (
        (old.splits[split].scale, old.splits[split].given) == (new.splits[split].scale, new.splits[split].given)
        and np.array_equal(before.values, after.values)
        and np.array_equal(before.item_ratings, after.item_ratings)
    )


def _side(board: Board, metric: Metric) -> dict[str, dict[str, Any]]:
    cells = timing_table(board).set_index("algorithm")[[f"{stage}_s" for stage in _SHOWN_STAGES]].to_dict("index")
    for label in board.jobs:
        cells[label]["status"] = board.status(label)
    for label in board.rows_with(metric):
        cells[label][metric.name] = board.score(label, metric)
    return cells


def _findings(old: Board, new: Board, label: str, metric: Metric, judge: Judge) -> _Findings:
    found = _Findings()
    before, after = (board.status(label) if label in board.jobs else "absent" for board in (old, new))
    if (before, after) != ("ok", "ok"):
        (found.faults if before == "ok" else found.remarks).append(f"{before} -> {after}")
        return found
    if label in old.rows_with(metric):
        if label in new.rows_with(metric):
            _judge_score(old, new, label, metric, judge, found)
        else:
            found.faults.append(f"it no longer has a score by {metric.label}")
    _judge_times(old, new, label, judge, found)
    return found


def _judge_score(old: Board, new: Board, label: str, metric: Metric, judge: Judge, found: _Findings) -> None:
    before, after = old.user_sums(label, metric), new.user_sums(label, metric)
    of_seeds = _seed_noises(old, new, label) if old.metric == new.metric == metric else []
    of_items = (
        [new.row_sums(label, metric).noise_against(old.row_sums(label, metric), metric)] if new.samples_items else []
    )
    change = paired(metric, after.totals, before.totals, after.counts, [*of_seeds, *of_items])
    found.p = change.p
    was = old.score(label, metric)
    verdict = judge.of_score(metric, was, was + change.value, is_significant=change.p < LEVEL)
    if verdict == "same":
        return
    share = change.value / max(was, 1e-12)
    words = f"{metric.label} {share:+.2%}"
    has_one_seed = not of_seeds and not (old.is_deterministic(label) and new.is_deterministic(label))
    if verdict == "within noise":
        found.remarks.append(f"{words}, within noise")
    elif has_one_seed and abs(share) <= _NOISE_OF_ONE_SEED:
        found.remarks.append(f"{words} with one seed, which may be luck; run both with --seeds 3")
    else:
        (found.faults if verdict == "worse" else found.remarks).append(words)


def _seed_noises(old: Board, new: Board, label: str) -> list[Noise]:
    """From the change under each seed that both runs fitted; failing that, from each run's own seeds."""
    if old.is_deterministic(label) and new.is_deterministic(label):
        return []
    before, after = old.seed_scores(label), new.seed_scores(label)
    changes = [
        after[repeat][seed] - before[repeat][seed]
        for repeat in after
        for seed in after[repeat]
        if seed in before[repeat]
    ]
    if len(changes) > 1:
        scored = len(after) * min(old.scored_seeds(label), new.scored_seeds(label))
        return [Noise.of_mean([changes], averaged=scored)]
    measured = [noise for noise in (old.seed_noise(label), new.seed_noise(label)) if noise.freedom]
    return (measured * 2)[:2]  # one side's stands for the other's, where that is unknown


def _judge_times(old: Board, new: Board, label: str, judge: Judge, found: _Findings) -> None:
    if len(conditions(old, label) | conditions(new, label)) > 1:
        found.remarks.append("time not judged: other hardware or threads")
        return
    if new.jobs[label][0].shared_cores:
        found.remarks.append("time not judged: cores were shared")
        return
    for stage in _TIMED_STAGES:
        if not all(stage in job.seconds for job in old.jobs[label] + new.jobs[label]):
            continue
        if any(job.reused and job.seconds == other.seconds for job in new.jobs[label] for other in old.jobs[label]):
            found.remarks.append("time not judged: reused from the old run; say --fresh")
            return
        was, old_noise = _best_time(old, label, stage)
        now, new_noise = _best_time(new, label, stage)
        verdict = judge.of_time(was, now, max(old_noise, new_noise)) if now - was > _LEAST_SECONDS else "same"
        words = f"{stage} {now / was - 1:+.0%}"
        if verdict == "worse":
            found.faults.append(words)
        elif verdict == "within noise":
            found.remarks.append(f"{words}, within noise")


def conditions(board: Board, label: str) -> set[tuple]:
    """Times can be compared only where these are the same."""
    return {(job.hardware, job.threads, job.shared_cores) for job in board.jobs[label]}


def _best_time(board: Board, label: str, stage: str) -> tuple[float, float]:
    """The fastest run of any fold or repeat, and how far that job's median run lies above it.

    Interference only ever slows a run, and comes in bursts that seldom hit every repeat.
    """
    runs = [job.seconds[stage] for job in board.jobs[label]]
    fastest_job = min(runs, key=min)
    best = max(min(fastest_job), 1e-9)
    if sum(map(len, runs)) < 3:
        return best, _NOISE_OF_ONE_RUN
    return best, float(np.median(fastest_job)) / best - 1
