"""Compile hot loops with numba, and cache them safely."""

import inspect
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numba

from bench.core.storage import digest

# Sums may be reordered and fused, but NaN and infinity keep their meaning: divergence must show.
FAST_MATH = {"reassoc", "contract", "arcp", "nsz"}
_TOOLKIT_SOURCE = digest([path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py"))])


def kernel(function: Callable[..., Any] | None = None, *, exact: bool = False, inline: bool = False) -> Any:
    """Decorate a loop that runs compiled and without the GIL. `exact` keeps IEEE arithmetic.

    It may not allocate arrays: reference counting is off, since threads would contend for the counts.
    """
    if function is None:
        return lambda decorated: kernel(decorated, exact=exact, inline=inline)
    # numba misses a change to a helper in another file, but it names its cache after the function.
    used: Iterator[Any] = (function.__globals__.get(name) for name in function.__code__.co_names)
    helpers = [
        (helper.py_func.__qualname__, Path(inspect.getfile(helper.py_func)).read_bytes())
        for helper in used
        if hasattr(helper, "py_func") and Path(inspect.getfile(helper.py_func)).exists()
    ]
    function.__qualname__ += "_" + digest(_TOOLKIT_SOURCE, helpers)[:8]
    options: dict[str, Any] = {
        "nogil": True,
        "no_cfunc_wrapper": True,
        "_nrt": False,
        "error_model": "numpy",
        "fastmath": not exact and FAST_MATH,
        "forceinline": inline,
    }
    try:
        return numba.njit(cache=not inline, **options)(function)
    except RuntimeError:  # no writable cache folder, or no source file
        return numba.njit(**options)(function)
