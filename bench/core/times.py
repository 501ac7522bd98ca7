"""Times have one unit: seconds since 1970, in UTC."""

import re
from datetime import UTC, datetime, timedelta

import numpy as np

from bench.core.errors import BenchError

_LATEST = 1e11  # in seconds this is the year 5138, and in milliseconds 1973
DAY = 86_400
_UNITS = {"s": 1, "min": 60, "h": 3600, "d": DAY, "w": 7 * DAY}


def as_seconds(numbers: np.ndarray) -> np.ndarray:
    """From seconds or their thousandths, millionths or billionths, or from dates written as 20170131.

    Any other numbers, such as days or a running count, stay as they are.
    """
    dates = _compact_dates(numbers)
    if dates is not None:
        return dates
    usual = abs(float(np.median(numbers[:: len(numbers) // 1000 + 1])))
    for unit in (1, 1e3, 1e6, 1e9):
        if usual / unit < _LATEST:
            return numbers if unit == 1 else numbers / unit
    return numbers


def _compact_dates(numbers: np.ndarray) -> np.ndarray | None:
    if not 1900_01_01 <= numbers.min() <= numbers.max() <= 2100_12_31 or (numbers % 1).any():
        return None
    years, rest = np.divmod(numbers.astype(np.int64), 10_000)
    months, days = np.divmod(rest, 100)
    if not (1 <= months.min() <= months.max() <= 12 and 1 <= days.min() <= days.max() <= 31):
        return None
    firsts = (12 * (years - 1970) + months - 1).astype("datetime64[M]").astype("datetime64[s]")
    return firsts.astype(np.float64) + 86_400 * (days - 1)


def moment(typed: object) -> float:
    """A number in any of those forms, or an ISO date."""
    try:
        number = float(str(typed))
    except ValueError:
        try:
            date = datetime.fromisoformat(str(typed))
        except ValueError:
            raise BenchError(f"--at takes a date such as 2017-01-01, or a timestamp, not {typed!r}") from None
        return date.replace(tzinfo=date.tzinfo or UTC).timestamp()
    return float(as_seconds(np.array([number]))[0])


def is_date(seconds: float) -> bool:
    """Small numbers are a clock of the file's own."""
    return bool(1e7 < abs(seconds) < _LATEST)


def as_date(seconds: float) -> str:
    if not is_date(seconds):
        return f"{seconds:.12g}"
    return str(np.datetime64(int(seconds), "s")).removesuffix("T00:00:00")


def duration(typed: object, has_dates: bool) -> float:
    """`30d`, `12h` or a timedelta; or a bare number, where the times are a clock of the file's own."""
    text = f"{typed.total_seconds()}s" if isinstance(typed, timedelta) else str(typed).strip().lower()
    match = re.fullmatch(r"(\d+\.?\d*)\s*(s|min|h|d|w|)(?:(?<=d)ays?|(?<=w)eeks?|(?<=h)ours?)?", text)
    if not match or not float(match[1]):
        raise BenchError(f"--horizon takes a length of time such as 30d, 2w or 12h, not {typed!r}")
    if has_dates and not match[2]:
        raise BenchError(f"--horizon needs a unit, as in {text}d, since the data has dates")
    if match[2] and not has_dates:
        raise BenchError(f"--horizon takes a bare number here, not {typed!r}, since the data has no dates")
    return float(match[1]) * _UNITS.get(match[2], 1)
