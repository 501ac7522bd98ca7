"""Timestamps, as numbers or as dates."""

import warnings

import numpy as np
import pyarrow as pa

from bench.core.times import as_seconds
from bench.data.readers.cells import Place, distinct, is_numeric


class Times:
    """Collects a time column. One that cannot be read is a `problem`, which matters only where times are needed."""

    def __init__(self, order: str | None):
        self.readings: dict[str, list[np.ndarray]] = {name: [] for name in ([order] if order else ["dmy", "mdy"])}
        self.problem = self.doubt = ""

    def add(self, column: pa.Array, place: Place) -> None:
        if self.problem:
            return
        plain = _plain_seconds(column)
        if plain is not None and np.isfinite(plain).all():
            readings = dict.fromkeys(self.readings, plain)
        else:
            cells, index = distinct(column)
            readings = {order: _seconds(cells, order)[index] for order in self.readings}
        bad_rows = {order: np.flatnonzero(~np.isfinite(seconds)) for order, seconds in readings.items()}
        self.readings = {o: [*self.readings[o], readings[o]] for o in readings if not len(bad_rows[o])}
        if not self.readings:
            row = int(max(rows[0] for rows in bad_rows.values()))
            self.problem = f"{place(row)} has {str(column[row].as_py() or '')[:40]!r} for a time"
        elif len(self.readings) == 2 and not self.doubt and (differ := readings["dmy"] != readings["mdy"]).any():
            row = int(differ.argmax())
            self.doubt = f"{place(row)} has {column[row].as_py()!r}, which needs --dates dmy or --dates mdy"

    def finish(self) -> np.ndarray | None:
        if len(self.readings) == 2:
            self.problem = self.doubt
        parts, self.readings = next(iter(self.readings.values()), []), {}
        return None if self.problem or not parts else as_seconds(np.concatenate(parts))


def _plain_seconds(column: pa.Array) -> np.ndarray | None:
    """The fast way, for clean numbers and ISO dates."""
    routes = [] if pa.types.is_temporal(column.type) else [pa.int64(), pa.float64()]
    for kind in routes if is_numeric(column) else [*routes, pa.timestamp("us"), pa.timestamp("us", "UTC")]:
        try:
            column[:100].cast(kind)  # a cast that fails is slow, so fail on a few
            converted = column.cast(kind)
        except pa.ArrowException:
            continue
        if pa.types.is_timestamp(kind):
            return converted.cast(pa.int64()).to_numpy(zero_copy_only=False) / 1e6
        return converted.to_numpy(zero_copy_only=False).astype(np.float64)
    return None


def _seconds(cells: pa.Array, order: str) -> np.ndarray:
    import pandas as pd

    texts = cells.cast(pa.string()).fill_null("").to_pandas()
    is_grouped = texts.str.fullmatch(
        r"\d{1,3}([^\w:/-]\d{3}){2,}([,.]\d{1,2})?"
    )  # as a spreadsheet shows a large number
    texts = texts.mask(is_grouped, texts.str.replace(r"[,.]\d{1,2}$|\D", "", regex=True))
    numbers = pd.to_numeric(texts.str.replace(",", "."), errors="coerce").astype(float)
    if numbers.notna().any():
        return numbers.to_numpy()
    # pandas would swap day and month wherever that makes a valid date; putting the year first forbids it.
    day, month = (r"\1", r"\2") if order == "dmy" else (r"\2", r"\1")
    texts = texts.str.replace(r"^(\d{1,2}[-/.]\d{1,2}[-/.])([0-6]\d)\b", r"\g<1>20\2", regex=True)
    texts = texts.str.replace(r"^(\d{1,2}[-/.]\d{1,2}[-/.])([7-9]\d)\b", r"\g<1>19\2", regex=True)
    texts = texts.str.replace(r"^(\d{1,2})[-/.](\d{1,2})[-/.](\d{4})", rf"\3-{month}-{day}", regex=True)
    swapped = texts.str.contains(r"^\d{4}-(?:1[3-9]|[2-9]\d)-")
    with warnings.catch_warnings(action="ignore"):
        dates = pd.to_datetime(texts.mask(swapped), errors="coerce", utc=True, format="mixed")
    return (dates - pd.Timestamp(0, tz="UTC").as_unit("s")).dt.total_seconds().to_numpy()
