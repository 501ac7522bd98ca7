"""Finished jobs, kept so that they need not run again."""

import sys
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import msgspec

from bench.core.arrays import load_arrays, save_arrays
from bench.core.storage import cache_folder, digest, prune
from bench.jobs.executor import Executor
from bench.jobs.job import Job, Limits, Outcome
from bench.metrics.metric import Answer


class Store:
    def __init__(self, executor: Executor, limits: Limits):
        self.executor, self.limits = executor, limits
        self.folder = cache_folder("jobs")
        self.has_warned = False
        prune(self.folder)

    def _path(self, job: Job, inputs_checksum: str) -> Path:
        # A plug-in may make its paths from the working folder.
        place = None if job.spec.source.is_built_in else str(Path.cwd())
        unlabelled = replace(job, spec=replace(job.spec, label="", swept=()), next_seeds=())
        return self.folder / f"{digest(self.executor.fingerprint, unlabelled, inputs_checksum, place)}.npz"

    def get(self, job: Job, inputs_checksum: str) -> Outcome | None:
        path = self._path(job, inputs_checksum)
        if not (entry := load_arrays(path)):
            return None
        facts, arrays = entry
        outcome = msgspec.convert(facts, Outcome)
        if not (self._is_within_limits(outcome) and self.executor.would_read_the_same(outcome.reads)):
            return None
        with suppress(OSError):
            path.touch()
        return replace(outcome, answer=Answer(**arrays), reused=True)

    def _is_within_limits(self, outcome: Outcome) -> bool:
        fits = not self.limits.memory or (outcome.peak_mb or 0) * 2**20 <= self.limits.memory
        return fits and outcome.wall_s <= self.limits.timeout

    def put(self, job: Job, inputs_checksum: str, outcome: Outcome) -> None:
        if outcome.status != "ok" or outcome.reads.untracked:
            return
        facts = msgspec.to_builtins(replace(outcome, answer=Answer(), next_seeds={}))
        del facts["answer"]
        try:
            save_arrays(self._path(job, inputs_checksum), facts, **vars(outcome.answer))
        except OSError as error:
            if not self.has_warned:
                print(f"{self.folder}: {error.strerror}; finished jobs are not kept for reuse.", file=sys.stderr)
            self.has_warned = True
