"""Cards: TOML files that name a data set and say how to get and read it."""

import tomllib
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Any

import msgspec

from bench.core.errors import BenchError, one_line, unknown
from bench.core.storage import shipped
from bench.data.read_options import ReadOptions


@dataclass(frozen=True)
class Synthetic:
    users: int
    items: int
    ratings: int
    seed: int


@dataclass(frozen=True)
class OtherFile:
    """A further file of a card."""

    file: str
    urls: list[str] = field(default_factory=list)
    sha256: str = ""

    def __post_init__(self) -> None:
        if self.urls and not self.sha256:
            raise BenchError("a card with urls needs the file's sha256")


@dataclass(frozen=True)
class FeatureFile(OtherFile):
    file: str = ""  # by default, the archive of the ratings
    member: str | None = None
    names: list[str] = field(default_factory=list)  # of the columns, where there is no header. _ skips one
    categories: list[str] = field(default_factory=list)  # columns whose numbers are only labels
    on_request: bool = False  # only with --features


@dataclass(frozen=True)
class UsualRun:
    """How a data set is judged unless the user says otherwise."""

    split: str | None = None
    candidates: str | None = None  # where there are lists
    names: str | None = None  # the column that has the items' titles, for the report
    published: dict[str, float] = field(default_factory=dict)  # others' scores under just that protocol


@dataclass(frozen=True)
class _Keys:
    """A card's own keys. It may also have any of the ReadOptions."""

    description: str = ""
    file: str = ""
    urls: list[str] = field(default_factory=list)
    sha256: str = ""
    parts: list[str] = field(default_factory=list)
    synthetic: Synthetic | None = None
    test: OtherFile | str | None = None  # with `file` as the training ratings, a published split
    item_features: FeatureFile | str | None = None
    user_features: FeatureFile | str | None = None
    run: UsualRun = UsualRun()
    home: str = ""  # where to get a file that has no checksum, and so is not downloaded
    credit: str = ""
    terms: str = ""

    def __post_init__(self) -> None:
        if sum(map(bool, (self.file, self.parts, self.synthetic))) != 1:
            raise BenchError("a card needs exactly one of file, parts and synthetic")
        if self.test and not self.file:
            raise BenchError("a card with a test file needs a file to train on")
        OtherFile(self.file, self.urls, self.sha256)


@dataclass(frozen=True, kw_only=True)
class Card(_Keys):
    path: Path
    options: ReadOptions

    @property
    def name(self) -> str:
        return self.path.stem

    def of_file(self, other: OtherFile | str) -> "Card":
        """A card for one of its further files alone."""
        file = OtherFile(other) if isinstance(other, str) else other
        return replace(self, file=file.file, urls=file.urls, sha256=file.sha256, test=None)


def card_paths() -> dict[str, Path]:
    """The built-in cards and those in ./datasets, by name. A built-in name always means the built-in data."""
    built_in = {path.stem: path for path in sorted(shipped("datasets").glob("*.toml"))}
    own = {path.stem: path for path in sorted(Path("datasets").glob("*.toml"))}
    return built_in | own | built_in


def read_card(path: Path) -> Card:
    try:
        return _card(path, tomllib.loads(path.read_text("utf-8-sig")))
    except (ValueError, msgspec.ValidationError) as error:
        raise BenchError(f"{path}: {one_line(str(error))}") from None


def _card(path: Path, entries: dict[str, Any]) -> Card:
    reading = [option.name for option in fields(ReadOptions) if not option.name.endswith("features")]
    known = [*(key.name for key in fields(_Keys)), *reading]
    for name in entries:
        if name not in known:
            raise unknown("key", name, known)
    options = ReadOptions(**{name: entries[name] for name in reading if name in entries})
    tables = {"test": OtherFile, "item_features": FeatureFile, "user_features": FeatureFile, "run": UsualRun}
    for name, kind in tables.items():
        keys = [key.name for key in fields(kind)]
        if isinstance(entries.get(name), dict) and (unknowns := entries[name].keys() - set(keys)):
            raise unknown(f"key of {name}", min(unknowns), keys)
    return Card(**vars(msgspec.convert(entries, _Keys)), path=path, options=options)
