"""Array operations that ratings need at sizes where the obvious ones are slow."""

import json
import zipfile
from pathlib import Path
from typing import Any

import numpy as np

from bench.core.storage import atomic


def sort_keeping_order(keys: np.ndarray) -> np.ndarray:
    """Sort non-negative int64 keys in place, stably, and return where each came from."""
    position_bits = len(keys).bit_length()
    if int(keys.max(initial=0)).bit_length() + position_bits > 63:
        order = np.argsort(keys, kind="stable")
        keys[:] = keys[order]
        return order
    # A plain sort is vectorised and an argsort is not, so the position rides in the low bits.
    keys <<= position_bits
    keys |= np.arange(len(keys), dtype=np.uint32)
    keys.sort()
    order = keys & ((1 << position_bits) - 1)
    keys >>= position_bits
    return order


def stable_order(keys: np.ndarray) -> np.ndarray:
    """A stable argsort of non-negative integers."""
    return sort_keeping_order(keys.astype(np.int64))


def is_among(keys: np.ndarray, sorted_keys: np.ndarray) -> np.ndarray:
    if not len(sorted_keys):
        return np.zeros(keys.shape, bool)
    return sorted_keys.take(np.searchsorted(sorted_keys, keys), mode="clip") == keys


def offsets(counts: np.ndarray) -> np.ndarray:
    """Where each group starts, and the last one ends, when groups of these sizes lie end to end."""
    return np.concatenate(([0], np.cumsum(counts, dtype=np.int64)))


def random_turns(sizes: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """For groups that lie end to end, each member's place in a random order of its group."""
    groups = np.repeat(np.arange(len(sizes)), sizes)
    shuffled = rng.permutation(len(groups))
    order = shuffled[stable_order(groups[shuffled])]
    turns = np.empty(len(order), np.int64)
    turns[order] = np.arange(len(order)) - offsets(sizes)[groups]
    return turns


def save_arrays(path: Path, facts: dict[str, Any], **arrays: Any) -> None:
    """Write arrays and JSON facts as one file, or not at all."""
    present = {name: array for name, array in arrays.items() if array is not None}
    with atomic(path) as partial, partial.open("wb") as stream:
        np.savez(stream, facts=np.frombuffer(json.dumps(facts).encode(), np.uint8), **present)


def load_arrays(path: Path) -> tuple[dict[str, Any], dict[str, np.ndarray]] | None:
    """What `save_arrays` wrote, or None if the file is absent or fails its CRC checks."""
    try:
        with zipfile.ZipFile(path) as archive:
            arrays = {}
            for member in archive.infolist():
                with archive.open(member) as stream:
                    arrays[member.filename.removesuffix(".npy")] = np.lib.format.read_array(stream)
                    if stream.read(1) or member.comment:  # a damaged length would hide data from the CRC
                        return None
        return json.loads(arrays.pop("facts").tobytes()), arrays
    except Exception:  # damage surfaces as any of a dozen types, and all mean the same
        return None
