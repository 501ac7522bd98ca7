"""Simulated runs under every kind of split, of candidates and of main metric, which it finds by itself.

`python -m benchmarks.gauntlet [SIMULATIONS]` prints the table of docs/protocols.md. All of its data is synthetic.
"""

import sys
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import product
from typing import Any, NamedTuple, cast
from zlib import crc32

import pandas as pd
from msgspec import structs

from bench.core.algorithm import Traits, name_of
from bench.core.errors import BenchError
from bench.core.machine import hardware
from bench.experiment.loop import Loop
from bench.experiment.plan import Plan
from bench.experiment.problem import Problem, load_problems
from bench.experiment.progress import Progress
from bench.experiment.settings import Settings
from bench.jobs.fitting import Asking, fit_and_ask
from bench.jobs.inputs import Inputs
from bench.jobs.job import Job, Outcome
from bench.metrics.metric import metrics
from bench.metrics.statistics import LEVEL
from bench.plugins.source import ModuleSource
from bench.plugins.spec import Spec
from bench.report import formats
from bench.results.board import Board, boards_of
from bench.results.record import Manifest, Record, SettingsRecord
from bench.splits.candidates import candidate_kinds
from bench.splits.protocol import split_kind, split_kinds
from benchmarks.gauntlet_rows import TASTELESS, Chance, Oracle, world

_TOP, _GIVEN, _SAMPLED = 5, 8, 20
PLANTED_BLUR = 2.0


class Combination(NamedTuple):
    split: str
    candidates: str

    def __str__(self) -> str:
        return f"{self.split}, {self.candidates}"


def combinations() -> list[Combination]:
    """Without those that a run refuses."""
    kinds = (f"{name}:{_SAMPLED}" if kind.takes_count else name for name, kind in candidate_kinds().items())
    return [one for one in map(Combination._make, product(split_kinds(), kinds)) if _is_allowed(one)]


def _is_allowed(combination: Combination) -> bool:
    try:
        _problem(combination, world(0, False).log, seed=0)
    except BenchError:
        return False
    return True


def differences(combination: Combination, simulations: int) -> pd.DataFrame:
    """For each simulation and metric: whether two equal rows were told apart, and a worse one from a better."""
    found = []
    for seed in _seeds(combination, simulations):
        has_fashions = split_kind(combination.split).is_one_cut
        terms = {"world_seed": seed, "has_fashions": has_fashions}
        rows: dict[str, dict] = {
            "left": {"side": 0},
            "right": {"side": 1},
            "blurred": {"side": 0, "blur": PLANTED_BLUR},
        }
        specs = [_spec(Oracle, label, terms | own) for label, own in rows.items()]
        for board in _boards(combination, world(seed, has_fashions).log, specs, seed):
            planted = board.behind("blurred", "left")
            is_false_alarm = board.plain_tests["left", "right"].p < LEVEL  # as in a run of these two alone
            found.append((seed, board.metric.name, is_false_alarm, planted.p < LEVEL and planted.value > 0))
    return pd.DataFrame(found, columns=["seed", "metric", "false_alarm", "found"])


def tasteless_leads(combination: Combination, simulations: int) -> pd.DataFrame:
    """For each simulation, metric and row that knows no taste: its leads over chance and over the floor."""
    from bench.algorithms.floors import Popularity

    found = []
    specs = [_spec(kind, name_of(kind), {}) for kind in (Chance, Popularity, *TASTELESS)]
    for seed in _seeds(combination, simulations):
        for board in _boards(combination, world(seed, False, has_tastes=False).log, specs, seed):
            for row in map(name_of, TASTELESS):
                leads = [board.behind(floor, row) for floor in ("chance", "popularity")]
                has_won = all(lead.value > 0 and lead.p < LEVEL for lead in leads)
                found.append((seed, board.metric.name, row, *(lead.value for lead in leads), has_won))
    return pd.DataFrame(found, columns=["seed", "metric", "row", "over_chance", "over_floor", "has_won"])


def _seeds(combination: Combination, simulations: int) -> range:
    """Each combination has worlds of its own."""
    first = crc32(str(combination).encode()) // 4
    return range(first, first + simulations)


def _spec(kind: type, label: str, parameters: dict[str, Any]) -> Spec:
    return Spec(label, name_of(kind), ModuleSource(f"{kind.__module__}:{kind.__name__}"), Traits.of(kind), parameters)


def _problem(combination: Combination, log: pd.DataFrame, seed: int) -> Problem:
    given = (_GIVEN,) if "given" in split_kind(combination.split).options else None
    settings = Settings(data=log, given=given, top=(_TOP,), good=3, seed=seed, seeds=1, **combination._asdict())
    return load_problems(Plan([], settings), Progress(quiet=True))[0]


def _boards(combination: Combination, log: pd.DataFrame, specs: list[Spec], seed: int) -> Iterator[Board]:
    """One run's answers, judged by each metric in turn."""
    problem = _problem(combination, log, seed)
    data = problem.record()
    assert data.protocol is not None
    settings = SettingsRecord(_TOP, None, 1, 0, 1, data.metric, 1)
    record = Record(Manifest("", "", data.protocol, settings, [data], {}, hardware()))
    Loop(record, problem, specs, cast(Any, _InThisProcess()), Progress(quiet=True)).run()
    for metric in metrics().values():
        if metric.judges:
            manifest = structs.replace(record.manifest, data=[structs.replace(data, metric=metric.name)])
            yield boards_of(replace(record, manifest=manifest))[0]


class _InThisProcess:
    """Stands in for the queue of jobs, as there are many thousands."""

    def add(self, job: Job, inputs: Inputs, finish: Callable[[Outcome], None]) -> None:
        attempt = fit_and_ask(job.spec.build(job.seed), inputs, Asking(top=job.top), job.seed)
        finish(Outcome(answer=attempt.answer, deterministic=True))

    def wait(self) -> None:
        pass


def main(simulations: int) -> None:
    found = pd.concat({one: differences(one, simulations) for one in combinations()}, names=["split", "candidates"])
    rates = found.groupby(["split", "candidates", "metric"])[["false_alarm", "found"]].mean()
    rows = []
    for split, own in rates.groupby("split"):
        sampled = "users and items" if split_kind(str(split)).samples_items else "users"
        shares = own["false_alarm"].mean(), own["false_alarm"].max(), own["found"].mean()
        rows.append((f"{split}", sampled, *(f"{share:.1%}" for share in shares)))
    columns = ["Split", "It samples", "False alarms", "At worst", "Gap found"]
    print(formats.markdown(pd.DataFrame(rows, columns=columns)))


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 200)
