"""The grammar of what is typed for a row: `name:a=1/2,b=x`, and `+` between the members of a blend."""

import os
import re
from pathlib import Path

from bench.core.errors import BenchError, unknown
from bench.core.parameters import Parameter
from bench.plugins.catalog import Catalog, Entry
from bench.plugins.foreign import adapters

# A colon starts the parameters, unless it follows a Windows drive letter.
PARAMETERS_START = re.compile(r"(?<!^[A-Za-z]):|:(?![\\/])")
# A comma in brackets belongs to the value.
_BETWEEN_PARAMETERS = re.compile(r",(?![^(\[]*[)\]])")


def blend_members(catalog: Catalog, text: str) -> list[str]:
    """The parts of a blend. A plus may also belong to a name, a path or a value, as in `step=1e+3`."""
    pieces = text.split("+")
    if len(pieces) == 1:
        return pieces
    members: list[str] = []
    while pieces:
        known = (n for n in range(len(pieces), 0, -1) if _is_known(catalog, "+".join(pieces[:n]), whole=n > 1))
        length = next(known, 0)
        if not length and members and PARAMETERS_START.search(members[-1]):
            members[-1] += "+" + pieces.pop(0)
            continue
        members.append("+".join(pieces[: length or 1]).strip())
        del pieces[: length or 1]
    if not all(members):
        raise BenchError(f"a blend has an algorithm on each side of every +, as in als+baseline, not {text!r}")
    return members


def _is_known(catalog: Catalog, text: str, whole: bool) -> bool:
    """Whether it starts with an algorithm's name or file. With `whole`, each plus has to lie within that."""
    name, *typed = PARAMETERS_START.split(text.strip(), maxsplit=1)
    if whole and "+" in "".join(typed):
        return False
    if name.endswith(".py"):
        return Path(name).expanduser().is_file()
    return catalog.find(name) is not None or (not whole and name.partition(".")[0] in adapters())


def typed_grid(entry: Entry, text: str) -> dict[str, list[str]]:
    grid = {}
    for setting in _BETWEEN_PARAMETERS.split(text):
        typed_name, equals, values = (part.strip() for part in setting.partition("="))
        name = typed_name.replace("-", "_")
        if not (equals and values):
            raise BenchError(
                f"{entry.name}: write parameters as name=value, with / between a grid's values, not {setting!r}"
            )
        if name not in entry.parameters:
            raise unknown(f"parameter of {entry.name}", typed_name, entry.parameters)
        if name in grid:
            raise BenchError(f"{entry.name}: {typed_name} is set twice; for a grid write {typed_name}=a/b")
        grid[name] = _grid_values(values, entry.parameters[name])
    return grid


def _grid_values(text: str, parameter: Parameter) -> list[str]:
    """A slash parts the values of a grid, except in quotes or in a path."""
    if re.fullmatch(r"""(["']).*\1""", text):
        quoted = [value for _, value in re.findall(r"""(["'])(.*?)\1""", text)]
        return list(map(repr, quoted)) if parameter.allowed.is_anything else quoted
    values = [value.strip() for value in text.split("/")]
    takes_text = parameter.allowed.is_anything or str in parameter.allowed.types
    ends_in_a_file = [bool(re.search(r"\.[A-Za-z]\w*$", value)) for value in values] == [False] * (len(values) - 1) + [
        True
    ]
    looks_like_a_path = ends_in_a_file or values[0] in ("", ".", "..", "~") or os.path.exists(text)  # noqa: PTH110
    return [text] if Path in parameter.allowed.types or (takes_text and looks_like_a_path) else values


def label_with(name: str, texts: dict[str, str]) -> str:
    settings = ",".join(f"{parameter}={text}" for parameter, text in texts.items())
    return f"{name}:{settings}" if settings else name
