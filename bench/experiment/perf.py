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

from bench.core.errors import BenchError, one_line
from bench.core.machine import RESTING_BLAS, hardware
from bench.core.storage import atomic, missing_path
from bench.metrics.metric import Metric, metric_named, metrics
from bench.results import tolerances
from bench.toolkit.threads import thread_limit

# A whole process can be lucky or unlucky. So the baseline is a typical process, and a slowdown has to
# show in several before it counts.
_PIN_PROCESSES, _SECOND_LOOKS = 3, 4


class SuiteFailed(Exception):
    """A benchmark raised, or is worse than its baseline."""


@dataclass
class Figures:
    seconds: float
    rmse: float | None = None
    rmse_by_seed: list[float] = field(default_factory=list)
    others: dict[str, list[float | None]] = field(default_factory=dict)  # each seed's score by any other metric

    @classmethod
    def of(cls, benchmark: dict[str, Any]) -> "Figures":
        """A suite puts a score in `extra_info` under the metric's name, and perhaps several under `NAME_by_seed`."""
        info = benchmark["extra_info"]
        others = {
            name: info.get(f"{name}_by_seed", [info[name]]) for name in metrics() if name in info and name != "rmse"
        }
        return cls(benchmark["stats"]["min"], info.get("rmse"), info.get("rmse_by_seed", []), others)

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
            command = [sys.executable, "-m", "pytest", *flags, *targets]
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
    runs = [suite.measure() for _ in range(_PIN_PROCESSES)]
    new = {name: replace(runs[0][name], seconds=median(run[name].seconds for run in runs)) for name in runs[0]}
    if not accept and (faults := _regressions(suite, old, new, Gate())):
        raise SuiteFailed("\n".join([*faults, "The baseline is unchanged; --accept pins these figures all the same."]))
    kept = old | new if suite.select else new
    baseline.parent.mkdir(parents=True, exist_ok=True)
    with atomic(baseline) as partial:
        partial.write_bytes(msgspec.json.format(msgspec.json.encode(_Baseline(_machine(), kept)), indent=1))
    return f"Pinned {len(new)} benchmarks in {baseline}."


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
    if unpinned := sorted(new.keys() - old.keys()):
        raise BenchError(f"{len(unpinned)} benchmarks have no baseline, first {unpinned[0]}; run: bench perf pin")
    times = "time not judged" if gate.time_tolerance is None else f"time within {gate.time_tolerance:.0%}"
    return f"No regression in {len(new)} benchmarks ({times}, scores within {gate.score_tolerance:.2%})."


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
    """The times of `new` are lowered by any second looks."""
    names = [name for name in new if name in old]

    def slower() -> list[str]:
        most = math.inf if gate.time_tolerance is None else 1 + gate.time_tolerance
        return [name for name in names if new[name].seconds > old[name].seconds * most]

    for _ in range(_SECOND_LOOKS):
        if suspects := slower():
            for name, again in suite.measure(suspects).items():
                new[name].seconds = min(new[name].seconds, again.seconds)
    faults = [f"{name}: time {new[name].seconds / old[name].seconds - 1:+.0%}" for name in slower()]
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
