"""Splits for another language to work on, and the predictions or lists that it made of them."""

import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from bench.core.errors import BenchError, counted, one_line
from bench.core.pairs import NO_ITEM, pair_keys
from bench.core.ratings import Ratings
from bench.core.storage import missing_path
from bench.data.ids import Codes
from bench.data.readers.cells import is_blank, number_in
from bench.data.readers.columns import text_columns
from bench.data.readers.files import open_table
from bench.data.readers.names import role_of
from bench.data.readers.objects import frame_table
from bench.experiment.problem import Problem
from bench.metrics.metric import Answer
from bench.report.formats import write_csv
from bench.splits.split import Split
from bench.toolkit.lists import Lister
from bench.toolkit.trending import shared_scores

_TABLES = ("train", "events", "pairs", "users", "items", "candidates")
SPLIT_FILES = tuple(f"{folder}{name}.csv" for folder in ("", "split-*/") for name in _TABLES)
# Never `rating` alone, which is as likely the truth.
_PREDICTION = re.compile(r"(.*[ _.-])?(pred|predict(ed|ions?)|est|estimated?|[ry]_?hat)([ _.-].*|rating)?|score")
# Outside lists may miss this share as often as the shared list does, and no less, before they look copied.
_FEWEST_MISSES, _EXPECTED_MISSES = 0.02, 10
_MANY_PAIRS = 10
_SAME_SPLIT = "make it from the files that bench split writes under the same options as this run"


def write_splits(problem: Problem, folder: Path) -> None:
    """Lists are asked of users, and not of pairs, which would give the hidden items away."""
    for number, split in enumerate(problem.splits(), 1):
        home = folder if len(problem) == 1 else folder / f"split-{number}"
        home.mkdir(exist_ok=True)
        for name, table in _training_tables(split.train).items():
            write_csv(
                table.rename(columns={"rating": "weight"}) if problem.implicit else table, home / name, exact=True
            )
        for name, table in _asked_tables(split, bool(problem.cuts)).items():
            write_csv(table if len(problem) == 1 else table.assign(split=number), home / name, exact=True)


def _training_tables(train: Ratings) -> dict[str, pd.DataFrame]:
    tables = {"train.csv": train.to_frame()}
    if train.log is not None or train.ordered:
        assert (events := train.events) is not None
        columns = train.user_ids[events.users], train.item_ids[events.items], events.values, events.times
        tables["events.csv"] = pd.DataFrame(dict(zip(tables["train.csv"], columns, strict=True)))
    return tables


def _asked_tables(split: Split, are_lists: bool) -> dict[str, pd.DataFrame]:
    test, candidates = split.test, split.candidates
    pairs = test.to_frame().drop(columns="rating")
    if not are_lists or candidates is None:
        return {"pairs.csv": pairs}
    tables = {"users.csv": pairs[["user"]].drop_duplicates()}
    if not candidates.are_listed:
        return tables | {"items.csv": pd.DataFrame({"item": test.item_ids[candidates.catalogue]})}
    users, items = candidates.pairs()
    listed = pd.DataFrame({"user": test.user_ids[users], "item": test.item_ids[items]})
    return tables | {"candidates.csv": listed[test.user_counts[users] > 0]}


class OutsideAnswer(NamedTuple):
    answer: Answer
    column: str | None  # that it was read from
    absent_lists: int = 0
    short_lists: int = 0


class OutsideFile:
    """`user, item, prediction` or `user, rank, item`; and `split`, unless no two splits share a pair."""

    def __init__(self, source: Any):
        if isinstance(source, pd.DataFrame):
            self.name = self.label = "outside"
            cells = text_columns(frame_table(source, self.name))
        elif not isinstance(source, str | os.PathLike):
            raise BenchError(f"predictions takes a path or a DataFrame, not a {type(source).__name__}")
        elif not (path := Path(source).expanduser()).exists():
            raise missing_path("file of predictions", path)
        else:
            self.name, self.label = str(source), path.name.partition(".")[0] or path.name
            with open_table(path, self.name) as table:
                cells = text_columns(table)
        self.rows = self._understood(cells.rename(columns=str.lower))

    def _understood(self, cells: pd.DataFrame) -> pd.DataFrame:
        names = {role: next((name for name in cells if role_of(name) == role), None) for role in ("user", "item")}
        value = self.column = self._value_column(list(cells.columns))
        if not (names["user"] and names["item"] and value):
            shown = one_line(", ".join(cells.columns), 80)
            raise BenchError(
                f"{self.name} needs a header with user, item, prediction or with user, rank, item; it has {shown}"
            )
        self.has_lists = value == "rank"
        rows = pd.DataFrame({role: cells[name] for role, name in names.items()})
        rows["value"] = self._numbers(cells[value], value, may_be_blank=not self.has_lists)
        if "split" in cells:
            rows["split"] = self._numbers(cells["split"], "split", may_be_blank=False)
        return rows[(rows["user"] != "") | (rows["item"] != "")]

    def _value_column(self, names: list[str]) -> str | None:
        if exact := [name for name in ("rank", "prediction") if name in names]:
            return exact[0]
        likely = [name for name in names if _PREDICTION.fullmatch(name)]
        likely = [name for name in likely if name != "score"] or likely
        if len(likely) > 1:
            raise BenchError(f"{self.name}: {likely[0]!r} and {likely[1]!r} could each be it; name one prediction")
        return likely[0] if likely else None

    def _numbers(self, texts: pd.Series, noun: str, may_be_blank: bool) -> pd.Series:
        numbers = {text: number_in(text) for text in texts.unique()}
        for text, number in numbers.items():
            if not np.isfinite(np.nan if number is None else number) and not (may_be_blank and is_blank(text)):
                raise BenchError(f"{self.name} has {one_line(text, 40)!r} for a {noun}")
        return texts.map(numbers).astype(float)

    def answers(self, problem: Problem) -> list[OutsideAnswer]:
        """One for each split."""
        if self.has_lists and not problem.cuts:
            raise BenchError(f"{self.name} holds lists, so it needs --top N")
        if problem.implicit and not self.has_lists:
            raise BenchError(f"{self.name} holds predictions, but interactions are judged by lists: user, rank, item")
        if self.has_lists and len(problem) > 1 and "split" not in self.rows:
            raise BenchError(f"{self.name} needs a split column, as there are {len(problem)} splits")
        self.uses = np.zeros(len(self.rows), int)
        answers = list(self._answers(problem))
        if not self.uses.all():
            first = self.rows[self.uses == 0].iloc[0]
            raise BenchError(
                f"{self.name} has {counted(int((self.uses == 0).sum()), 'row(s)')} from another split, first user "
                f"{first['user']!r} with item {first['item']!r}; {_SAME_SPLIT}"
            )
        if self.uses.max() > 1:
            raise BenchError(f"{self.name} needs a split column, as some of its pairs are hidden in several splits")
        return answers

    def _answers(self, problem: Problem) -> Iterator[OutsideAnswer]:
        for number, split in enumerate(problem.splits(), 1):
            users, items = (
                _codes(self.rows["user"], split.test.user_ids),
                _codes(self.rows["item"], split.test.item_ids),
            )
            is_own = (users >= 0) & (items >= 0)
            if "split" in self.rows:
                is_own &= self.rows["split"].to_numpy() == number
            rows = np.flatnonzero(is_own)
            keys = pair_keys(users[rows], items[rows], split.test.n_items)
            if self.has_lists:
                yield self._lists(split, rows, keys, max(problem.cuts))
            else:
                yield OutsideAnswer(Answer(self._predictions(split, rows, keys)), self.column)

    def _predictions(self, split: Split, rows: np.ndarray, keys: np.ndarray) -> np.ndarray:
        """A hidden pair that is missing has no prediction."""
        test = split.test
        places = pd.Index(pair_keys(test.users, test.items, test.n_items)).get_indexer(keys)
        rows, places = rows[places >= 0], places[places >= 0]
        self._use(rows, places)
        predictions = np.full(len(test), np.nan)
        predictions[places] = self.rows["value"].to_numpy()[rows]
        if len(places) >= _MANY_PAIRS and np.ptp(test.values) and np.allclose(predictions[places], test.values[places]):
            raise BenchError(f"{self.name}: its column {self.column!r} holds the hidden ratings themselves")
        return predictions

    def _lists(self, split: Split, rows: np.ndarray, keys: np.ndarray, top: int) -> OutsideAnswer:
        """A user with no training row gets the shared list, as in every other row."""
        lister = Lister.of(split.train, split.candidates, shared_scores(split.train))
        users, items = np.divmod(keys, split.train.n_items)
        if len(strays := rows[~lister.candidates.admit(users, items)]):
            first = self.rows.iloc[strays[0]]
            raise BenchError(
                f"{self.name} has {counted(len(strays), 'row(s)')} that no list may hold here, first user "
                f"{first['user']!r} with item {first['item']!r}. It may be from another split; {_SAME_SPLIT}"
            )
        self._use(rows, keys)
        table = pd.DataFrame({"user": users, "item": items, "rank": self.rows["value"].to_numpy()[rows]})
        if table.duplicated(["user", "rank"]).any():
            raise BenchError(f"{self.name} gives one rank to two items of a user")
        table = table[split.test.user_counts[users] > 0].sort_values(["user", "rank"]).groupby("user").head(top)
        scored = np.flatnonzero(split.test.user_counts)
        lists = np.full((len(scored), top), NO_ITEM, np.int32)
        lists[np.searchsorted(scored, table["user"]), table.groupby("user").cumcount()] = table["item"]
        shared = np.full_like(lists, NO_ITEM)
        shared[:, : lister.n_items] = lister.shared(scored, top).items
        self._check_not_copied(split.test, scored, lists, shared)
        lists = np.where(lister.has_rows[scored, None], lists, shared)
        lengths, possible = (np.count_nonzero(part != NO_ITEM, axis=1) for part in (lists, shared))
        is_short = lengths < possible
        absent, short = int((is_short & (lengths == 0)).sum()), int((is_short & (lengths > 0)).sum())
        return OutsideAnswer(Answer(lists=lists), self.column, absent, short)

    def _check_not_copied(self, hidden: Ratings, users: np.ndarray, lists: np.ndarray, shared: np.ndarray) -> None:
        """A model that was asked only for the hidden pairs has been told the answer, and lists hardly any other."""
        rows, places = np.nonzero(lists != NO_ITEM)
        misses, expected = (np.count_nonzero(~hidden.has(users[rows], part[rows, places])) for part in (lists, shared))
        if expected >= _EXPECTED_MISSES and misses <= _FEWEST_MISSES * expected:
            raise BenchError(
                f"{self.name} lists only hidden pairs, so it was made from them; rank all of a user's candidates, "
                "or say --candidates hidden"
            )

    def _use(self, rows: np.ndarray, pairs: np.ndarray) -> None:
        if not len(rows):
            raise BenchError(f"{self.name} has nothing for one of this run's splits; {_SAME_SPLIT}")
        if len(np.unique(pairs)) < len(pairs):
            raise BenchError(f"{self.name} has a pair twice; with several splits it needs their split column")
        self.uses[rows] += 1


def _codes(texts: pd.Series, ids: np.ndarray) -> np.ndarray:
    """Or -1. An id may have come back with the apostrophe that guarded it."""
    places, distinct = pd.factorize(texts)
    known = Codes(ids)
    codes = known.of(distinct)
    return np.where(codes >= 0, codes, known.of(text.removeprefix("'") for text in distinct))[places]
