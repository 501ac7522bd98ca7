"""Eight float32 values as one number, for use inside kernels.

LLVM's own vectoriser is slow on rows as short as a factor vector: it spends the time on loop
heads and tails. Rows padded to whole lanes need neither. Nothing here checks bounds.
"""

import numpy as np

from bench.toolkit._internals import LANES, load, load_one, prefetch, root, splat, store, total

__all__ = ["LANES", "load", "load_one", "prefetch", "root", "splat", "store", "table", "total"]


def table(rows: int, columns: int) -> np.ndarray:
    """float32 zeros that start on a cache line, with the columns padded to whole lanes."""
    width = -(-columns // LANES) * LANES
    memory = np.zeros(rows * width + 16, np.float32)
    start = -memory.ctypes.data % 64 // 4
    return memory[start : start + rows * width].reshape(rows, width)
