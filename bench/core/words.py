"""What a report calls the people, things and rows of a data set."""

import re
from collections.abc import Iterable
from typing import NamedTuple


class Words(NamedTuple):
    user: str
    item: str
    row: str
    did: str  # what a user did to an item that was a hit
    popular: str


_WORDS = {
    "ratings": Words("user", "item", "rating", "liked", "the most rated items"),
    "interactions": Words("user", "item", "interaction", "took up", "the most popular items"),
    "purchases": Words("customer", "product", "purchase", "bought", "best sellers"),
    "plays": Words("user", "item", "play", "played", "the most played items"),
    "views": Words("visitor", "item", "view", "viewed", "the most viewed items"),
    "clicks": Words("visitor", "item", "click", "clicked on", "the most clicked items"),
}
_SIGNS = {
    "purchases": r"quantity|qty|units|purchase|invoice|order|buyer|shopper|customer|stockcode|sku",
    "plays": r"plays|playcount|listens|artist|song|track",
    "views": r"views|visits",
    "clicks": r"clicks",
}


def activity_of(column_names: Iterable[str]) -> str:
    """What interactions under these headings are likely to be, or nothing."""
    names = " ".join(column_names).lower().replace("_", "")
    return next((activity for activity, signs in _SIGNS.items() if re.search(signs, names)), "")


def words_for(activity: str, implicit: bool) -> Words:
    return _WORDS.get(activity, _WORDS["interactions"]) if implicit else _WORDS["ratings"]
