"""Give ratings the features that the options, their card or they themselves had."""

import os
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from bench.core.errors import BenchError
from bench.core.ratings import Ratings
from bench.core.storage import missing_path
from bench.data.assemble import with_more_ids
from bench.data.cards import Card, FeatureFile
from bench.data.download import locate
from bench.data.read_options import ReadOptions

if TYPE_CHECKING:
    from bench.data.readers.feature_tables import Features


def with_features(
    ratings: Ratings, source: Any, card: Card | None, options: ReadOptions, named_ids: bool = False
) -> Ratings:
    """`source` is what the ratings were read from. With `named_ids`, ids that only the features name get codes too."""
    if options.features and not (card and (card.item_features or card.user_features)):
        raise BenchError(f"{ratings.origin.name} has no card that offers features; name a file with --item-features")
    found: dict[str, Features] = {}
    for role in ("user", "item"):
        name, ids = f"{role}_features", getattr(ratings, f"{role}_ids")
        if (typed := getattr(options, name)) is not None:
            found[role] = _read(typed, role, ids, FeatureFile(), named_ids)
        elif card and (offered := _offered(getattr(card, name), bool(options.features))):
            found[role] = _read(_located(card, offered), role, ids, offered, named_ids)
        elif isinstance(source, Ratings) and getattr(source, name) is not None:
            found[role] = _own(source, role)
    if not found:
        return ratings
    if named_ids:
        users = _ids_like(ratings.user_ids, found.get("user"))
        ratings = with_more_ids(ratings, users, _ids_like(ratings.item_ids, found.get("item")))
    frames = {f"{role}_features": _rows_for(getattr(ratings, f"{role}_ids"), one) for role, one in found.items()}
    origin = replace(ratings.origin, features=tuple(one.summary for one in found.values()))
    return replace(ratings, origin=origin, **frames)


def _own(ratings: Ratings, role: str) -> "Features":
    import pandas as pd

    from bench.data.readers.feature_tables import Features

    labels = pd.Index(list(map(str, getattr(ratings, f"{role}_ids").tolist())), dtype=object)
    return Features(getattr(ratings, f"{role}_features"), f"features of the {role}s", labels)


def _ids_like(own: np.ndarray, features: "Features | None") -> np.ndarray:
    """The features' ids, as whole numbers if both they and the ratings' own are."""
    if features is None:
        return own[:0]
    labels = features.labels.to_numpy(object)
    are_whole = own.dtype.kind == "i" and features.labels.str.fullmatch(r"0|-?[1-9]\d{0,17}").all()
    return labels.astype(own.dtype) if are_whole else labels


def _rows_for(ids: np.ndarray, features: "Features") -> Any:
    from bench.data.ids import Codes

    rows = Codes(features.labels.to_numpy(object)).of_exact(ids.tolist())
    return features.frame.reset_index(drop=True).reindex(rows).reset_index(drop=True)


def _offered(entry: FeatureFile | str | None, is_requested: bool) -> FeatureFile | None:
    if isinstance(entry, str):
        return FeatureFile(entry)
    return entry if entry and (is_requested or not entry.on_request) else None


def _located(card: Card, entry: FeatureFile) -> Path:
    own = card.of_file(entry) if entry.file else card
    return locate(replace(own, options=ReadOptions(member=entry.member)))


def _read(source: Any, role: str, ids: np.ndarray, entry: FeatureFile, named_ids: bool) -> "Features":
    import pandas as pd

    from bench.data.readers.feature_tables import read_features
    from bench.data.readers.files import open_table
    from bench.data.readers.objects import frame_table

    if isinstance(source, pd.DataFrame | pd.Series):
        frame = pd.DataFrame(source)
        has_ids = any(_names_ids(str(name), role) for name in frame.columns)
        if not has_ids:  # then the index has them
            frame = frame.rename_axis(index=role)
        table = frame_table(frame, f"the {role} features", labelled=not has_ids)
        return read_features(table, role, ids, named_ids=named_ids)
    if not isinstance(source, str | os.PathLike):
        raise BenchError(f"{role}_features takes a path or a DataFrame, not a {type(source).__name__}")
    if not (path := Path(source).expanduser()).exists():
        raise missing_path(f"file of {role} features", path)
    with open_table(path, path.name, entry.member) as table:
        return read_features(table, role, ids, entry.names, entry.categories, named_ids)


def _names_ids(name: str, role: str) -> bool:
    from bench.data.readers.names import role_of

    return name.lower() == "id" or (role_of(name) == role and name.lower() != "title")
