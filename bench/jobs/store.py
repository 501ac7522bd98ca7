"""Finished jobs, kept so that they need not run again."""

import sys
import time
from contextlib import suppress
from pathlib import Path

from bench.core.arrays import load_arrays, save_arrays
from bench.core.storage import cache_folder, checksum, digest
from bench.jobs.job import Job, Limits, Outcome

_CAPACITY = 4 * 2**30


class Store:
    def __init__(self, fingerprint: str, limits: Limits):
        self.folder, self.fingerprint, self.limits, self.warned = (cache_folder("jobs"), fingerprint, limits, False)
        self._prune()

    def _path(self, job: Job, inputs: str) -> Path:
        return self.folder / f"{digest(self.fingerprint, job, inputs)}.npz"

    def get(self, job: Job, inputs: str) -> Outcome | None:
        path = self._path(job, inputs)
        if not (entry := load_arrays(path)):
            return None
        outcome = Outcome(**{**entry[0], **entry[1], "reused": True})
        if any(not Path(file).is_file() or checksum(Path(file)) != known for file, known in outcome.depends.items()):
            return None
        if outcome.wall_s > self.limits.timeout or (outcome.peak_mb or 0) * 2**20 > (
            self.limits.memory or float("inf")
        ):
            return None
        with suppress(OSError):
            path.touch()
        return outcome

    def put(self, job: Job, inputs: str, outcome: Outcome) -> None:
        try:
            arrays = {"predictions": outcome.predictions, "top_items": outcome.top_items}
            save_arrays(self._path(job, inputs), outcome.facts(), **arrays)
        except OSError as error:
            if not self.warned:
                print(f"{self.folder}: {error.strerror}; finished jobs are not kept for reuse.", file=sys.stderr)
            self.warned = True

    def _prune(self) -> None:
        """Drop the least recently used jobs past the capacity, and halves left by killed runs."""
        with suppress(OSError):  # another run may be pruning too
            entries, size = (sorted((-p.stat().st_mtime, p.stat().st_size, p) for p in self.folder.iterdir()), 0)
            for newness, length, path in entries:
                size += length
                if size > _CAPACITY or (path.suffix == ".partial" and time.time() + newness > 3600):
                    path.unlink()
