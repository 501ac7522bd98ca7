"""Turn columns of cells into ids and ratings. Each distinct cell is looked at once."""

import re
from collections.abc import Callable
from typing import NamedTuple
from uuid import UUID

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bench.core.errors import BenchError, one_line
from bench.data.read_options import ReadOptions
from bench.data.readers.typed import WHOLE_FLOAT

_BLANKS = ["", "na", "n/a", "#n/a", "<na>", "nan", "null", "none", "?", "-", ".", "\\n", "–", "—"]
_NUMBER = r"^[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?$"
_MARKS = {",": "comma", ".": "point"}
# Accounts write a return as (2) or 2-, and a thousand as 1 000 or 1'000.
_COUNT_SPELLINGS = ((r"^\(([\d., ]+)\)$|^([\d., ]+)-$", r"-\1\2"), ("[ \u00a0\u202f'’](\\d{3})\\b", r"\1"))
_USUAL_CODES = (99, -99, 999, -999, 9999, -9999, 99999, -99999, -9, -1)
_LARGEST_RATING = 1e12  # squares and float32 tables must stay finite

Place = Callable[[int], str]


class CellError(BenchError):
    """A cell does not suit its column, perhaps because the wrong column was taken."""


def is_blank(cell: str) -> bool:
    return cell.lower() in _BLANKS


def number_in(cell: str) -> float | None:
    plain = cell.replace(",", ".").replace("−", "-")
    return float(plain) if re.match(_NUMBER, plain) else None


def is_word(cell: str) -> bool:
    """Neither a number nor a blank, and so no rating."""
    return number_in(cell) is None and not is_blank(cell)


def distinct(column: pa.Array) -> tuple[pa.Array, np.ndarray]:
    """A column's distinct cells, as trimmed text unless they are numbers or dates, and each row's index into them."""
    if pa.types.is_dictionary(column.type):
        column = column.dictionary_decode()
    if isinstance(column.type, pa.BaseExtensionType) or column.type == pa.binary(16):
        column = _as_text_ids(column)
    if pa.types.is_nested(column.type):
        column = pa.array([str(cell) for cell in column.to_pylist()], pa.string())
    if pa.types.is_float16(column.type):
        column = column.cast(pa.float32())
    if not (is_numeric(column) or pa.types.is_temporal(column.type)):
        column = column.cast(pa.string())
    encoded = column.dictionary_encode(null_encoding="encode")
    cells = encoded.dictionary
    if pa.types.is_string(cells.type):
        cells = pc.utf8_trim_whitespace(cells.fill_null(""))
    return cells, encoded.indices.to_numpy()


def _as_text_ids(column: pa.Array) -> pa.Array:
    """UUIDs, whether or not their type says so. Any other special type is what it is stored as."""
    stored = getattr(column, "storage", column)
    if stored.type != pa.binary(16):
        return stored
    encoded = stored.dictionary_encode()
    return pa.array([str(UUID(bytes=raw)) for raw in encoded.dictionary.to_pylist()], pa.string()).take(encoded.indices)


def is_numeric(column: pa.Array) -> bool:
    return bool(pa.types.is_integer(column.type) or pa.types.is_floating(column.type))


def first_row(bad_cells: np.ndarray, index: np.ndarray) -> int:
    return int(bad_cells[index].argmax())


class Labels(NamedTuple):
    labels: pa.Array  # the distinct ones
    index_of_row: np.ndarray
    is_empty: np.ndarray  # for each row


class Ids:
    """Gives ids provisional codes, batch by batch. Text stays as typed, except that 17850.0 is 17850."""

    def __init__(self) -> None:
        self.labels: list[pa.Array] = []
        self.indices: list[np.ndarray] = []

    def read(self, column: pa.Array) -> Labels:
        cells, index = distinct(column)
        empty = cells.is_null(nan_is_null=True).to_numpy(zero_copy_only=False)
        if is_numeric(cells):
            numbers = pc.if_else(empty, pa.scalar(0, cells.type), cells).to_numpy()
            if (np.abs(numbers) < 2**63).all() and not (numbers % 1).any():
                return Labels(pa.array(numbers.astype(np.int64)), index, empty[index])
        cells = cells.cast(pa.string()).fill_null("")
        return Labels(cells, index, (empty | pc.equal(cells, "").to_numpy(zero_copy_only=False))[index])

    def add(self, labels: pa.Array, index: np.ndarray) -> None:
        self.labels.append(labels)
        self.indices.append(index)

    def finish(self) -> tuple[np.ndarray, np.ndarray]:
        """Every row's code, and the ids."""
        mixed = len({labels.type for labels in self.labels}) > 1
        merged = pa.concat_arrays([part.cast(pa.string()) if mixed else part for part in self.labels])
        merged = merged.dictionary_encode()
        if pa.types.is_string(merged.dictionary.type):
            merged = (
                pc.replace_substring_regex(merged.dictionary, WHOLE_FLOAT, r"\1")
                .dictionary_encode()
                .take(merged.indices)
            )
        codes = np.split(merged.indices.to_numpy(), np.cumsum([len(part) for part in self.labels]))
        rows = np.concatenate([part[index] for part, index in zip(codes, self.indices, strict=False)])
        self.labels, self.indices = [], []
        return rows, merged.dictionary.to_numpy(zero_copy_only=False)


class Values:
    """Reads ratings, with NaN for a missing one, and refuses what cannot be a rating."""

    def __init__(self, options: ReadOptions, are_counts: bool = False):
        self.options, self.are_counts = options, are_counts
        words = [word for word in options.missing or () if word.lower() != "none"]
        self.blanks = pa.array([*_BLANKS, *(word.lower() for word in words)])
        self.codes = [code for code in map(number_in, words) if code is not None]
        self.suspects: dict[float, str] = {}  # where each usual missing-value code first stands
        self.first_zero = ""
        self.unclear_marks = "" if options.scale else ",." if are_counts else ","  # no rating is in the thousands
        self.doubts: dict[str, str] = {}  # where each mark first may mean either

    def read(self, column: pa.Array, place: Place) -> np.ndarray:
        cells, index = distinct(column)
        if pa.types.is_floating(cells.type):
            self.unclear_marks = self.unclear_marks.replace(".", "")
        if pa.types.is_float32(cells.type) or not is_numeric(cells):  # by way of text, float32 0.1 stays 0.1
            numbers = self._parse(cells.cast(pa.string()).fill_null(""), index, place)
        else:
            numbers = cells.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)
        numbers = np.where(np.isin(numbers, self.codes), np.nan, numbers + 0.0)
        low, high = self.options.scale or (-_LARGEST_RATING, _LARGEST_RATING)
        if (outside := (numbers < low) | (numbers > high)).any():
            row = first_row(outside, index)
            value = f"{numbers[index[row]]:g}"
            cause = f"is outside the scale {low:g} to {high:g}" if self.options.scale else "is too large"
            raise CellError(f"{place(row)}: the rating {value} {cause}; if it means 'not rated', say --missing={value}")
        if self.options.scale is None and self.options.missing is None and not self.options.implicit:
            if not self.first_zero and (numbers == 0).any():
                self.first_zero = place(first_row(numbers == 0, index))
            for code in set(numbers[np.isin(numbers, _USUAL_CODES)].tolist()) - set(self.suspects):
                self.suspects[code] = place(first_row(numbers == code, index))
        return numbers[index]

    def _parse(self, cells: pa.Array, index: np.ndarray, place: Place) -> np.ndarray:
        for spelling, usual in _COUNT_SPELLINGS if self.are_counts else ():
            cells = pc.replace_substring_regex(cells, spelling, usual)
        plain = pc.replace_substring(pc.replace_substring(cells, ",", "."), "−", "-")
        is_number = pc.match_substring_regex(plain, _NUMBER)
        is_known = pc.or_(is_number, pc.is_in(pc.utf8_lower(cells), self.blanks)).to_numpy(zero_copy_only=False)
        if not is_known.all():
            row = first_row(~is_known, index)
            value = one_line(cells[index[row]].as_py(), 40)
            raise CellError(f"{place(row)}: {value!r} is not a rating; {_advice(value)}")
        for mark in self.unclear_marks:
            self._weigh(mark, cells, index, place)
        return pc.if_else(is_number, plain, None).cast(pa.float64()).to_numpy(zero_copy_only=False)

    def _weigh(self, mark: str, cells: pa.Array, index: np.ndarray, place: Place) -> None:
        """1,200 is in doubt until a cell such as 4,5 shows that the mark is decimal."""
        marked = pc.sum(pc.match_substring_regex(cells, rf"\d\{mark}|\{mark}\d")).as_py()
        if not marked:
            return
        grouped = pc.match_substring_regex(cells, rf"^-?[1-9]\d{{0,2}}\{mark}\d{{3}}$").to_numpy(zero_copy_only=False)
        if marked > grouped.sum():
            self.unclear_marks = self.unclear_marks.replace(mark, "")
        else:
            row = first_row(grouped, index)
            self.doubts.setdefault(mark, f"{place(row)}: {cells[index[row]].as_py()!r}")

    def check_whole(self, values: np.ndarray) -> None:
        """Refuse what only the whole column shows to be ambiguous."""
        for mark, doubt in self.doubts.items():
            if mark in self.unclear_marks:
                raise BenchError(
                    f"{doubt} may have a decimal or a thousands {_MARKS[mark]}; "
                    "--scale makes it decimal, or else save the numbers without thousands marks"
                )
        if self.first_zero and _zeros_stand_apart(values):
            raise BenchError(
                f"{self.first_zero}: 0 looks like a code for 'not rated', as {np.mean(values == 0):.0%} of the values "
                "are 0 and the rest are mostly high; say --missing 0, or give a --scale that holds it"
            )
        for code, place in self.suspects.items():
            others = values[~np.isin(values, [c for c in self.suspects if c == code or abs(c) >= 99])]
            if len(others) and _stands_apart(code, others.min(), others.max()):
                raise BenchError(
                    f"{place}: {code:g} looks like a code for 'not rated', as the other values run from "
                    f"{others.min():g} to {others.max():g}; say --missing={code:g}, or give a --scale that holds it"
                )


def _advice(cell: str) -> str:
    if number := re.match(r"(\d+(?:[.,]\d+)?)\s*(/\s*\d+$|out of|of |stars?|★|%)", cell.lower()):
        return f"keep only the number, as in {number[1]}"
    if cell.startswith("#"):
        return "it is a spreadsheet's error, so mend that cell, or if it means 'not rated' name it with --missing"
    return "if it means 'not rated', name it with --missing"


def _zeros_stand_apart(values: np.ndarray) -> bool:
    """Many zeros, beside ratings that are mostly high and seldom low."""
    sample = values[:: len(values) // 200_000 + 1]
    others = sample[sample != 0]
    if len(others) < 20 or len(others) > 0.8 * len(sample) or others.min() < 0 or len(np.unique(others)) < 3:
        return False
    is_low = others <= 0.4 * others.max()
    return bool(np.median(others) > 0.55 * others.max() and 4 * is_low.sum() < len(sample) - len(others))


def _stands_apart(code: float, low: float, high: float) -> bool:
    if code in (-1, -9):
        return low >= 0 and high >= 3
    return abs(code) > 2 * max(abs(low), abs(high))
