"""What `bench recommend` has read and fitted, kept in bench's cache under the rules by which jobs are reused."""

import os
import pickle
import sys
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from bench.core.algorithm import Algorithm
from bench.core.arrays import load_arrays, save_arrays
from bench.core.errors import BenchError, printable
from bench.core.ratings import Ratings
from bench.core.storage import cache_folder, digest, prune
from bench.isolation.process import Stopped, surroundings_for
from bench.isolation.reads import Reads, Surroundings
from bench.isolation.tracker import Tracker
from bench.jobs import start_isolator
from bench.jobs.executor import fingerprint
from bench.plugins.explain import explain
from bench.plugins.spec import Spec
from bench.toolkit.threads import thread_limit
from bench.use.fitting import Fitter, Made
from bench.use.setup import identity_of
from bench.use.state import dumped_state, dumps, loaded_state

_LEAST_BYTES_APART = 2**20  # a larger array is written straight from its memory
_NO_TIME_LIMIT = 1e9
_ABSENT = object()


class FitStore(Fitter):
    def __init__(self, fresh: bool = False):
        self.fresh = fresh
        self.folder = cache_folder("fits")
        self.fingerprint = fingerprint(), thread_limit()
        self.surroundings = surroundings_for(thread_limit())
        prune(self.folder)

    def made(self, make: Callable[[], Made], depends_on: Callable[[], object]) -> Made:
        path = self._path(depends_on())
        if (kept := self._get(path)) is not _ABSENT:
            return kept
        value = make()
        if path == self._path(depends_on()):  # a file may have grown while it was read
            self._put(path, value, Reads())
        return value

    def fit(self, spec: Spec, ratings: Ratings, seed: int) -> Algorithm:
        # A plug-in may make its paths from the working folder.
        place = None if spec.source.is_built_in else str(Path.cwd())
        path = self._path(replace(spec, label="", swept=()), identity_of(ratings), seed, place)
        kept = self._get(path)
        is_reused = kept is not _ABSENT
        if not is_reused:
            if spec.source.is_built_in:
                kept, reads = super().fit(spec, ratings, seed), Reads()
            else:
                kept, reads = self._watched_fit(spec, ratings, seed)
            self._put(path, kept, reads)
        model = kept if spec.source.is_built_in else loaded_state(kept, spec)
        if model is None:
            return super().fit(spec, ratings, seed)
        if is_reused:
            _say(f"Reused the fit of {spec.label}; --fresh fits again.")
        return model

    def _watched_fit(self, spec: Spec, ratings: Ratings, seed: int) -> tuple[bytes | None, Reads]:
        """Only a process of its own can tell what a plug-in reads. The state is None if it cannot come back."""
        with start_isolator(thread_limit()) as isolator:
            arguments = spec, ratings, seed, isolator.surroundings
            try:
                state, reads, failure = isolator.call(_fit_and_dump, arguments, _NO_TIME_LIMIT, on_line=_say)
            except Stopped as reason:
                failure = str(reason)
        if failure:
            raise BenchError(f"{spec.label} failed: {failure}")
        if cause := reads.untracked or (state is None and "cannot be pickled"):
            _say(f"The fit of {spec.label} is not kept, as it {cause}.")
        return state, reads

    def _path(self, *key: object) -> Path:
        return self.folder / f"{digest(self.fingerprint, key)}.npz"

    def _get(self, path: Path) -> Any:
        if self.fresh or not _is_own(path) or not (entry := load_arrays(path)):
            return _ABSENT
        facts, arrays = entry
        if not msgspec.convert(facts, Reads).still_hold(self.surroundings):
            return _ABSENT
        with suppress(OSError):
            path.touch()
        body = arrays.pop("pickle")
        return pickle.loads(body.data, buffers=[array.data for array in arrays.values()])

    def _put(self, path: Path, value: Any, reads: Reads) -> None:
        if reads.untracked:
            return
        arrays: dict[str, np.ndarray] = {}

        def stays_inside(buffer: pickle.PickleBuffer) -> bool:
            if buffer.raw().nbytes < _LEAST_BYTES_APART:
                return True
            arrays[str(len(arrays))] = np.frombuffer(buffer.raw(), np.uint8)
            return False

        body = np.frombuffer(dumps(value, buffer_callback=stays_inside), np.uint8)
        try:
            save_arrays(path, msgspec.to_builtins(reads), pickle=body, **arrays)
        except OSError as error:
            _say(f"{self.folder}: {error.strerror}; this is not kept for reuse.")


def _fit_and_dump(
    spec: Spec, ratings: Ratings, seed: int, surroundings: Surroundings
) -> tuple[bytes | None, Reads, str]:
    tracker = Tracker(surroundings)
    try:
        model = spec.build(seed)
        model.fit(ratings)
    except BaseException as error:
        return None, Reads(), explain(error)
    reads = tracker.finish()
    return dumped_state(model), reads, ""


def _is_own(path: Path) -> bool:
    """A pickle runs code, so one that another account left in a shared cache is not opened."""
    return path.is_file() and (not hasattr(os, "getuid") or path.stat().st_uid == os.getuid())


def _say(line: str) -> None:
    print(printable(line), file=sys.stderr)
