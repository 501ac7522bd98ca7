"""Open a file, and hand it to the format that recognises it."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import cache, cached_property
from pathlib import Path, PurePosixPath
from typing import IO, Any, NamedTuple

import pyarrow as pa

from bench.core.errors import BenchError, one_line
from bench.core.parts import parts_in
from bench.core.ratings import Ratings
from bench.data.read_options import ReadOptions
from bench.data.readers.folders import files_in, is_present
from bench.data.readers.limits import check_limit
from bench.data.readers.members import chosen_members
from bench.data.readers.parts import joined_table
from bench.data.readers.read import read_table
from bench.data.readers.table import Table

_DEEPEST_ARCHIVE = 2


@dataclass(frozen=True)
class OpenFile:
    stream: IO[bytes]
    name: str
    member: str | None  # the part that the user asked for, of a file that has several
    closer: ExitStack  # closes what a format opens, once the table has been read
    depth: int = 0  # how many archives it lies in

    @cached_property
    def start(self) -> bytes:
        self.stream.seek(0)
        return self.stream.read(512)

    @property
    def start_as_ascii(self) -> bytes:
        """The same in UTF-8 and UTF-16, with or without a mark, and from the first thing that is not a space."""
        return self.start.replace(b"\0", b"").lstrip(b"\xef\xbb\xbf\xff\xfe \t\r\n")

    def starts_with(self, magic: bytes) -> bool:
        return self.start.startswith(magic)

    def content(self, limit: str) -> bytes:
        """For a format that is read whole. It is measured first, since a compressed file may not state its size."""
        self.stream.seek(0)
        while self.stream.read(2**20):
            check_limit(limit, self.stream.tell(), self.name)
        self.stream.seek(0)
        return self.stream.read()

    def table(self) -> Table:
        if self.depth > _DEEPEST_ARCHIVE:
            raise BenchError(f"{self.name} holds archives within archives; unpack it first")
        own_format = next(candidate for candidate in file_formats() if candidate.recognises(self))
        self.stream.seek(0)
        return own_format.table(self)

    def unpacked(self, stream: Any, member: str | None) -> "OpenFile":
        """The file that an archive holds."""
        return replace(self, stream=self.closer.enter_context(stream), member=member, depth=self.depth + 1)


@dataclass(frozen=True)
class FileFormat:
    recognises: Callable[[OpenFile], bool]  # by its content, never by its name
    table: Callable[[OpenFile], Table]
    damage: tuple[type[Exception], ...] = ()  # what its library raises for a damaged file
    turn: int = 0  # a format that another is a special case of is tried later


@cache
def file_formats() -> list[FileFormat]:
    return sorted(parts_in("bench.data.formats", FileFormat), key=lambda candidate: candidate.turn)


def read_file(path: Path, name: str, options: ReadOptions) -> Ratings:
    with open_table(path, name, options.member) as table:
        return read_table(table, options)


@contextmanager
def open_table(path: Path, name: str, member: str | None = None) -> Iterator[Table]:
    """A file, or the files of a folder or a glob."""
    with _naming_damage(name), ExitStack() as closer:
        if path.is_file():
            check_limit("unpacked bytes", path.stat().st_size, name)
            yield OpenFile(closer.enter_context(path.open("rb")), name, member, closer).table()
        elif path.is_dir() or (is_present(path) and not path.exists()):
            entries = {inner: _entry(file) for inner, file in files_in(path, name).items()}
            yield table_of_entries(entries, name, member, closer, depth=0)
        else:
            raise BenchError(f"{name} is not a file; name the ratings file itself")


class Entry(NamedTuple):
    """A file in a folder or an archive."""

    size: int
    open: Callable[[], IO[bytes]]


def _entry(file: Path) -> Entry:
    return Entry(file.stat().st_size if file.exists() else 0, lambda: file.open("rb"))


def table_of_entries(
    entries: Mapping[PurePosixPath, Entry], name: str, member: str | None, closer: ExitStack, depth: int
) -> Table:
    paths, inner_member = chosen_members(entries, name, member)
    check_limit("unpacked bytes", sum(entries[path].size for path in paths), name)

    @contextmanager
    def open_part(path: PurePosixPath) -> Iterator[Table]:
        part_name = f"{path} in {name}"
        with _naming_damage(part_name), ExitStack() as part_closer:
            stream = part_closer.enter_context(entries[path].open())
            yield OpenFile(stream, part_name, inner_member, part_closer, depth).table()

    return joined_table(name, paths, open_part, closer)


@contextmanager
def _naming_damage(name: str) -> Iterator[None]:
    """Damage may show at any point while a table is read."""
    damage = [kind for candidate in file_formats() for kind in candidate.damage]
    try:
        yield
    except UnicodeError:
        raise BenchError(f"{name} is not in one encoding throughout, or is damaged; save it as UTF-8") from None
    except (*damage, pa.ArrowException) as error:
        raise BenchError(f"{name} is damaged or cut short: {one_line(str(error))}") from None
    except OSError as error:
        raise BenchError(f"cannot read {name}: {error.strerror or one_line(str(error))}") from None
