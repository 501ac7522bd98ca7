"""Which algorithms exist: built in, in ./algorithms, and behind installed packages' entry points."""

import inspect
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from bench.core.algorithm import Algorithm
from bench.core.errors import BenchError
from bench.core.parameters import Parameter, parameters_of
from bench.core.storage import shipped
from bench.isolation.process import JobProcess, Stopped
from bench.plugins.source import Source, explain

ENTRY_POINTS = "bench.algorithms"
IMPORT_SECONDS = 60.0


@dataclass(frozen=True)
class Entry:
    """What is known of an algorithm without holding its code. One that failed to import has an `error`."""

    name: str
    source: Source
    summary: str = ""
    parameters: dict[str, Parameter] = field(default_factory=dict)
    role: str = "model"
    error: str = ""


def broken(source: Source, error: str) -> Entry:
    name = Path(source.location).stem.replace("_", "-") if source.kind == "file" else source.location
    return Entry(name, source, error=error)


def describe(sources: list[Source]) -> list[Entry]:
    """Runs in a job process."""
    entries = []
    for source in sources:
        try:
            for name, algorithm in source.load().items():
                kind: type[Algorithm] = algorithm if isinstance(algorithm, type) else type(algorithm)
                doc = inspect.cleandoc(kind.__doc__ or "").partition("\n")[0]
                summary = "" if doc.startswith(f"{kind.__name__}(") else doc  # a dataclass invents one
                entries.append(Entry(name, source, summary, parameters_of(kind), kind.role))
        except BaseException as error:
            prefix = "" if isinstance(error, BenchError) else "import failed: "
            entries.append(broken(source, prefix + explain(error)))
    return entries


def _files_in(folder: Path) -> list[Source]:
    paths = [path for path in sorted(folder.glob("*.py")) if path.is_file()]
    return [Source.of_file(path) for path in paths if not path.name.startswith(("_", ".", "test_", "conftest"))]


@dataclass
class Catalog:
    process: JobProcess
    timeout: float = IMPORT_SECONDS
    memory: float | None = None

    def inspect(self, sources: list[Source]) -> list[Entry]:
        """Import the sources in another process; one at a time, if one of them takes that process down."""
        try:
            limit = min(max(self.timeout, 5), IMPORT_SECONDS)
            return self.process.call(describe, (sources,), limit, self.memory) if sources else []
        except Stopped as reason:
            if len(sources) == 1:
                return [broken(sources[0], f"import failed: {reason}")]
            return [entry for source in sources for entry in self.inspect([source])]

    @cached_property
    def built_in(self) -> list[Entry]:
        return self.inspect(_files_in(shipped("algorithms")))

    @cached_property
    def entries(self) -> dict[str, Entry]:
        from importlib.metadata import entry_points

        known = [entry.source.files for entry in self.built_in]
        sources = [source for source in _files_in(Path("algorithms")) if source.files not in known]
        sources += [Source("module", point.value) for point in entry_points(group=ENTRY_POINTS)]
        found: dict[str, Entry] = {}
        for entry in (*self.built_in, *(entry for source in sources for entry in self.inspect([source]))):
            if entry.name in found:  # a plug-in must not stand in for a baseline unnoticed
                clash = f"the name {entry.name} is taken by {found[entry.name].source.location}; rename the class"
                entry = replace(
                    entry, name=f"{entry.name} ({Path(entry.source.location).name})", error=entry.error or clash
                )
            found[entry.name] = entry
        return found

    def find(self, name: str) -> Entry | None:
        built_in = (entry for entry in self.built_in if entry.name == name and not entry.error)
        return next(built_in, None) or self.entries.get(name)
