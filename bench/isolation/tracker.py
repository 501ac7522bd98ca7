"""Watch what this process reads: files, folders, environment variables and modules.

Python reports the files that it opens. Compiled code and other processes do not, so a call that uses either in a
way that could read something is marked as untracked.
"""

import os
import sys
from collections.abc import Callable, Iterator
from importlib.machinery import EXTENSION_SUFFIXES
from pathlib import Path
from types import FrameType, ModuleType
from typing import Any

from bench.core.storage import PACKAGE, is_installed
from bench.isolation.reads import ALL_VARIABLES, Reads, Surroundings, content_state, kind_state

_STARTS_PROCESSES = "starts other processes"
_UNTRACKED_EVENTS = {
    "subprocess.Popen": _STARTS_PROCESSES,
    "os.system": _STARTS_PROCESSES,
    "os.fork": _STARTS_PROCESSES,
    "os.forkpty": _STARTS_PROCESSES,
    "os.spawn": _STARTS_PROCESSES,
    "os.posix_spawn": _STARTS_PROCESSES,
    "_winapi.CreateProcess": _STARTS_PROCESSES,
    "socket.connect": "uses the network",
    "sqlite3.connect": "opens a database",
}
# Compiled code that opens no data file behind Python's back.
_TRANSPARENT = set(
    "numpy scipy pandas numba llvmlite sklearn surprise implicit psutil msgspec yaml sqlalchemy greenlet "
    "markupsafe charset_normalizer bottleneck numexpr lz4 coverage".split()
)
# Their parts, and Python's own, that do open files.
_COMPILED_READERS = {"_fmm_core": "scipy.io.mmread", "_dbm": "dbm", "_gdbm": "dbm", "_tkinter": "tkinter"}
_ARROW_FOR_PANDAS = ("pyarrow.lib", "pyarrow._compute")  # pandas loads these whatever it is used for
# These look through the whole environment and the system's files, for settings and caches of their own.
_HOUSEKEEPERS = set("numba llvmlite threadpoolctl psutil platform tqdm tempfile importlib linecache".split())
# These read only what they are asked to.
_MESSENGERS = set("os collections pathlib genericpath posixpath ntpath subprocess contextlib ctypes tokenize".split())
_IGNORED_PLACES = ("/proc/", "/sys/", "/dev/null", "/dev/urandom", "<", str(PACKAGE) + os.sep)

Stamp = tuple[int, int] | None  # a file's time and size


class Tracker:
    """Watches from its creation until `finish`. It cannot be removed again, so it belongs in a call's own process."""

    def __init__(self, surroundings: Surroundings):
        self.surroundings = surroundings
        self.folder = Path.cwd()
        self.stat = os.stat
        self.opened: dict[str, Stamp] = {}
        self.created: set[str] = set()
        self.kinds: dict[str, str] = {}
        self.variables: set[str] = set()
        self.imports = {name.partition(".")[0] for name in sys.modules} - sys.stdlib_module_names
        self.untracked = ""
        self.moved = False
        self.watching = True
        for _, file in _loaded_modules():
            if not is_installed(file):
                self._note_file(file)
        self._watch_environment()
        self._watch_silent_calls()
        sys.meta_path.insert(0, self)
        sys.addaudithook(self._hear)

    def _watch_environment(self) -> None:
        note = self._note_variable

        class WatchedEnvironment(type(os.environ)):  # type: ignore[misc]
            def __getitem__(self, name: str) -> str:
                note(name)
                return super().__getitem__(name)

            def __iter__(self) -> Iterator[str]:
                note(ALL_VARIABLES)
                return super().__iter__()

        os.environ.__class__ = WatchedEnvironment

    def _watch_silent_calls(self) -> None:
        """Python has no event for asking whether a file exists, nor for the way that pools start their workers."""
        os.stat = _preceded(os.stat, lambda path=None, *_: self._note_question(path))
        for abilities in (os.supports_dir_fd, os.supports_fd, os.supports_follow_symlinks):
            if self.stat in abilities:
                abilities.add(os.stat)
        if starter := sys.modules.get("_posixsubprocess"):
            vars(starter)["fork_exec"] = _preceded(starter.fork_exec, lambda *_: self._give_up(_STARTS_PROCESSES))

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> None:
        """As an import hook, hear of every import, even one that fails."""
        self.imports.add(name.partition(".")[0])

    def _hear(self, event: str, arguments: tuple) -> None:
        if not self.watching:
            return
        if event == "open":
            self._note_opening(arguments[0], flags=arguments[2])
        elif event == "exec":  # a module's source is not opened if it has a .pyc
            self._note_file(getattr(arguments[0], "co_filename", None))
        elif event in ("os.listdir", "os.scandir") and not _is_housekeeping():
            self._note_file(arguments[0] or ".")
        elif event == "os.chdir":
            self.moved = True
        elif event == "ctypes.dlopen" and arguments[0] and not is_installed(str(arguments[0])):
            self._give_up("loads compiled code")
        elif event in _UNTRACKED_EVENTS:
            self._give_up(_UNTRACKED_EVENTS[event])

    def _give_up(self, reason: str) -> None:
        if not _is_housekeeping():
            self.untracked = reason

    def _name_of(self, path: Any) -> str | None:
        """The path as it is kept, or None if it is of no interest."""
        if not isinstance(path, str | bytes | os.PathLike):
            return None
        name = os.fsdecode(path)
        if name.startswith(_IGNORED_PLACES) or "__pycache__" in name:
            return None
        if self.moved:
            name = str(Path(name).absolute())
        return None if name in self.created else name

    def _note_opening(self, path: Any, flags: int) -> None:
        if flags & (os.O_TRUNC | os.O_EXCL):
            if name := self._name_of(path):
                self.created.add(name)
        elif not flags & os.O_WRONLY and _asker() not in _HOUSEKEEPERS - {"importlib", "linecache"}:
            self._note_file(path)

    def _note_file(self, path: Any) -> None:
        name = self._name_of(path)
        if name and name not in self.opened:
            self.opened[name] = self._stamp(name)

    def _note_question(self, path: Any) -> None:
        name = self._name_of(path)
        if name and self.watching and name not in self.kinds and not _is_housekeeping():
            self.kinds[name] = ""  # first, since the next line asks again
            self.kinds[name] = kind_state(name)

    def _note_variable(self, name: str) -> None:
        if self.watching and name not in self.variables and not _is_housekeeping():
            self.variables.add(name)

    def _stamp(self, name: str) -> Stamp:
        try:
            details = self.stat(self.folder / name)
        except (OSError, ValueError):
            return None
        return details.st_mtime_ns, details.st_size

    def finish(self) -> Reads:
        self.watching = False
        os.chdir(self.folder)
        if untracked := self.untracked or self._changed_file() or self._unseen_reader():
            return Reads(untracked=untracked)
        return Reads(
            contents={name: content_state(name) for name in self.opened},
            kinds=self.kinds,
            variables={name: self.surroundings.variable_state(name) for name in self.variables},
            imports={name: self.surroundings.import_state(name) for name in self.imports},
        )

    def _changed_file(self) -> str:
        for name, stamp in self.opened.items():
            if self._stamp(name) != stamp:
                return f"read {Path(name).name}, which changed meanwhile"
        return ""

    def _unseen_reader(self) -> str:
        packages = [
            module.__name__.partition(".")[0]
            for module, file in _loaded_modules()
            if file.endswith(tuple(EXTENSION_SUFFIXES))
            and module.__name__ not in _ARROW_FOR_PANDAS
            and f"site-packages{os.sep}scipy{os.sep}" not in file  # some of its parts go by names of their own
        ]
        own_code = [Path(name) for name in self.opened if name.endswith(".py") and not is_installed(name)]
        if "pyarrow" in sys.modules and any(path.is_file() and b"pyarrow" in path.read_bytes() for path in own_code):
            packages.append("pyarrow")
        unknown = sorted(set(packages) - _TRANSPARENT - sys.stdlib_module_names)
        loaded = {module.__name__.rpartition(".")[2] for module, _ in _loaded_modules()}
        unknown += [reader for part, reader in _COMPILED_READERS.items() if part in loaded]
        return f"uses {unknown[0]}, which can read files unseen" if unknown else ""


def _preceded(function: Callable[..., Any], note: Callable[..., None]) -> Any:
    def noted(*arguments: Any, **options: Any) -> Any:
        note(*arguments)
        return function(*arguments, **options)

    return noted


def _is_housekeeping() -> bool:
    return _asker() in _HOUSEKEEPERS


def _asker() -> str:
    """The package whose code is reading, past those that only pass the question on."""
    frame: FrameType | None = sys._getframe(1)
    while frame is not None:
        module = frame.f_globals.get("__name__") or ""
        package = module.partition(".")[0]
        if module != __name__ and package not in _MESSENGERS:
            return package
        frame = frame.f_back
    return ""


def _loaded_modules() -> Iterator[tuple[ModuleType, str]]:
    for module in list(sys.modules.values()):
        file = getattr(module, "__dict__", {}).get("__file__")
        if isinstance(file, str):
            yield module, file
