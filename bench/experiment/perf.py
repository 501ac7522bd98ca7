"""`bench perf`: pin a pytest-benchmark suite's times and RMSEs, and check them again later.

pytest-benchmark's own saving keeps failing runs, its comparison ignores RMSE, and it passes when
there is no baseline or no timing. So it only measures here, and the judging is done below.
"""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path
from statistics import median
from typing import Any

from bench.core.errors import BenchError, one_line
from bench.core.machine import RESTING_BLAS, hardware
from bench.core.storage import atomic, missing_path
from bench.results import tolerances
from bench.toolkit.threads import thread_limit

Figures = dict[str, dict[str, Any]]  # by test id: seconds, and rmse where there is one

# A whole process can be lucky or unlucky. So the baseline is a typical process, and a slowdown has to
# show in several before it counts.
_PIN_PROCESSES, _SECOND_LOOKS = 3, 4


class SuiteFailed(Exception):
    """A benchmark raised, or is worse than its baseline."""


def _machine() -> dict[str, Any]:
    return {**hardware(), "threads": thread_limit()}


def _measure(targets: Sequence[str], select: str | None) -> Figures:
    with tempfile.TemporaryDirectory() as scratch:
        report = Path(scratch) / "benchmarks.json"
        command = [
            sys.executable,
            "-m",
            "pytest",
            "-q",
            "--rootdir=.",
            "--benchmark-quiet",
            f"--benchmark-json={report}",
        ]
        command += [*targets, *(["-k", select] if select else [])]
        status = subprocess.run(command, stdout=2, env={**os.environ, **RESTING_BLAS}).returncode
        if status == 1:
            raise SuiteFailed("a benchmark failed")
        measured = json.loads(report.read_text() or "{}").get("benchmarks") if report.exists() else None
    if status or not measured:
        cause = f"pytest exited with {status}" if status else "timing is disabled, as it is under xdist"
        raise BenchError(f"nothing was timed: {cause}")
    return {b["fullname"]: {"seconds": b["stats"]["min"], "rmse": b["extra_info"].get("rmse")} for b in measured}


def _read(baseline: Path) -> dict[str, Any]:
    if not baseline.is_file():
        raise BenchError(f"there is no baseline at {baseline}; make one with: bench perf pin")
    try:
        pinned = json.loads(baseline.read_text())
        return {"machine": pinned["machine"], "figures": dict(pinned["figures"])}
    except (ValueError, KeyError, TypeError) as error:
        raise BenchError(f"{baseline} is not a baseline: {one_line(str(error))}") from None


def _judge(old: Figures, new: Figures, time_tolerance: float, rmse_tolerance: float) -> list[str]:
    """Every regression of `new`, whose times are lowered by any second looks."""

    def slower() -> list[str]:
        return [
            name for name in new if name in old and new[name]["seconds"] > old[name]["seconds"] * (1 + time_tolerance)
        ]

    for _ in range(_SECOND_LOOKS):
        if suspects := slower():
            for name, again in _measure(suspects, None).items():
                new[name]["seconds"] = min(new[name]["seconds"], again["seconds"])
    faults = [f"{name}: time {new[name]['seconds'] / old[name]['seconds'] - 1:+.0%}" for name in slower()]
    for name in new.keys() & old.keys():
        was, now = old[name]["rmse"], new[name]["rmse"]
        if was is not None and not (now is not None and now <= was * (1 + rmse_tolerance)):
            faults.append(f"{name}: RMSE {was:.4f} -> {'none' if now is None else format(now, '.4f')}")
    return sorted(faults)


def _targets(suite: Path) -> list[str]:
    if not suite.exists():
        raise missing_path("benchmark suite", suite)
    return [str(suite)]


def pin(suite: Path, baseline: Path, select: str | None = None, accept: bool = False) -> str:
    """Measure and save. A run that fails, or that regresses without `accept`, leaves the baseline as it was."""
    pinned = _read(baseline) if baseline.exists() else {"machine": _machine(), "figures": {}}
    if pinned["machine"] != _machine() and not accept:
        raise BenchError(f"{baseline} is from other hardware or threads; --accept replaces it")
    old = pinned["figures"] if pinned["machine"] == _machine() else {}
    runs = [_measure(_targets(suite), select) for _ in range(_PIN_PROCESSES)]
    new = {
        name: {**figures, "seconds": median(run[name]["seconds"] for run in runs)} for name, figures in runs[0].items()
    }
    if not accept and (faults := _judge(old, new, tolerances.TIME, tolerances.RMSE)):
        raise SuiteFailed("\n".join([*faults, "The baseline is unchanged; --accept pins these figures all the same."]))
    baseline.parent.mkdir(parents=True, exist_ok=True)
    with atomic(baseline) as partial:
        partial.write_text(json.dumps({"machine": _machine(), "figures": {**old, **new} if select else new}, indent=1))
    return f"Pinned {len(new)} benchmarks in {baseline}."


def check(suite: Path, baseline: Path, select: str | None, time_tolerance: float, rmse_tolerance: float) -> str:
    pinned = _read(baseline)
    if pinned["machine"] != _machine():
        raise BenchError(f"{baseline} is from other hardware or threads; pin one here, under another --baseline")
    old, new = pinned["figures"], _measure(_targets(suite), select)
    faults = _judge(old, new, time_tolerance, rmse_tolerance)
    faults += [f"{name}: pinned, but not timed" for name in old if name not in new and not select]
    if faults:
        raise SuiteFailed("\n".join(faults))
    if unpinned := sorted(new.keys() - old.keys()):
        raise BenchError(f"{len(unpinned)} benchmarks have no baseline, first {unpinned[0]}; run: bench perf pin")
    return (
        f"No regression in {len(new)} benchmarks (time within {time_tolerance:.0%}, RMSE within {rmse_tolerance:.2%})."
    )
