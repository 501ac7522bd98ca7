"""The life of a call's process: read one call, make it, reply and exit."""

import os
import pickle
import sys
from contextlib import suppress
from typing import NoReturn

from bench.isolation.wire import ANSWERED, END_MARK, PROGRESS_MARK

_answering_pid: int | None = None


def answer() -> NoReturn:
    global _answering_pid
    _answering_pid = os.getpid()
    requests, replies = os.dup(0), os.dup(1)
    nowhere = os.open(os.devnull, os.O_RDWR)
    os.dup2(nowhere, 0)
    os.dup2(2, 1)
    sys.stdout.reconfigure(line_buffering=True)  # type: ignore[union-attr]
    sys.dont_write_bytecode = True  # a .pyc misses an edit of the same size made in the same second
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(after_in_child=lambda: _cut_off(replies, nowhere))
    try:
        with os.fdopen(requests, "rb") as stream:
            function, arguments = pickle.load(stream)
        reply = function(*arguments)
        leave_if_forked()
        _end_output()
        with os.fdopen(replies, "wb") as stream:
            pickle.dump(reply, stream, protocol=5)
    except BaseException as error:
        leave_if_forked(error)
        print(f"{type(error).__name__}: {error}", file=sys.stderr, flush=True)
        os._exit(1)
    os._exit(ANSWERED)


def tell_progress(words: str) -> None:
    """To the caller, if this is a call's process."""
    if _answering_pid == os.getpid():
        with suppress(OSError):
            os.write(2, f"\n{PROGRESS_MARK}{words}\n".encode())


def _end_output() -> None:
    with suppress(Exception):  # the call may have closed or replaced these
        sys.stdout.flush()
        sys.stderr.flush()
    with suppress(OSError):
        os.write(2, f"\n{END_MARK}\n".encode())


def _cut_off(replies: int, nowhere: int) -> None:
    if os.getppid() == _answering_pid:  # a grandchild may have put that number to another use
        os.dup2(nowhere, replies, inheritable=False)


def leave_if_forked(error: BaseException | None = None) -> None:
    """End a forked child that has come back out of the code that forked it, with the status it would have alone."""
    if _answering_pid in (None, os.getpid()):
        return
    status = error.code if isinstance(error, SystemExit) else error
    os._exit(status if isinstance(status, int) else int(status is not None))


if __name__ == "__main__":
    from bench.isolation import answer as imported  # the copy whose state other modules see

    imported.answer()
