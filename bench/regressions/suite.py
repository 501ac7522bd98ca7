"""A pytest-benchmark suite, measured in a process of its own."""

import json
import math
import os
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from bench.core.errors import BenchError
from bench.core.machine import RESTING_BLAS
from bench.core.storage import missing_path
from bench.metrics.metric import metrics
from bench.regressions import load_probe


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
