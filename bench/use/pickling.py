"""A model's pickle: plain data from which any release can fit again, and beside it the fitted state as bytes.

Pickles in the wild name `reopened` and hold these keys. tests/fixtures/ has one of each format.
"""

import warnings
from dataclasses import asdict, fields, replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from bench.core.errors import BenchError
from bench.core.events import Log
from bench.core.machine import versions
from bench.core.question import ItemRule, Question
from bench.core.ratings import Origin, Ratings
from bench.core.storage import digest
from bench.data.read_options import ReadOptions
from bench.jobs.executor import own_source
from bench.plugins.blend import BlendSource, blend_of
from bench.plugins.catalog import Catalog
from bench.plugins.code_files import PluginFiles
from bench.plugins.selection import one_spec
from bench.plugins.source import AdapterSource, FileSource, ModuleSource, ObjectSource, Source
from bench.plugins.spec import Spec
from bench.use.fitting import undisturbed
from bench.use.setup import Setup
from bench.use.state import dumped_state, loaded_state

if TYPE_CHECKING:
    from bench.use.model import Model

FORMAT = 1
_ARRAYS = ("users", "items", "values", "times")
_SIMPLE = ("scale", "implicit", "good", "ordered", "times_are_places")
_SOURCES = {"module": ModuleSource, "file": FileSource, "adapter": AdapterSource, "object": ObjectSource}


def as_plain(model: "Model") -> dict[str, Any]:
    setup = model.setup
    return {
        "format": FORMAT,
        "release": versions()["bench"],
        "algorithm": _plain_spec(setup.spec),
        "chosen": model.chosen,
        "seed": model.seed,
        "quiet": model.quiet,
        "ratings": _plain_ratings(setup.ratings),
        "filtered": setup.filtered and _plain_ratings(setup.filtered),
        "reading": {name: value for name, value in vars(setup.reading).items() if value is not None},
        "names": setup.names,
        "state_of": _code_stamp(),
        "state": dumped_state(model.fitted_state()),
    }


def reopened(plain: dict[str, Any]) -> "Model":
    from bench.use.model import Model

    if plain["format"] > FORMAT:
        raise BenchError(f"this model is from bench {plain['release']}; upgrade bench to open it")
    with undisturbed():
        spec = _spec(plain["algorithm"])
    is_same_code = plain["state_of"] == _code_stamp()
    state = loaded_state(plain["state"], spec) if is_same_code else None
    if state is None:
        spec = spec.with_choices(plain["chosen"])
        cause = "its fitted state could not be kept"
        if not is_same_code:
            cause = f"it was saved by other code or libraries, with bench {plain['release']}"
        warnings.warn(f"{spec.label} is fitted again with the settings that it had chosen, as {cause}", stacklevel=2)
    filtered = plain["filtered"] and _ratings(plain["filtered"])
    setup = Setup(spec, _ratings(plain["ratings"]), ReadOptions(**plain["reading"]), filtered, plain["names"])
    return Model(setup, plain["seed"], plain["quiet"]).ready(state)


def _code_stamp() -> str:
    return digest(versions(), own_source())


def _plain_spec(spec: Spec) -> dict[str, Any]:
    """A built-in goes by its name alone, so that its code may move."""
    source, plain = spec.source, {"label": spec.label, "name": spec.name, "parameters": spec.parameters}
    if isinstance(source, BlendSource):
        return plain | {"kind": "blend", "members": list(map(_plain_spec, source.members)), "lists": source.for_lists}
    if source.is_built_in:
        return plain | {"kind": "built-in"}
    kind = next(name for name, cls in _SOURCES.items() if isinstance(source, cls))
    values: dict[str, Any] = {name: value for name, value in vars(source).items() if name != "original"}
    if isinstance(source, FileSource):
        values["files"] = asdict(source.files)
    return plain | {"kind": kind, "source": values}


def _spec(plain: dict[str, Any]) -> Spec:
    kind, name = plain["kind"], plain["name"]
    if kind == "blend":
        return replace(blend_of(list(map(_spec, plain["members"])), plain["lists"]), label=plain["label"])
    catalog = Catalog()
    if kind == "built-in":
        source: Source = one_spec(catalog, name).source
    else:
        files = {"files": PluginFiles(**plain["source"]["files"])} if kind == "file" else {}
        source = _SOURCES[kind](**plain["source"] | files)
    entries = catalog.inspect(source)
    entry = next((entry for entry in entries if entry.name == name and not entry.error), None)
    if entry is None:
        raise BenchError(f"the code of {plain['label']} no longer loads: {'; '.join(one.error for one in entries)}")
    return replace(entry.spec(plain["parameters"]), label=plain["label"])


def _plain_ratings(ratings: Ratings) -> dict[str, Any]:
    rule = ratings.question.items
    items = {"only": None if rule.only is None else sorted(rule.only), "barred": sorted(rule.barred)}
    return {
        **{name: _plain_array(getattr(ratings, name)) for name in _ARRAYS},
        **{name: _plain_value(getattr(ratings, name)) for name in _SIMPLE},
        "log": ratings.log and {name: _plain_array(array) for name, array in vars(ratings.log).items()},
        "user_ids": ratings.user_ids.tolist(),
        "item_ids": ratings.item_ids.tolist(),
        "user_features": _plain_frame(ratings.user_features),
        "item_features": _plain_frame(ratings.item_features),
        "origin": asdict(ratings.origin),
        "question": {name: _plain_value(value) for name, value in vars(ratings.question).items()} | {"items": items},
    }


def _ratings(plain: dict[str, Any]) -> Ratings:
    only, barred = (plain["question"]["items"][side] for side in ("only", "barred"))
    rule = ItemRule(None if only is None else frozenset(only), frozenset(barred))
    arguments: dict[str, Any] = {
        **{name: _array(plain[name]) for name in _ARRAYS},
        **{name: plain[name] for name in _SIMPLE},
        **{name: _ids(plain[name]) for name in ("user_ids", "item_ids")},
        **{name: _frame(plain[name]) for name in ("user_features", "item_features")},
    }
    return Ratings(
        **arguments,
        log=plain["log"] and Log(**{name: _array(array) for name, array in plain["log"].items()}),
        origin=_of_known_fields(Origin, plain["origin"]),
        question=_of_known_fields(Question, plain["question"] | {"items": rule}),
    )


def _of_known_fields(cls: Any, values: dict[str, Any]) -> Any:
    return cls(**{field.name: values[field.name] for field in fields(cls) if field.name in values})


def _plain_value(value: Any) -> Any:
    if isinstance(value, tuple):
        return tuple(map(_plain_value, value))
    return value.item() if isinstance(value, np.generic) else value


def _plain_array(array: np.ndarray | None) -> tuple[str, bytes] | None:
    return None if array is None else (array.dtype.str, array.tobytes())


def _array(plain: tuple[str, bytes] | None) -> Any:
    return None if plain is None else np.frombuffer(plain[1], plain[0])


def _ids(labels: list[Any]) -> np.ndarray:
    return np.array(labels, np.int64 if all(isinstance(label, int) for label in labels) else object)


def _plain_frame(frame: pd.DataFrame | None) -> dict[str, tuple[str, list[Any]]] | None:
    return None if frame is None else {str(name): (str(cells.dtype), cells.tolist()) for name, cells in frame.items()}


def _frame(plain: dict[str, tuple[str, list[Any]]] | None) -> pd.DataFrame | None:
    if plain is None:
        return None
    return pd.DataFrame({name: pd.Series(cells, dtype=kind) for name, (kind, cells) in plain.items()})
