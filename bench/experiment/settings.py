"""A run's options, checked before any work starts."""

import math
import os
import shlex
from collections.abc import Sequence
from dataclasses import dataclass, field, fields
from numbers import Integral, Real
from typing import Any

from bench.core.errors import BenchError, require_extra, unknown
from bench.core.machine import cores, parse_bytes
from bench.data.options import ReadOptions
from bench.jobs.job import Limits
from bench.splits.protocol import KINDS, Protocol

_LEAST = {"users": 1, "folds": 1, "repeats": 1, "seed": 0, "top": 1, "tune": 1, "jobs": 1, "threads": 1}


@dataclass
class Settings:
    """The keyword arguments of `bench.run`. Each is the command-line flag of the same name."""

    data: Any = None
    test: Any = None
    all: bool = False
    exclude: Sequence[str] = ()
    users: int | None = None
    scale: Any = None
    columns: Any = None
    layout: str | None = None
    missing: Any = None
    dates: str | None = None
    member: str | None = None
    split: str | None = None
    test_size: float | None = None
    given: str | int | Sequence[int] | None = None
    folds: int | None = None
    repeats: int = 1
    seed: int = 0
    fold_in: bool = False
    top: int | None = None
    good: float | None = None
    tune: int | None = None
    timeout: float = 1800.0
    memory: str | float | None = None
    timing_budget: float = 0.15
    threads: int | None = None
    jobs: int = 1
    cluster: str | None = None
    fresh: bool = False
    out: str | os.PathLike | None = None
    protocol: Protocol = field(init=False)
    reading: ReadOptions = field(init=False)
    limits: Limits = field(init=False)

    @classmethod
    def of(cls, options: dict[str, Any]) -> "Settings":
        known = [option.name for option in fields(cls) if option.init]
        for name in options.keys() - set(known):
            raise unknown("option", name, known)
        return cls(**options)

    def __post_init__(self) -> None:
        self._check_numbers()
        self._check_combinations()
        for module, extra in (("optuna", "tune"), ("distributed", "cluster")):
            if getattr(self, extra):
                require_extra(module, extra)
        names = [self.exclude] if isinstance(self.exclude, str) else self.exclude
        self.exclude = [part for name in names for part in ([name] if ":" in name else name.split(","))]
        self.reading = ReadOptions.parse(self.scale, self.columns, self.layout, self.missing, self.dates, self.member)
        kind = "fixed" if self.test is not None else self.split or "given"
        size = 0.2 if self.test_size is None else self.test_size
        self.protocol = Protocol(
            kind, size, _givens(self.given), self.folds or 1, self.repeats, self.fold_in, self.seed
        )
        threads = self.threads or (None if self.cluster else max(1, cores() // self.jobs))
        self.limits = Limits(self.timeout, None if self.memory is None else parse_bytes(self.memory), threads)

    def _check_numbers(self) -> None:
        for name, least in _LEAST.items():
            if (value := getattr(self, name)) is not None:
                if not isinstance(value, Integral) or value < least:
                    raise BenchError(f"{_flag(name)} takes a whole number from {least} up, not {value!r}")
                setattr(self, name, int(value))
        for name in ("test_size", "good", "timeout", "timing_budget"):
            if (value := getattr(self, name)) is not None:
                if not (isinstance(value, Real) and math.isfinite(value)):
                    raise BenchError(f"{_flag(name)} takes a number, not {value!r}")
                setattr(self, name, float(value))
        if self.timeout <= 0 or self.timing_budget < 0:
            raise BenchError("--timeout must be above 0, and --timing-budget at least 0")

    def _check_combinations(self) -> None:
        if self.split not in (None, *KINDS):
            raise unknown("split", str(self.split), KINDS)
        idle = {
            "--test is the split": self.test is not None and ("split", "test_size", "given", "folds", "users"),
            f"--split is {self.split}": self.split not in (None, "given") and ("given",),
            "--folds sets the size": (self.folds or 1) > 1 and ("test_size",),
            "there is no --top": not self.top and ("good",),
        }
        for reason, names in idle.items():
            for name in names or ():
                if getattr(self, name) is not None:
                    raise BenchError(f"{_flag(name)} would do nothing, as {reason}")
        if self.cluster and self.jobs > 1:
            raise BenchError("--jobs would do nothing, as a cluster runs one job on each worker")
        if self.test is not None and len(self.sources) > 1:
            raise BenchError("--test goes with one --data")

    @property
    def sources(self) -> list[Any]:
        from bench.data.load import DEFAULT_DATA

        listed = list(self.data) if isinstance(self.data, list | tuple) else [self.data]
        return [DEFAULT_DATA if source is None else source for source in listed or [None]]

    def command(self, algorithms: Sequence[str]) -> str:
        """The command line that makes the same run. Data in memory shows as a placeholder."""
        words = ["bench", "run", *algorithms]
        for option in fields(self):
            if not option.init or option.name in ("out", "fresh"):
                continue
            value, flag = getattr(self, option.name), _flag(option.name)
            if value is None or (isinstance(value, int | float) and value == option.default):
                continue
            if value is True:
                words.append(flag)
            elif option.name in ("data", "test", "exclude"):
                for one in value if isinstance(value, list | tuple) else [value]:
                    words += [flag, os.fspath(one) if isinstance(one, str | os.PathLike) else "RATINGS_IN_MEMORY"]
            else:
                joiner = {"scale": ":", "given": "/"}.get(option.name, ",")
                text = joiner.join(map(str, value)) if isinstance(value, list | tuple) else str(value)
                words += [f"{flag}={text}"] if text.startswith("-") else [flag, text]
        return shlex.join(words)


def _flag(name: str) -> str:
    return "--except" if name == "exclude" else "--" + name.replace("_", "-")


def _givens(given: Any) -> tuple[int, ...]:
    try:
        words = given if isinstance(given, list | tuple) else str(15 if given is None else given).split("/")
        return tuple(int(str(word)) for word in words)
    except ValueError:
        raise BenchError(f"--given takes whole numbers, such as 15, 5/10/15 or -1, not {given!r}") from None
