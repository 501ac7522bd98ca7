"""Compile hot loops with numba, and cache them safely."""

from collections.abc import Callable
from typing import Any

from bench.toolkit._internals import compiled, mend_caching

__all__ = ["kernel", "mend_caching"]


def kernel(function: Callable[..., Any] | None = None, *, exact: bool = False, inline: bool = False) -> Any:
    """Decorate a loop that runs compiled and without the GIL. `exact` keeps IEEE arithmetic.

    It may not allocate arrays: reference counting is off, since threads would contend for the counts.
    """
    if function is None:
        return lambda decorated: compiled(decorated, exact, inline)
    return compiled(function, exact, inline)
