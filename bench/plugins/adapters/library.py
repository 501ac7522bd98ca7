"""What the adapters of other libraries share."""

import inspect
from collections.abc import Iterable, Mapping
from dataclasses import field, make_dataclass
from keyword import iskeyword
from typing import Any

from bench.core.algorithm import Algorithm, name_of
from bench.core.errors import unknown
from bench.plugins.spec import settings_of

_OURS = ("name", "verbose", "model")  # with an algorithm's own members, these have other uses here
_HINT_BY_DEFAULT: dict[type, Any] = {
    bool: bool,
    int: int | float,
    float: float,
    str: str,
    type(None): Any,
    tuple: Any,
}


def class_named(name: str, classes: Iterable[type]) -> type:
    """`name` is `library.Class`."""
    by_name = {f"{name.partition('.')[0]}.{cls.__name__}": cls for cls in classes}
    if name not in by_name:
        raise unknown("algorithm", name, sorted(by_name))
    return by_name[name]


def defaults_of(stock: type) -> dict[str, Any]:
    parameters = inspect.signature(stock).parameters.values()
    return {parameter.name: parameter.default for parameter in parameters if parameter.default is not parameter.empty}


def own_name(cls: type, library: str) -> str:
    """`library.Class` is kept for what is typed so."""
    return name_of(cls) if not cls.__module__.startswith(f"{library}.") else f"{library}-{name_of(cls)}"


def changed(model: Algorithm, defaults: Mapping[str, Any]) -> dict[str, Any]:
    """Those of the library's parameters that were set. To a library, 1 may be a count where 1.0 is a share."""
    settings = settings_of(model)
    return {
        name: settings[name] for name in defaults if name in settings and repr(settings[name]) != repr(defaults[name])
    }


def adapted(
    name: str,
    base: type[Algorithm],
    defaults: Mapping[str, Any],
    hints: Mapping[str, Any] | None = None,
    /,
    **members: Any,
) -> type[Algorithm]:
    """A subclass whose parameters are those of the defaults that can be typed. One with no hint is like its default."""
    taken = {*_OURS, *dir(Algorithm), *members} - {"seed"}
    fields = [
        (key, (hints or {}).get(key, _HINT_BY_DEFAULT[type(value)]), field(default=value))
        for key, value in defaults.items()
        if type(value) in _HINT_BY_DEFAULT and key.isidentifier() and not iskeyword(key) and key not in taken
    ]
    return make_dataclass(name, fields, bases=(base,), namespace={"__doc__": f"{name}, as it comes.", **members})
