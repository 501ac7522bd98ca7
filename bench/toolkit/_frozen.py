"""A digest of what numba freezes into a function when it compiles it: its code, constants and helpers."""

from collections.abc import Callable, Iterator
from enum import Enum
from hashlib import sha256
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np

from bench.core.storage import digest, is_installed


def frozen_digest(function: Callable[..., Any]) -> str:
    return digest(_describe(function, names=(), seen=set()))


def _describe(value: Any, names: tuple[str, ...], seen: set[int]) -> Any:
    """Plain data that changes with the value. `names` are those that the code which uses it mentions."""
    if isinstance(value, np.ndarray):
        return str(value.dtype), value.shape, sha256(value.tobytes()).hexdigest()
    if isinstance(value, tuple):
        return [_describe(member, names, seen) for member in value]
    if isinstance(value, int | float | complex | str | bytes | np.generic | np.dtype | Enum | None):
        return repr(value)
    if isinstance(value, type):
        return value.__qualname__, getattr(value, "_field_defaults", None), repr(getattr(value, "__members__", None))
    if isinstance(value, ModuleType):
        return _describe_module(value, names, seen)
    function = getattr(value, "py_func", value)
    if isinstance(function, FunctionType) and id(function) not in seen:
        seen.add(id(function))
        options = {name: _ordered(option) for name, option in getattr(value, "targetoptions", {}).items()}
        return _describe_function(function, seen), options
    return getattr(value, "__name__", None)


def _describe_module(module: ModuleType, names: tuple[str, ...], seen: set[int]) -> Any:
    if is_installed(vars(module).get("__file__") or ""):
        return module.__name__
    members = vars(module)
    # Without the names that led here, modules that import each other are not followed for ever.
    return [_describe(members[name], _without(name, names), seen) for name in names if name in members]


def _describe_function(function: FunctionType, seen: set[int]) -> Any:
    codes = list(_codes(function.__code__))
    names = tuple(dict.fromkeys(name for code in codes for name in code.co_names))
    constants = tuple(constant for code in codes for constant in code.co_consts)
    outside = tuple(function.__globals__.get(name) for name in names)
    enclosed = tuple(cell.cell_contents for cell in function.__closure__ or ())
    values = constants, outside, enclosed, function.__defaults__
    return function.__module__, [code.co_code for code in codes], names, _describe(values, names, seen)


def _codes(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _codes(constant)


def _without(name: str, names: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(other for other in names if other != name)


def _ordered(option: Any) -> Any:
    return sorted(option) if isinstance(option, set) else option
