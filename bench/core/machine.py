"""Facts about this machine and its Python, which decide whether two timings may be compared."""

import os
import platform
import re
import sys
from functools import cache
from pathlib import Path
from typing import Any

from bench.core.errors import BenchError
from bench.core.storage import PACKAGE, digest

# Idle BLAS threads otherwise spin for a while, on the cores that the next kernel needs.
RESTING_BLAS = {"OPENBLAS_THREAD_TIMEOUT": "16"}
_LIBRARIES = ("numpy", "scipy", "pandas", "numba", "scikit-surprise", "implicit", "pyarrow")
_UNITS = {"k": 2**10, "m": 2**20, "g": 2**30, "t": 2**40}


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@cache
def hardware() -> dict[str, Any]:
    import psutil

    details = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.*)", details.read_text()) if details.exists() else None
    return {
        "cpu": model[1] if model else platform.processor(),
        "cores": cores(),
        "memory_gb": round(psutil.virtual_memory().total / 2**30),
        "system": f"{platform.system()} {platform.machine()}",
    }


def versions() -> dict[str, str]:
    from importlib.metadata import version

    from bench import __version__

    return {"bench": __version__, "python": platform.python_version(), **{n: version(n) for n in _LIBRARIES}}


def fingerprint() -> str:
    """Changes with the machine, any installed package, or bench's own source."""
    installed = {(p.name, p.stat().st_mtime_ns) for folder in sys.path for p in Path(folder).glob("*.dist-info")}
    source = [path.read_bytes() for path in sorted(PACKAGE.rglob("*.py"))]
    return digest(platform.node(), hardware(), sys.version, sorted(installed), source)


def parse_bytes(size: str | float) -> float:
    """`8GB`, `500 MiB` or a number of bytes."""
    if not isinstance(size, str):
        return size
    match = re.fullmatch(r"(\d+\.?\d*)\s*([kmgt])i?b?", size.strip().lower())
    if not match:
        raise BenchError(f"--memory takes a size with a unit, such as 8GB or 500MB, not {size!r}")
    return float(match[1]) * _UNITS[match[2]]


def format_bytes(size: float) -> str:
    return f"{size / 2**30:,.1f} GB" if size >= 2**30 else f"{size / 2**20:.0f} MB"
