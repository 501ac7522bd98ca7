"""How much memory a process has used, and how much a family of processes is using."""

import re
import sys
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import psutil

STATUS = Path("/proc/self/status")


def reset_peak() -> None:
    with suppress(OSError):
        Path("/proc/self/clear_refs").write_text("5")


def peak_bytes() -> int:
    """This process's peak; since `reset_peak`, where the system allows that."""
    if sys.platform == "win32":
        return psutil.Process().memory_info().peak_wset
    if STATUS.exists() and (peak := re.search(r"VmHWM:\s*(\d+)", STATUS.read_text())):
        return 1024 * int(peak[1])
    import resource

    unit = 1 if sys.platform == "darwin" else 1024
    return unit * resource.getrusage(resource.RUSAGE_SELF).ru_maxrss


def exceeds(family: Sequence[psutil.Process], limit: float) -> bool:
    """Whether the processes together hold more than `limit` bytes. A page that they share counts once."""
    resident = [_resident(process) for process in family]
    if sum(resident) <= limit:
        return False  # the exact count below is slow
    return max(resident) > limit or sum(map(_own_share, family)) > limit


def _resident(process: psutil.Process) -> int:
    try:
        return process.memory_info().rss
    except psutil.Error:
        return 0


def _own_share(process: psutil.Process) -> int:
    try:
        details = process.memory_full_info()
    except psutil.Error:
        return 0
    return getattr(details, "pss", details.uss)  # only Linux divides shared pages among their holders
