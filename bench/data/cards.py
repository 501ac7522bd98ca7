"""Cards: TOML files that name a data set and say how to get and read it."""

import tomllib
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from bench.core.errors import BenchError, unknown
from bench.core.storage import shipped
from bench.data.options import ReadOptions

_TYPES: dict[str, Any] = {
    **dict.fromkeys(("description", "file", "sha256", "credit", "terms", "layout", "dates", "member"), str),
    **dict.fromkeys(("urls", "parts"), list),
    **dict.fromkeys(("scale", "columns"), str | list),
    "missing": str | list | int | float,
    "synthetic": dict,
}
_GENERATOR_KEYS = {"users", "items", "ratings", "seed"}


@dataclass(frozen=True)
class Card:
    path: Path
    options: ReadOptions
    description: str = ""
    file: str = ""
    urls: list[str] = field(default_factory=list)
    sha256: str = ""
    parts: list[str] = field(default_factory=list)
    synthetic: dict[str, int] = field(default_factory=dict)
    credit: str = ""
    terms: str = ""

    @property
    def name(self) -> str:
        return self.path.stem


def card_paths() -> dict[str, Path]:
    """The built-in cards and those in ./datasets, by name. A built-in name always means the built-in data."""
    built_in, own = (sorted(folder.glob("*.toml")) for folder in (shipped("datasets"), Path("datasets")))
    return {path.stem: path for path in (*built_in, *own, *built_in)}


def read_card(path: Path) -> Card:
    try:
        entries = tomllib.loads(path.read_text("utf-8-sig"))
        _check(entries)
        reading = {name: entries.pop(name) for name in vars(ReadOptions()) if name in entries}
        return Card(path, ReadOptions.parse(**reading), **entries)
    except ValueError as error:
        raise BenchError(f"{path}: {error}") from None


def _check(entries: dict[str, Any]) -> None:
    for name, value in entries.items():
        if name not in _TYPES:
            raise unknown("key", name, _TYPES)
        if not isinstance(value, _TYPES[name]) or (_TYPES[name] is list and {*map(type, value)} != {str}):
            raise BenchError(f"{name} cannot be {value!r}")
    if sum(bool(entries.get(name)) for name in ("file", "parts", "synthetic")) != 1:
        raise BenchError("a card needs exactly one of file, parts and synthetic")
    if entries.get("urls") and not entries.get("sha256"):
        raise BenchError("a card with urls needs the file's sha256")
    generator = entries.get("synthetic")
    if generator and (set(generator) != _GENERATOR_KEYS or {*map(type, generator.values())} != {int}):
        raise BenchError("synthetic takes whole numbers for users, items, ratings and seed")
