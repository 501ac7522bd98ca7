"""A row as an experiment file states it."""

from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Row:
    algorithm: str  # as it would be typed
    label: str = ""
    parameters: dict[str, Any] = field(default_factory=dict)  # a list of values is a grid
    space: dict[str, Any] | None = None  # for each parameter a list, or a table with `low`, `high` and perhaps `log`
    latex: str = ""  # in place of the label in a paper's table, as it stands
