"""Figures rounded for reading. A missing one is an empty cell."""

from typing import Any

import pandas as pd


def rounded(value: Any, pattern: str = ".4f") -> str:
    return "" if pd.isna(value) else format(value, pattern)


def seconds(value: Any) -> str:
    if pd.isna(value) or value < 0.1:
        return rounded(value, ".4f")
    return rounded(value, ".3f" if value < 10 else ".1f")


def p_value(value: Any) -> str:
    return "<0.001" if value < 0.001 else rounded(value, ".3f")
