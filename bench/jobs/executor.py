"""Where jobs run, and what a stored job depends on there."""

import os
import platform
import sys
from concurrent.futures import Future
from pathlib import Path
from typing import Protocol

from bench.core.machine import hardware
from bench.core.storage import PACKAGE, digest
from bench.isolation.reads import Reads
from bench.jobs.inputs import Inputs
from bench.jobs.job import Job, Outcome

# Compiled libraries and Python itself read these where nothing can watch.
_RUNTIME_VARIABLES = ("NUMBA_", "OPENBLAS_", "MKL_", "OMP_", "NPY_", "LD_", "DYLD_", "CUDA_", "PYTHONHASH", "PYTHONOPT")


class Executor(Protocol):
    fingerprint: str  # changes with anything there that may change a result or its timing

    @property
    def slots(self) -> int:
        """How many jobs it takes at a time."""

    def submit(self, job: Job, inputs: Inputs) -> "Future[Outcome]": ...

    def would_read_the_same(self, reads: Reads) -> bool: ...

    def watch(self) -> None:
        """Raise if waiting has become hopeless."""

    def close(self) -> None: ...


def own_source() -> str:
    """A digest of bench's code, which is the same for a checkout and for its wheel."""
    from bench.algorithms import BUILT_IN, files_of

    paths = sorted(PACKAGE.rglob("*.py"))
    harness = [path for path in paths if path.relative_to(PACKAGE).parts[0] not in ("algorithms", "studies")]
    built_in = [path for module in BUILT_IN for path in files_of(module)]
    return digest([path.read_text("utf-8") for path in (*harness, *built_in)])


def fingerprint() -> str:
    """Changes with the machine, any installed package, or bench's own source."""
    packages = [path for folder in sys.path for path in Path(folder).glob("*.dist-info")]
    installed = sorted({(path.name, path.stat().st_mtime_ns) for path in packages})
    runtime = sorted(item for item in os.environ.items() if item[0].startswith(_RUNTIME_VARIABLES))
    return digest(platform.node(), hardware(), sys.version, installed, runtime, own_source())
