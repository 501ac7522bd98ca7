"""Tell that a source is as it was, at far less cost than reading it."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from bench.core.storage import checksum
from bench.data.cards import Card
from bench.data.download import paths_at_hand
from bench.data.load import card_of
from bench.data.read_options import ReadOptions
from bench.data.readers.folders import files_in, is_present


def stamp_of(source: Any) -> object:
    """Plain data that changes with the content of any file that a name, a card or a path leads to."""
    if source is None:
        return None
    card = card_of(source)
    return _of_card(card) if card else _of_path(Path(source).expanduser())


def _of_card(card: Card) -> object:
    files = [card] if card.file else []
    if card.test:
        files.append(card.of_file(card.test))
    for features in filter(None, (card.item_features, card.user_features)):
        if isinstance(features, str):
            files.append(card.of_file(features))
        else:
            own = card.of_file(features) if features.file else card
            files.append(replace(own, options=ReadOptions(member=features.member)))
    paths = dict.fromkeys(path for file in files for path in paths_at_hand(file))
    # A part is another card, and one that names itself is refused when it is read.
    parts = [_of_card(replace(part, parts=[], file="?") if part.parts else part) for part in _parts_of(card)]
    return checksum(card.path), list(map(_of_path, paths)), parts


def _parts_of(card: Card) -> list[Card]:
    return [part for part in map(card_of, card.parts) if part]


def _of_path(path: Path) -> object:
    if path.is_file():
        return checksum(path)
    files = files_in(path, str(path)) if is_present(path) else {}
    return [(str(inner), file.is_file() and checksum(file)) for inner, file in files.items()]
