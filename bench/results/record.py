"""Everything that a run leaves behind. Scores, tables and reports are derived from this alone."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from bench.core.ratings import Ratings
from bench.jobs.job import Outcome
from bench.metrics.rating_errors import settle
from bench.plugins.selection import Choice
from bench.splits.protocol import Split

FORMAT = 1  # of a run folder; docs/outputs.md states it


@dataclass
class Record:
    """`manifest` is run.json. The rest is keyed by a split's or a job's place in its lists."""

    manifest: dict[str, Any]
    hidden: list[pd.DataFrame] = field(default_factory=list)  # user, item, rating, user_ratings, item_ratings
    predictions: dict[int, pd.DataFrame] = field(default_factory=dict)  # prediction, fallback
    rankings: dict[int, pd.DataFrame] = field(default_factory=dict)  # user, rank, item

    @property
    def jobs(self) -> list[dict[str, Any]]:
        return self.manifest["jobs"]

    @property
    def splits(self) -> list[dict[str, Any]]:
        return self.manifest["splits"]

    def groups(self) -> Iterator["Group"]:
        """One leaderboard for each data set and `given`; folds and repeats are pooled within it."""
        keys = [(split["data"], split["given"]) for split in self.splits]
        for key in dict.fromkeys(keys):
            rows: dict[str, list[int]] = {}
            for number, job in enumerate(self.jobs):
                if keys[job["split"]] == key:
                    rows.setdefault(job["algorithm"], []).append(number)
            yield Group(*key, [n for n, other in enumerate(keys) if other == key], rows)

    def add_split(self, data: str, split: Split) -> int:
        train, test = split.train, split.test
        place = {"data": data, "given": split.given, "fold": split.fold, "repeat": split.repeat}
        self.splits.append({**place, **split.counts(), "scale": list(train.scale), "train_mean": train.mean})
        activity = {"user_ratings": train.user_counts[test.users], "item_ratings": train.item_counts[test.items]}
        self.hidden.append(pd.DataFrame({**_pairs(test, test.users, test.items), "rating": test.values, **activity}))
        return len(self.splits) - 1

    def add_job(self, split: int, choice: Choice, seed: int) -> int:
        self.jobs.append({"algorithm": choice.label, "split": split, "seed": seed, "swept": list(choice.swept)})
        return len(self.jobs) - 1

    def finish_job(self, number: int, outcome: Outcome, test: Ratings) -> None:
        job = self.jobs[number]
        job.update({name: value for name, value in outcome.facts().items() if name != "depends"})
        split = self.splits[job["split"]]
        if outcome.predictions is not None:
            settled = settle(outcome.predictions, split["train_mean"], split["scale"])
            self.predictions[number] = pd.DataFrame({"prediction": settled, "fallback": np.isnan(outcome.predictions)})
        if outcome.top_items is not None:
            row, rank = np.nonzero(outcome.top_items >= 0)
            pairs = _pairs(test, np.unique(test.users)[row], outcome.top_items[row, rank])
            self.rankings[number] = pd.DataFrame({"user": pairs["user"], "rank": rank + 1, "item": pairs["item"]})


@dataclass(frozen=True)
class Group:
    data: str
    given: int | None
    splits: list[int]
    rows: dict[str, list[int]]  # each algorithm's jobs, in the order of `splits`


def _pairs(ratings: Ratings, users: np.ndarray, items: np.ndarray) -> dict[str, Any]:
    return {
        "user": pd.Series(ratings.user_ids).array.take(users),
        "item": pd.Series(ratings.item_ids).array.take(items),
    }
