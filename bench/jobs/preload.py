"""Import and start once what nearly every job needs. No algorithm's code, and no rating, comes here."""

from contextlib import suppress

import numpy as np
import scipy.sparse.linalg  # noqa: F401

import bench.jobs.execute
import bench.plugins.catalog  # noqa: F401
from bench.metrics.metric import metrics
from bench.toolkit.factors import as_table, products

metrics()
with suppress(OSError):  # the first kernel to load starts numba's compiler
    _one, _code = as_table(np.ones(1)), np.zeros(1, int)
    products(_one, _code, _one, _code)
