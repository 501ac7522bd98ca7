"""An algorithm's code as plain data, which any job process on any machine can load."""

import copy
import inspect
from dataclasses import dataclass, field
from hashlib import sha256
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, Any, Self

from bench.core.algorithm import Algorithm, Traits, name_of
from bench.core.errors import BenchError, one_line
from bench.plugins import by_value
from bench.plugins.code_files import PluginFiles
from bench.plugins.foreign import wrapped

if TYPE_CHECKING:
    from bench.plugins.spec import Spec


class Source:
    location: str  # for messages

    @property
    def is_built_in(self) -> bool:
        return self.location.startswith("bench.algorithms.")

    def checksums(self) -> dict[str, str]:
        """Of its files, by their names."""
        return {}

    @property
    def parts(self) -> "dict[str, Spec]":
        """The specs that it is made of, each under the prefix by which its parameters are known."""
        return {}

    def with_parts(self, parts: "list[Spec]") -> "Source":
        return self

    def load(self) -> dict[str, Any]:
        """Run the code, and return its algorithms (classes, or one instance) by name."""
        raise NotImplementedError


@dataclass(frozen=True)
class ModuleSource(Source):
    """`location` is `module` or `module:Class`."""

    location: str

    def load(self) -> dict[str, Any]:
        found = _imported(self.location)
        return _algorithms_in(found) if isinstance(found, ModuleType) else _complete([found])


@dataclass(frozen=True)
class FileSource(Source):
    location: str
    files: PluginFiles

    @classmethod
    def of(cls, path: Path) -> Self:
        return cls(str(path.resolve()), PluginFiles.of(path.resolve()))

    def checksums(self) -> dict[str, str]:
        return {name: sha256(text).hexdigest() for name, text in self.files.texts.items()}

    def load(self) -> dict[str, Any]:
        return _algorithms_in(self.files.run())


@dataclass(frozen=True)
class AdapterSource(Source):
    """`location` is `library.Class`, and `adapter` the `module:function` that makes an Algorithm of that name."""

    location: str
    adapter: str

    def load(self) -> dict[str, Any]:
        try:
            return {self.location: _imported(self.adapter)(self.location)}
        except ModuleNotFoundError as error:
            library = self.location.partition(".")[0]
            if (error.name or "").partition(".")[0] != library:
                raise
            raise BenchError(
                f'{self.location} needs {library}: run pip install ".[{library}]" in the bench source folder'
            ) from None


@dataclass(frozen=True)
class ObjectSource(Source):
    """A class or an instance, as it stands in memory."""

    location: str
    pickled: bytes
    # Unpickling would rebuild the caller's own class and modules, so the process that has the original uses that.
    original: Any = field(default=None, repr=False, compare=False)

    def __reduce__(self) -> tuple[Any, ...]:
        return ObjectSource, (self.location, self.pickled)

    @classmethod
    def of(cls, algorithm: Any) -> Self:
        name, home = class_of(algorithm).__name__, class_of(algorithm).__module__
        try:
            return cls(home, by_value.dumps(algorithm, home), copy.deepcopy(algorithm))
        except Exception as error:
            raise BenchError(f"{name} cannot be sent to its own process: {one_line(str(error))}") from None

    def load(self) -> dict[str, Any]:
        algorithm = by_value.loads(self.pickled) if self.original is None else self.original
        if not issubclass(class_of(algorithm), Algorithm):
            name = class_of(algorithm).__name__
            if (algorithm := wrapped(algorithm)) is None:
                raise BenchError(f"{name} is of a kind that its library's adapter cannot run")
        (name,) = _complete([class_of(algorithm)])
        return {name: algorithm}


def class_of(algorithm: Any) -> type[Algorithm]:
    return algorithm if isinstance(algorithm, type) else type(algorithm)


def _imported(reference: str) -> Any:
    module_name, _, attribute = reference.partition(":")
    module = import_module(module_name)
    return getattr(module, attribute) if attribute else module


def _algorithms_in(module: ModuleType) -> dict[str, Any]:
    """The public algorithms that a module, or a package's submodule, defines."""
    classes = dict.fromkeys(member for member in vars(module).values() if isinstance(member, type))
    own = [
        cls
        for cls in classes
        if f"{cls.__module__}.".startswith(f"{module.__name__}.") and not cls.__name__.startswith("_")
    ]
    # Beside an algorithm of ours, another library's class is only its helper.
    return _complete([cls for cls in own if issubclass(cls, Algorithm)] or list(filter(None, map(wrapped, own))))


def _complete(classes: list[type[Algorithm]]) -> dict[str, Any]:
    """Those that can run, by name. The others are taken for their bases, unless there is nothing else."""
    found: dict[str, Any] = {}
    for cls in classes:
        if _lacking(cls):
            continue
        if (name := name_of(cls)) in found:
            raise BenchError(f"{found[name].__name__} and {cls.__name__} are both named {name}")
        found[name] = cls
    if classes and not found:
        raise BenchError(f"{classes[-1].__name__} does not define {_lacking(classes[-1])}")
    return found


def _lacking(cls: type[Algorithm]) -> str:
    if inspect.isabstract(cls):
        return " and ".join(sorted(cls.__abstractmethods__))
    return "" if Traits.of(cls).ranks else "predict or score_items"
