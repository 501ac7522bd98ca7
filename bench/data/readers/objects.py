"""Ratings in memory: DataFrames, and NumPy and SciPy matrices."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from bench.core.errors import BenchError
from bench.core.ratings import Ratings
from bench.data.read_options import ReadOptions
from bench.data.readers.limits import check_limit
from bench.data.readers.names import role_of
from bench.data.readers.read import read_table
from bench.data.readers.table import Table
from bench.data.readers.typed import BATCH_CELLS, arrow_column, as_text, sparse_table, typed_table


def read_object(source: Any, options: ReadOptions) -> Ratings:
    import pandas as pd

    if hasattr(source, "tocoo"):
        return read_table(sparse_table(source, "sparse matrix", "in memory"), options)
    if isinstance(source, np.ndarray) and source.ndim == 2:
        if source.shape[1] in (3, 4) and not (options.layout or options.columns):
            raise BenchError("an array this narrow may be rows of user, item, rating: say layout='long' or 'matrix'")
        check_limit("matrix cells", source.size, "the array")
        frame = pd.DataFrame(source)
        if options.layout in ("long", "jester") or options.columns:
            return read_table(frame_table(frame, "array"), options)
        return read_table(frame_table(frame, "array", labelled=True), replace(options, layout="wide"))
    if isinstance(source, pd.Series):
        source = source.to_frame()
    if not isinstance(source, pd.DataFrame):
        kinds = "a name, a path, a DataFrame, a 2-D array or a sparse matrix"
        raise BenchError(f"cannot load a {type(source).__name__}; give {kinds}")
    if options.layout == "matrix":
        options = replace(options, layout="wide")
    return read_table(frame_table(source, "DataFrame", _index_holds_ids(source, options)), options)


def _index_holds_ids(frame: Any, options: ReadOptions) -> bool:
    if any(frame.index.names):
        return not set(frame.index.names) & set(frame.columns)
    if options.columns or options.layout in ("long", "jester") or "user" in (role_of(str(n)) for n in frame.columns):
        return False
    return options.layout == "wide" or not (_is_bare(frame) and frame.shape[1] <= 4)


def _is_bare(frame: Any) -> bool:
    return list(frame.columns) == list(range(frame.shape[1]))


def frame_table(frame: Any, name: str, labelled: bool = False) -> Table:
    """With `labelled`, the index becomes the first columns."""
    levels = range(frame.index.nlevels if labelled else 0)
    series = [*map(frame.index.get_level_values, levels), *(frame.iloc[:, n] for n in range(frame.shape[1]))]
    labels = [label[-1] if isinstance(label, tuple) else label for label in frame.columns]
    names = [*(frame.index.names[level] for level in levels), *labels]
    columns = [arrow_column(column) for column in series]
    step = max(1, BATCH_CELLS // max(1, len(columns)))

    def batches(wanted: Sequence[int]) -> Iterator[list[pa.Array]]:
        for start in range(0, len(frame), step):
            yield [columns[column].slice(start, step) for column in wanted]

    table = typed_table(name, "in memory", [as_text(label) for label in names], batches, len(frame))
    if _is_bare(frame) and not labelled:
        table.head, table.has_header = table.head[1:], False
    return table
