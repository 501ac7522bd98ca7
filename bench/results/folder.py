"""An output folder: used by one run at a time, replaced whole, and never at the cost of a user's file."""

import json
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from fnmatch import fnmatch
from pathlib import Path
from secrets import token_hex
from typing import Any, Self

import msgspec
from filelock import FileLock, Timeout

from bench.core.errors import BenchError
from bench.core.storage import atomic, checksum

MANIFEST = "run.json"
PAGE_FILES = ("report.md", "report.html", "plots/[0-9]*-*.png", "plots/[0-9]*-*.pdf")
REPORT_FILES = (*PAGE_FILES, "tables.tex", "paper.tex", "paper.md")
RUN_FILES = (
    *REPORT_FILES,
    *("accuracy.csv", "timing.csv", "differences.csv", "slices.csv", "families.csv"),
    *("family_slices.csv", "ranks.csv", "chosen.csv", "experiment.toml", MANIFEST),
    "logs/[0-9][0-9][0-9]*.txt",
    *(f"{folder}/[0-9][0-9][0-9]*.parquet" for folder in ("predictions", "rankings", "splits")),
)


def new_folder(prefix: str = "") -> Path:
    """A name under ./results that no other run has."""
    return Path("results") / f"{prefix}{datetime.now():%Y-%m-%d-%H%M%S}-{token_hex(2)}"


class RunFolder:
    """`.bench/written.json` lists the checksums that each file had when bench wrote it.

    A file with any other content is the user's, and is neither replaced nor removed. `names` are the
    patterns of the files to come, which are checked at once and replaced as a set.
    """

    def __init__(self, path: Path, names: tuple[str, ...] = RUN_FILES):
        self.path, self.names, self.own = path.expanduser(), names, path.expanduser() / ".bench"
        self.ledger, self.lock = self.own / "written.json", FileLock(self.own / "lock", timeout=0)

    def __enter__(self) -> Self:
        self.is_new = not self.path.exists()
        with self._explained():
            self.own.mkdir(parents=True, exist_ok=True)
            try:
                self.lock.acquire()
            except Timeout:
                raise BenchError(
                    f"another run is writing to {self.path}; wait for it, or choose another --out"
                ) from None
        try:
            if self.names and MANIFEST not in self.names and (self.path / MANIFEST).exists():
                raise BenchError(f"{self.path} holds a run, whose report this would replace; choose another --out")
            self._check_free([p.relative_to(self.path).as_posix() for name in self.names for p in self.path.glob(name)])
        except BenchError:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: Any) -> None:
        if not self.ledger.exists():  # nothing came of it, so leave no trace
            shutil.rmtree(self.own, ignore_errors=True)
            with suppress(OSError):
                if self.is_new:
                    self.path.rmdir()
        self.lock.release()

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            cause = error.strerror or error
            raise BenchError(
                f"cannot write to {self.path}: {cause}. Finished jobs are reused; try another --out"
            ) from None

    def _written(self) -> dict[str, list[str]]:
        try:
            return msgspec.json.decode(self.ledger.read_bytes(), type=dict[str, list[str]])
        except (OSError, ValueError, msgspec.DecodeError):
            return {}

    def _is_ours(self, name: str, written: dict[str, list[str]]) -> bool:
        path = self.path / name
        return path.is_file() and not path.is_symlink() and checksum(path) in written.get(name, [])

    def _check_free(self, names: list[str]) -> None:
        written = self._written()
        for name in names:
            if (self.path / name).exists() and not self._is_ours(name, written):
                whose = "was edited after bench wrote it" if name in written else "was not written by bench"
                raise BenchError(f"{self.path / name} {whose}; move it, or choose another --out")

    def _note(self, written: dict[str, list[str]]) -> None:
        with atomic(self.ledger) as partial:
            partial.write_text(json.dumps(written, indent=1))

    @contextmanager
    def staged(self) -> Iterator[Path]:
        """Yield a scratch folder whose files then move in. run.json goes first and comes last."""
        stage = self.own / "stage"
        shutil.rmtree(stage, ignore_errors=True)
        try:
            with self._explained():
                stage.mkdir()
                yield stage
                self._publish(stage)
        finally:
            shutil.rmtree(stage, ignore_errors=True)

    def _publish(self, stage: Path) -> None:
        new = {p.relative_to(stage).as_posix(): [checksum(p)] for p in sorted(stage.rglob("*")) if p.is_file()}
        present = [name for name in new if (self.path / name).is_file() and [checksum(self.path / name)] == new[name]]
        self._check_free([name for name in new if name not in present])
        old = self._written()
        self._note({name: old.get(name, []) + new.get(name, []) for name in {*old, *new}})
        outdated = {name for name in old if any(fnmatch(name, pattern) for pattern in self.names)}
        for name in sorted(outdated, key=lambda name: name != MANIFEST):
            if self._is_ours(name, old):
                (self.path / name).unlink()
        for name in sorted(new, key=lambda name: name == MANIFEST):
            (self.path / name).parent.mkdir(exist_ok=True)
            (stage / name).replace(self.path / name)
        self._note({**{name: sums for name, sums in old.items() if name not in outdated}, **new})
