"""Call a function in a process of its own, under limits of time, memory and threads."""

import os
import pickle
import subprocess
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import IO, Any, Self, TypeVar, cast

import psutil

from bench.core.errors import one_line
from bench.core.machine import RESTING_BLAS, cores
from bench.core.storage import PACKAGE, cache_folder
from bench.isolation.supervisor import HEADER, REASON_MARK

Reply = TypeVar("Reply")
_THREAD_VARIABLES = (
    "BENCH_THREADS",
    "VECLIB_MAXIMUM_THREADS",
    *(f"{n}_NUM_THREADS" for n in ("OMP", "OPENBLAS", "MKL", "NUMBA")),
)


class Stopped(Exception):
    """The process ended without an answer. The message says why."""


def free_memory() -> float:
    return 0.9 * psutil.virtual_memory().available


class JobProcess:
    """Each `call` gets a new process, by way of a supervisor that is started at once and kept."""

    def __init__(self, threads: int | None = None):
        self.threads, self.closed, self.lock = threads or cores(), False, threading.Lock()
        self._start()

    def _start(self) -> None:
        paths = dict.fromkeys([str(PACKAGE.parent), *(path or "." for path in sys.path)])
        environment = {**os.environ, **dict.fromkeys(_THREAD_VARIABLES, str(self.threads))}
        environment |= {"PYTHONPATH": os.pathsep.join(paths), **RESTING_BLAS}
        if not os.access(PACKAGE, os.W_OK):
            environment.setdefault("NUMBA_CACHE_DIR", str(cache_folder("kernels")))
        command, pipe = ([sys.executable, "-P", "-m", "bench.isolation.supervisor", str(os.getpid())], subprocess.PIPE)
        self.supervisor = subprocess.Popen(
            command, stdin=pipe, stdout=pipe, stderr=pipe, env=environment, start_new_session=True
        )
        self.output = bytearray()
        self.listener = threading.Thread(target=_keep_tail, args=(self.supervisor.stderr, self.output), daemon=True)
        self.listener.start()

    def call(
        self, function: Callable[..., Reply], arguments: tuple, timeout: float, memory: float | None = None
    ) -> Reply:
        with self.lock:
            if self.closed:
                raise Stopped("the run has ended")
            if self.supervisor.poll() is not None:
                self._start()
        requests, replies = cast(IO[bytes], self.supervisor.stdin), cast(IO[bytes], self.supervisor.stdout)
        self.output.clear()
        try:
            requests.write(HEADER.pack(timeout, memory or free_memory()))
            pickle.dump((function, arguments), requests, protocol=5)
            requests.flush()
            return pickle.load(replies)
        except (OSError, EOFError, ValueError, pickle.UnpicklingError):
            self._stop()
        printed, marked, reason = self.output.decode(errors="replace").rpartition(REASON_MARK)
        printed, reason = (printed, one_line(reason)) if marked else (reason, "its process was stopped")
        last_line = one_line(printed.strip().rpartition("\n")[2], 120)
        raise Stopped(f"{reason}; last output: {last_line}" if last_line else reason)

    def _stop(self) -> None:
        with self.lock:
            if self.supervisor.poll() is None:
                with suppress(psutil.Error):
                    supervisor = psutil.Process(self.supervisor.pid)
                    # The supervisor ends its own job on SIGTERM, but Windows has no such signal.
                    for process in supervisor.children(recursive=True) if os.name == "nt" else ():
                        process.kill()
                self.supervisor.terminate()
            self.supervisor.wait()
            self.listener.join(1)
            for pipe in (self.supervisor.stdin, self.supervisor.stdout):
                with suppress(OSError):
                    cast(IO[bytes], pipe).close()

    def close(self) -> None:
        self.closed = True
        self._stop()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: Any) -> None:
        self.close()


def _keep_tail(stream: Any, tail: bytearray) -> None:
    with stream:
        while chunk := stream.read1(2**16):
            tail += chunk
            del tail[:-4096]
