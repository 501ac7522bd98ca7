"""`bench perf`: pin a pytest-benchmark suite's times and RMSEs, and check them again later.

pytest-benchmark's own saving keeps failing runs, its comparison ignores RMSE, and it passes when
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
        return {
            benchmark["fullname"]: Figures(
                benchmark["stats"]["min"],
                benchmark["extra_info"].get("rmse"),
                benchmark["extra_info"].get("rmse_by_seed", []),
            )
            for benchmark in self._run_pytest(targets)
        }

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
    if not accept and (faults := _regressions(suite, old, new, tolerances.TIME, tolerances.RMSE)):
        raise SuiteFailed("\n".join([*faults, "The baseline is unchanged; --accept pins these figures all the same."]))
    kept = old | new if suite.select else new
    baseline.parent.mkdir(parents=True, exist_ok=True)
    with atomic(baseline) as partial:
        partial.write_bytes(msgspec.json.format(msgspec.json.encode(_Baseline(_machine(), kept)), indent=1))
    return f"Pinned {len(new)} benchmarks in {baseline}."


def check(suite: Suite, baseline: Path, time_tolerance: float, rmse_tolerance: float) -> str:
    pinned = _read(baseline)
    if pinned.machine != _machine():
        raise BenchError(f"{baseline} is from other hardware or threads; pin one here, under another --baseline")
    old, new = pinned.figures, suite.measure()
    faults = _regressions(suite, old, new, time_tolerance, rmse_tolerance)
    if not suite.select:
        faults += [f"{name}: pinned, but not timed" for name in old if name not in new]
    if faults:
        raise SuiteFailed("\n".join(faults))
    if unpinned := sorted(new.keys() - old.keys()):
        raise BenchError(f"{len(unpinned)} benchmarks have no baseline, first {unpinned[0]}; run: bench perf pin")
    within = f"time within {time_tolerance:.0%}, RMSE within {rmse_tolerance:.2%}"
    return f"No regression in {len(new)} benchmarks ({within})."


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
    suite: Suite, old: dict[str, Figures], new: dict[str, Figures], time_tolerance: float, rmse_tolerance: float
) -> list[str]:
    """The times of `new` are lowered by any second looks."""
    names = [name for name in new if name in old]

    def slower() -> list[str]:
        return [name for name in names if new[name].seconds > old[name].seconds * (1 + time_tolerance)]

    for _ in range(_SECOND_LOOKS):
        if suspects := slower():
            for name, again in suite.measure(suspects).items():
                new[name].seconds = min(new[name].seconds, again.seconds)
    faults = [f"{name}: time {new[name].seconds / old[name].seconds - 1:+.0%}" for name in slower()]
    for name in names:
        if fault := _rise_in_rmse(old[name], new[name], rmse_tolerance):
            faults.append(f"{name}: {fault}")
    return sorted(faults)


def _rise_in_rmse(old: Figures, new: Figures, tolerance: float) -> str:
    """Words for a rise that is past the tolerance, and past what other seeds would do."""
    if old.rmse is None:
        return ""
    if new.rmse is None or math.isnan(new.rmse):
        return f"RMSE {old.rmse:.4f} -> none"
    before, after = old.rmse_by_seed or [old.rmse], new.rmse_by_seed or [new.rmse]
    if fmean(after) - fmean(before) <= max(tolerance * fmean(before), _luck(before, after)):
        return ""
    return f"RMSE {fmean(before):.4f} -> {fmean(after):.4f}"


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
