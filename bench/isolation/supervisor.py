"""The process that starts each call's process, holds it to its limits, and lets nothing outlive it."""

import gc
import os
import signal
import sys
import threading
import time
from importlib import import_module

import psutil

from bench.core.machine import format_bytes
from bench.isolation import memory
from bench.isolation.answer import answer
from bench.isolation.family import Family, ForkedFamily, SpawnedFamily, is_alive
from bench.isolation.wire import ANSWERED, HEADER, REASON_MARK

# Forking only saves the imports. BENCH_START=spawn takes the route that macOS and Windows take.
_FORKS = sys.platform == "linux" and os.environ.get("BENCH_START") != "spawn"
_POLLS_PER_CENSUS = 10
_told_to_stop = threading.Event()


def supervise(caller: psutil.Process, preload: list[str]) -> None:
    if _FORKS:
        ForkedFamily.prepare()
        gc.disable()  # all that the imports make stays
        for module in preload:
            import_module(module)
        gc.freeze()
        gc.enable()
    while len(header := os.read(0, HEADER.size)) == HEADER.size:
        timeout, memory_limit, token = HEADER.unpack(header)
        signal.signal(signal.SIGTERM, lambda *_: _told_to_stop.set())
        family = ForkedFamily(answer) if _FORKS else SpawnedFamily(answer.__module__)
        reason = _watch(family, caller, timeout, memory_limit)
        family.end()
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        if reason or _told_to_stop.is_set():
            print(REASON_MARK + reason, file=sys.stderr, flush=True)
            return
        os.write(1, token)


def _watch(family: Family, caller: psutil.Process, timeout: float, memory_limit: float) -> str:
    """Why the call's process ended without an answer; nothing if it answered."""
    deadline = time.monotonic() + timeout
    members = [family.head]
    polls = 0
    while (code := family.exit_code()) is None:
        polls += 1
        if polls % _POLLS_PER_CENSUS == 0:
            members = family.members()
        if _told_to_stop.is_set() or not is_alive(caller):
            return "the run has ended"
        if time.monotonic() > deadline:
            return f"passed the time limit of {timeout:g} s"
        if memory.exceeds(members, memory_limit):
            return f"passed the memory limit of {format_bytes(memory_limit)}"
    if code < 0:
        hint = ", probably for lack of memory" if code == -9 else ""
        return f"crashed: {signal.strsignal(-code)} (signal {-code}){hint}"
    return "" if code == ANSWERED else f"its process exited with code {code}"


if __name__ == "__main__":
    supervise(psutil.Process(int(sys.argv[1])), preload=sys.argv[2:])
    os._exit(0)
