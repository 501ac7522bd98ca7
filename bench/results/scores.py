"""Every row's scores on the same hidden ratings, summed by user, by hidden row and by seed."""

from collections import defaultdict
from functools import cached_property

import numpy as np
import pandas as pd

from bench.core.algorithm import Family
from bench.jobs.job import Status
from bench.metrics.by_row import sums_by_row
from bench.metrics.metric import Metric, UserSums
from bench.metrics.statistics import Noise
from bench.results.items import RowSums
from bench.results.record import JobRecord, Record, SplitRecord
from bench.splits.candidates import candidates_in_words
from bench.splits.protocol import SplitKind, split_kinds


class Scores:
    """A row is known by its label."""

    def __init__(self, record: Record, splits: list[int], metric: Metric | None = None):
        self.record, self.splits = record, splits
        self.data = record.data_of(splits[0])
        self.metric = metric or self.data.main_metric
        self.protocol = record.manifest.protocol_of(self.data)
        self.given, self.train_share = record.splits[splits[0]].given, record.splits[splits[0]].train_share
        self.job_numbers: dict[str, list[int]] = defaultdict(list)
        for number, job in enumerate(record.jobs):
            if job.split in splits:
                self.job_numbers[job.algorithm].append(number)
        self.jobs = {label: [record.jobs[n] for n in numbers] for label, numbers in self.job_numbers.items()}
        self.finished = [label for label in self.jobs if self.status(label) == "ok"]
        self.timed = [label for label in self.finished if not self.jobs[label][0].outside]
        self._job_sums: dict[tuple[int, str], UserSums] = {}
        self._row_sums: dict[tuple[str, str], RowSums] = {}
        self._user_sums: dict[tuple[str, str], UserSums] = {}

    def labelled(self, table: pd.DataFrame) -> pd.DataFrame:
        """With the columns that say which board its rows are of."""
        table = table.assign(data=self.data.name, given=self.given, train_share=self.train_share)
        return table.astype({"given": "Int64", "train_share": float})

    def status(self, label: str) -> Status:
        return worst_status(self.jobs[label])

    def family(self, label: str) -> Family:
        return self.jobs[label][0].family

    @property
    def n_hidden(self) -> int:
        return sum(self.record.splits[split].test for split in self.splits)

    @cached_property
    def split_records(self) -> list[SplitRecord]:
        return [self.record.splits[split] for split in self.splits]

    # Users

    @cached_property
    def metrics(self) -> list[Metric]:
        return self.data.metrics

    def rows_with(self, metric: Metric) -> list[str]:
        """The rows that have a score by this metric."""
        rows = [
            label
            for label in self.finished
            if all(getattr(self.record.answers[n], metric.needs) is not None for n in self.job_numbers[label])
        ]
        return rows if rows and self.user_sums(rows[0], metric).counts.any() else []

    @cached_property
    def user_places(self) -> dict[int, np.ndarray]:
        """For each split, where its scored users stand among the board's."""
        hidden = [self.record.hidden[split] for split in self.splits]
        ids = [part.user_ids[part.scored_users].astype(str) for part in hidden]
        places = pd.factorize(np.concatenate(ids))[0]
        return dict(zip(self.splits, np.split(places, np.cumsum([len(part) for part in ids])[:-1]), strict=True))

    @cached_property
    def n_users(self) -> int:
        return 1 + max(int(places.max()) for places in self.user_places.values())

    def job_sums(self, number: int, metric: Metric) -> UserSums:
        if (number, metric.name) not in self._job_sums:
            truth = self.record.truth(self.record.jobs[number].split)
            self._job_sums[number, metric.name] = metric.sums(truth, self.record.answers[number])
        return self._job_sums[number, metric.name]

    def scored_seeds(self, label: str) -> int:
        """How many fits of each split the row's scores average."""
        return len(self.jobs[label]) // len(self.splits)

    def user_sums(self, label: str, metric: Metric) -> UserSums:
        """Summed over the splits and averaged over the seeds, for the users whom the metric counts."""
        if (label, metric.name) not in self._user_sums:
            jobs = zip(self.job_numbers[label], self.jobs[label], strict=True)
            parts = [(self.user_places[job.split], self.job_sums(n, metric)) for n, job in jobs]
            self._user_sums[label, metric.name] = self.pooled_by_user(label, parts)
        return self._user_sums[label, metric.name]

    def pooled_by_user(self, label: str, parts: list[tuple[np.ndarray, UserSums]]) -> UserSums:
        """From each job's sums, with the places of their users."""
        totals, counts = np.zeros((2, self.n_users))
        for places, sums in parts:
            totals[places] += sums.totals
            counts[places] += sums.counts
        seeds = self.scored_seeds(label)
        return UserSums(totals[counts > 0] / seeds, counts[counts > 0] / seeds)

    def split_scores(self, label: str, metric: Metric) -> list[float]:
        """One for each different split. Repeats that hid the same rows are pooled."""
        sums: dict[int, np.ndarray] = defaultdict(lambda: np.zeros(2))
        for number, job in zip(self.job_numbers[label], self.jobs[label], strict=True):
            own = self.job_sums(number, metric)
            sums[self.first_alike[job.split]] += own.totals.sum(), own.counts.sum()
        return [metric.pooled(*pair) for pair in sums.values() if pair[1]]

    @cached_property
    def first_alike(self) -> dict[int, int]:
        """For each split, the first that hid the same rows."""
        firsts: dict[tuple, int] = {}
        hidden = self.record.hidden
        return {
            split: firsts.setdefault((facts.fold, hidden[split].fingerprint()), split)
            for split, facts in zip(self.splits, self.split_records, strict=True)
        }

    def score(self, label: str, metric: Metric | None = None) -> float:
        metric = metric or self.metric
        sums = self.user_sums(label, metric)
        return metric.pooled(sums.totals.sum(), sums.counts.sum())

    def coverage(self, label: str) -> float:
        """The share of the hidden ratings that it predicted itself."""
        return 1 - float(np.concatenate([self.record.fallbacks[n] for n in self.job_numbers[label]]).mean())

    @property
    def candidates_in_words(self) -> str:
        words = candidates_in_words(self.protocol.candidates)
        are_held_out = self._split_kind is not None and self._split_kind.unseen_items == "only"
        return f"{words}, among the items that were held out" if are_held_out else words

    @property
    def _split_kind(self) -> SplitKind | None:
        """None for a pair of files that is like no kind of split."""
        return split_kinds().get(self.protocol.like or self.protocol.kind)

    # Items

    @cached_property
    def samples_items(self) -> bool:
        return self._split_kind is not None and self._split_kind.samples_items

    @cached_property
    def _item_places(self) -> np.ndarray:
        hidden = [self.record.hidden[split] for split in self.splits]
        places = pd.factorize(np.concatenate([part.item_ids.astype(str) for part in hidden]))[0]
        starts = np.cumsum([0, *(len(part.item_ids) for part in hidden)])
        return np.concatenate([places[start + part.items] for start, part in zip(starts, hidden, strict=False)])

    def row_sums(self, label: str, metric: Metric) -> RowSums:
        """Averaged over the seeds."""
        if (label, metric.name) not in self._row_sums:
            self._row_sums[label, metric.name] = self._summed_by_row(label, metric)
        return self._row_sums[label, metric.name]

    def _summed_by_row(self, label: str, metric: Metric) -> RowSums:
        by_split: dict[int, list[UserSums]] = {split: [] for split in self.splits}
        for number, job in zip(self.job_numbers[label], self.jobs[label], strict=True):
            by_split[job.split].append(sums_by_row(metric, self.record.truth(job.split), self.record.answers[number]))
        totals = [np.mean([one.totals for one in seeds], axis=0) for seeds in by_split.values()]
        counts = [seeds[0].counts for seeds in by_split.values()]
        return RowSums(np.concatenate(totals), np.concatenate(counts), self._item_places)

    # Seeds

    def seed_scores(self, label: str) -> dict[int, dict[int, float]]:
        """For each repeat, the main score of every seed that was fitted on all of its folds."""
        totals: dict[int, dict[int, list[float]]] = defaultdict(lambda: defaultdict(list))
        counts: dict[int, dict[int, float]] = defaultdict(dict)
        for number, job in zip(self.job_numbers[label], self.jobs[label], strict=True):
            repeat = self.record.splits[job.split].repeat
            sums = self.job_sums(number, self.metric)
            counts[repeat][job.split] = sums.counts.sum()
            totals[repeat][job.seed].append(sums.totals.sum())
            for other in job.other_seeds:
                if (total := (other.totals | {self.data.metric: other.total}).get(self.metric.name)) is not None:
                    totals[repeat][other.seed].append(total)
        return {
            repeat: {
                seed: self.metric.pooled(sum(by_fold), sum(folds.values()))
                for seed, by_fold in totals[repeat].items()
                if len(by_fold) == len(folds) and any(folds.values())
            }
            for repeat, folds in counts.items()
        }

    def seeds(self, label: str) -> int:
        """How many were fitted on the same ratings."""
        return max(map(len, self.seed_scores(label).values()))

    def seed_noise(self, label: str) -> Noise:
        """How far other seeds would move the row's main score."""
        by_repeat = [list(scores.values()) for scores in self.seed_scores(label).values()]
        return Noise.of_mean(by_repeat, averaged=len(by_repeat) * self.scored_seeds(label))

    def is_deterministic(self, label: str) -> bool:
        return all(job.deterministic for job in self.jobs[label])

    def has_one_seed(self, label: str) -> bool:
        return not self.is_deterministic(label) and self.seeds(label) < 2


def worst_status(jobs: list[JobRecord]) -> Status:
    statuses = {job.status for job in jobs}
    if "failed" in statuses:
        return "failed"
    return "skipped" if "skipped" in statuses else "ok"
