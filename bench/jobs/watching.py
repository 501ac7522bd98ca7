"""Notice what a plug-in reads of its training ratings, so that a table can mark the rows that had more to go on."""

import re
import sys
from dataclasses import fields
from typing import Any

from bench.core.ratings import Ratings

_INPUTS = {"times": "times", "events": "times", "user_features": "features", "item_features": "features"}
# These pass ratings along, or say for themselves what they used.
_NOT_WATCHED = re.compile(r"dataclasses|copy|bench\.(?!plugins\.adapters\.).*")


def watched(ratings: Ratings, read: set[str]) -> Ratings:
    """A copy that adds to `read` the inputs that are taken from it, or from any part of it."""

    def watching(name: str) -> property:
        def get(self: Ratings) -> Any:
            value = vars(self)[name] if name in vars(self) else getattr(Ratings, name).__get__(self)
            reader = sys._getframe(1).f_globals.get("__name__", "")
            if value is not None and not _NOT_WATCHED.fullmatch(reader):
                read.add(_INPUTS[name])
            return value

        return property(get, lambda self, value: vars(self).update({name: value}))

    kind = type("Ratings", (Ratings,), {name: watching(name) for name in _INPUTS})
    return kind(**{field.name: getattr(ratings, field.name) for field in fields(Ratings)})
