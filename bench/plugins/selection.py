"""From what the user typed (`sgd-mf:rank=8/16`, `my.py`, a class) to the rows of a run."""

import dataclasses
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import product
from pathlib import Path
from typing import Any

from bench.core.algorithm import Algorithm
from bench.core.errors import BenchError, unknown
from bench.core.parameters import as_typed
from bench.core.storage import missing_path
from bench.plugins.catalog import Catalog, Entry
from bench.plugins.source import Source, adapters


@dataclass(frozen=True)
class Choice:
    """One row: an algorithm with the parameters that were set."""

    label: str
    entry: Entry
    parameters: dict[str, Any] = field(default_factory=dict)
    swept: tuple[str, ...] = ()  # the parameters that were typed as a grid


def select(
    catalog: Catalog, wanted: Sequence[Any], everything: bool, exclude: Iterable[str], ranking: bool
) -> list[Choice]:
    pool = catalog.entries.values() if everything else catalog.built_in if ranking else []
    automatic = [e for e in pool if (ranking if e.role == "ranking floor" else everything)]
    choices: dict[str, Choice] = {entry.name: Choice(entry.name, entry) for entry in automatic}
    for choice in (choice for spec in wanted for choice in resolve(catalog, spec)):
        label, copies = choice.label, 1
        while label in choices and choices[label].entry.source != choice.entry.source:
            label, copies = f"{choice.label} #{copies + 1}", copies + 1
        choices[label] = replace(choice, label=label)
    for name in exclude:
        matches = [label for label, choice in choices.items() if name in (label, choice.entry.name)]
        if not matches and catalog.find(name) is None:
            raise unknown("algorithm in --except", name, [*choices, *catalog.entries])
        choices = {label: choice for label, choice in choices.items() if label not in matches}
    if not choices:
        raise BenchError("no algorithm is left to run")
    return list(choices.values())


def resolve(catalog: Catalog, spec: Any) -> Iterator[Choice]:
    if not isinstance(spec, str | os.PathLike):
        yield _from_object(catalog, spec)
        return
    # A colon starts the parameters, unless it follows a Windows drive letter.
    name, *rest = re.split(r"(?<!^[A-Za-z]):|:(?![\\/])", os.fspath(spec), maxsplit=1)
    for entry in _entries(catalog, name):
        if entry.error or not rest:
            yield _checked(Choice(entry.name, entry))
            continue
        grid = _grid(entry, rest[0])
        swept = tuple(key for key, texts in grid.items() if len(texts) > 1)
        for texts in product(*grid.values()):
            typed = dict(zip(grid, texts, strict=True))
            try:
                values = {key: entry.parameters[key].parse(text) for key, text in typed.items()}
            except BenchError as error:
                raise BenchError(f"{entry.name}: {error}") from None
            yield _checked(Choice(_label(entry.name, typed), entry, values, swept))


def _label(name: str, typed: dict[str, str]) -> str:
    return f"{name}:{','.join(f'{key}={text}' for key, text in typed.items())}" if typed else name


def _checked(choice: Choice) -> Choice:
    for name, parameter in choice.entry.parameters.items():
        if parameter.default is None and name not in choice.parameters:
            raise BenchError(f"{choice.entry.name} has no default for {name}; write {choice.entry.name}:{name}=VALUE")
    return choice


def _entries(catalog: Catalog, name: str) -> list[Entry]:
    if name.endswith(".py"):
        path = Path(name).expanduser()
        if not path.is_file():
            raise missing_path("plug-in file", path)
        if entries := catalog.inspect([Source.of_file(path)]):
            return entries
        raise BenchError(f"{name} defines no subclass of bench.Algorithm")
    if "." in name and name.partition(".")[0] in adapters():
        entries = catalog.inspect([Source("adapter", name)])
        if entries[0].error:
            raise BenchError(entries[0].error)
        return entries
    if entry := catalog.find(name):
        return [entry]
    broken = [f"; {entry.name}: {entry.error}" for entry in catalog.entries.values() if entry.error]
    others = [f"{library}.{name.rpartition('.')[2]}" for library in adapters() if "." in name or not name.islower()]
    raise BenchError(str(unknown("algorithm", name, [*catalog.entries, *others])) + "".join(broken))


def _grid(entry: Entry, text: str) -> dict[str, list[str]]:
    grid = {}
    for setting in re.split(r",(?![^(\[]*[)\]])", text):  # a comma in brackets belongs to the value
        key, equals, values = (part.strip() for part in setting.partition("="))
        if not (equals and values):
            raise BenchError(
                f"{entry.name}: write parameters as name=value, with / between a grid's values, not {setting!r}"
            )
        if key not in entry.parameters and key.replace("-", "_") not in entry.parameters:
            raise unknown(f"parameter of {entry.name}", key, entry.parameters)
        if key.replace("-", "_") in grid:
            raise BenchError(f"{entry.name}: {key} is set twice; for a grid write {key}=a/b")
        grid[key.replace("-", "_")] = [value.strip() for value in values.split("/")]
    return grid


def _from_object(catalog: Catalog, algorithm: Any) -> Choice:
    is_class = isinstance(algorithm, type)
    if not issubclass(algorithm if is_class else type(algorithm), Algorithm):
        shown = algorithm.__name__ if is_class else f"a {type(algorithm).__name__}"
        raise BenchError(f"{shown} is not an Algorithm, a name or a path; ratings go in data=")
    (entry,) = catalog.inspect([Source.of_object(algorithm)])
    if is_class or not dataclasses.is_dataclass(algorithm):
        return _checked(Choice(entry.name, entry))
    values = {name: getattr(algorithm, name) for name in entry.parameters}
    changed = {name: as_typed(v) for name, v in values.items() if as_typed(v) != entry.parameters[name].default}
    plain = {name: values[name] for name in changed if isinstance(values[name], int | float | str | None)}
    return Choice(_label(entry.name, changed), entry, plain)
