"""Keep named data sets once they are parsed."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from bench.core.arrays import load_arrays, save_arrays
from bench.core.events import Log
from bench.core.ratings import Origin, Ratings
from bench.core.storage import cache_folder, digest

_FLAGS = ("implicit", "ordered", "times_are_places")
_LOG = ("pairs", "values", "times")


def cached(name: str, key: object, build: Callable[[], Ratings]) -> Ratings:
    """What `build` returned for this key and this reader source; damaged entries are built again."""
    source = [path.read_bytes() for path in sorted(Path(__file__).parent.rglob("*.py"))]
    path, stamp = cache_folder("data") / f"{name}-{digest(key)[:12]}.npz", digest(key, source)
    if (entry := load_arrays(path)) and entry[0]["stamp"] == stamp:
        facts, arrays = entry
        ids = {n: np.array(v, object if isinstance(v[0], str) else np.int64) for n, v in facts["ids"].items()}
        origin = Origin(**{**facts["origin"], "set_aside": tuple(facts["origin"]["set_aside"]), "features": ()})
        log = {name: arrays.pop(f"log {name}") for name in _LOG if f"log {name}" in arrays}
        columns: dict[str, Any] = arrays | ids | facts["flags"]
        return Ratings(**columns, scale=tuple(facts["scale"]), origin=origin, log=Log(**log) if log else None)
    ratings = build()
    labels = {"user_ids": ratings.user_ids.tolist(), "item_ids": ratings.item_ids.tolist()}
    facts = {"stamp": stamp, "ids": labels, "scale": ratings.scale, "origin": asdict(ratings.origin)}
    facts["flags"] = {name: getattr(ratings, name) for name in _FLAGS}
    arrays = {name: getattr(ratings, name) for name in ("users", "items", "values", "times")}
    if ratings.log is not None:
        arrays |= {f"log {name}": getattr(ratings.log, name) for name in _LOG}
    with suppress(OSError):  # a full disk costs only the next parse
        save_arrays(path, facts, **arrays)
    return ratings
