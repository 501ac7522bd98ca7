"""Which rows a run has."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

from bench.core.algorithm import Algorithm
from bench.core.errors import BenchError, unknown
from bench.core.question import Question
from bench.plugins.catalog import Catalog, Entry
from bench.plugins.resolution import Task, resolve
from bench.plugins.spec import Spec


def task_of(implicit: bool, makes_lists: bool) -> Task:
    if implicit:
        return "interactions"
    return "lists" if makes_lists else "ratings"


def build(algorithm: Any, seed: int = 0) -> Algorithm:
    """A fresh, seeded model of one name, path, class or instance, as a run would make it. Its code runs here."""
    return one_spec(Catalog(), algorithm).build(seed)


def one_spec(catalog: Catalog, algorithm: Any, task: Task = "ratings") -> Spec:
    specs = resolve(catalog, algorithm, task)
    if len(specs) > 1:
        raise BenchError(f"{algorithm} is {len(specs)} algorithms, and only one can be made")
    if specs[0].error:
        raise BenchError(f"{specs[0].label}: {specs[0].error}")
    return specs[0]


def select(
    catalog: Catalog,
    wanted: Sequence[Any],
    everything: bool = False,
    exclude: Iterable[str] = (),
    task: Task = "ratings",
    may_be_empty: bool = False,
    question: Question | None = None,
) -> list[Spec]:
    """The rows of a run. Without its `question`, those of any run with this task."""
    rows = {entry.name: entry.spec() for entry in _unasked(catalog, everything, task) if _suits(entry, question)}
    for algorithm in wanted:
        for spec in resolve(catalog, algorithm, task):
            label = _free_label(spec, rows)
            rows[label] = replace(spec, label=label)
    for name in exclude:
        kept = {label: spec for label, spec in rows.items() if name not in (label, spec.name)}
        if len(kept) == len(rows) and catalog.find(name) is None:
            raise unknown("algorithm in --except", name, [*rows, *catalog.entries])
        rows = kept
    if not rows and not may_be_empty:
        raise BenchError("no algorithm is left to run")
    return list(rows.values())


def _unasked(catalog: Catalog, everything: bool, task: Task) -> list[Entry]:
    """The algorithms that join without being named."""
    if not everything:
        floors = [entry for entry in catalog.built_in.values() if entry.traits.role == "ranking floor"]
        return [] if task == "ratings" else floors
    entries = list(catalog.entries.values())
    if task == "ratings":
        return [entry for entry in entries if entry.traits.predicts and entry.traits.role != "ranking floor"]
    return [entry for entry in entries if task == "lists" or entry.traits.ranker or entry.error]


def _suits(entry: Entry, question: Question | None) -> bool:
    if question is None:
        return True
    if entry.traits.needs_repeats and not question.has_repeats:
        return False
    return question.is_about_the_future or not entry.traits.needs_order


def _free_label(spec: Spec, rows: dict[str, Spec]) -> str:
    """The spec's own label, unless another algorithm has it."""
    label, copies = spec.label, 1
    while label in rows and _identity(rows[label]) != _identity(spec):
        copies += 1
        label = f"{spec.label} #{copies}"
    return label


def _identity(spec: Spec) -> tuple:
    return spec.source, spec.name, repr(spec.parameters)
