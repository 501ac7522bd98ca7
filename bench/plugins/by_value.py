"""Pickle an object with the user's own code as it stands in memory, which need not be as it is on disk."""

import dis
import pickle
import sys
import threading
from collections.abc import Iterator
from functools import lru_cache
from importlib.machinery import EXTENSION_SUFFIXES
from io import BytesIO
from types import CodeType, FunctionType, ModuleType
from typing import Any

import cloudpickle

from bench.core.storage import is_installed

_LOCK_MAKERS = {type(threading.Lock()): threading.Lock, type(threading.RLock()): threading.RLock}
_CACHED_FUNCTION = type(lru_cache(print))


def dumps(value: Any, home: str) -> bytes:
    """Of the `home` module only what the value uses is taken. The user's other modules that it uses go whole."""
    modules = _own_modules()
    registered = cloudpickle.list_registry_pickle_by_value()
    newly_registered = [module for name, module in modules.items() if name not in registered]
    try:
        for module in newly_registered:
            cloudpickle.register_pickle_by_value(module)
        return _Pickler(modules, home).with_names(value)
    finally:
        for module in newly_registered:
            cloudpickle.unregister_pickle_by_value(module)


def loads(pickled: bytes) -> Any:
    """The value. The code that came with it takes its own names, so that imports and pools do not go to the disk."""
    unpickler = pickle.Unpickler(BytesIO(pickled))
    value = unpickler.load()
    home = unpickler.load()
    home_members: dict[str, Any] = {}
    while more := unpickler.load():
        sys.modules.update(more[0])
        home_members.update(more[1])
    for name, member in home_members.items():
        vars(sys.modules.setdefault(home, ModuleType(home))).setdefault(name, member)
    return value


class _Pickler(cloudpickle.Pickler):
    def __init__(self, own_modules: dict[str, ModuleType], home: str):
        self.stream = BytesIO()
        super().__init__(self.stream)
        self.own_modules = own_modules
        self.home = home
        self.modules: dict[str, ModuleType] = {}
        self.home_members: dict[str, Any] = {}

    def with_names(self, value: Any) -> bytes:
        """The value, then the modules and members that it led to, until those lead to no more."""
        self.dump(value)
        self.dump(self.home)
        while self.modules or self.home_members:
            met = self.modules, self.home_members
            self.modules, self.home_members = {}, {}
            self.dump(met)
        self.dump(None)
        return self.stream.getvalue()

    def reducer_override(self, value: Any) -> Any:
        if type(value) in _LOCK_MAKERS:
            return _LOCK_MAKERS[type(value)], ()
        if isinstance(value, ModuleType) and value.__name__ in self.own_modules:
            self.modules[value.__name__] = value
            members = {name: member for name, member in vars(value).items() if _travels(name, member)}
            return ModuleType, (value.__name__,), members  # in two steps, since modules may import each other
        is_code = isinstance(value, FunctionType | type | _CACHED_FUNCTION)
        if is_code and (value.__module__ == self.home or value.__module__ in self.own_modules):
            self._note(value)
            if isinstance(value, _CACHED_FUNCTION):  # these otherwise always go by name
                return _cached, (value.__wrapped__, value.cache_parameters())
        return super().reducer_override(value)

    def _note(self, member: Any) -> None:
        if member.__module__ != self.home:
            self.modules[member.__module__] = self.own_modules[member.__module__]
        elif _has_its_name(member):
            self.home_members[member.__name__] = member
        if isinstance(member, FunctionType):
            packages = set(_imported_packages(member.__code__, member.__module__))
            self.modules |= {name: m for name, m in self.own_modules.items() if name.partition(".")[0] in packages}


def _has_its_name(member: Any) -> bool:
    return getattr(sys.modules.get(member.__module__), member.__name__, None) is member


def _travels(name: str, member: Any) -> bool:
    """A module's open files, connections and the like stay behind."""
    if name in ("__builtins__", "__loader__", "__spec__"):
        return False
    if callable(member) or isinstance(member, (ModuleType, *_LOCK_MAKERS)):
        return True
    try:
        _Pickler({}, "").dump(member)
    except Exception:
        return False
    return True


def _cached(function: FunctionType, options: dict[str, Any]) -> Any:
    return lru_cache(**options)(function)


def _imported_packages(code: CodeType, module: str) -> Iterator[str]:
    """The packages that a function of this module imports from only when it runs."""
    for step in dis.get_instructions(code):
        if step.opname == "IMPORT_NAME":
            yield (step.argval or module).partition(".")[0]
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _imported_packages(constant, module)


def _own_modules() -> dict[str, ModuleType]:
    """The user's own. A package with compiled parts cannot go by value, so it counts as a library."""
    modules = {name: module for name, module in list(sys.modules.items()) if type(module) is ModuleType}
    files = {name: vars(module).get("__file__") or "" for name, module in modules.items()}
    libraries = {"bench", "__main__", "__mp_main__", *sys.stdlib_module_names}
    for name, file in files.items():
        if is_installed(file) or file.endswith(tuple(EXTENSION_SUFFIXES)):
            libraries.add(name.partition(".")[0])
    return {
        name: module
        for name, module in modules.items()
        if name.partition(".")[0] not in libraries and module.__name__ == name
    }
