"""The process that starts each job's process, holds it to its limits, and never lets it outlive the run.

For each job the run sends a header with the limits, then a pickled call, which the job's process
reads itself and answers on standard output. If that process ends in any other way, the supervisor
writes why on standard error and exits, since the pipes may hold half a message.
"""

import os
import pickle
import signal
import struct
import subprocess
import sys
import time
from contextlib import suppress

import psutil

from bench.core.machine import format_bytes

HEADER = struct.Struct("dd")  # seconds, bytes
REASON_MARK = "\0"
_POLL_SECONDS = 0.05
_ANSWERED = 93  # not 0, which is what a plug-in's own os._exit would most likely say
# Forking only saves the imports. BENCH_START=spawn takes the route that macOS and Windows take.
_FORKS = sys.platform == "linux" and os.environ.get("BENCH_START") != "spawn"
_told_to_stop: list[bool] = []


def answer() -> None:
    """The life of a job's process."""
    requests, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    sys.dont_write_bytecode = True  # a .pyc misses an edit of the same size made in the same second
    try:
        function, arguments = pickle.load(requests)
        pickle.dump(function(*arguments), replies, protocol=5)
        replies.flush()
    except BaseException as error:
        print(f"{type(error).__name__}: {error}", file=sys.stderr, flush=True)
        os._exit(1)
    os._exit(_ANSWERED)


class _Child:
    def __init__(self) -> None:
        self.descendants: list[psutil.Process] = []
        if _FORKS:
            self.pid = os.fork()
            if not self.pid:
                os.setpgid(0, 0)
                signal.signal(signal.SIGTERM, signal.SIG_DFL)
                signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGCHLD])
                answer()
        else:
            command = [sys.executable, "-P", "-m", __spec__.name, "answer"]
            self.spawned = subprocess.Popen(
                command, stdin=0, stdout=1, stderr=2, process_group=0 if os.name == "posix" else None
            )
            self.pid = self.spawned.pid
        self.process = psutil.Process(self.pid)

    def wait(self) -> int | None:
        """The exit code, if the process ends within one poll."""
        if _FORKS:
            signal.sigtimedwait([signal.SIGCHLD], _POLL_SECONDS)
            pid, status = os.waitpid(self.pid, os.WNOHANG)
            return os.waitstatus_to_exitcode(status) if pid else None
        with suppress(subprocess.TimeoutExpired):
            return self.spawned.wait(_POLL_SECONDS)
        return None

    def memory(self, look_again: bool) -> int:
        used = 0
        with suppress(psutil.Error):
            if look_again:
                self.descendants = self.process.children(recursive=True)
            for process in (self.process, *self.descendants):
                used += process.memory_info().rss
        return used

    def kill(self) -> None:
        if hasattr(os, "killpg"):
            with suppress(OSError):
                os.killpg(self.pid, signal.SIGKILL)
        for process in (self.process, *self.descendants):
            with suppress(psutil.Error):
                process.kill()


def _is_alive(process: psutil.Process) -> bool:
    try:
        return bool(process.is_running() and process.status() != psutil.STATUS_ZOMBIE)
    except psutil.Error:
        return False


def _watch(child: _Child, run: psutil.Process, timeout: float, memory: float) -> str:
    """Why the job's process ended without an answer; nothing if it answered."""
    deadline, polls = time.monotonic() + timeout, 0
    while (code := child.wait()) is None:
        polls += 1
        if _told_to_stop or not _is_alive(run):
            return "the run has ended"
        if time.monotonic() > deadline:
            return f"passed the time limit of {timeout:g} s"
        if child.memory(look_again=polls % 10 == 0) > memory:
            return f"passed the memory limit of {format_bytes(memory)}"
    if code < 0:
        hint = ", probably for lack of memory" if code == -9 else ""
        return f"crashed: {signal.strsignal(-code)} (signal {-code}){hint}"
    return "" if code == _ANSWERED else f"its process exited with code {code}"


def _preload() -> None:
    """Import and start once what nearly every job needs. No algorithm's code, and no rating, comes here."""
    import gc

    import numpy as np
    import scipy.sparse.linalg  # noqa: F401

    import bench.jobs.execute  # noqa: F401
    from bench.toolkit.factors import as_table, products

    with suppress(OSError):
        products(as_table(np.ones(1)), np.zeros(1, int), as_table(np.ones(1)), np.zeros(1, int))
    gc.freeze()


def supervise(run: psutil.Process) -> None:
    if _FORKS:
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGCHLD])  # first, so that every thread inherits it
        _preload()
    while len(header := os.read(0, HEADER.size)) == HEADER.size:
        signal.signal(signal.SIGTERM, lambda *_: _told_to_stop.append(True))
        child = _Child()
        reason = _watch(child, run, *HEADER.unpack(header))
        child.kill()
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        if reason or _told_to_stop:
            print(REASON_MARK + reason, file=sys.stderr, flush=True)
            return


if __name__ == "__main__":
    if sys.argv[1] == "answer":
        answer()
    supervise(psutil.Process(int(sys.argv[1])))
    os._exit(0)
