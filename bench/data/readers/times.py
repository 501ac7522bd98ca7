"""Timestamps, as numbers or as dates."""

import re
import warnings

import numpy as np
import pyarrow as pa

from bench.core.errors import counted
from bench.core.times import as_seconds
from bench.data.readers.cells import Place, distinct, is_numeric

_DATES = 0
_USUAL_TIMES = (6e8, 4e9)  # 1989 to 2096
_TIME_OF_DAY = r"\d{1,2}(:\d\d){1,2}(\.\d+)?\s*([AaPp][Mm])?"


class Times:
    """Collects a time column. One that cannot be read is a `problem`, which matters only where times are needed."""

    def __init__(self, order: str | None):
        self.readings: dict[str, list[np.ndarray]] = {name: [] for name in ([order] if order else ["dmy", "mdy"])}
        self.problem = self.doubt = ""

    def add(self, column: pa.Array, place: Place) -> None:
        if self.problem:
            return
        plain = _plain_times(column)
        if plain is not None and np.isfinite(plain).all():
            readings = dict.fromkeys(self.readings, plain)
        else:
            cells, index = distinct(column)
            readings = {order: _parsed_times(cells, order)[index] for order in self.readings}
        bad_rows = {order: np.flatnonzero(~np.isfinite(times)) for order, times in readings.items()}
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
        if self.problem or not parts:
            return None
        seconds = _in_seconds(parts)
        if count := int(np.isnan(seconds).sum()):
            self.problem = f"{counted(count, 'time(s)')} with no valid date, where the others are written like 20170131"
            return None
        return seconds


def _in_seconds(parts: list[np.ndarray]) -> np.ndarray:
    """One file of a log may have dates, and the next milliseconds. A running count has one unit throughout."""
    forms = [_form_of(part) for part in parts]
    if len(set(forms)) == 1:
        return _of_one_form(parts)
    seconds, lengths = np.empty(sum(map(len, parts))), list(map(len, parts))
    for form in set(forms):
        alike = _of_one_form([part for part, own in zip(parts, forms, strict=True) if own == form])
        if _DATES not in forms and not _USUAL_TIMES[0] < alike[len(alike) // 2] < _USUAL_TIMES[1]:
            return _of_one_form(parts)
        seconds[np.repeat(np.equal(forms, form), lengths)] = alike
    return seconds


def _form_of(part: np.ndarray) -> int:
    """Numbers differ in their digits."""
    return _DATES if part.dtype.kind == "M" else len(f"{part[len(part) // 2]:.0f}")


def _of_one_form(parts: list[np.ndarray]) -> np.ndarray:
    whole = np.concatenate(parts)
    return whole.view(np.int64) / 1e6 if whole.dtype.kind == "M" else as_seconds(whole)


def is_time_of_day(cell: str) -> bool:
    return bool(re.fullmatch(_TIME_OF_DAY, cell))


def _plain_times(column: pa.Array) -> np.ndarray | None:
    """The fast way, for clean numbers and ISO dates."""
    routes = [] if pa.types.is_temporal(column.type) else [pa.int64(), pa.float64()]
    for kind in routes if is_numeric(column) else [*routes, pa.timestamp("us"), pa.timestamp("us", "UTC")]:
        try:
            column[:100].cast(kind)  # a cast that fails is slow, so fail on a few
            converted = column.cast(kind)
        except pa.ArrowException:
            continue
        if pa.types.is_timestamp(kind):
            return converted.to_numpy(zero_copy_only=False)
        return converted.to_numpy(zero_copy_only=False).astype(np.float64)
    return None


def _parsed_times(cells: pa.Array, order: str) -> np.ndarray:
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
    # JavaScript writes GMT+0200 (EET) for two hours ahead, which pandas would take for two hours behind.
    texts = texts.str.replace(r"(?:GMT|UTC) ?([+-]\d[\d:]*)(?: \(.*\))?", r"\1", regex=True)
    dateless = texts.str.fullmatch(_TIME_OF_DAY)  # pandas would put it on today's date
    swapped = texts.str.contains(r"^\d{4}-(?:1[3-9]|[2-9]\d)-")
    with warnings.catch_warnings(action="ignore"):
        dates = pd.to_datetime(texts.mask(swapped | dateless), errors="coerce", utc=True, format="mixed")
    return dates.dt.tz_localize(None).to_numpy("datetime64[us]")
