"""The error that users are meant to read."""

from collections.abc import Iterable, Sequence
from difflib import get_close_matches
from importlib.util import find_spec


class BenchError(ValueError):
    """A wrong call or bad input. The command line prints it as one line and exits with 2."""


def unknown(kind: str, name: str, choices: Iterable[str]) -> BenchError:
    """An error for a name that is not among the choices, naming the nearest one."""
    by_lower = {choice.lower(): choice for choice in choices}
    if not by_lower:
        return BenchError(f"unknown {kind} {name!r}; there are none")
    if close := get_close_matches(name.lower(), by_lower, n=1, cutoff=0.55):
        return BenchError(f"unknown {kind} {name!r}; did you mean {by_lower[close[0]]!r}?")
    return BenchError(f"unknown {kind} {name!r}; choose from {', '.join(by_lower.values())}")


def require_extra(module: str, extra: str) -> None:
    if find_spec(module) is None:
        raise BenchError(f'--{extra} needs {module}: run pip install ".[{extra}]" in the bench source folder')


def printable(text: str) -> str:
    """Text with a space for each control character, so that it can neither break a line nor steer a terminal."""
    return "".join(c if c.isprintable() else " " for c in text)


def one_line(text: str, limit: int = 400) -> str:
    """Foreign text made safe for a terminal or a table cell."""
    line = " ".join(printable(text[: 4 * limit]).split())
    return line if len(line) <= limit else line[: limit - 3] + "..."


def counted(number: int, noun: str) -> str:
    """`counted(2, "pair(s)")` is "2 pairs"."""
    return f"{number:,} {noun.replace('(s)', '' if number == 1 else 's')}"


def in_words(names: Sequence[str], most: int = 4) -> str:
    """Such as "a, b and c", or "a, b, c, d and 3 more"."""
    if len(names) > most + 1:
        names = [*names[:most], f"{len(names) - most} more"]
    *others, last = names
    return f"{', '.join(others)} and {last}" if others else last
