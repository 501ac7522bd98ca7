"""What goes into a job's process and what comes out. All of it is plain data."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from hashlib import sha256
from typing import Literal

import numpy as np

from bench.core.algorithm import Fact
from bench.core.machine import Hardware
from bench.core.ratings import Origin, Ratings
from bench.core.storage import digest
from bench.isolation.reads import Reads
from bench.metrics.metric import Answer, Truth
from bench.metrics.rating_errors import settle
from bench.plugins.spec import Spec
from bench.splits.split import Split

Status = Literal["ok", "skipped", "failed"]


@dataclass(frozen=True)
class Inputs:
    """Training ratings and the pairs to predict. The hidden values have no place here."""

    train: Ratings
    users: np.ndarray
    items: np.ndarray
    given: Ratings | None = None  # under --fold-in, the test users' revealed ratings
    validation: "Validation | None" = None  # under --tune
    times: np.ndarray | None = None  # of the pairs

    @classmethod
    def of(cls, split: Split, fold_in: bool = False, validation: "Validation | None" = None) -> "Inputs":
        train, given = replace(split.train, origin=Origin()), None
        if fold_in and split.test_users is not None:
            is_given = split.test_users[train.users]
            train, given = train.subset(~is_given), train.subset(is_given)
        times = None if train.times is None else split.test.times
        if times is None and train.times is not None:  # a test file without times is taken to follow the training file
            times = np.full(len(split.test), train.times.max())
        return cls(train, split.test.users, split.test.items, given, validation, times)

    @cached_property
    def checksum(self) -> str:
        pairs = sha256(
            self.users.tobytes() + self.items.tobytes() + (b"" if self.times is None else self.times.tobytes())
        ).hexdigest()
        given = None if self.given is None else self.given.checksum
        validation = None if self.validation is None else self.validation.checksum()
        return digest(
            self.train.checksum,
            self.train.features_checksum,
            self.train.scale,
            self.train.good,
            pairs,
            given,
            validation,
        )


@dataclass(frozen=True)
class Validation:
    """A problem made of training ratings alone, with its answers."""

    inputs: Inputs
    truth: Truth

    @classmethod
    def of(cls, split: Split, fold_in: bool, top: int) -> "Validation":
        return cls(Inputs.of(split, fold_in), Truth.of(split.train, split.test, top))

    def checksum(self) -> str:
        return digest(self.inputs.checksum, self.truth.top)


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
    output: str = ""  # the end of what it printed
    imported: dict[str, str] = field(default_factory=dict)  # the versions of a plug-in's libraries


def as_scored(answer: Answer, train_mean: float, scale: tuple[float, float]) -> Answer:
    if answer.predictions is None:
        return answer
    return replace(answer, predictions=settle(answer.predictions, train_mean, scale))
