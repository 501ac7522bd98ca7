"""What a call took from outside its arguments, and whether all of that is still as it was."""

import stat
from dataclasses import dataclass, field
from importlib.machinery import PathFinder
from pathlib import Path

from bench.core.storage import checksum, digest, is_installed

ALL_VARIABLES = "*"


@dataclass(frozen=True)
class Surroundings:
    """The environment and import path with which a call starts."""

    environment: dict[str, str]
    path: list[str]

    def variable_state(self, name: str) -> str:
        """A digest, since a value may be a secret."""
        return digest(sorted(self.environment.items()) if name == ALL_VARIABLES else self.environment.get(name))

    def import_state(self, name: str) -> str:
        """Where `import name` leads."""
        found = PathFinder.find_spec(name, self.path)
        return found.origin if found and found.origin else "no file"


@dataclass
class Reads:
    """Each table maps a name, as the call gave it, to the state that it had."""

    contents: dict[str, str] = field(default_factory=dict)  # files that were opened, and folders that were listed
    kinds: dict[str, str] = field(default_factory=dict)  # paths that were only asked about
    variables: dict[str, str] = field(default_factory=dict)
    imports: dict[str, str] = field(default_factory=dict)
    untracked: str = ""  # what it did that cannot be followed
    worker: str = ""  # on a cluster, the fingerprint of the one that ran it

    def still_hold(self, surroundings: Surroundings) -> bool:
        """Whether a call that started now would read the same."""
        return (
            not self.untracked
            and all(surroundings.variable_state(name) == was for name, was in self.variables.items())
            and all(surroundings.import_state(name) == was for name, was in self.imports.items())
            and all(kind_state(name) == was for name, was in self.kinds.items())
            and all(content_state(name) == was for name, was in self.contents.items())
        )


def kind_state(name: str) -> str:
    try:
        details = Path(name).stat()
    except (OSError, ValueError):
        return "absent"
    return f"file of {details.st_size}" if stat.S_ISREG(details.st_mode) else "folder"


def content_state(name: str) -> str:
    path = Path(name)
    try:
        if path.is_dir():
            return digest(sorted(entry.name for entry in path.iterdir() if entry.name != "__pycache__"))
        if not path.is_file():
            return "no file"
        if is_installed(name):  # too many to read, and seldom edited
            return f"written at {path.stat().st_mtime_ns}"
        return checksum(path)
    except (OSError, ValueError):
        return "unreadable"
