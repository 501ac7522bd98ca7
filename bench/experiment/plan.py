"""An experiment as it was asked for, and as the TOML file that asks for it again. docs/paper.md states the format."""

import os
import tomllib
from dataclasses import asdict, dataclass, field, fields, replace
from datetime import date
from pathlib import Path
from typing import Any

import msgspec

from bench.core.errors import BenchError, one_line, unknown
from bench.core.storage import missing_path
from bench.data.readers.folders import is_present
from bench.experiment.settings import FILE_OPTIONS, ID_OPTIONS, Settings
from bench.plugins.row import Row

FILE_NAME = "experiment.toml"
IN_MEMORY = "IN_MEMORY"  # stands in a file for what has no path
# These hold for a whole run.
_OF_THE_RUN = "timeout memory timing_budget threads jobs cluster fresh verbose out tune seeds".split()


@dataclass(frozen=True)
class DataEntry:
    """A `[[data]]` table."""

    options: dict[str, Any] = field(default_factory=dict)  # over the run's
    label: str = ""
    optional: bool = False  # left out unless its card's files are at hand
    published: dict[str, float] = field(default_factory=dict)  # others' scores on the same split, by the main metric


@dataclass(frozen=True)
class Plan:
    algorithms: list[Any]
    settings: Settings
    entries: list[DataEntry] = field(default_factory=list)
    folder: Path = field(default_factory=Path.cwd)  # that its paths start from
    command: str = ""  # where the settings alone do not give it

    def settings_of(self, entry: DataEntry) -> Settings:
        return replace(self.settings, **entry.options)


def plan_of(algorithms: list[Any], typed: dict[str, Any]) -> Plan:
    """From flags or keywords. One of the algorithms may be an experiment file, which they then add to or override."""
    files = [
        one
        for one in algorithms
        if isinstance(one, str | os.PathLike) and os.fspath(one).endswith(".toml") and "=" not in os.fspath(one)
    ]
    if not files:
        return Plan(algorithms, Settings.of(typed))
    if len(files) > 1:
        raise BenchError("a run takes one experiment file")
    others = [one for one in algorithms if one is not files[0]]
    plan = read_plan(Path(files[0]).expanduser(), {name: absolute(name, value) for name, value in typed.items()})
    command = Settings.of(typed).command([os.fspath(one) for one in algorithms if isinstance(one, str | os.PathLike)])
    return replace(plan, algorithms=[*plan.algorithms, *(absolute("data", one) for one in others)], command=command)


def absolute(name: str, value: Any) -> Any:
    """What was typed starts from the working folder, and not from the file's."""
    if isinstance(value, list | tuple) and name in FILE_OPTIONS:
        return [absolute(name, one) for one in value]
    if not isinstance(value, str | os.PathLike):
        return value
    path = Path(os.fspath(value).partition(".py:")[0])
    is_file_of_ids = name in (*ID_OPTIONS, "names") and os.path.isfile(path)  # noqa: PTH113 - ids may be too long
    is_path = name == "out" or is_file_of_ids or (name in FILE_OPTIONS and is_present(path))
    is_plug_in = name == "data" and ".py:" in os.fspath(value)
    return str(Path(value).expanduser().absolute()) if is_path or is_plug_in else value


def read_plan(path: Path, typed: dict[str, Any] | None = None, is_finished: bool = False) -> Plan:
    """The plan of a run that `is_finished` may have had parts in memory, and its folder may be gone."""
    if not path.is_file():
        raise missing_path("experiment file", path)
    try:
        document = tomllib.loads(path.read_text("utf-8-sig"))
        if repr(IN_MEMORY) in repr(document) and not is_finished:
            raise BenchError(f"that run took objects from Python; put a path in the place of each {IN_MEMORY}")
        return _plan(document, path.absolute().parent, typed or {}, is_finished)
    except (ValueError, msgspec.ValidationError) as error:
        raise BenchError(f"{path}: {one_line(str(error))}") from None


def _plan(document: dict[str, Any], home: Path, typed: dict[str, Any], is_finished: bool) -> Plan:
    document = _spelled_as_keywords(document)
    folder = (home / msgspec.convert(document.pop("folder", "."), str)).resolve()
    if is_finished:
        folder = folder if folder.is_dir() else Path.cwd()
    if not folder.is_dir():
        raise BenchError(f"its paths start from {folder}, which is not there; change `folder`")
    algorithms = list(map(_row, _as_list(document.pop("algorithms", []))))
    entries = []
    if any(isinstance(one, dict) for one in _as_list(document.get("data", []))):
        entries = list(map(_entry, _as_list(document.pop("data"))))
    if "data" in typed:
        entries = []
        document = {name: value for name, value in document.items() if name not in ("test", "pool", "predictions")}
    entries = [replace(entry, options={k: v for k, v in entry.options.items() if k not in typed}) for entry in entries]
    plan = Plan(algorithms, Settings.of(document | typed), entries, folder)
    for entry in entries:
        plan.settings_of(entry)  # a wrong value is refused before any data is read
    return plan


def _spelled_as_keywords(table: dict[str, Any]) -> dict[str, Any]:
    return {"exclude" if name == "except" else name.replace("-", "_"): value for name, value in table.items()}


def _as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _row(stated: Any) -> Row | str:
    if isinstance(stated, str):
        return stated
    table = dict(msgspec.convert(stated, dict[str, Any]))
    known = ["name", *(key.name for key in fields(Row)[1:])]
    if unknowns := table.keys() - set(known):
        raise unknown("key of an algorithm", min(unknowns), known)
    if "name" not in table:
        raise BenchError("each algorithm needs a name")
    if "latex" in table and "label" not in table:
        raise BenchError("an algorithm with a latex label needs a plain label too")
    return msgspec.convert({"algorithm": table.pop("name"), **table}, Row)


def _entry(stated: Any) -> DataEntry:
    table = (
        {"data": stated} if isinstance(stated, str) else _spelled_as_keywords(msgspec.convert(stated, dict[str, Any]))
    )
    own = {key.name: table.pop(key.name) for key in fields(DataEntry)[1:] if key.name in table}
    known = [key.name for key in fields(Settings) if key.name not in _OF_THE_RUN]
    for name in table:
        if name in _OF_THE_RUN:
            raise BenchError(f"{name} holds for the whole run, so it goes at the top of the file")
        if name not in known:
            raise unknown("key of a data set", name, [*known, "label", "optional", "published"])
    if "data" not in table:
        raise BenchError('each [[data]] table needs data = "a name or a path"')
    return msgspec.convert({"options": table, **own}, DataEntry)


def as_toml(plan: Plan, home: Path) -> str:
    """For a file in the folder `home`."""
    import tomli_w

    home = home.resolve()
    folder = (
        os.path.relpath(plan.folder.resolve(), home) if home.is_relative_to(plan.folder.resolve()) else str(plan.folder)
    )
    document = {"folder": Path(folder).as_posix(), **_plain(plan.settings.typed())}
    document["algorithms"] = [_stated(one) for one in plan.algorithms]
    if plan.entries:
        document["data"] = [_plain(entry.options) | _given(entry, "options") for entry in plan.entries]
    return tomli_w.dumps(document)


def _stated(algorithm: Any) -> Any:
    return (
        {"name": algorithm.algorithm} | _given(algorithm, "algorithm")
        if isinstance(algorithm, Row)
        else _plain(algorithm)
    )


def _given(record: Row | DataEntry, without: str) -> dict[str, Any]:
    return {
        name: value
        for name, value in asdict(record).items()
        if name != without and (value or (name, value) == ("space", {}))
    }


def _plain(value: Any) -> Any:
    if isinstance(value, dict):
        return {str(name): _plain(one) for name, one in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_plain, value))
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    return value if isinstance(value, str | int | float | date) else IN_MEMORY
