"""From a Record to files."""

import json
import re
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import pandas as pd

from bench.core.pairs import NO_ITEM
from bench.results.folder import MANIFEST
from bench.results.migrations import FORMAT
from bench.results.record import Hidden, Record
from bench.results.stored.layout import Digests, Files, JobFiles, SplitFiles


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
    files = msgspec.convert(document, Files)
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


def _files_of(record: Record) -> Files:
    files = Files([], [JobFiles() for _ in record.jobs])
    for split in range(len(record.splits)):
        digests = Digests(record, split)
        files.splits.append(SplitFiles(f"splits/{split:03}.parquet", digests.of_hidden()))
        if record.data_of(split).cuts and record.hidden[split].item_counts is not None:
            files.splits[-1].catalogue = f"splits/{split:03}-items.parquet"
            files.splits[-1].catalogue_digest = digests.of_catalogue()
        if record.hidden[split].item_vectors is not None:
            files.splits[-1].features = f"splits/{split:03}-features.parquet"
            files.splits[-1].features_digest = digests.of_features()
        for job, answer in record.answers.items():
            if record.jobs[job].split == split:
                files.jobs[job] = JobFiles(
                    predictions=None if answer.predictions is None else f"predictions/{_stem(record, job)}.parquet",
                    ranking=None if answer.lists is None else f"rankings/{_stem(record, job)}.parquet",
                    digest=digests.of_answer(job),
                )
    for job in record.outputs:
        files.jobs[job].output = f"logs/{_stem(record, job)}.txt"
    return files


def _stem(record: Record, job: int) -> str:
    return f"{job:03}-" + re.sub(r"[^A-Za-z0-9.]+", "-", record.jobs[job].algorithm).strip("-.")[:80]
