"""Bring the run.json of an earlier format up to this one. tests/fixtures has a folder of each format."""

from pathlib import Path
from typing import Any

from bench.core.algorithm import as_fact
from bench.core.errors import BenchError

FORMAT = 3


def migrated(document: Any, folder: Path) -> dict[str, Any]:
    version = document.get("format") if isinstance(document, dict) else None
    if type(version) is not int or version < 1:
        raise ValueError("run.json does not state its format")
    if version > FORMAT:
        raise BenchError(f"{folder} has format {version}, from a later release of bench")
    try:
        for step in _STEPS[version - 1 :]:
            step(document)
    except (KeyError, TypeError, AttributeError) as error:
        raise ValueError(f"run.json is not of format {version}: {type(error).__name__}: {error}") from None
    return document


def _from_1(document: dict[str, Any]) -> None:
    """Format 1 was judged by RMSE, fitted each job with one seed, and has no digests."""
    document["settings"] |= {"metric": "rmse", "seeds": None}
    for split in document["splits"]:
        split["digest"] = None
    for job in document["jobs"]:
        job["role"] = {"global-mean": "floor", "popularity": "ranking floor"}.get(job["algorithm"], "model")
        job["deterministic"] = job["algorithm"] == "global-mean"
        job["hardware"] = job["hardware"] or None
        job["recorded"] = {name: as_fact(fact) for name, fact in job["recorded"].items()}  # NaN is not JSON


def _from_2(document: dict[str, Any]) -> None:
    """The rest of what format 3 adds has defaults that say how format 2 was run."""
    document["settings"]["all"] = "--all" in document["command"].split()
    for job in document["jobs"]:
        job["method_of"] = job.get("recipe_of", "")


_STEPS = (_from_1, _from_2)
