"""`bench.load`: ratings from a name, a card, a file or an object in memory."""

import os
import sys
from dataclasses import replace
from pathlib import Path
from typing import Any

from bench.core.errors import BenchError, one_line, unknown
from bench.core.ratings import Origin, Ratings
from bench.core.storage import missing_path
from bench.data.assemble import assemble, stack_users
from bench.data.cache import cached
from bench.data.cards import Card, card_paths, read_card
from bench.data.download import locate, unpacked_member
from bench.data.options import ReadOptions
from bench.data.synthetic import generate

DEFAULT_DATA = "jester-2k"


def load(source: Any = DEFAULT_DATA, *, quiet: bool = False, **options: Any) -> Ratings:
    """Load a named data set, a card, a file, a DataFrame, a NumPy matrix or a SciPy sparse matrix.

    One line on standard error says what was understood, unless `quiet`. The options (`scale`, `columns`, `layout`,
    `missing`, `dates`, `member`) settle what a file leaves ambiguous; docs/data.md describes them.
    """
    ratings = read(source, ReadOptions.of(options))
    if not quiet:
        print(one_line(repr(ratings), 1000), file=sys.stderr)
    return ratings


def read(source: Any, options: ReadOptions) -> Ratings:
    if isinstance(source, Ratings):
        return _on_scale(assemble(source), options.scale)  # one that was built by hand may have its ids in any order
    if not isinstance(source, str | os.PathLike):
        from bench.data.readers.objects import read_object

        return read_object(source, options)
    cards, path = card_paths(), Path(source).expanduser()
    if source in cards:
        return _from_card(read_card(cards[str(source)]), options)
    if not path.exists():
        raise missing_path("data", path, list(cards))
    if path.suffix == ".toml":
        return _from_card(read_card(path), options)
    return _from_file(path, str(source), options)


def _on_scale(ratings: Ratings, scale: tuple[float, float] | None) -> Ratings:
    if scale is None:
        return ratings
    for value in (ratings.values.min(), ratings.values.max()):
        if not scale[0] <= value <= scale[1]:
            raise BenchError(f"{ratings.origin.name} has a rating of {value:g}, outside --scale")
    return replace(ratings, scale=scale, origin=replace(ratings.origin, scale_declared=True))


def _from_file(path: Path, name: str, options: ReadOptions) -> Ratings:
    from bench.data.readers.files import read_file

    return read_file(path, name, options)


def _from_card(card: Card, typed: ReadOptions) -> Ratings:
    options = typed.over(card.options)
    if card.parts:
        parts = [_from_card(_part(card, name), options) for name in card.parts]
        return stack_users(parts, Origin(card.name, f"{len(parts)} parts"))
    if card.synthetic:
        made = cached(card.name, card.synthetic, lambda: generate(**vars(card.synthetic)))
        return _on_scale(replace(made, origin=replace(made.origin, name=card.name)), options.scale)
    # Only a file that is checked against the card's checksum may be cached under it.
    if not card.sha256 or unpacked_member(card):
        return _from_file(locate(card), card.name, options)
    return cached(card.name, (card.sha256, options), lambda: _from_file(locate(card), card.name, options))


def _part(card: Card, name: str) -> Card:
    cards = card_paths()
    if name not in cards:
        raise unknown(f"part of {card.name}", name, cards)
    if (part := read_card(cards[name])).parts:
        raise BenchError(f"{card.path}: the part {name} has parts of its own")
    return part
