"""Whether a column of features holds numbers, as people write them, and which."""

import re
from collections.abc import Callable, Sequence

from bench.core.errors import BenchError
from bench.data.readers.cells import number_in

_UNITS = r"^[$€£¥₹]\s*|\s*[$€£¥₹%]$"
_SPACED_THOUSANDS = r"(?<=\d)[\u00a0\u202f'’](?=\d{3}\b)"
_SPREADSHEET_ERROR = r"#[A-Z/0_]+[!?]|#{3,}|Err:\d+"
_MOST_STRAY_WORDS = 3
_FEWEST_AMOUNTS = 10  # fewer numbers beside a word may be labels, as sizes are


def amounts_in(texts: Sequence[str], place: Callable[[str], str]) -> dict[str, float] | None:
    """The number in each distinct text, but for a few such as Unknown. None for a column of categories.

    As among ratings, a comma that may mean two things is an error, and so is a spreadsheet's error.
    """
    bare = {text: re.sub(f"{_UNITS}|{_SPACED_THOUSANDS}", "", text) for text in texts}
    with_point = {text: _number(plain, thousands=",", decimal=".") for text, plain in bare.items()}
    with_comma = {text: _number(plain, thousands=".", decimal=",") for text, plain in bare.items()}
    numbers = [text for text in texts if with_point[text] is not None or with_comma[text] is not None]
    words = sorted(set(texts).difference(numbers))
    errors = [word for word in words if re.fullmatch(_SPREADSHEET_ERROR, word)]
    are_strays = len(words) <= _MOST_STRAY_WORDS and len(numbers) >= _FEWEST_AMOUNTS
    if not (words == errors or are_strays):
        return None
    if any(re.match(r"0\d", text) for text in numbers):  # a postcode is no amount
        return None
    if errors:
        raise BenchError(f"{place(errors[0])} is a spreadsheet's error; mend that cell, or leave it empty")
    readings = [_of(numbers, reading) for reading in (with_point, with_comma)]
    whole = [reading for reading in readings if len(reading) == len(numbers)]
    commas = [text for text in numbers if "," in text]
    if len(whole) == 2 and commas:
        raise BenchError(
            f"{place(commas[0])} may have a decimal or a thousands comma; save the column's numbers without commas"
        )
    # Where both marks serve as the decimal one, 1,200 is 1.2 as it is among ratings.
    return whole[0] if whole else readings[1] | readings[0] | _of(commas, with_comma)


def _of(texts: list[str], reading: dict[str, float | None]) -> dict[str, float]:
    return {text: number for text in texts if (number := reading[text]) is not None}


def _number(text: str, thousands: str, decimal: str) -> float | None:
    if thousands in text and not re.fullmatch(rf"[-+−]?[1-9]\d{{0,2}}(\{thousands}\d{{3}})+(\{decimal}\d*)?", text):
        return None
    return number_in(text.replace(thousands, ""))
