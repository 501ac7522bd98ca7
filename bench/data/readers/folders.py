"""The files that a folder holds, or that a glob matches."""

from collections.abc import Iterator
from pathlib import Path, PurePosixPath

from bench.data.readers.members import VERSIONED_TABLES, refuse_versioned


def is_present(path: Path) -> bool:
    """Whether it is a file, a folder, or a glob that matches one."""
    return path.exists() or bool(_matches(path))


def files_in(path: Path, name: str) -> dict[PurePosixPath, Path]:
    """By their paths below the folder. A file that is linked to twice comes once."""
    base = path if path.is_dir() else _fixed_start(path)
    tops = [path] if path.is_dir() else _matches(path)
    above = [base.resolve(), *base.resolve().parents]
    refuse_versioned([mark for mark in VERSIONED_TABLES if any((up / mark).exists() for up in above)], name)
    seen: set[Path] = set()
    return {PurePosixPath(file.relative_to(base).as_posix()): file for top in tops for file in _walk(top, seen, name)}


def _fixed_start(pattern: Path) -> Path:
    """A folder that exists is no pattern, even if its name has brackets."""
    return next((folder for folder in pattern.parents if folder.is_dir()), Path())


def _matches(pattern: Path) -> list[Path]:
    base = _fixed_start(pattern)
    try:
        return sorted(base.glob(str(pattern.relative_to(base))))
    except (ValueError, NotImplementedError):  # such as a**b
        return []


def _walk(path: Path, seen: set[Path], name: str) -> Iterator[Path]:
    if (real := path.resolve()) in seen:
        return
    seen.add(real)
    if path.is_dir():
        entries = sorted(entry.name for entry in path.iterdir())
        refuse_versioned(entries, name)
        for entry in entries:
            if not entry.startswith("."):
                yield from _walk(path / entry, seen, name)
    elif path.is_file() or not path.exists():  # a broken link is a missing part, and opening it says so
        yield path
