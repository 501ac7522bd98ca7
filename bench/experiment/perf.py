"""`bench perf`: pin a pytest-benchmark suite's times and scores, and check them again later.

pytest-benchmark's own saving keeps failing runs, its comparison ignores scores, and it passes when
there is no baseline or no timing. So it only measures here, and the judging is done below.
"""

import json
import math
import os
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from statistics import fmean, median, stdev
from typing import Any

import msgspec

from bench.core.errors import BenchError, counted, one_line
from bench.core.machine import RESTING_BLAS, hardware
from bench.core.storage import atomic, missing_path
from bench.experiment import load_probe
from bench.metrics.metric import Metric, metric_named, metrics
from bench.results import tolerances
from bench.toolkit.threads import thread_limit

# A whole process can be lucky or unlucky. So the baseline is a typical process, and a slowdown has to
# show in several before it counts.
_PIN_PROCESSES, _SECOND_LOOKS = 3, 4
_CALM_LOOKS = 2  # how many of a benchmark's processes must have had the cores to themselves


class SuiteFailed(Exception):
    """A benchmark raised, or is worse than its baseline."""


@dataclass
class Figures:
    seconds: float
    rmse: float | None = None
    rmse_by_seed: list[float] = field(default_factory=list)
    others: dict[str, list[float | None]] = field(default_factory=dict)  # each seed's score by any other metric
    busy: bool = False  # other work was taking the cores, so that `seconds` may be far too high

    @classmethod
    def of(cls, benchmark: dict[str, Any]) -> "Figures":
        """A suite puts a score in `extra_info` under the metric's name, and perhaps several under `NAME_by_seed`."""
        info = benchmark["extra_info"]
        others = {
            name: info.get(f"{name}_by_seed", [info[name]]) for name in metrics() if name in info and name != "rmse"
        }
        busy = info.get(load_probe.BUSY, False)
        return cls(benchmark["stats"]["min"], info.get("rmse"), info.get("rmse_by_seed", []), others, busy)

    def scores(self, metric: str) -> list[float]:
        errors: list[float | None] = [*self.rmse_by_seed] or [self.rmse]
        found = errors if metric == "rmse" else self.others.get(metric, [])
        return [score for score in found if score is not None and not math.isnan(score)]


@dataclass(frozen=True)
class Gate:
    """What counts as a regression. A time tolerance of None judges no time."""

    time_tolerance: float | None = tolerances.TIME
    score_tolerance: float = tolerances.RMSE
    metric: str | None = None

    def is_slower(self, old: Figures, new: Figures) -> bool:
        return self.time_tolerance is not None and new.seconds > old.seconds * (1 + self.time_tolerance)

    def metric_for(self, pinned: Figures) -> Metric | None:
        names = [metric_named(self.metric).name] if self.metric else []
        return next((metric_named(name) for name in (*names, "rmse", "ndcg") if pinned.scores(name)), None)


@dataclass
class _Baseline:
    machine: dict[str, Any]
    figures: dict[str, Figures]  # by test id


@dataclass(frozen=True)
class Suite:
    path: Path
    select: str | None = None  # as pytest's -k

    @property
    def root(self) -> Path:
        """What the tests' ids are relative to. pytest gives a test outside its root an id that it cannot run."""
        path = self.path.absolute()
        if path.is_relative_to(Path.cwd()) and ".." not in path.parts:
            return Path.cwd()
        return path.resolve() if path.is_dir() else path.resolve().parent

    def measure(self, ids: Sequence[str] = ()) -> dict[str, Figures]:
        """The whole suite, or only these tests."""
        if not self.path.exists():
            raise missing_path("benchmark suite", self.path)
        if ids:
            targets = [f"{self.root}{os.sep}{name}" for name in ids]
        else:
            targets = [str(self.path.absolute() if self.root == Path.cwd() else self.path.resolve())]
            targets += ["-k", self.select] if self.select else []
        return {benchmark["fullname"]: Figures.of(benchmark) for benchmark in self._run_pytest(targets)}

    def _run_pytest(self, targets: list[str]) -> list[dict[str, Any]]:
        with tempfile.TemporaryDirectory() as scratch:
            report = Path(scratch) / "benchmarks.json"
            flags = ["-q", f"--rootdir={self.root}", "--benchmark-quiet", f"--benchmark-json={report}"]
            command = [sys.executable, "-m", "pytest", "-p", load_probe.__name__, *flags, *targets]
            status = subprocess.run(command, stdout=2, env={**os.environ, **RESTING_BLAS}).returncode
            measured = json.loads(report.read_text() or "{}").get("benchmarks") if report.exists() else None
        if status == 1:
            raise SuiteFailed("a benchmark failed")
        if status or not measured:
            cause = f"pytest exited with {status}" if status else "timing is disabled, as it is under xdist"
            raise BenchError(f"nothing was timed: {cause}")
        return measured


def pin(suite: Suite, baseline: Path, accept: bool = False) -> str:
    """Measure and save. A run that fails, or that regresses without `accept`, leaves the baseline as it was."""
    pinned = _read(baseline) if baseline.exists() else _Baseline(_machine(), {})
    if pinned.machine != _machine() and not accept:
        raise BenchError(f"{baseline} is from other hardware or threads; --accept replaces it")
    old = pinned.figures if pinned.machine == _machine() else {}
    new = _typical_figures(suite)
    if not accept:
        unchanged = "The baseline is unchanged; --accept pins these figures all the same."
        if faults := _regressions(suite, old, new, Gate()):
            raise SuiteFailed("\n".join([*faults, unchanged]))
        unproven = {name for name in new if name in old and Gate().is_slower(old[name], new[name])}
        if disturbed := [name for name in new if new[name].busy or name in unproven]:
            raise BenchError(f"{_cannot_judge(disturbed, 'is')}. {unchanged}")
    kept = old | new if suite.select else new
    baseline.parent.mkdir(parents=True, exist_ok=True)
    with atomic(baseline) as partial:
        partial.write_bytes(msgspec.json.format(msgspec.json.encode(_Baseline(_machine(), kept)), indent=1))
    caveat = " The machine was busy, so only their scores can be checked." if any(f.busy for f in new.values()) else ""
    return f"Pinned {counted(len(new), 'benchmark(s)')} in {baseline}.{caveat}"


def check(suite: Suite, baseline: Path, gate: Gate) -> str:
    pinned = _read(baseline)
    if pinned.machine != _machine() and gate.time_tolerance is not None:
        raise BenchError(
            f"{baseline} is from other hardware or threads; pin another --baseline here, or say --accuracy-only"
        )
    wanted = metric_named(gate.metric or "rmse").name
    if gate.metric and not any(figures.scores(wanted) for figures in pinned.figures.values()):
        raise BenchError(f"{baseline} has no score by {wanted}; run: bench perf pin")
    if gate.time_tolerance is None and not any(map(gate.metric_for, pinned.figures.values())):
        raise BenchError(f"{baseline} has no scores, so --accuracy-only would check nothing")
    old, new = pinned.figures, suite.measure()
    faults = _regressions(suite, old, new, gate)
    if not suite.select:
        faults += [f"{name}: pinned, but not timed" for name in old if name not in new]
    if faults:
        raise SuiteFailed("\n".join(faults))
    judged = [name for name in new if name in old]
    if gate.time_tolerance is not None:
        if disturbed := [name for name in judged if old[name].busy]:
            raise BenchError(f"{_cannot_judge(disturbed, 'was')} at the pin; pin again, or say --accuracy-only")
        if disturbed := [name for name in judged if gate.is_slower(old[name], new[name])]:
            raise BenchError(f"{_cannot_judge(disturbed, 'is')}; check again later, or say --accuracy-only")
    times = "time not judged" if gate.time_tolerance is None else f"time within {gate.time_tolerance:.0%}"
    lines = [f"{name}: new, with no baseline yet" for name in new if name not in old]
    limits = f"{times}, scores within {gate.score_tolerance:.2%}"
    return "\n".join([*lines, f"No regression in {counted(len(judged), 'benchmark(s)')} ({limits})."])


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


def _regressions(suite: Suite, old: dict[str, Figures], new: dict[str, Figures], gate: Gate) -> list[str]:
    """The times of `new` are lowered by any second looks. One that stays high may be the machine's fault."""
    names = [name for name in new if name in old]

    def slower() -> list[str]:
        return [name for name in names if gate.is_slower(old[name], new[name])]

    calm_looks = {name: int(not new[name].busy) for name in names}
    for _ in range(_SECOND_LOOKS):
        if suspects := slower():
            for name, again in suite.measure(suspects).items():
                new[name].seconds = min(new[name].seconds, again.seconds)
                calm_looks[name] += not again.busy
    proven = [name for name in slower() if calm_looks[name] >= _CALM_LOOKS]
    faults = [f"{name}: time {new[name].seconds / old[name].seconds - 1:+.0%}" for name in proven]
    for name in names:
        if fault := _loss_in_score(old[name], new[name], gate):
            faults.append(f"{name}: {fault}")
    return sorted(faults)


def _loss_in_score(old: Figures, new: Figures, gate: Gate) -> str:
    """Words for one that is past the tolerance, and past what other seeds would do."""
    if (metric := gate.metric_for(old)) is None:
        return ""
    before, after = old.scores(metric.name), new.scores(metric.name)
    if not after:
        return f"{metric.label} {fmean(before):.4f} -> none"
    if metric.loss(fmean(after) - fmean(before)) <= max(gate.score_tolerance * fmean(before), _luck(before, after)):
        return ""
    return f"{metric.label} {fmean(before):.4f} -> {fmean(after):.4f}"


def _luck(before: list[float], after: list[float]) -> float:
    """The 95% margin of the mean change, seed for seed. A side with one figure stands for all its seeds."""
    from scipy.special import stdtrit

    seeds = max(len(before), len(after))
    if seeds < 2:
        return 0.0
    if len(before) == len(after):
        error = stdev(now - was for was, now in zip(before, after, strict=True)) / seeds**0.5
    else:
        error = stdev(before if len(before) > len(after) else after) * (1 / len(before) + 1 / len(after)) ** 0.5
    return float(stdtrit(seeds - 1, 0.975)) * error
