"""Times have one unit: seconds since 1970, in UTC."""

import re
from datetime import UTC, datetime, timedelta

import numpy as np

from bench.core.errors import BenchError

_LATEST = 1e11  # in seconds this is the year 5138, and in milliseconds 1973
DAY = 86_400
_UNITS = {"s": 1, "min": 60, "h": 3600, "d": DAY, "w": 7 * DAY}
_COMPACT_LENGTHS = (8, 10, 12, 14, 17)  # to the day, the hour, the minute, the second and its thousandth


def as_seconds(numbers: np.ndarray) -> np.ndarray:
    """From seconds or their thousandths, millionths or billionths, or from dates written as 20170131[12[00[00]]].

    Any other numbers, such as days or a running count, stay as they are. A false date among true ones becomes NaN.
    """
    sample = numbers[:: len(numbers) // 1000 + 1]
    usual = abs(float(np.median(sample)))
    digits = len(f"{usual:.0f}")
    if digits in _COMPACT_LENGTHS and np.isfinite(_compact_dates(sample, digits)).mean() >= 0.75:
        return _compact_dates(numbers, digits)
    for unit in (1, 1e3, 1e6, 1e9):
        if usual / unit < _LATEST:
            return numbers if unit == 1 else numbers / unit
    return numbers


def _compact_dates(numbers: np.ndarray, digits: int) -> np.ndarray:
    whole = numbers * 10 ** (14 - digits) if digits <= 14 else numbers / 1000
    dates, clock = np.divmod(whole, 1e6)
    years, months, days = dates // 10_000, dates // 100 % 100, dates % 100
    hours, minutes, seconds = clock // 10_000, clock // 100 % 100, clock % 100
    is_date = (years >= 1900) & (years <= 2100) & (months >= 1) & (months <= 12) & (days >= 1) & (days <= 31)
    is_date &= (hours <= 24) & (minutes < 60) & (seconds <= 60) & ((digits >= 14) | (numbers % 1 == 0))
    month_numbers = np.where(is_date, 12 * (years - 1970) + months - 1, 0).astype(np.int64)
    firsts = month_numbers.astype("datetime64[M]").astype("datetime64[s]").astype(np.float64)
    return np.where(is_date, firsts + 86_400 * (days - 1) + 3600 * hours + 60 * minutes + seconds, np.nan)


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


def duration(typed: object, has_dates: bool, flag: str = "--horizon") -> float:
    """`30d`, `12h` or a timedelta; or a bare number, where the times are a clock of the file's own."""
    text = f"{typed.total_seconds()}s" if isinstance(typed, timedelta) else str(typed).strip().lower()
    match = re.fullmatch(r"(\d+\.?\d*)\s*(s|min|h|d|w|)(?:(?<=d)ays?|(?<=w)eeks?|(?<=h)ours?)?", text)
    if not match or not float(match[1]):
        raise BenchError(f"{flag} takes a length of time such as 30d, 2w or 12h, not {typed!r}")
    if has_dates and not match[2]:
        raise BenchError(f"{flag} needs a unit, as in {text}d, since the data has dates")
    if match[2] and not has_dates:
        raise BenchError(f"{flag} takes a bare number here, not {typed!r}, since the data has no dates")
    return float(match[1]) * _UNITS.get(match[2], 1)
