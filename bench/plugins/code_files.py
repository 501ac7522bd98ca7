"""A plug-in's file with the modules beside it that it needs, imported as Python itself would import them."""

import ast
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from importlib import import_module
from importlib.machinery import PathFinder
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from types import ModuleType
from typing import Self

from bench.core.storage import atomic, cache_folder, digest, is_installed


@dataclass(frozen=True)
class PluginFiles:
    root: str  # the plug-in's folder, or the one that holds its package
    main: str  # the plug-in's own file, relative to the root
    texts: dict[str, bytes]  # that file and its helpers, likewise

    @classmethod
    def of(cls, path: Path) -> Self:
        root = path.parent
        while (root / "__init__.py").is_file():
            root = root.parent
        packages = [folder / "__init__.py" for folder in path.parents if root in folder.parents]
        texts: dict[str, bytes] = {}
        pending = [path, *packages]
        while pending:
            file = pending.pop()
            if file.is_relative_to(root) and (name := file.relative_to(root).as_posix()) not in texts:
                texts[name] = file.read_bytes()
                pending += _imported_files(file, texts[name], plugin=path, root=root)
        return cls(str(root), path.relative_to(root).as_posix(), texts)

    def run(self) -> ModuleType:
        """Import the plug-in under a name by which other processes, such as a pool's workers, can import it too."""
        root = Path(self.root) if self._are_in(Path(self.root)) else self._unpacked()
        path = root / self.main
        if any(b"numba" in text for text in self.texts.values()) or "numba" in sys.modules:
            from bench.toolkit.kernel import mend_caching

            mend_caching()
        name = self._module_name(root, path)
        if "." in name:
            import_module(name.rpartition(".")[0])
        spec = spec_from_file_location(name, path)
        assert spec is not None
        sys.modules[name] = module = module_from_spec(spec)
        exec(compile(self.texts[self.main], str(path), "exec", dont_inherit=True), vars(module))
        return module

    def _module_name(self, root: Path, path: Path) -> str:
        """The name, once the import path leads to it."""
        is_in_package = root != path.parent
        if not is_in_package and is_taken(path.stem, by_other_than=path):
            sys.path.append(str(root))  # last, or the plug-in would stand in for the library that it imports
            return self._name_in_made_package(path)
        for folder in dict.fromkeys((root, path.parent)):
            sys.path.insert(0, str(folder))
        has_relative_imports = any(level for level, _ in _imports(self.texts[self.main]))
        if "." in path.stem or (has_relative_imports and not is_in_package):
            return self._name_in_made_package(path)
        return ".".join(path.relative_to(root).with_suffix("").parts)

    def _name_in_made_package(self, path: Path) -> str:
        """Write a real package that stands for the plug-in's folder."""
        package = f"bench_plugins_{digest(str(path.parent), self.texts)[:12]}"
        stem = path.stem.replace(".", "_")
        texts = {
            f"{package}/__init__.py": f"__path__.insert(0, {str(path.parent)!r})\n".encode(),
            f"{package}/{stem}.py": self.texts[self.main],  # found only where the file's own name cannot be imported
        }
        sys.path.append(str(_written(texts)))
        return f"{package}.{stem}"

    def _are_in(self, folder: Path) -> bool:
        paths = {folder / name: text for name, text in self.texts.items()}
        return all(path.is_file() and path.read_bytes() == text for path, text in paths.items())

    def _unpacked(self) -> Path:
        """On another machine, or after an edit during the run."""
        return _written(self.texts)


def is_taken(module_name: str, by_other_than: Path | None = None) -> bool:
    """Whether a module of this name is Python's, an installed package's, or already imported from elsewhere."""
    if module_name in sys.modules:
        return getattr(sys.modules[module_name], "__file__", None) != str(by_other_than)
    installed = PathFinder.find_spec(module_name, [folder for folder in sys.path if is_installed(folder)])
    return module_name in sys.stdlib_module_names or installed is not None


def _written(texts: dict[str, bytes]) -> Path:
    """A folder of the cache that holds these files."""
    folder = cache_folder("plugins") / digest(texts)
    for name, text in texts.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        if not (folder / name).exists():
            with atomic(folder / name) as partial:
                partial.write_bytes(text)
    return folder


def _imports(text: bytes) -> Iterator[tuple[int, str]]:
    """The leading dots and the name of each module that the code may import."""
    try:
        nodes = list(ast.walk(ast.parse(text)))
    except (SyntaxError, ValueError):  # the import reports it, with its line
        return
    for node in nodes:
        if isinstance(node, ast.Import):
            yield from ((0, alias.name) for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from ((node.level, f"{node.module or ''}.{alias.name}".lstrip(".")) for alias in node.names)


def _imported_files(file: Path, text: bytes, plugin: Path, root: Path) -> Iterator[Path]:
    for level, name in _imports(text):
        if level == 0 and name.partition(".")[0] == "bench":
            continue
        for folder in file.parents[level - 1 : level] if level else {plugin.parent, root}:
            for part in name.split("."):
                if (folder / f"{part}.py").is_file():
                    yield folder / f"{part}.py"
                folder = folder / part
                if folder not in plugin.parents:  # a helper package goes whole, but not one's neighbours
                    yield from sorted(path for path in folder.rglob("*.py") if path.is_file())
