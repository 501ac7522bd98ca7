"""The largest input that is read. ml-32m has 0.9 GB and 32 million rows."""

from bench.core.errors import BenchError

LIMITS = {
    "unpacked bytes": 4 * 2**30,
    "rows": 200_000_000,
    "matrix cells": 500_000_000,
    # A workbook is read whole, at about 100 bytes a cell.
    "unpacked workbook bytes": 2**30,
    "workbook cells": 50_000_000,
    "bytes of one JSON document": 2**29,  # it is read whole, unlike JSON lines
    "bytes in one line": 2**24,
}


def check_limit(what: str, amount: int, name: str) -> None:
    if amount > LIMITS[what]:
        raise BenchError(f"{name} is past the limit of {LIMITS[what]:,} {what}")
