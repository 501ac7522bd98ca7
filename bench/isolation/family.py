"""A call's process and everything that it starts, however those detach themselves."""

import ctypes
import os
import signal
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from secrets import token_hex
from typing import NoReturn

import psutil

POLL_SECONDS = 0.05
_SET_PARENT_DEATH_SIGNAL, _SET_CHILD_SUBREAPER = 1, 36  # of prctl(2)
_MARK = "BENCH_FAMILY"
_MOST_SECONDS_TO_DIE = 5


class Family:
    """`head` is the call's own process."""

    head: psutil.Process

    def exit_code(self) -> int | None:
        """The head's exit code, if it ends within one poll."""
        raise NotImplementedError

    def members(self) -> list[psutil.Process]:
        raise NotImplementedError

    def end(self) -> None:
        """Kill every member, including those that are started meanwhile."""
        if hasattr(os, "killpg"):
            with suppress(OSError):
                os.killpg(self.head.pid, signal.SIGKILL)
        deadline = time.monotonic() + _MOST_SECONDS_TO_DIE
        while (living := self.members()) and time.monotonic() < deadline:
            for member in living:
                with suppress(psutil.Error):
                    member.kill()
            time.sleep(0.001)
        self._bury()

    def _bury(self) -> None:
        raise NotImplementedError


class ForkedFamily(Family):
    """On Linux. The supervisor adopts every orphan, so the family is simply its descendants."""

    @staticmethod
    def prepare() -> None:
        """Call this before any thread starts, so that all of them leave SIGCHLD to `exit_code`."""
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGCHLD])
        ctypes.CDLL(None).prctl(_SET_CHILD_SUBREAPER, 1, 0, 0, 0)

    def __init__(self, live: Callable[[], NoReturn]):
        pid = os.fork()
        if pid == 0:
            os.setpgid(0, 0)
            ctypes.CDLL(None).prctl(_SET_PARENT_DEATH_SIGNAL, signal.SIGKILL, 0, 0, 0)
            signal.signal(signal.SIGTERM, signal.SIG_DFL)
            signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGCHLD])
            live()
        self.head = psutil.Process(pid)

    def exit_code(self) -> int | None:
        signal.sigtimedwait([signal.SIGCHLD], POLL_SECONDS)
        pid, status = os.waitpid(self.head.pid, os.WNOHANG)
        return os.waitstatus_to_exitcode(status) if pid else None

    def members(self) -> list[psutil.Process]:
        return list(filter(is_alive, psutil.Process().children(recursive=True)))

    def _bury(self) -> None:
        with suppress(ChildProcessError):
            while os.waitpid(-1, os.WNOHANG)[0]:
                pass


class SpawnedFamily(Family):
    """On macOS and Windows, which adopt no orphans. Members are known by a mark in their environment."""

    def __init__(self, module: str, *arguments: str):
        self.mark = token_hex(8)
        self.known: set[psutil.Process] = set()
        self.spawned = subprocess.Popen(
            [sys.executable, "-P", "-m", module, *arguments],
            stdin=0,
            stdout=1,
            stderr=2,
            env={**os.environ, _MARK: self.mark},
            process_group=0 if os.name == "posix" else None,
        )
        self.head = psutil.Process(self.spawned.pid)

    def exit_code(self) -> int | None:
        with suppress(subprocess.TimeoutExpired):
            return self.spawned.wait(POLL_SECONDS)
        return None

    def members(self) -> list[psutil.Process]:
        with suppress(psutil.Error):
            self.known.update([self.head, *self.head.children(recursive=True)])
        for process in psutil.process_iter():
            with suppress(psutil.Error, OSError):
                if process.create_time() >= self.head.create_time() and process.environ().get(_MARK) == self.mark:
                    self.known.add(process)
        return list(filter(is_alive, self.known))

    def _bury(self) -> None:
        self.spawned.poll()


def is_alive(process: psutil.Process) -> bool:
    try:
        return bool(process.is_running() and process.status() != psutil.STATUS_ZOMBIE)
    except psutil.Error:
        return False
