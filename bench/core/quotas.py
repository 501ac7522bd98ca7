"""The cores and memory that this process may use, which a container or Slurm may set below the machine's."""

import math
import os
from collections.abc import Iterator
from pathlib import Path

MEMBERSHIP = Path("/proc/self/cgroup")
CGROUPS = Path("/sys/fs/cgroup")
# For cgroup versions 2 and 1: the limit, the usage, and the part of the usage that is only file cache.
_MEMORY_FILES = (
    ("memory.max", "memory.current", "inactive_file"),
    ("memory.limit_in_bytes", "memory.usage_in_bytes", "total_inactive_file"),
)


def cores() -> int:
    usable = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min([usable, *_core_quotas()])


def total_memory() -> int:
    import psutil

    return min([psutil.virtual_memory().total, *(limit for limit, _ in _memory_quotas())])


def free_memory() -> int:
    import psutil

    return max(1, min([psutil.virtual_memory().available, *(limit - used for limit, used in _memory_quotas())]))


def _core_quotas() -> Iterator[int]:
    if slurm := _slurm_cores():
        yield slurm
    for group in _groups("cpu"):
        words = _words(group / "cpu.max") or _words(group / "cpu.cfs_quota_us") + _words(group / "cpu.cfs_period_us")
        if len(words) == 2 and words[0].isdigit():  # no quota reads "max" or "-1"
            yield math.ceil(int(words[0]) / int(words[1]))


def _memory_quotas() -> Iterator[tuple[int, int]]:
    """Each limit that applies, with how much of it is in use."""
    import psutil

    if megabytes := _number("SLURM_MEM_PER_NODE") or _number("SLURM_MEM_PER_CPU") * (_slurm_cores() or 1):
        yield megabytes * 2**20, psutil.Process().memory_info().rss
    for group in _groups("memory"):
        for limit_file, usage_file, cache_key in _MEMORY_FILES:
            limit = "".join(_words(group / limit_file))
            if limit.isdigit():
                usage = int("".join(_words(group / usage_file)) or 0)
                statistics = _words(group / "memory.stat")
                cache = dict(zip(statistics[::2], statistics[1::2], strict=False)).get(cache_key, 0)
                yield int(limit), usage - int(cache)


def _slurm_cores() -> int:
    return _number("SLURM_CPUS_PER_TASK") or _number("SLURM_CPUS_ON_NODE")


def _groups(controller: str) -> Iterator[Path]:
    """This process's control group and those above it, since a limit on any of them holds."""
    for line in _text(MEMBERSHIP).splitlines():
        _, controllers, name = line.split(":", 2)
        if not controllers or controller in controllers.split(","):
            root = CGROUPS / controller if controllers else CGROUPS
            own = Path(name.lstrip("/"))
            yield from (root / folder for folder in (own, *own.parents))


def _number(variable: str) -> int:
    text = os.environ.get(variable, "")
    return int(text) if text.isdigit() else 0


def _words(path: Path) -> list[str]:
    return _text(path).split()


def _text(path: Path) -> str:
    try:
        return path.read_text()
    except OSError:
        return ""
