"""Give ratings the features that the options, their card or they themselves had."""

import os
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from bench.core.errors import BenchError
from bench.core.ratings import Ratings
from bench.core.storage import missing_path
from bench.data.cards import Card, FeatureFile
from bench.data.download import locate
from bench.data.options import ReadOptions

if TYPE_CHECKING:
    from bench.data.readers.features import Features


def with_features(ratings: Ratings, source: Any, card: Card | None, options: ReadOptions) -> Ratings:
    """`source` is what the ratings were read from."""
    if options.features and not (card and (card.item_features or card.user_features)):
        raise BenchError(f"{ratings.origin.name} has no card that offers features; name a file with --item-features")
    frames, summaries = {}, []
    for role, ids in (("user", ratings.user_ids), ("item", ratings.item_ids)):
        name = f"{role}_features"
        if (typed := getattr(options, name)) is not None:
            frames[name], summary = _read(typed, role, ids, FeatureFile())
        elif card and (offered := _offered(getattr(card, name), bool(options.features))):
            frames[name], summary = _read(_located(card, offered), role, ids, offered)
        elif isinstance(source, Ratings) and (own := getattr(source, name)) is not None:
            by_id = own.set_axis(list(map(str, getattr(source, f"{role}_ids").tolist())))
            frames[name] = by_id.reindex(list(map(str, ids.tolist()))).reset_index(drop=True)
            summary = f"features of the {role}s"
        else:
            continue
        summaries.append(summary)
    if not frames:
        return ratings
    return replace(ratings, origin=replace(ratings.origin, features=tuple(summaries)), **frames)


def _offered(entry: FeatureFile | str | None, is_requested: bool) -> FeatureFile | None:
    if isinstance(entry, str):
        return FeatureFile(entry)
    return entry if entry and (is_requested or not entry.on_request) else None


def _located(card: Card, entry: FeatureFile) -> Path:
    own = card.of_file(entry) if entry.file else card
    return locate(replace(own, options=ReadOptions(member=entry.member)))


def _read(source: Any, role: str, ids: np.ndarray, entry: FeatureFile) -> "Features":
    import pandas as pd

    from bench.data.readers.features import read_features
    from bench.data.readers.files import open_table
    from bench.data.readers.objects import frame_table

    if isinstance(source, pd.DataFrame | pd.Series):
        frame = pd.DataFrame(source)
        has_ids = any(_names_ids(str(name), role) for name in frame.columns)
        if not has_ids:  # then the index has them
            frame = frame.rename_axis(index=role)
        return read_features(frame_table(frame, f"the {role} features", labelled=not has_ids), role, ids)
    if not isinstance(source, str | os.PathLike):
        raise BenchError(f"{role}_features takes a path or a DataFrame, not a {type(source).__name__}")
    if not (path := Path(source).expanduser()).exists():
        raise missing_path(f"file of {role} features", path)
    with open_table(path, path.name, entry.member) as table:
        return read_features(table, role, ids, entry.names, entry.categories)


def _names_ids(name: str, role: str) -> bool:
    from bench.data.readers.names import role_of

    return name.lower() == "id" or (role_of(name) == role and name.lower() != "title")
