"""What goes into a job's process and what comes out. All of it is plain data."""

from dataclasses import dataclass, field, replace
from hashlib import sha256
from typing import Any

import numpy as np

from bench.core.ratings import Origin, Ratings
from bench.core.storage import digest
from bench.plugins.source import Source
from bench.splits.protocol import Split


@dataclass(frozen=True)
class Inputs:
    """Training ratings and the pairs to predict. The hidden values have no place here."""

    train: Ratings
    users: np.ndarray
    items: np.ndarray
    given: Ratings | None = None  # under --fold-in, the test users' revealed ratings
    validation: "tuple[Inputs, np.ndarray] | None" = None  # under --tune, a slice of `train` and its values

    @classmethod
    def of(cls, split: Split, fold_in: bool = False, validation: Split | None = None) -> "Inputs":
        train, given = replace(split.train, origin=Origin()), None
        if fold_in and split.test_users is not None:
            new = split.test_users[train.users]
            train, given = train.subset(~new), train.subset(new)
        inner = None if validation is None else (cls.of(validation, fold_in), validation.test.values)
        return cls(train, split.test.users, split.test.items, given, inner)

    def checksum(self) -> str:
        pairs = sha256(self.users.tobytes() + self.items.tobytes()).hexdigest()
        given = None if self.given is None else self.given.checksum
        return digest(
            self.train.checksum, self.train.scale, pairs, given, self.validation and self.validation[0].checksum()
        )


@dataclass(frozen=True)
class Job:
    source: Source
    name: str
    parameters: dict[str, Any]
    seed: int
    top: int = 0
    tune: int = 0
    timing_budget: float = 0.0


@dataclass(frozen=True)
class Limits:
    timeout: float
    memory: float | None = None  # by default, most of what is free when the job starts
    threads: int | None = None  # by default, every core


@dataclass
class Outcome:
    status: str = "ok"
    note: str = ""
    predictions: np.ndarray | None = None
    top_items: np.ndarray | None = None  # scored users x top, with -1 where a user has no item left
    parameters: dict[str, str] = field(default_factory=dict)
    tuned: dict[str, str] = field(default_factory=dict)
    recorded: dict[str, Any] = field(default_factory=dict)
    seconds: dict[str, list[float]] = field(default_factory=dict)  # each stage's timings, one for each run
    peak_mb: float | None = None
    wall_s: float = 0.0
    threads: int | None = None
    shared_cores: bool = False
    host: str = ""
    hardware: dict[str, Any] = field(default_factory=dict)
    depends: dict[str, str] = field(default_factory=dict)  # checksums of the uninstalled modules that it used
    reused: bool = False

    def facts(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name not in ("predictions", "top_items")}
