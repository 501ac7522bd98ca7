"""`bench.load`: ratings from a name, a card, a file or an object in memory."""

import os
import sys
from dataclasses import replace
from pathlib import Path
from typing import Any

from bench.core.errors import BenchError, one_line, unknown
from bench.core.ratings import Origin, Ratings
from bench.core.storage import missing_path
from bench.data.assemble import RawRatings, stack_users, with_more_ids
from bench.data.cache import cached
from bench.data.cards import Card, card_paths, read_card
from bench.data.download import locate, needs_no_download, unpacked_member
from bench.data.filters import Thinning, prepared
from bench.data.pairs import pair_files
from bench.data.read_options import ReadOptions
from bench.data.readers.folders import is_present
from bench.data.synthetic import generate
from bench.data.with_features import with_features

DEFAULT_DATA = "jester-2k"


def load(source: Any = DEFAULT_DATA, *, quiet: bool = False, **options: Any) -> Ratings:
    """Load a named data set, a card, a file, a DataFrame, a NumPy matrix or a SciPy sparse matrix.

    One line on standard error says what was understood, unless `quiet`. The options are the flags in docs/data.md.
    Of a card that names a training and a test file, it gives both together.
    """
    ratings = read(source, ReadOptions.of(options))
    if not quiet:
        print(one_line(repr(ratings), 1000), file=sys.stderr)
    return ratings


def read(source: Any, options: ReadOptions, named_ids: bool = False) -> Ratings:
    """With `named_ids`, the ids that only a table of features names get codes too."""
    ratings, thinning = read_unthinned(source, options)
    return with_features(thinning.of_all(ratings), source, card_of(source), options, named_ids)


def read_unthinned(source: Any, options: ReadOptions) -> tuple[Ratings, Thinning]:
    """Without features, and with the filters that are still to be applied."""
    card = card_of(source)
    if options.drop_overlap and not (card and card.test):
        raise BenchError("--drop-overlap would do nothing, as there is no test file")
    ratings = _read(source, options.of_ratings)
    return ratings, Thinning.of(ratings, options.of_ratings.over(card.options) if card else options)


def _read(source: Any, options: ReadOptions) -> Ratings:
    if isinstance(source, Ratings):
        return _from_ratings(source, options)
    if not isinstance(source, str | os.PathLike):
        from bench.data.readers.objects import read_object

        return read_object(source, options)
    if card := card_of(source):
        return _from_card(card, options)
    path = Path(source).expanduser()
    if not is_present(path):
        raise missing_path("data", path, list(card_paths()))
    return _from_file(path, str(source), options)


def card_of(source: Any) -> Card | None:
    if not isinstance(source, str | os.PathLike):
        return None
    path = card_paths().get(source) if isinstance(source, str) else None
    path = path or Path(source).expanduser()
    return read_card(path) if path.suffix == ".toml" and path.exists() else None


def is_at_hand(source: Any) -> bool:
    if (card := card_of(source)) is None:
        return is_present(Path(source).expanduser())
    if card.parts:
        return all(map(is_at_hand, card.parts))
    return bool(card.synthetic) or (
        needs_no_download(card) and (not card.test or needs_no_download(card.of_file(card.test)))
    )


def read_pair(train_source: Any, test_source: Any, options: ReadOptions) -> tuple[Ratings, Ratings]:
    """Under the same codes, which cover the ids that a table of features names."""
    alone = replace(options.of_ratings, drop_overlap=None)
    train = _thinned(*read_unthinned(train_source, alone))
    test = _thinned(*read_unthinned(test_source, _like(train, alone)))
    pair = pair_files(train, test, bool(options.drop_overlap))
    return _with_features(*pair, train_source, card_of(train_source), options)


def published_pair(card: Card, options: ReadOptions) -> tuple[Ratings, Ratings]:
    return _with_features(*_both_files(card, options.of_ratings.over(card.options)), None, card, options)


def _with_features(
    train: Ratings, test: Ratings, source: Any, card: Card | None, options: ReadOptions
) -> tuple[Ratings, Ratings]:
    train = with_features(train, source, card, options, named_ids=True)
    return train, with_more_ids(test, train.user_ids, train.item_ids) if train.origin.features else test


def _both_files(card: Card, options: ReadOptions) -> tuple[Ratings, Ratings]:
    """`options` include the card's."""
    card = replace(card, options=ReadOptions())
    assert card.test is not None
    train = _from_card(replace(card, test=None), options)
    train = _thinned(train, Thinning.of(train, options))
    test = _from_card(card.of_file(card.test), _like(train, options))
    return pair_files(train, _thinned(test, Thinning.of(test, options)), bool(options.drop_overlap))


def _thinned(one_file: Ratings, thinning: Thinning) -> Ratings:
    if thinning.core:
        raise BenchError("--core would thin the training and the test file apart; with a card, choose a --split")
    return thinning.of_all(one_file)


def _like(train: Ratings, options: ReadOptions) -> ReadOptions:
    """A few test ratings may be all equal, or show only a part of the scale."""
    return replace(
        options, scale=train.scale if train.origin.scale_declared else options.scale, implicit=train.implicit
    )


def _from_ratings(ratings: Ratings, options: ReadOptions) -> Ratings:
    """One that was built by hand may have its ids in any order."""
    if options.ordered and not ratings.ordered:
        raise BenchError(f"{ratings.origin.name} no longer has the order of its rows; say ordered when it is loaded")
    return prepared(RawRatings.of(_on_scale(ratings, options.scale)), options)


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
    if card.test:
        train, test = _both_files(card, replace(options, core=None))
        return train.joined(test).with_own_scale()
    if card.parts:
        return _stacked(replace(card, options=options))
    if card.synthetic:
        made = cached(card.name, card.synthetic, lambda: generate(**vars(card.synthetic)))
        named = _on_scale(replace(made, origin=replace(made.origin, name=card.name)), options.scale)
        is_changed = options.implicit or options.ordered
        return _from_ratings(named, options) if is_changed else named
    # Only a file that is checked against the card's checksum may be cached under it.
    if not card.sha256 or unpacked_member(card):
        return _from_file(locate(card), card.name, options)
    return cached(card.name, (card.sha256, options), lambda: _from_file(locate(card), card.name, options))


def _stacked(card: Card) -> Ratings:
    parts = [_from_card(_part(card, name), card.options) for name in card.parts]
    return stack_users(parts, Origin(card.name, f"{len(parts)} parts"))


def _part(card: Card, name: str) -> Card:
    cards = card_paths()
    if name not in cards:
        raise unknown(f"part of {card.name}", name, cards)
    if (part := read_card(cards[name])).parts:
        raise BenchError(f"{card.path}: the part {name} has parts of its own")
    return part
