"""What a job is to do, and what comes out of it. All of it is plain data."""

from dataclasses import dataclass, field, replace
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
    metric: str = "rmse"  # the main one
    top: int = 0  # the length of the lists
    tune: int = 0
    timing_budget: float = 0.0
    is_first_seed: bool = True  # otherwise a seed among the spec's parameters gives way to `seed`
    tuned_to: dict[str, float] = field(default_factory=dict)  # a point of its space, that another seed's search chose
    next_seeds: tuple[int, ...] = ()  # of jobs that will follow, which its process may as well do

    def with_seed(self, seed: int, first: "Outcome | None" = None) -> "Job":
        """Given the first seed's outcome, it takes that one's tuned parameters in place of a search of its own."""
        job = replace(self, seed=seed, is_first_seed=False, timing_budget=0.0, next_seeds=())
        return (
            job
            if first is None
            else replace(job, tune=0, tuned_to={name: float(at) for name, at in first.tuned_to.items()})
        )


@dataclass(frozen=True)
class Limits:
    timeout: float
    memory: float | None = None  # by default, most of what is free when the job starts
    threads: int | None = None  # by default, every core


@dataclass
class Outcome:
    status: Status = "ok"
    note: str = ""
    answer: Answer = Answer()  # predictions are as the model gave them
    parameters: dict[str, str] = field(default_factory=dict)
    tuned: dict[str, str] = field(default_factory=dict)
    tuned_to: dict[str, float] = field(default_factory=dict)  # the same as a point of the space
    validated: bool = False  # the model chose settings of its own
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
    next_seeds: dict[int, "Outcome"] = field(default_factory=dict)  # those that its process did
