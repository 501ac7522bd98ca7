"""From what the user typed (`sgd-mf:rank=8/16`, `my.py`, a class) to specs."""

import dataclasses
import os
import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import product
from pathlib import Path
from typing import Any, Literal

from bench.core.algorithm import Algorithm
from bench.core.errors import BenchError, unknown
from bench.core.parameters import as_typed
from bench.core.storage import missing_path
from bench.plugins.blend import blend_of
from bench.plugins.catalog import Catalog, Entry, source_of_file
from bench.plugins.source import AdapterSource, ObjectSource, class_of
from bench.plugins.spec import Spec

Task = Literal["ratings", "lists", "interactions"]  # "lists" are made from ratings
# A colon starts the parameters, unless it follows a Windows drive letter.
_PARAMETERS_START = re.compile(r"(?<!^[A-Za-z]):|:(?![\\/])")
# A comma in brackets belongs to the value.
_BETWEEN_PARAMETERS = re.compile(r",(?![^(\[]*[)\]])")


def build(algorithm: Any, seed: int = 0) -> Algorithm:
    """A fresh, seeded model of one name, path, class or instance, as a run would make it. Its code runs here."""
    specs = resolve(Catalog(), algorithm)
    if len(specs) > 1:
        raise BenchError(f"{algorithm} is {len(specs)} algorithms, and build makes one")
    if specs[0].error:
        raise BenchError(f"{specs[0].label}: {specs[0].error}")
    return specs[0].build(seed)


def select(
    catalog: Catalog,
    wanted: Sequence[Any],
    everything: bool = False,
    exclude: Iterable[str] = (),
    task: Task = "ratings",
) -> list[Spec]:
    """The rows of a run."""
    rows = {entry.name: entry.spec() for entry in _unasked(catalog, everything, task)}
    for algorithm in wanted:
        for spec in resolve(catalog, algorithm, task):
            label = _free_label(spec, rows)
            rows[label] = replace(spec, label=label)
    for name in exclude:
        kept = {label: spec for label, spec in rows.items() if name not in (label, spec.name)}
        if len(kept) == len(rows) and catalog.find(name) is None:
            raise unknown("algorithm in --except", name, [*rows, *catalog.entries])
        rows = kept
    if not rows:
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


def _free_label(spec: Spec, rows: dict[str, Spec]) -> str:
    """The spec's own label, unless other code has it."""
    label, copies = spec.label, 1
    while label in rows and rows[label].source != spec.source:
        copies += 1
        label = f"{spec.label} #{copies}"
    return label


def resolve(catalog: Catalog, algorithm: Any, task: Task = "ratings") -> list[Spec]:
    """A file may hold several algorithms, and a grid makes several of each."""
    if isinstance(algorithm, Spec):
        return [algorithm]
    if not isinstance(algorithm, str | os.PathLike):
        return [_from_object(catalog, algorithm)]
    members = [_resolve_one(catalog, text) for text in _members(catalog, os.fspath(algorithm))]
    return (
        members[0]
        if len(members) == 1
        else [blend_of(list(chosen), for_lists=task != "ratings") for chosen in product(*members)]
    )


def _members(catalog: Catalog, text: str) -> list[str]:
    """The parts of a blend. A plus may also belong to a name, a path or a value, as in `step=1e+3`."""
    pieces = text.split("+")
    if len(pieces) == 1:
        return pieces
    members: list[str] = []
    while pieces:
        known = (n for n in range(len(pieces), 0, -1) if _is_known(catalog, "+".join(pieces[:n]), whole=n > 1))
        length = next(known, 0)
        if not length and members and _PARAMETERS_START.search(members[-1]):
            members[-1] += "+" + pieces.pop(0)
            continue
        members.append("+".join(pieces[: length or 1]).strip())
        del pieces[: length or 1]
    if not all(members):
        raise BenchError(f"a blend has an algorithm on each side of every +, as in als+baseline, not {text!r}")
    return members


def _is_known(catalog: Catalog, text: str, whole: bool) -> bool:
    """Whether it starts with an algorithm's name or file. With `whole`, each plus has to lie within that."""
    name, *typed = _PARAMETERS_START.split(text.strip(), maxsplit=1)
    if whole and "+" in "".join(typed):
        return False
    if name.endswith(".py"):
        return Path(name).expanduser().is_file()
    return catalog.find(name) is not None or (not whole and name.partition(".")[0] in catalog.adapters)


def _resolve_one(catalog: Catalog, text: str) -> list[Spec]:
    name, *typed = _PARAMETERS_START.split(text, maxsplit=1)
    specs = []
    for entry in _entries(catalog, name):
        grid = _grid(entry, typed[0]) if typed and not entry.error else {}
        swept = tuple(parameter for parameter, texts in grid.items() if len(texts) > 1)
        for texts in product(*grid.values()):
            specs.append(replace(_from_texts(entry, dict(zip(grid, texts, strict=True))), swept=swept))
    return specs


def _entries(catalog: Catalog, name: str) -> list[Entry]:
    if name.endswith(".py"):
        return _entries_in_file(catalog, name)
    library, dot, _ = name.partition(".")
    if dot and library in catalog.adapters:
        (entry,) = catalog.inspect(AdapterSource(name, catalog.adapters[library]))
        if entry.error:
            raise BenchError(entry.error)
        return [entry]
    if found := catalog.find(name):
        return [found]
    names = list(catalog.entries)
    if dot or not name.islower():
        names += [f"{library}.{name.rpartition('.')[2]}" for library in catalog.adapters]
    broken = [f"; {entry.name}: {entry.error}" for entry in catalog.entries.values() if entry.error]
    raise BenchError(str(unknown("algorithm", name, names)) + "".join(broken))


def _entries_in_file(catalog: Catalog, name: str) -> list[Entry]:
    path = Path(name).expanduser()
    if not path.is_file():
        raise missing_path("plug-in file", path)
    entries = catalog.inspect(source_of_file(path))
    if not entries:
        raise BenchError(f"{name} defines no subclass of bench.Algorithm")
    return entries


def _grid(entry: Entry, text: str) -> dict[str, list[str]]:
    grid = {}
    for setting in _BETWEEN_PARAMETERS.split(text):
        typed_name, equals, values = (part.strip() for part in setting.partition("="))
        name = typed_name.replace("-", "_")
        if not (equals and values):
            raise BenchError(
                f"{entry.name}: write parameters as name=value, with / between a grid's values, not {setting!r}"
            )
        if name not in entry.parameters:
            raise unknown(f"parameter of {entry.name}", typed_name, entry.parameters)
        if name in grid:
            raise BenchError(f"{entry.name}: {typed_name} is set twice; for a grid write {typed_name}=a/b")
        grid[name] = [value.strip() for value in values.split("/")]
    return grid


def _from_texts(entry: Entry, texts: dict[str, str]) -> Spec:
    for name, parameter in entry.parameters.items():
        if parameter.default is None and name not in texts and not entry.error:
            raise BenchError(f"{entry.name} has no default for {name}; write {entry.name}:{name}=VALUE")
    try:
        values = {name: entry.parameters[name].parse(text) for name, text in texts.items()}
    except BenchError as error:
        raise BenchError(f"{entry.name}: {error}") from None
    return replace(entry.spec(), label=_label(entry.name, texts), parameters=values)


def _from_object(catalog: Catalog, algorithm: Any) -> Spec:
    is_class = isinstance(algorithm, type)
    if not issubclass(class_of(algorithm), Algorithm):
        shown = algorithm.__name__ if is_class else f"a {type(algorithm).__name__}"
        raise BenchError(f"{shown} is not an Algorithm, a name or a path; ratings go in data=")
    (entry,) = catalog.inspect(ObjectSource.of(algorithm))
    if is_class or not dataclasses.is_dataclass(algorithm):
        return _from_texts(entry, {})
    values = {name: getattr(algorithm, name) for name in entry.parameters}
    texts = {name: as_typed(value) for name, value in values.items()}
    changed = {name: text for name, text in texts.items() if text != entry.parameters[name].default}
    # The instance carries its values. Naming them here keeps the tuner off them.
    plain = {name: values[name] for name in changed if isinstance(values[name], int | float | str | None)}
    return replace(entry.spec(), label=_label(entry.name, changed), parameters=plain)


def _label(name: str, texts: dict[str, str]) -> str:
    settings = ",".join(f"{parameter}={text}" for parameter, text in texts.items())
    return f"{name}:{settings}" if settings else name
