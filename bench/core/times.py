"""Times have one unit: seconds since 1970, in UTC."""

import numpy as np

from bench.core.errors import BenchError

_LATEST = 1e11  # in seconds this is the year 5138, and in milliseconds 1973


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
    from datetime import UTC, datetime

    try:
        number = float(str(typed))
    except ValueError:
        try:
            date = datetime.fromisoformat(str(typed))
        except ValueError:
            raise BenchError(f"--at takes a date such as 2017-01-01, or a timestamp, not {typed!r}") from None
        return date.replace(tzinfo=date.tzinfo or UTC).timestamp()
    return float(as_seconds(np.array([number]))[0])
