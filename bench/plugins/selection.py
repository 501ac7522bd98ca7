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
from bench.core.parameters import Parameter, Range, as_typed
from bench.core.storage import missing_path
from bench.plugins.blend import blend_of
from bench.plugins.catalog import Catalog, Entry, source_of_file
from bench.plugins.foreign import adapters, library_of
from bench.plugins.row import Row
from bench.plugins.source import AdapterSource, ObjectSource, class_of
from bench.plugins.spec import Spec

Task = Literal["ratings", "lists", "interactions"]  # "lists" are made from ratings
# A colon starts the parameters, unless it follows a Windows drive letter.
_PARAMETERS_START = re.compile(r"(?<!^[A-Za-z]):|:(?![\\/])")
# A comma in brackets belongs to the value.
_BETWEEN_PARAMETERS = re.compile(r",(?![^(\[]*[)\]])")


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


def _free_label(spec: Spec, rows: dict[str, Spec]) -> str:
    """The spec's own label, unless another algorithm has it."""
    label, copies = spec.label, 1
    while label in rows and _identity(rows[label]) != _identity(spec):
        copies += 1
        label = f"{spec.label} #{copies}"
    return label


def _identity(spec: Spec) -> tuple:
    return spec.source, spec.name, repr(spec.parameters)


def resolve(catalog: Catalog, algorithm: Any, task: Task = "ratings") -> list[Spec]:
    """A file may hold several algorithms, and a grid makes several of each."""
    if isinstance(algorithm, Spec):
        return [algorithm]
    if isinstance(algorithm, Row):
        return _from_row(catalog, algorithm, task)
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
    return catalog.find(name) is not None or (not whole and name.partition(".")[0] in adapters())


def _from_row(catalog: Catalog, row: Row, task: Task) -> list[Spec]:
    grid = {
        name: list(map(_as_text, value if isinstance(value, list) else [value]))
        for name, value in row.parameters.items()
    }
    is_blend = len(_members(catalog, row.algorithm)) > 1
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
    return [replace(spec, label=_label(row.label, texts)) for spec, texts in zip(specs, swept, strict=True)]


def _as_text(value: Any) -> str:
    return value if isinstance(value, str) else as_typed(value) if isinstance(value, bool) else repr(value)


def _as_dimension(name: str, declared: Any) -> Any:
    try:
        return Range(**declared) if isinstance(declared, dict) else declared
    except TypeError:
        raise BenchError(f"the space of {name} takes a list, or low, high and perhaps log") from None


def _resolve_one(catalog: Catalog, text: str, more: dict[str, list[str]] | None = None) -> list[Spec]:
    name, *typed = _PARAMETERS_START.split(text, maxsplit=1)
    specs = []
    for entry in _entries(catalog, name):
        grid = _grid(entry, typed[0]) if typed and not entry.error else {}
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
        grid[name] = _grid_values(values, entry.parameters[name])
    return grid


def _grid_values(text: str, parameter: Parameter) -> list[str]:
    """A slash parts the values of a grid, except in quotes or in a path."""
    if re.fullmatch(r"""(["']).*\1""", text):
        quoted = [value for _, value in re.findall(r"""(["'])(.*?)\1""", text)]
        return list(map(repr, quoted)) if parameter.allowed.is_anything else quoted
    values = [value.strip() for value in text.split("/")]
    takes_text = parameter.allowed.is_anything or str in parameter.allowed.types
    ends_in_a_file = [bool(re.search(r"\.[A-Za-z]\w*$", value)) for value in values] == [False] * (len(values) - 1) + [
        True
    ]
    looks_like_a_path = ends_in_a_file or values[0] in ("", ".", "..", "~") or os.path.exists(text)  # noqa: PTH110
    return [text] if Path in parameter.allowed.types or (takes_text and looks_like_a_path) else values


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
    return replace(entry.spec(), label=_label(entry.name, changed), parameters=plain)


def _label(name: str, texts: dict[str, str]) -> str:
    settings = ",".join(f"{parameter}={text}" for parameter, text in texts.items())
    return f"{name}:{settings}" if settings else name
