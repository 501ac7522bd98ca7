"""Find the parts of one kind, such as metrics, in the files of their package. A new part is then one new file."""

import pkgutil
from importlib import import_module
from typing import TypeVar

Part = TypeVar("Part")


def parts_in(package: str, kind: type[Part]) -> list[Part]:
    """Every top-level instance of `kind` in the package's modules, in the order of the files' names."""
    found: dict[int, Part] = {}
    for module in pkgutil.iter_modules(import_module(package).__path__):
        members = vars(import_module(f"{package}.{module.name}")).values()
        found |= {id(member): member for member in members if isinstance(member, kind)}
    return list(found.values())
