"""An algorithm's code as plain data, which any job process on any machine can load."""

import ast
import inspect
import sys
import sysconfig
import traceback
from contextlib import suppress
from dataclasses import dataclass, field
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any

from bench.core.algorithm import Algorithm, name_of
from bench.core.errors import BenchError, one_line
from bench.core.storage import PACKAGE, atomic, cache_folder, digest, shipped

_LIBRARY_FOLDERS = tuple(sysconfig.get_path(name) for name in ("stdlib", "platstdlib", "purelib", "platlib"))


@dataclass(frozen=True)
class Source:
    """`kind` says what `location` is: a file, a module[:Class], an adapter.Class, or a pickled object's name."""

    kind: str
    location: str
    files: dict[str, bytes] = field(default_factory=dict)  # relative to the plug-in's folder
    pickled: bytes = b""

    @classmethod
    def of_file(cls, path: Path) -> "Source":
        return cls("file", str(path.resolve()), _with_local_imports(path.resolve()))

    @classmethod
    def of_object(cls, algorithm: Any) -> "Source":
        """A class or an instance. Code of the user's own goes by value, as it stands in memory."""
        import cloudpickle

        kind = algorithm if isinstance(algorithm, type) else type(algorithm)
        module = sys.modules.get(kind.__module__)
        is_own = module and not kind.__module__.startswith("bench.") and is_users(getattr(module, "__file__", "cell"))
        try:
            if is_own:
                cloudpickle.register_pickle_by_value(module)
            return cls("object", name_of(kind), pickled=cloudpickle.dumps(algorithm))
        except Exception as error:
            raise BenchError(f"{kind.__name__} cannot be sent to its own process: {one_line(str(error))}") from None
        finally:
            if is_own:
                cloudpickle.unregister_pickle_by_value(module)

    def load(self) -> dict[str, Any]:
        """Run the code, and return its algorithms (classes, or one instance) by name."""
        if self.kind == "object":
            import pickle

            return {self.location: pickle.loads(self.pickled)}
        if self.kind == "adapter":
            return {self.location: import_module(_adapter(self.location)).adapt(self.location)}
        module_name, _, attribute = self.location.partition(":")
        found = self._import_file() if self.kind == "file" else import_module(module_name)
        if self.kind == "module" and attribute:
            found = getattr(found, attribute)
        members = vars(found).values() if isinstance(found, ModuleType) else [found]
        home = found.__name__ if isinstance(found, ModuleType) else ""
        classes = [c for c in members if isinstance(c, type) and issubclass(c, Algorithm) and c is not Algorithm]
        classes = [c for c in classes if c.__module__.startswith(home) and not c.__name__.startswith("_")]
        complete = [c for c in classes if not inspect.isabstract(c)]
        if classes and not complete:
            lacking = " and ".join(sorted(classes[-1].__abstractmethods__))
            raise BenchError(f"{classes[-1].__name__} does not define {lacking}")
        return {name_of(c): c for c in complete}

    def _import_file(self) -> ModuleType:
        path = Path(self.location)
        if self._is_in(shipped("algorithms")):
            sys.path.append(str(shipped("algorithms")))  # in a checkout, a user's plug-ins and helpers live there too
            return import_module(f"bench.algorithms.{path.stem}")
        folder = path.parent if self._is_in(path.parent) else self._unpack()
        # A package around the folder serves relative imports, and the path serves plain ones.
        package = ModuleType(f"bench_plugins_{digest(str(folder))[:8]}")
        package.__path__ = [str(folder)]
        sys.modules.setdefault(package.__name__, package)
        if str(folder) not in sys.path:
            sys.path.append(str(folder))
        module = ModuleType(f"{package.__name__}.{path.stem.replace('.', '_')}")
        module.__file__, module.__package__ = str(folder / path.name), package.__name__
        sys.modules[module.__name__] = module
        exec(compile(self.files[path.name], module.__file__, "exec"), vars(module))
        return module

    def _is_in(self, folder: Path) -> bool:
        return all((folder / n).is_file() and (folder / n).read_bytes() == text for n, text in self.files.items())

    def _unpack(self) -> Path:
        folder = cache_folder("plugins") / digest(self.files)
        for name, text in self.files.items():
            if not (folder / name).exists():
                (folder / name).parent.mkdir(parents=True, exist_ok=True)
                with atomic(folder / name) as partial:
                    partial.write_bytes(text)
        return folder


def _adapter(name: str) -> str:
    return f"bench.algorithms._{name.partition('.')[0]}"


def adapters() -> list[str]:
    """Libraries whose classes run as `library.Class`: each has a file `_library.py` that defines `adapt`."""
    return [path.stem[1:] for path in shipped("algorithms").glob("_*.py") if b"\ndef adapt(" in path.read_bytes()]


def is_users(file: str | None) -> bool:
    """Whether a module's file is neither Python's nor an installed package's."""
    return isinstance(file, str) and not file.startswith(_LIBRARY_FOLDERS) and "site-packages" not in file


def _with_local_imports(path: Path) -> dict[str, bytes]:
    """A file's source, with that of the modules and packages beside it that it imports."""
    files, pending = {}, [path]
    while pending:
        current = pending.pop()
        if (name := current.relative_to(path.parent).as_posix()) in files:
            continue
        files[name] = current.read_bytes()
        with suppress(SyntaxError, ValueError):  # the import reports it, with its line
            for node in ast.walk(ast.parse(files[name])):
                if isinstance(node, ast.Import | ast.ImportFrom):
                    module = getattr(node, "module", None)
                    for top in {n.partition(".")[0] for n in ([module] if module else [a.name for a in node.names])}:
                        beside = [path.parent / f"{top}.py", *sorted((path.parent / top).rglob("*.py"))]
                        pending += [file for file in beside if file.is_file() and top != "bench"]
    return files


def explain(error: BaseException) -> str:
    """One line for an error in an algorithm, with the deepest line of the algorithm's own that led to it."""
    if isinstance(error, BenchError):
        return one_line(str(error))
    if isinstance(error, SyntaxError) and error.filename:
        return one_line(f"SyntaxError: {error.msg} ({Path(error.filename).name}, line {error.lineno})")
    frames = [f for f in traceback.extract_tb(error.__traceback__) if not f.filename.startswith(("<", str(PACKAGE)))]
    own = [frame for frame in frames if is_users(frame.filename)] or frames[:1]
    place = f" ({Path(own[-1].filename).name}, line {own[-1].lineno})" if own else ""
    what = f"called exit({error.code!r})" if isinstance(error, SystemExit) else f"{type(error).__name__}: {error}"
    return one_line(what, 300).removesuffix(":") + place
