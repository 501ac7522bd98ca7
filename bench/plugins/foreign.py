"""Classes and instances that were written for another library, as algorithms."""

from functools import cache
from importlib import import_module
from typing import Any

ADAPTER_ENTRY_POINTS = "bench.adapters"


@cache
def adapters() -> dict[str, str]:
    """For each library whose classes run as `library.Class`, the `module:function` that adapts them."""
    from importlib.metadata import entry_points

    return {point.name: point.value for point in entry_points(group=ADAPTER_ENTRY_POINTS)}


def library_of(cls: type) -> str | None:
    packages = (base.__module__.partition(".")[0] for base in cls.__mro__)
    return next((package for package in packages if package in adapters()), None)


def wrapped(model: Any) -> Any:
    """An Algorithm class, if its library's adapter has a `wrap` that knows this class or instance; otherwise None."""
    library = library_of(model if isinstance(model, type) else type(model))
    wrap = library and getattr(import_module(adapters()[library].partition(":")[0]), "wrap", None)
    return wrap(model) if wrap else None
