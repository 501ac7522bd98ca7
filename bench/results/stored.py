"""The one place that maps a Record to the files of a run's folder, and back. docs/outputs.md states the format.

Rows are matched by their ids and never by their place, so a table that was sorted or saved again reads the same.
"""

import json
import re
import zlib
from dataclasses import replace
from hashlib import sha256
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
from bench.results.migrations import FORMAT, migrated
from bench.results.record import Hidden, Manifest, Record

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


class _SplitFiles(msgspec.Struct, omit_defaults=True):
    file: str
    digest: str | None
    catalogue: str | None = None
    catalogue_digest: str | None = None
    features: str | None = None
    features_digest: str | None = None


class _JobFiles(msgspec.Struct, omit_defaults=True):
    predictions: str | None = None
    ranking: str | None = None
    digest: str | None = None
    output: str | None = None


class _Files(msgspec.Struct):
    """The keys that run.json adds to each split and job. A folder of format 1 has no digests."""

    splits: list[_SplitFiles]
    jobs: list[_JobFiles]


# Writing


def as_document(record: Record) -> dict[str, Any]:
    """The contents of run.json."""
    document = {"format": FORMAT, **json.loads(msgspec.json.encode(record.manifest))}
    files = msgspec.to_builtins(_files_of(record))
    for part in ("splits", "jobs"):
        for facts, names in zip(document[part], files[part], strict=True):
            facts.update(names)
    return document


def write_record(record: Record, folder: Path) -> None:
    document = as_document(record)
    files = msgspec.convert(document, _Files)
    for hidden, names in zip(record.hidden, files.splits, strict=True):
        activity = {"user_ratings": hidden.user_ratings, "item_ratings": hidden.item_ratings}
        _write_table(_ratings_table(hidden).assign(**activity), folder / names.file)
        if names.catalogue:
            catalogue = pd.DataFrame({"item": hidden.item_ids, "item_ratings": hidden.item_counts})
            _write_table(catalogue, folder / names.catalogue)
        if names.features:
            cells = hidden.item_vectors.tocoo()
            columns = {"item": _as_ids(hidden.item_ids, cells.row), "feature": cells.col, "value": cells.data}
            _write_table(pd.DataFrame(columns), folder / names.features)
    for job, job_names in enumerate(files.jobs):
        if job_names.predictions:
            _write_table(predictions_table(record, job), folder / job_names.predictions)
        if job_names.ranking:
            _write_table(lists_table(record, job), folder / job_names.ranking)
        if job_names.output:
            (folder / job_names.output).parent.mkdir(exist_ok=True)
            (folder / job_names.output).write_text(record.outputs[job], "utf-8")
    (folder / MANIFEST).write_text(json.dumps(document, indent=1, allow_nan=False), "utf-8")


def predictions_table(record: Record, job: int) -> pd.DataFrame:
    ratings = _ratings_table(record.hidden[record.jobs[job].split])
    return ratings.assign(prediction=record.answers[job].predictions, fallback=record.fallbacks[job])


def lists_table(record: Record, job: int) -> pd.DataFrame:
    hidden, lists = record.hidden[record.jobs[job].split], record.answers[job].lists
    assert lists is not None
    rows, places = np.nonzero(lists != NO_ITEM)
    users = _as_ids(hidden.user_ids, hidden.scored_users[rows])
    return pd.DataFrame({"user": users, "rank": places + 1, "item": _as_ids(hidden.item_ids, lists[rows, places])})


def _ratings_table(hidden: Hidden) -> pd.DataFrame:
    users, items = _as_ids(hidden.user_ids, hidden.users), _as_ids(hidden.item_ids, hidden.items)
    return pd.DataFrame({"user": users, "item": items, "rating": hidden.values})


def _as_ids(ids: np.ndarray, codes: np.ndarray) -> Any:
    return pd.Series(ids).array.take(codes)


def _write_table(table: pd.DataFrame, path: Path) -> None:
    path.parent.mkdir(exist_ok=True)
    table.to_parquet(path, index=False)


def _files_of(record: Record) -> _Files:
    files = _Files([], [_JobFiles() for _ in record.jobs])
    for split in range(len(record.splits)):
        digests = _Digests(record, split)
        files.splits.append(_SplitFiles(f"splits/{split:03}.parquet", digests.of_hidden()))
        if record.data_of(split).cuts and record.hidden[split].item_counts is not None:
            files.splits[-1].catalogue = f"splits/{split:03}-items.parquet"
            files.splits[-1].catalogue_digest = digests.of_catalogue()
        if record.hidden[split].item_vectors is not None:
            files.splits[-1].features = f"splits/{split:03}-features.parquet"
            files.splits[-1].features_digest = digests.of_features()
        for job, answer in record.answers.items():
            if record.jobs[job].split == split:
                files.jobs[job] = _JobFiles(
                    predictions=None if answer.predictions is None else f"predictions/{_stem(record, job)}.parquet",
                    ranking=None if answer.lists is None else f"rankings/{_stem(record, job)}.parquet",
                    digest=digests.of_answer(job),
                )
    for job in record.outputs:
        files.jobs[job].output = f"logs/{_stem(record, job)}.txt"
    return files


def _stem(record: Record, job: int) -> str:
    return f"{job:03}-" + re.sub(r"[^A-Za-z0-9.]+", "-", record.jobs[job].algorithm).strip("-.")[:80]


class _Digests:
    """Of what one split's scores are made from, whatever the files' row order or the ids' codes."""

    def __init__(self, record: Record, split: int):
        self.record, self.hidden, self.truth = record, record.hidden[split], record.truth(split)
        self.user_marks = self._marks(self.hidden.user_ids)
        self.item_marks = self._marks(self.hidden.item_ids)

    @staticmethod
    def _marks(ids: np.ndarray) -> np.ndarray:
        return np.array([zlib.crc32(str(label).encode()) for label in ids.tolist()])

    def of_hidden(self) -> str:
        hidden, truth = self.hidden, self.truth
        pairs = self.user_marks[hidden.users], self.item_marks[hidden.items]
        terms = [*truth.scale, truth.good, truth.top]
        return self._digest(*pairs, hidden.values, hidden.user_ratings, hidden.item_ratings, terms)

    def of_catalogue(self) -> str:
        return self._digest(self.item_marks, self.hidden.item_counts)

    def of_features(self) -> str:
        vectors = self.hidden.item_vectors
        return self._digest(vectors.indptr, vectors.indices, vectors.data)

    def of_answer(self, job: int) -> str:
        answer = self.record.answers[job]
        parts = []
        if answer.predictions is not None:
            parts += [answer.predictions, self.record.fallbacks[job]]
        if answer.lists is not None:
            is_listed = answer.lists != NO_ITEM
            parts += [*np.nonzero(is_listed), self.item_marks[answer.lists[is_listed]]]
        return self._digest(*parts)

    @staticmethod
    def _digest(*columns: Any) -> str:
        hashed = sha256()
        for column in columns:
            hashed.update((np.asarray(column, "<f8") + 0.0).data)  # adding makes -0 into 0
        return hashed.hexdigest()[:32]


# Reading


def read_record(folder: Path) -> Record:
    if not folder.exists():
        raise missing_path("run", folder)
    if not (folder / MANIFEST).is_file():
        raise BenchError(f"{folder} is not a finished run: it has no {MANIFEST}")
    try:
        document = migrated(json.loads((folder / MANIFEST).read_text("utf-8-sig")), folder)
        record = Record(msgspec.convert(document, Manifest))
        files = msgspec.convert(document, _Files)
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


def _check_manifest(record: Record, files: _Files) -> None:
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


def _read_split(record: Record, split: int, files: _Files, folder: Path) -> None:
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
    digests = _Digests(record, split)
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
