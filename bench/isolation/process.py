"""Call a function in a process of its own, under limits of time, memory and threads."""

import os
import pickle
import subprocess
import sys
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from secrets import token_bytes
from typing import IO, Any, Self, TypeVar, cast

import psutil

from bench.core.errors import one_line
from bench.core.machine import RESTING_BLAS
from bench.core.quotas import cores, free_memory
from bench.core.storage import PACKAGE, cache_folder
from bench.isolation.output import Listener, Output
from bench.isolation.reads import Surroundings
from bench.isolation.threads import THREAD_VARIABLES
from bench.isolation.wire import HEADER, REASON_MARK, TOKEN_BYTES

Reply = TypeVar("Reply")


class Stopped(Exception):
    """The process ended without an answer. The message says why."""


def default_memory() -> float:
    return 0.9 * free_memory()


def surroundings_for(threads: int) -> Surroundings:
    # This process's import path, in its order. The working folder and bench's come last, if they are not on it.
    folders = [*map(Path, sys.path), Path.cwd(), PACKAGE.parent]
    path = list(dict.fromkeys(str(folder.absolute()) for folder in folders))
    environment = {**os.environ, **RESTING_BLAS, **dict.fromkeys(THREAD_VARIABLES, str(threads))}
    environment["PYTHONPATH"] = os.pathsep.join(path)
    if not os.access(PACKAGE, os.W_OK):
        environment.setdefault("NUMBA_CACHE_DIR", str(cache_folder("kernels")))
    return Surroundings(environment, path)


class Isolator:
    """Each `call` gets a new process, by way of a supervisor that is started at once and kept.

    Where processes are forked, the `preload` modules are imported once for all of them.
    """

    def __init__(self, threads: int | None = None, preload: Sequence[str] = ()):
        self.threads = threads or cores()
        self.preload = preload
        self.surroundings = surroundings_for(self.threads)
        self.closed = False
        self.lock = threading.Lock()
        self._start()

    def _start(self) -> None:
        command = [sys.executable, "-P", "-m", "bench.isolation.supervisor", str(os.getpid()), *self.preload]
        pipe = subprocess.PIPE
        self.supervisor = subprocess.Popen(
            command, stdin=pipe, stdout=pipe, stderr=pipe, env=self.surroundings.environment, start_new_session=True
        )
        self.requests = cast(IO[bytes], self.supervisor.stdin)
        self.replies = cast(IO[bytes], self.supervisor.stdout)
        self.output = Output(self.supervisor.stderr)

    def call(
        self,
        function: Callable[..., Reply],
        arguments: tuple,
        timeout: float,
        memory: float | None = None,
        on_line: Listener | None = None,
        on_progress: Listener | None = None,
    ) -> Reply:
        """When this returns or raises Stopped, no process that the call started is alive."""
        with self.lock:
            if self.closed:
                raise Stopped("the run has ended")
            if self.supervisor.poll() is not None:
                self._start()
        self.output.listen(on_line, on_progress)
        token = token_bytes(TOKEN_BYTES)
        with suppress(Exception):  # a damaged pickle raises nearly anything
            self.requests.write(HEADER.pack(timeout, memory or default_memory(), token))
            pickle.dump((function, arguments), self.requests, protocol=5)
            self.requests.flush()
            reply = pickle.load(self.replies)
            if self.replies.read(TOKEN_BYTES) == token:
                self.output.ended.wait(1)
                return reply
        self._stop()
        raise Stopped(self._reason())

    def printed(self) -> str:
        """The end of what the last call printed."""
        return self.output.text().partition(REASON_MARK.strip("\n"))[0]

    def _reason(self) -> str:
        printed, marked, reason = self.output.text().rpartition(REASON_MARK.strip("\n"))
        if not marked:
            printed, reason = reason, ""
        reason = one_line(reason) or "its process was stopped"
        last_line = one_line(printed.strip().rpartition("\n")[2], 120)
        return f"{reason}; last output: {last_line}" if last_line else reason

    def _stop(self) -> None:
        with self.lock:
            if self.supervisor.poll() is None:
                if os.name == "nt":  # elsewhere the supervisor ends its own call on SIGTERM
                    with suppress(psutil.Error):
                        for process in psutil.Process(self.supervisor.pid).children(recursive=True):
                            process.kill()
                self.supervisor.terminate()
            self.supervisor.wait()
            self.output.reader.join(1)
            for pipe in (self.requests, self.replies):
                with suppress(OSError):
                    pipe.close()

    def close(self) -> None:
        self.closed = True
        self._stop()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: Any) -> None:
        self.close()
