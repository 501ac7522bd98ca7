"""The best row of a run, as something that can be fitted again."""

import os
from collections import Counter
from collections.abc import Callable
from contextlib import chdir
from dataclasses import dataclass, field, replace
from typing import Any

from bench.core.algorithm import Fact
from bench.core.errors import BenchError, unknown
from bench.data.load import DEFAULT_DATA
from bench.experiment.plan import IN_MEMORY, DataEntry, Plan, absolute
from bench.experiment.settings import Settings
from bench.plugins.catalog import Catalog
from bench.plugins.selection import select, task_of
from bench.plugins.spec import Spec
from bench.results.board import Board
from bench.results.record import JobRecord
from bench.splits.protocol import FIXED, split_kind

_OF_ITS_FILES = ("test", "member", "drop_overlap")
# Settings that were chosen under one value of these may not suit another.
_OF_ITS_CHOICES = "split test_size given last horizon candidates metric top good implicit ordered".split()


@dataclass(frozen=True)
class Winner:
    label: str
    parameters: dict[str, str]  # those that tuning chose
    recorded: dict[str, Fact] = field(repr=False)  # among them, the settings that its fit chose
    board: Board = field(repr=False)
    known_spec: Spec | None = field(repr=False)
    plan: Plan = field(repr=False)

    @classmethod
    def of(
        cls, boards: list[Board], data: str | None, specs: dict[str, Spec], plan: Callable[[], Plan | None]
    ) -> "Winner":
        names = list(dict.fromkeys(board.data.name for board in boards))
        if data is not None and data not in names:
            raise unknown("data set of the run", data, names)
        boards = [board for board in boards if data in (None, board.data.name) and board.ranked]
        if not boards:
            raise BenchError("no algorithm of that run has a score")
        if len({board.ranked[0] for board in boards}) > 1 and data is None and len(names) > 1:
            raise BenchError(f"the run's data sets have different winners; choose one of {', '.join(names)}")
        board, label = boards[-1], boards[-1].ranked[0]
        if not board.has_winner:
            raise BenchError("that run has no winner; its verdict says why")
        if label not in board.timed:
            raise BenchError(f"the winner, {label}, was made outside, so it cannot be fitted here")
        job = _typical_job(board, label)
        # A folder of format 1 has no experiment file, but a built-in's label says all that is needed.
        return cls(
            label,
            job.tuned,
            job.recorded,
            board,
            specs.get(label),
            plan() or Plan([label], Settings(data=IN_MEMORY)),
        )

    def __str__(self) -> str:
        return ", ".join([self.label, *map("=".join, self.parameters.items())])

    @property
    def was_judged_on_lists(self) -> bool:
        return self.board.metric.needs == "lists"

    @property
    def settings(self) -> Settings:
        """Those of its data set."""
        data = self.board.data
        entry = (self.plan.entries or [DataEntry()])[data.entry]
        settings = self.plan.settings_of(entry)
        if settings.pool or len(settings.sources) == 1:
            return settings
        return replace(
            settings, data=settings.sources[data.source], test=settings.tests[data.source] if settings.tests else None
        )

    @property
    def names(self) -> str | None:
        """The run's `--names`, unless those were in memory."""
        names = self.settings.names
        if not isinstance(names, str | os.PathLike) or names == IN_MEMORY:
            return None
        with chdir(self.plan.folder):
            return os.fspath(absolute("names", names))

    @property
    def knows_its_data(self) -> bool:
        source = self.settings.sources[0]
        return not (isinstance(source, str) and source == IN_MEMORY)

    def options_under(self, typed: dict[str, Any], data: Any = None) -> dict[str, Any]:
        """How the run read its data and what it asked, where nothing else is typed. `data` takes its data's place."""
        settings, protocol = self.settings, self.board.protocol
        if data is None and not self.knows_its_data:
            raise BenchError("that run does not say where its data is; name it with --data")
        kept = [*vars(settings.reading), "known_users", "items", "except_items", "good", "data", "test"]
        with chdir(self.plan.folder):
            options = {name: absolute(name, value) for name, value in settings.typed().items() if name in kept}
        options = {"data": DEFAULT_DATA, "candidates": protocol.candidates} | options | self._judging(typed)
        kind = self._kind_of_split()
        if typed.get("split", kind.get("split")) == kind.get("split"):
            options |= kind
        if data is not None:
            options = {name: value for name, value in options.items() if name not in _OF_ITS_FILES}
            options |= {"data": data, "implicit": self.board.data.implicit or settings.implicit}
        options |= typed
        if lost := [name for name, value in options.items() if isinstance(value, str) and value == IN_MEMORY]:
            raise BenchError(f"that run took its {lost[0]} from memory; give them again")
        return options

    def _judging(self, typed: dict[str, Any]) -> dict[str, Any]:
        data = self.board.data
        if not data.cuts:
            return {"candidates": None, "metric": None if "top" in typed else data.metric}
        return {"metric": data.metric, "top": data.top}

    def _kind_of_split(self) -> dict[str, Any]:
        """Where the cut lay is no part of the question."""
        protocol = self.board.protocol
        kind = protocol.like if protocol.kind == FIXED else protocol.kind
        if not kind:
            return {}
        values = {"given": self.board.given, "last": protocol.last, "horizon": self.settings.horizon}
        values["test_size"] = self.settings.test_size
        return {"split": kind} | {name: value for name, value in values.items() if name in split_kind(kind).options}

    def spec_under(self, typed: dict[str, Any]) -> Spec:
        """With the settings that it chose, unless these options ask another question than its run."""
        spec, asked = self.spec(), self._options()
        old, new = (
            Settings.of({name: one.get(name) for name in typed.keys() & _OF_ITS_CHOICES}) for one in (asked, typed)
        )
        return spec.with_choices(self.recorded) if old == new else spec

    def _options(self) -> dict[str, Any]:
        own = {"implicit": self.board.data.implicit, "ordered": self.settings.ordered, "good": self.settings.good}
        return own | {"candidates": self.board.protocol.candidates} | self._judging({}) | self._kind_of_split()

    def spec(self) -> Spec:
        """With its tuned parameters."""
        spec = self.known_spec or self._found_again()
        parameters = spec.declared_parameters() if self.parameters else {}
        return spec.with_parameters({name: parameters[name].parse(text) for name, text in self.parameters.items()})

    def _found_again(self) -> Spec:
        data = self.board.data
        wanted = [algorithm for algorithm in self.plan.algorithms if algorithm != IN_MEMORY]
        with chdir(self.plan.folder):
            specs = select(
                Catalog(), wanted, self.settings.all, task=task_of(data.implicit, bool(data.cuts)), may_be_empty=True
            )
        spec = next((spec for spec in specs if spec.label == self.label), None)
        if spec is None:
            raise BenchError(f"the code of the winner, {self.label}, is not to be found; name it in place of --from")
        code = self.board.record.manifest.code.get(self.label)
        if code and code.checksums != spec.source.checksums():
            raise BenchError(
                f"the code of {self.label} has changed since it won; run again, or name it in place of --from"
            )
        return spec


def _typical_job(board: Board, label: str) -> JobRecord:
    """One with the settings that were chosen most often. Of a backtest's windows, only the latest has a say."""
    jobs = board.jobs[label]
    if board.split_records[-1].window:
        jobs = [job for job in jobs if job.split == board.splits[-1]]

    def settings(job: JobRecord) -> tuple:
        return (*job.tuned.items(), *(fact for fact in job.recorded.items() if fact[0] in job.parameters))

    counts = Counter(map(settings, jobs))
    return max(jobs, key=lambda job: counts[settings(job)])
