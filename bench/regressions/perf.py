"""`bench perf`: pin a pytest-benchmark suite's times and scores, and check them again later.

pytest-benchmark's own saving keeps failing runs, its comparison ignores scores, and it passes when
there is no baseline or no timing. So it only measures here, and the judging is done below.
"""

import json
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from statistics import fmean, median
from typing import Any

import msgspec

from bench.core.errors import BenchError, counted, one_line
from bench.core.machine import hardware
from bench.core.storage import atomic
from bench.metrics.metric import Metric, metric_named
from bench.metrics.statistics import LEVEL, Noise
from bench.regressions.judge import Judge
from bench.regressions.suite import Figures, Suite, SuiteFailed
from bench.toolkit.threads import thread_limit

# A whole process can be lucky or unlucky. So the baseline is a typical process, and a slowdown has to
# show in several before it counts.
_PIN_PROCESSES, _SECOND_LOOKS = 3, 4
_CALM_LOOKS = 2  # how many of a benchmark's processes must have had the cores to themselves


@dataclass
class _Baseline:
    machine: dict[str, Any]
    figures: dict[str, Figures]  # by test id


def pin(suite: Suite, baseline: Path, accept: bool = False) -> str:
    """Measure and save. A run that fails, or that regresses without `accept`, leaves the baseline as it was."""
    pinned = _read(baseline) if baseline.exists() else _Baseline(_machine(), {})
    if pinned.machine != _machine() and not accept:
        raise BenchError(f"{baseline} is from other hardware or threads; --accept replaces it")
    old = pinned.figures if pinned.machine == _machine() else {}
    new = _typical_figures(suite)
    if not accept:
        unchanged = "The baseline is unchanged; --accept pins these figures all the same."
        if faults := _regressions(suite, old, new, Judge()):
            raise SuiteFailed("\n".join([*faults, unchanged]))
        unproven = {name for name in new if name in old and _is_slower(old[name], new[name], Judge())}
        if disturbed := [name for name in new if new[name].busy or name in unproven]:
            raise BenchError(f"{_cannot_judge(disturbed, 'is')}. {unchanged}")
    kept = old | new if suite.select else new
    baseline.parent.mkdir(parents=True, exist_ok=True)
    with atomic(baseline) as partial:
        partial.write_bytes(msgspec.json.format(msgspec.json.encode(_Baseline(_machine(), kept)), indent=1))
    caveat = " The machine was busy, so only their scores can be checked." if any(f.busy for f in new.values()) else ""
    return f"Pinned {counted(len(new), 'benchmark(s)')} in {baseline}.{caveat}"


def check(suite: Suite, baseline: Path, judge: Judge, metric: str | None = None) -> str:
    pinned = _read(baseline)
    if pinned.machine != _machine() and judge.time_tolerance is not None:
        raise BenchError(
            f"{baseline} is from other hardware or threads; pin another --baseline here, or say --accuracy-only"
        )
    wanted = metric_named(metric or "rmse").name
    if metric and not any(figures.scores(wanted) for figures in pinned.figures.values()):
        raise BenchError(f"{baseline} has no score by {wanted}; run: bench perf pin")
    if judge.time_tolerance is None and not any(_metric_for(one, metric) for one in pinned.figures.values()):
        raise BenchError(f"{baseline} has no scores, so --accuracy-only would check nothing")
    old, new = pinned.figures, suite.measure()
    faults = _regressions(suite, old, new, judge, metric)
    if not suite.select:
        faults += [f"{name}: pinned, but not timed" for name in old if name not in new]
    if faults:
        raise SuiteFailed("\n".join(faults))
    judged = [name for name in new if name in old]
    if judge.time_tolerance is not None:
        if disturbed := [name for name in judged if old[name].busy]:
            raise BenchError(f"{_cannot_judge(disturbed, 'was')} at the pin; pin again, or say --accuracy-only")
        if disturbed := [name for name in judged if _is_slower(old[name], new[name], judge)]:
            raise BenchError(f"{_cannot_judge(disturbed, 'is')}; check again later, or say --accuracy-only")
    lines = [f"{name}: new, with no baseline yet" for name in new if name not in old]
    return "\n".join([*lines, f"No regression in {counted(len(judged), 'benchmark(s)')} ({judge})."])


def _cannot_judge(names: list[str], tense: str) -> str:
    which = names[0] if len(names) == 1 else f"{names[0]} and {len(names) - 1} more"
    return f"cannot judge the time of {which}: CPU time shows that the machine {tense} busy"


def _typical_figures(suite: Suite) -> dict[str, Figures]:
    """Each time is the median of the processes that were not disturbed."""
    runs = [suite.measure() for _ in range(_PIN_PROCESSES)]

    def calm_times(name: str) -> list[float]:
        return [run[name].seconds for run in runs if name in run and not run[name].busy]

    def disturbed() -> list[str]:
        return [name for name in runs[0] if len(calm_times(name)) < _CALM_LOOKS]

    for _ in range(_SECOND_LOOKS):
        if names := disturbed():
            runs.append(suite.measure(names))
    busy = set(disturbed())
    return {
        name: replace(first, seconds=median(calm_times(name) or [first.seconds]), busy=name in busy)
        for name, first in runs[0].items()
    }


def _machine() -> dict[str, Any]:
    return {**asdict(hardware()), "threads": thread_limit()}


def _read(baseline: Path) -> _Baseline:
    if not baseline.is_file():
        raise BenchError(f"there is no baseline at {baseline}; make one with: bench perf pin")
    try:
        return msgspec.convert(json.loads(baseline.read_text("utf-8-sig")), _Baseline)
    except (ValueError, msgspec.ValidationError) as error:
        raise BenchError(f"{baseline} is not a baseline: {one_line(str(error))}") from None


def _regressions(
    suite: Suite, old: dict[str, Figures], new: dict[str, Figures], judge: Judge, metric: str | None = None
) -> list[str]:
    """The times of `new` are lowered by any second looks. One that stays high may be the machine's fault."""
    names = [name for name in new if name in old]

    def slower() -> list[str]:
        return [name for name in names if _is_slower(old[name], new[name], judge)]

    calm_looks = {name: int(not new[name].busy) for name in names}
    for _ in range(_SECOND_LOOKS):
        if suspects := slower():
            for name, again in suite.measure(suspects).items():
                new[name].seconds = min(new[name].seconds, again.seconds)
                calm_looks[name] += not again.busy
    proven = [name for name in slower() if calm_looks[name] >= _CALM_LOOKS]
    faults = [f"{name}: time {new[name].seconds / old[name].seconds - 1:+.0%}" for name in proven]
    for name in names:
        if fault := _loss_in_score(old[name], new[name], judge, metric):
            faults.append(f"{name}: {fault}")
    return sorted(faults)


def _is_slower(old: Figures, new: Figures, judge: Judge) -> bool:
    return judge.of_time(old.seconds, new.seconds) == "worse"


def _metric_for(pinned: Figures, wanted: str | None) -> Metric | None:
    names = [metric_named(wanted).name] if wanted else []
    return next((metric_named(name) for name in (*names, "rmse", "ndcg") if pinned.scores(name)), None)


def _loss_in_score(old: Figures, new: Figures, judge: Judge, wanted: str | None) -> str:
    """Words for one that is past the tolerance, and past what other seeds would do."""
    if (metric := _metric_for(old, wanted)) is None:
        return ""
    before, after = old.scores(metric.name), new.scores(metric.name)
    if not after:
        return f"{metric.label} {fmean(before):.4f} -> none"
    was, now, noise = fmean(before), fmean(after), _seed_noise(before, after)
    is_significant = not noise.freedom or abs(now - was) > noise.margin(LEVEL)
    return (
        f"{metric.label} {was:.4f} -> {now:.4f}" if judge.of_score(metric, was, now, is_significant) == "worse" else ""
    )


def _seed_noise(before: list[float], after: list[float]) -> Noise:
    """Of the mean change, seed for seed. A side with one figure stands for all its seeds."""
    if len(before) == len(after):
        return Noise.of_mean([[now - was for was, now in zip(before, after, strict=True)]], averaged=len(before))
    of_one = Noise.of_mean([max(before, after, key=len)], averaged=1)
    return of_one._replace(variance=of_one.variance * (1 / len(before) + 1 / len(after)))
