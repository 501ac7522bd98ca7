"""An error in an algorithm, in one line."""

import traceback
from pathlib import Path

from bench.core.errors import BenchError, one_line
from bench.core.storage import PACKAGE, is_installed
from bench.isolation.answer import leave_if_forked


def explain(error: BaseException) -> str:
    """What was raised, and the deepest line of the algorithm's own that led to it."""
    leave_if_forked(error)  # a child's exit is no error of the job's
    if isinstance(error, BenchError):
        return one_line(str(error))
    if isinstance(error, SyntaxError) and error.filename:
        return one_line(f"SyntaxError: {error.msg} ({Path(error.filename).name}, line {error.lineno})")
    what = f"called exit({error.code!r})" if isinstance(error, SystemExit) else f"{type(error).__name__}: {error}"
    return one_line(what, 300).removesuffix(":") + _place(error)


def _place(error: BaseException) -> str:
    frames = traceback.extract_tb(error.__traceback__)
    foreign = [frame for frame in frames if not frame.filename.startswith(("<", str(PACKAGE)))]
    own = [frame for frame in foreign if not is_installed(frame.filename)] or foreign[:1]
    return f" ({Path(own[-1].filename).name}, line {own[-1].lineno})" if own else ""
