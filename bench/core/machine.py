"""Facts about this machine and its Python, which decide whether two timings may be compared."""

import platform
import re
import subprocess
import sys
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from bench.core.quotas import cores, total_memory

# Idle BLAS threads otherwise spin for a while, on the cores that the next kernel needs.
RESTING_BLAS = {"OPENBLAS_THREAD_TIMEOUT": "16"}
CPU_INFO = Path("/proc/cpuinfo")
_LIBRARIES = ("numpy", "scipy", "pandas", "numba", "scikit-surprise", "implicit", "pyarrow")


@dataclass(frozen=True)
class Hardware:
    cpu: str
    cores: int
    memory_gb: int
    system: str

    def __str__(self) -> str:
        return f"{self.cpu}, {self.cores} cores, {self.memory_gb} GB, {self.system}"


@cache
def hardware() -> Hardware:
    memory_gb = round(total_memory() / 2**30)
    return Hardware(cpu_name(), cores(), memory_gb, f"{platform.system()} {platform.machine()}")


def cpu_name() -> str:
    if sys.platform == "darwin":  # platform.processor() is "arm" on every Apple chip
        asked = subprocess.run(["/usr/sbin/sysctl", "-n", "machdep.cpu.brand_string"], capture_output=True, text=True)
        return asked.stdout.strip()
    details = CPU_INFO.read_text() if CPU_INFO.exists() else ""
    # Arm chips have no model name under Linux, only the codes of their maker and part.
    names = re.findall(r"(?m)^(?:model name|CPU implementer|CPU part)\s*: (.*)", details)
    return " ".join(dict.fromkeys(names)) or platform.processor()


def versions() -> dict[str, str]:
    from importlib.metadata import version

    from bench import __version__

    libraries = {name: version(name) for name in _LIBRARIES}
    return {"bench": __version__, "python": platform.python_version(), **libraries}


def git_commit() -> str:
    """Of the working folder, if it is in a repository."""
    command = ["git", "describe", "--always", "--dirty", "--abbrev=40", "--exclude=*"]
    try:
        return subprocess.run(command, capture_output=True, text=True, timeout=10).stdout.strip()
    except (OSError, subprocess.TimeoutExpired):
        return ""


def format_bytes(size: float) -> str:
    return f"{size / 2**30:,.1f} GB" if size >= 2**30 else f"{size / 2**20:.0f} MB"
