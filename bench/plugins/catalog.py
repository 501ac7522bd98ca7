"""Which algorithms exist: built in, in ./algorithms, and behind installed packages' entry points."""

import inspect
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from bench.algorithms import BUILT_IN, files_of
from bench.core.algorithm import Traits
from bench.core.errors import BenchError
from bench.core.parameters import Parameter, parameters_of
from bench.core.storage import shipped
from bench.isolation.process import Isolator, Stopped
from bench.plugins.explain import explain
from bench.plugins.foreign import adapters
from bench.plugins.source import AdapterSource, FileSource, ModuleSource, Source, class_of
from bench.plugins.spec import Spec

ALGORITHM_ENTRY_POINTS = "bench.algorithms"
_LEAST_IMPORT_SECONDS, _MOST_IMPORT_SECONDS = 5.0, 60.0


@dataclass(frozen=True)
class Entry:
    """What is known of an algorithm without holding its code. One that cannot run has an `error`."""

    name: str
    source: Source
    summary: str = ""
    parameters: dict[str, Parameter] = field(default_factory=dict)
    traits: Traits = Traits()
    error: str = ""
    ranks_only_with: Mapping[str, Sequence[Any]] = field(default_factory=dict)
    wanted_name: str = ""  # of one that was refused

    def spec(self, parameters: dict[str, Any] | None = None) -> Spec:
        """The algorithm with these parameters, and otherwise its defaults."""
        parameters, traits = parameters or {}, self.traits
        if any(value in self.ranks_only_with.get(name, ()) for name, value in parameters.items()):
            traits = replace(traits, predicts=False, ranker=True)
        return Spec(self.name, self.name, self.source, traits, parameters, error=self.error)

    def refused(self, owner: str) -> "Entry":
        """A plug-in must not stand in for another algorithm unnoticed."""
        clash = f"the name {self.name} is taken by {owner}; rename the class"
        name = f"{self.name} ({Path(self.source.location).name})"
        return replace(self, name=name, error=self.error or clash, wanted_name=self.name)


@dataclass
class Catalog:
    """Algorithms' code is imported by the `isolator`; without one, in this process."""

    isolator: Isolator | None = None
    timeout: float = _MOST_IMPORT_SECONDS
    memory: float | None = None

    @cached_property
    def built_in(self) -> dict[str, Entry]:
        sources: list[Source] = [ModuleSource(f"bench.algorithms.{stem}") for stem in BUILT_IN]
        return {entry.name: entry for entry in self._describe(sources)}

    @cached_property
    def entries(self) -> dict[str, Entry]:
        """The built-ins, then the plug-ins."""
        found = dict(self.built_in)
        for source in _plug_in_sources():
            for entry in self.inspect(source):
                if entry.name in found:
                    entry = entry.refused(found[entry.name].source.location)
                found[entry.name] = entry
        return found

    def find(self, name: str) -> Entry | None:
        return self.built_in.get(name) or self.entries.get(name)

    def rival_for(self, name: str) -> Entry | None:
        """A plug-in that goes by this name too. For a built-in's, only the files that seem to have it are run."""
        if name in self.built_in:
            suspects = [source for source in _plug_in_files() if _seems_to_define(source, name)]
            entries = [entry for source in suspects for entry in self.inspect(source)]
        else:
            entries = list(self.entries.values())
        return next((entry for entry in entries if entry.wanted_name == name), None)

    def inspect(self, source: Source) -> list[Entry]:
        """The algorithms of a source. Any that poses as a built-in or as a library's is refused."""
        entries = self._describe([source])
        if isinstance(source, AdapterSource) or source.is_built_in:
            return entries
        return [entry.refused("a built-in") if self._is_reserved(entry.name) else entry for entry in entries]

    def _is_reserved(self, name: str) -> bool:
        library, dot, _ = name.partition(".")
        return re.split(r"[:+]", name)[0] in self.built_in or bool(dot and library in adapters())

    def _describe(self, sources: list[Source]) -> list[Entry]:
        """All at once; or one at a time, if one of them takes its process down."""
        if self.isolator is None:
            return _entries_of(sources)
        timeout = min(max(self.timeout, _LEAST_IMPORT_SECONDS), _MOST_IMPORT_SECONDS)
        try:
            return self.isolator.call(_entries_of, (sources,), timeout, self.memory)
        except Stopped as reason:
            if len(sources) == 1:
                return [_broken(sources[0], f"import failed: {reason}")]
            return [entry for source in sources for entry in self._describe([source])]


def source_of_file(path: Path) -> Source:
    """A built-in's own file is that built-in, in a checkout and in a wheel alike."""
    for module in BUILT_IN:
        originals = files_of(module)
        copies = [path.with_name(original.name) for original in originals]
        if path == copies[0] and all(map(Path.is_file, copies)) and all(map(_are_equal, originals, copies)):
            return ModuleSource(f"bench.algorithms.{module}")
    return FileSource.of(path)


def _are_equal(first: Path, second: Path) -> bool:
    return first.read_bytes() == second.read_bytes()


def _plug_in_sources() -> list[Source]:
    from importlib.metadata import entry_points

    installed = [ModuleSource(point.value) for point in entry_points(group=ALGORITHM_ENTRY_POINTS)]
    return [*_plug_in_files(), *installed]


def _plug_in_files() -> list[FileSource]:
    folders = dict.fromkeys((shipped("algorithms"), Path("algorithms").resolve()))
    paths = [path for folder in folders for path in sorted(folder.glob("*.py")) if path.is_file()]
    files = [source_of_file(path) for path in paths if not path.name.startswith(("_", ".", "test_", "conftest"))]
    return [source for source in files if isinstance(source, FileSource)]


def _seems_to_define(source: FileSource, name: str) -> bool:
    """Whether it has a class such as `EnergySVD`, or a line such as `name = "energy-svd"`."""
    spelling = name.replace("-", "[-_]?")
    pattern = rf"""\bclass\s+{spelling}\b|\bname\b.*=\s*["']{spelling}["']"""
    return bool(re.search(pattern.encode(), source.files.texts[source.files.main], re.IGNORECASE))


def _entries_of(sources: list[Source]) -> list[Entry]:
    """This runs their code."""
    entries = []
    for source in sources:
        try:
            entries += [_entry(name, algorithm, source) for name, algorithm in source.load().items()]
        except BaseException as error:
            prefix = "" if isinstance(error, BenchError) else "import failed: "
            entries.append(_broken(source, prefix + explain(error)))
    return entries


def _entry(name: str, algorithm: object, source: Source) -> Entry:
    cls = class_of(algorithm)
    summary = inspect.cleandoc(cls.__doc__ or "").partition("\n")[0]
    if summary.startswith(f"{cls.__name__}("):  # a dataclass invents one
        summary = ""
    return Entry(name, source, summary, parameters_of(cls), Traits.of(cls), ranks_only_with=cls.ranks_only_with)


def _broken(source: Source, error: str) -> Entry:
    name = Path(source.location).stem.replace("_", "-") if isinstance(source, FileSource) else source.location
    return Entry(name, source, error=error)
