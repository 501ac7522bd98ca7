"""From files to a Record. A folder that was damaged or edited is refused."""

import json
from dataclasses import replace
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import pandas as pd
import pyarrow as pa

from bench.core.errors import BenchError, one_line
from bench.core.pairs import NO_ITEM, pair_keys, sort_ids
from bench.core.storage import missing_path
from bench.data.ids import Codes
from bench.metrics.metric import Answer
from bench.results.folder import MANIFEST
from bench.results.migrations import migrated
from bench.results.record import Hidden, Manifest, Record
from bench.results.stored.layout import Digests, Files

_TYPES = {
    "rating": np.float64,
    "prediction": np.float64,
    "fallback": np.bool_,
    "rank": np.int64,
    "user_ratings": np.int64,
    "item_ratings": np.int64,
    "feature": np.int64,
    "value": np.float64,
}


def read_record(folder: Path) -> Record:
    if not folder.exists():
        raise missing_path("run", folder)
    if not (folder / MANIFEST).is_file():
        raise BenchError(f"{folder} is not a finished run: it has no {MANIFEST}")
    try:
        document = migrated(json.loads((folder / MANIFEST).read_text("utf-8-sig")), folder)
        record = Record(msgspec.convert(document, Manifest))
        files = msgspec.convert(document, Files)
        _check_manifest(record, files)
        for split in range(len(record.splits)):
            _read_split(record, split, files, folder)
        for job, names in enumerate(files.jobs):
            if names.output and (log := folder / "logs" / Path(names.output).name).is_file():
                record.outputs[job] = log.read_text("utf-8", errors="replace")
    except BenchError:
        raise
    except (OSError, ValueError, RecursionError, msgspec.ValidationError, pa.ArrowException) as error:
        raise BenchError(f"{folder} is damaged or was edited: {one_line(str(error), 200)}") from None
    return record


def _check_manifest(record: Record, files: Files) -> None:
    """What the types alone do not say."""
    names = [data.name for data in record.manifest.data]
    _require(
        record.jobs and sorted(names) == sorted({split.data for split in record.splits}),
        "its data sets and splits differ",
    )
    for data in record.manifest.data:
        _require(data.cuts or data.main_metric.needs == "predictions", f"{data.metric} needs lists")
    rows: list[set[str]] = [set() for _ in record.splits]
    for job, job_files in zip(record.jobs, files.jobs, strict=True):
        _require(job.split < len(rows), f"{job.algorithm} names a split that is not there")
        rows[job.split].add(job.algorithm)
        if job.status == "ok":
            has_lists = bool(job_files.ranking) == bool(record.data_of(job.split).cuts) or (
                job.note and not job_files.ranking
            )
            has_answers = has_lists and (job_files.ranking or job_files.predictions)
            has_facts = "fit" in job.seconds and job.peak_mb is not None and set(job.swept) <= set(job.parameters)
            _require(has_answers and (has_facts or job.outside), f"a job of {job.algorithm} is incomplete")
    rows_by_data = {split.data: labels for split, labels in zip(record.splits, rows, strict=True)}
    are_alike = all(
        labels and labels == rows_by_data[split.data] for split, labels in zip(record.splits, rows, strict=True)
    )
    _require(are_alike, "not every split has the same algorithms")
    fits = {(job.algorithm, job.split, job.seed) for job in record.jobs}
    _require(len(fits) == len(record.jobs), "a job is there twice")


def _read_split(record: Record, split: int, files: Files, folder: Path) -> None:
    jobs = {n: files.jobs[n] for n, job in enumerate(record.jobs) if job.split == split and job.status == "ok"}
    name = files.splits[split].file
    table = _read_table(folder, name, "user", "rating", "user_ratings", "item_ratings")
    _require(0 < len(table) == record.splits[split].test, f"{name} has the wrong number of rows")
    lists = {job: _read_table(folder, names.ranking, "user", "rank") for job, names in jobs.items() if names.ranking}
    user_ids = sort_ids(np.asarray(table["user"].unique()))[0]
    item_ids = sort_ids(np.concatenate([np.asarray(part["item"].unique()) for part in (table, *lists.values())]))[0]
    item_counts = None
    if catalogue := files.splits[split].catalogue:
        item_ids, item_counts = _read_catalogue(folder, catalogue)
    table = _in_order(table, name, user_ids, item_ids)
    columns = {column: table[column].to_numpy() for column in table}
    activity = columns["user_ratings"], columns["item_ratings"]
    hidden = Hidden(columns["user"], columns["item"], columns["rating"], user_ids, item_ids, *activity, item_counts)
    if features := files.splits[split].features:
        hidden = replace(hidden, item_vectors=_read_features(folder, features, item_ids))
    record.hidden.append(hidden)
    digests = Digests(record, split)
    _require(not features or files.splits[split].features_digest == digests.of_features(), f"{features} has changed")
    _require(all(one.place < len(user_ids) for one in record.splits[split].examples), "an example is of no user")
    _require(
        files.splits[split].digest in (None, digests.of_hidden()), f"{name} or the terms of its scores have changed"
    )
    _require(
        not catalogue or files.splits[split].catalogue_digest == digests.of_catalogue(), f"{catalogue} has changed"
    )
    for job, names in jobs.items():
        predictions = listed = None
        if names.predictions:
            predictions, record.fallbacks[job] = _read_predictions(folder, names.predictions, hidden)
        if names.ranking:
            listed = _as_lists(lists[job], names.ranking, hidden, max(record.data_of(split).cuts))
            _require(names.digest or _are_full(listed, hidden, record.data_of(split).top), f"{names.ranking} lost rows")
        record.answers[job] = Answer(predictions, listed)
        where = " or ".join(filter(None, (names.predictions, names.ranking)))
        _require(names.digest in (None, digests.of_answer(job)), f"the values in {where} have changed")


def _read_table(folder: Path, name: str, *columns: str) -> pd.DataFrame:
    """The item and these columns, each whole and of its type."""
    _require((folder / name).is_file(), f"{name} is missing")
    try:
        table = pd.read_parquet(folder / name).reset_index()[["item", *columns]]
        _require(table.notna().all(axis=None), "it has empty cells")
        types = {column: _TYPES[column] for column in columns if column != "user"}
        typed = table.astype(types)
        _require(np.isfinite(typed[list(types)].to_numpy(float)).all(), "it has infinite values")
    except Exception as error:  # damage surfaces as any of a dozen types
        raise ValueError(f"{name}: {error}") from None
    return typed


def _read_catalogue(folder: Path, name: str) -> tuple[np.ndarray, np.ndarray]:
    table = _read_table(folder, name, "item_ratings")
    item_ids, codes = sort_ids(table["item"].to_numpy())
    _require(len(item_ids) == len(table), f"{name} has an item twice")
    return item_ids, table["item_ratings"].to_numpy()[np.argsort(codes)]


def _read_features(folder: Path, name: str, item_ids: np.ndarray) -> Any:
    from scipy.sparse import csr_array

    table = _read_table(folder, name, "feature", "value")
    places = _codes(table["item"], item_ids, name), table["feature"].to_numpy()
    return csr_array((table["value"].to_numpy(), places), shape=(len(item_ids), places[1].max(initial=0) + 1))


def _read_predictions(folder: Path, name: str, hidden: Hidden) -> tuple[np.ndarray, np.ndarray]:
    table = _read_table(folder, name, "user", "rating", "prediction", "fallback")
    table = _in_order(table, name, hidden.user_ids, hidden.item_ids)
    expected = {"user": hidden.users, "item": hidden.items, "rating": hidden.values}
    is_same = all(np.array_equal(table[column], values) for column, values in expected.items())
    _require(is_same, f"{name} does not hold the hidden ratings of its split")
    return table["prediction"].to_numpy(), table["fallback"].to_numpy()


def _as_lists(table: pd.DataFrame, name: str, hidden: Hidden, top: int) -> np.ndarray:
    users, items = _codes(table["user"], hidden.user_ids, name), _codes(table["item"], hidden.item_ids, name)
    places = table["rank"].to_numpy() - 1
    lengths = np.bincount(users, minlength=len(hidden.user_ids))
    fault = f"{name} does not hold one list for each user"
    _require(((places >= 0) & (places < lengths[users])).all() and lengths.max() <= top, fault)
    lists = np.full((len(lengths), lengths.max()), NO_ITEM, np.int32)
    lists[users, places] = items
    _require(len(table) == (lists != NO_ITEM).sum() and not table.duplicated(["user", "item"]).any(), fault)
    return lists


def _are_full(lists: np.ndarray, hidden: Hidden, top: int) -> bool:
    """For format 1, which has no digests. There a user's hidden items, at the least, could be listed."""
    return bool(((lists != NO_ITEM).sum(axis=1) >= np.bincount(hidden.users).clip(max=top)).all())


def _in_order(table: pd.DataFrame, name: str, user_ids: np.ndarray, item_ids: np.ndarray) -> pd.DataFrame:
    """With codes for ids, sorted by user and then by item."""
    users, items = _codes(table["user"], user_ids, name), _codes(table["item"], item_ids, name)
    keys = pair_keys(users, items, len(item_ids))
    order = np.argsort(keys, kind="stable")
    _require((np.diff(keys[order]) > 0).all(), f"{name} has a pair twice")
    return table.assign(user=users, item=items).take(order)


def _codes(column: pd.Series, ids: np.ndarray, name: str) -> np.ndarray:
    places, distinct = pd.factorize(column)
    codes = Codes(ids).of_exact(distinct.tolist())
    _require((codes >= 0).all(), f"{name} has a {column.name} that its split has not")
    return codes[places]


def _require(holds: object, otherwise: str) -> None:
    if not holds:
        raise ValueError(otherwise)
