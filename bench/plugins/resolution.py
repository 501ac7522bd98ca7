"""From one thing that the user gave (`sgd-mf:rank=8/16`, `my.py`, a class) to its specs."""

import dataclasses
import os
from dataclasses import replace
from itertools import product
from pathlib import Path
from typing import Any, Literal

from bench.core.algorithm import Algorithm
from bench.core.errors import BenchError, unknown
from bench.core.parameters import Range, as_typed
from bench.core.storage import missing_path
from bench.plugins.blend import blend_of
from bench.plugins.catalog import Catalog, Entry, source_of_file
from bench.plugins.foreign import adapters, library_of
from bench.plugins.row import Row
from bench.plugins.source import AdapterSource, ObjectSource, class_of
from bench.plugins.spec import Spec
from bench.plugins.typed import PARAMETERS_START, blend_members, label_with, typed_grid

Task = Literal["ratings", "lists", "interactions"]  # "lists" are made from ratings


def resolve(catalog: Catalog, algorithm: Any, task: Task = "ratings") -> list[Spec]:
    """A file may hold several algorithms, and a grid makes several of each."""
    if isinstance(algorithm, Spec):
        return [algorithm]
    if isinstance(algorithm, Row):
        return _from_row(catalog, algorithm, task)
    if not isinstance(algorithm, str | os.PathLike):
        return [_from_object(catalog, algorithm)]
    members = [_resolve_one(catalog, text) for text in blend_members(catalog, os.fspath(algorithm))]
    return (
        members[0]
        if len(members) == 1
        else [blend_of(list(chosen), for_lists=task != "ratings") for chosen in product(*members)]
    )


def _from_row(catalog: Catalog, row: Row, task: Task) -> list[Spec]:
    grid = {
        name: list(map(_as_text, value if isinstance(value, list) else [value]))
        for name, value in row.parameters.items()
    }
    is_blend = len(blend_members(catalog, row.algorithm)) > 1
    if is_blend and (grid or row.space):
        raise BenchError(f"{row.algorithm}: a blend's parameters go with its members, as in als:rank=8+baseline")
    specs = resolve(catalog, row.algorithm, task) if is_blend else _resolve_one(catalog, row.algorithm, grid)
    if row.space is not None:
        space = {name: _as_dimension(name, declared) for name, declared in row.space.items()}
        specs = [replace(spec, space=space) for spec in specs]
    if not row.label:
        return specs
    if len({spec.name for spec in specs}) > 1:
        raise BenchError(f"{row.algorithm} holds several algorithms, so one label cannot name it")
    if is_blend and len(specs) > 1:
        return [replace(spec, label=f"{row.label} #{number}") for number, spec in enumerate(specs, 1)]
    swept = ({name: as_typed(spec.parameters[name]) for name in spec.swept} for spec in specs)
    return [replace(spec, label=label_with(row.label, texts)) for spec, texts in zip(specs, swept, strict=True)]


def _as_text(value: Any) -> str:
    return value if isinstance(value, str) else as_typed(value) if isinstance(value, bool) else repr(value)


def _as_dimension(name: str, declared: Any) -> Any:
    try:
        return Range(**declared) if isinstance(declared, dict) else declared
    except TypeError:
        raise BenchError(f"the space of {name} takes a list, or low, high and perhaps log") from None


def _resolve_one(catalog: Catalog, text: str, more: dict[str, list[str]] | None = None) -> list[Spec]:
    name, *typed = PARAMETERS_START.split(text, maxsplit=1)
    specs = []
    for entry in _entries(catalog, name):
        grid = typed_grid(entry, typed[0]) if typed and not entry.error else {}
        for parameter, texts_of_one in ({} if entry.error else more or {}).items():
            if parameter not in entry.parameters:
                raise unknown(f"parameter of {entry.name}", parameter, entry.parameters)
            if not texts_of_one:
                raise BenchError(f"{entry.name}: the grid of {parameter} is empty")
            grid[parameter] = texts_of_one
        swept = tuple(parameter for parameter, texts in grid.items() if len(texts) > 1)
        for texts in product(*grid.values()):
            specs.append(replace(_from_texts(entry, dict(zip(grid, texts, strict=True))), swept=swept))
    return specs


def _entries(catalog: Catalog, name: str) -> list[Entry]:
    if name.endswith(".py"):
        return _entries_in_file(catalog, name)
    library, dot, _ = name.partition(".")
    if dot and library in adapters():
        (entry,) = catalog.inspect(AdapterSource(name, adapters()[library]))
        if entry.error:
            raise BenchError(entry.error)
        return [entry]
    if found := catalog.find(name):
        if rival := catalog.rival_for(name):
            owner = "a built-in" if found.source.is_built_in else found.source.location
            raise BenchError(f"{name} names both {owner} and the class in {rival.source.location}; rename that class")
        return [found]
    names = list(catalog.entries)
    if dot or not name.islower():
        libraries = adapters() if dot else ["surprise"]
        names += [f"{library}.{name.rpartition('.')[2]}" for library in libraries]
    broken = [f"; {entry.name}: {entry.error}" for entry in catalog.entries.values() if entry.error]
    raise BenchError(str(unknown("algorithm", name, names)) + "".join(broken))


def _entries_in_file(catalog: Catalog, name: str) -> list[Entry]:
    path = Path(name).expanduser()
    if not path.is_file():
        raise missing_path("plug-in file", path)
    entries = catalog.inspect(source_of_file(path))
    if not entries:
        raise BenchError(f"{name} defines no subclass of bench.Algorithm or of Surprise's AlgoBase")
    return entries


def _from_texts(entry: Entry, texts: dict[str, str]) -> Spec:
    for name, parameter in entry.parameters.items():
        if parameter.default is None and name not in texts and not entry.error:
            raise BenchError(f"{entry.name} has no default for {name}; write {entry.name}:{name}=VALUE")
    try:
        values = {name: entry.parameters[name].parse(text) for name, text in texts.items()}
    except BenchError as error:
        raise BenchError(f"{entry.name}: {error}") from None
    return replace(entry.spec(values), label=label_with(entry.name, texts))


def _from_object(catalog: Catalog, algorithm: Any) -> Spec:
    is_class = isinstance(algorithm, type)
    if not (issubclass(class_of(algorithm), Algorithm) or library_of(class_of(algorithm))):
        shown = algorithm.__name__ if is_class else f"a {type(algorithm).__name__}"
        raise BenchError(f"{shown} is not an Algorithm, a name or a path; ratings go in data=")
    (entry,) = catalog.inspect(ObjectSource.of(algorithm))
    if is_class or not isinstance(algorithm, Algorithm) or not dataclasses.is_dataclass(algorithm):
        return _from_texts(entry, {})
    values = {name: getattr(algorithm, name) for name in entry.parameters}
    texts = {name: as_typed(value) for name, value in values.items()}
    changed = {name: text for name, text in texts.items() if text != entry.parameters[name].default}
    # The instance carries its values. Naming them here keeps the tuner off them.
    plain = {name: values[name] for name in changed if isinstance(values[name], int | float | str | None)}
    return replace(entry.spec(plain), label=label_with(entry.name, changed))
