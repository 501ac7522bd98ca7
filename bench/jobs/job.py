"""What a job is to do, and what comes out of it. All of it is plain data."""

from dataclasses import dataclass, field
from typing import Literal

from bench.core.algorithm import Fact
from bench.core.machine import Hardware
from bench.isolation.reads import Reads
from bench.metrics.metric import Answer
from bench.plugins.spec import Spec

Status = Literal["ok", "skipped", "failed"]


@dataclass(frozen=True)
class Job:
    spec: Spec
    seed: int
    metric: str = "rmse"  # the main one, which tunes, and for which other seeds are tried
    top: int = 0  # the length of the lists
    tune: int = 0
    timing_budget: float = 0.0
    other_seeds: tuple[int, ...] = ()  # to fit as well, if a fit is quick
    is_first_seed: bool = True  # otherwise a seed among the spec's parameters gives way to `seed`
    is_scored: bool = True  # otherwise it only shows the luck of the seed, and answers for the main metric alone


@dataclass(frozen=True)
class Limits:
    timeout: float
    memory: float | None = None  # by default, most of what is free when the job starts
    threads: int | None = None  # by default, every core


@dataclass
class Outcome:
    status: Status = "ok"
    note: str = ""
    answers: dict[int, Answer] = field(default_factory=dict)  # by seed; predictions are as the model gave them
    parameters: dict[str, str] = field(default_factory=dict)
    tuned: dict[str, str] = field(default_factory=dict)
    recorded: dict[str, Fact] = field(default_factory=dict)
    seconds: dict[str, list[float]] = field(default_factory=dict)  # each stage's timings, one for each run
    peak_mb: float | None = None
    wall_s: float = 0.0
    threads: int | None = None
    shared_cores: bool = False
    host: str = ""
    hardware: Hardware | None = None
    reads: Reads = field(default_factory=Reads)
    reused: bool = False
    deterministic: bool = False  # the model says that this fit owed nothing to its seed
    output: str = ""  # the end of what it printed
    imported: dict[str, str] = field(default_factory=dict)  # the versions of a plug-in's libraries
