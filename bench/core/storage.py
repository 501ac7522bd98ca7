"""Where bench keeps files, and how it writes them without leaving halves."""

import atexit
import os
import shutil
import sys
import tempfile
import time
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from hashlib import file_digest, sha256
from pathlib import Path

from bench.core.errors import BenchError, unknown

PACKAGE = Path(__file__).resolve().parent.parent
_STANDARD_LIBRARY = str(Path(os.__file__).parent) + os.sep
_CAPACITY = 4 * 2**30  # of a folder of the cache that is pruned
_SECONDS_UNTIL_ABANDONED = 3600


def is_installed(file: str) -> bool:
    """Whether a file is Python's own or an installed package's, and so not the user's."""
    return file.startswith(_STANDARD_LIBRARY) or "site-packages" in file or "dist-packages" in file


def shipped(name: str) -> Path:
    """A folder that a wheel holds inside the package, and a checkout beside it."""
    return (PACKAGE.parent if (PACKAGE.parent / "algorithms" / "floors.py").exists() else PACKAGE) / name


def cache_folder(name: str) -> Path:
    from platformdirs import user_cache_dir

    folder = _writable(os.environ.get("BENCH_CACHE_DIR") or user_cache_dir("ratingbench")) / name
    folder.mkdir(parents=True, exist_ok=True)
    return folder


@cache
def _writable(root: str) -> Path:
    try:
        Path(root).mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=root).close()
    except OSError as error:
        print(f"{root}: {error.strerror}; nothing is kept for reuse. Set BENCH_CACHE_DIR.", file=sys.stderr)
        root = tempfile.mkdtemp(prefix="bench-")
        atexit.register(shutil.rmtree, root, ignore_errors=True)
    return Path(root)


def prune(folder: Path) -> None:
    """Drop the least recently used files past the capacity, and halves left by killed processes."""
    with suppress(OSError):  # another process may be pruning too
        details = {path: path.stat() for path in folder.iterdir()}
        kept = 0
        for path in sorted(details, key=lambda path: details[path].st_mtime, reverse=True):
            kept += details[path].st_size
            age = time.time() - details[path].st_mtime
            if kept > _CAPACITY or (path.suffix == ".partial" and age > _SECONDS_UNTIL_ABANDONED):
                path.unlink()


@contextmanager
def atomic(path: Path, mark: str = "") -> Iterator[Path]:
    """Yield a temporary path, which becomes `path` only if the block ends well."""
    partial = path.with_name(f".{mark}{uuid.uuid4().hex}.partial")
    try:
        yield partial
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def checksum(path: Path) -> str:
    with path.open("rb") as stream:
        return file_digest(stream, "sha256").hexdigest()


def digest(*parts: object) -> str:
    """A short, stable name for plain data."""
    return sha256(repr(parts).encode()).hexdigest()[:32]


def missing_path(kind: str, path: Path, names: Iterable[str] = ()) -> BenchError:
    """An error for a path that is not there, naming the nearest path or known name."""
    present = path
    while not present.parent.exists():
        present = present.parent
    siblings = [present.parent / entry.name / path.relative_to(present) for entry in present.parent.glob("*")]
    error = unknown(kind, str(path), [*names, *(str(p) for p in siblings if p.exists())])
    if "did you mean" in str(error):
        return error
    known = f", and not one of {', '.join(names)}" if names else ""
    return BenchError(f"unknown {kind} {str(path)!r}: no such file or folder{known}")
