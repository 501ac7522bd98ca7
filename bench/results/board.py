"""A leaderboard: every algorithm on the same hidden ratings, and how each stands against the others."""

from collections import defaultdict
from collections.abc import Mapping
from functools import cached_property
from itertools import combinations
from typing import Literal

import numpy as np

from bench.core.algorithm import Family
from bench.core.errors import counted
from bench.metrics.metric import Metric
from bench.metrics.statistics import LEVEL, Difference, Noise, all_pairs, corrected, p_of_champion
from bench.results.record import Record
from bench.results.scores import Scores

Standing = Literal["best", "tied", "unclear", "worse"]
# A row is tied only if its interval shows it to be within this share of the best score.
TIE_MARGIN = 0.01
_NONE = np.zeros(0)


def boards_of(record: Record) -> list["Board"]:
    """One for each data set and point of a sweep. Folds, repeats and seeds are pooled within it."""
    splits = defaultdict(list)
    for number, split in enumerate(record.splits):
        splits[split.data, split.given, split.train_share].append(number)
    return [Board(record, numbers) for numbers in splits.values()]


class Board(Scores):
    def judged_by(self, metric: Metric) -> "Board":
        return self if metric == self.metric else Board(self.record, self.splits, metric)

    # What rows lacked, or had over others

    @cached_property
    def missing(self) -> dict[str, list[str]]:
        """The rows that should have had the main score, by why they have none. A ranker is not meant to predict."""
        found: dict[str, list[str]] = defaultdict(list)
        for label in self.labels[len(self.ranked) :]:
            if label not in self.finished:
                found[self.status(label)].append(label)
            elif self.metric.needs == "lists":
                found["no lists"].append(label)
        return found

    @cached_property
    def further_inputs(self) -> dict[str, list[str]]:
        """For each row that used times, weights or features which another model did not: what it used."""
        used = {label: set().union(*(job.inputs for job in self.jobs[label])) for label in self.ranked}
        of_models = [used[label] for label in self.ranked if label in self.timed and self.family(label) != "floor"]
        common = set.intersection(*of_models) if len(of_models) > 1 else set.intersection(*used.values() or [set()])
        return {label: sorted(own) for label, own in used.items() if own - common and self.family(label) != "floor"}

    def gaps_in(self, label: str) -> str:
        """Words for the answers that an outside row did not give."""
        jobs = self.jobs[label]
        gaps = {
            "user(s) with no list": sum(job.absent_lists for job in jobs),
            "list(s) cut short": sum(job.short_lists for job in jobs),
            "pair(s) with no prediction": sum(
                int(self.record.fallbacks.get(n, _NONE).sum()) for n in self.job_numbers[label]
            ),
        }
        return ", ".join(counted(number, noun) for noun, number in gaps.items() if number)

    # Standings

    @cached_property
    def ranked(self) -> list[str]:
        """The rows that have the main score, best first."""
        return sorted(self.rows_with(self.metric), key=lambda label: (self.metric.loss(self.score(label)), label))

    @cached_property
    def labels(self) -> list[str]:
        """Every row, in the order of the tables."""
        return [*self.ranked, *sorted(self.jobs.keys() - set(self.ranked))]

    @cached_property
    def has_only_newcomers(self) -> bool:
        return all(split.new_users == split.scored_users for split in self.split_records)

    @cached_property
    def has_winner(self) -> bool:
        """Not where no list found anything, or where no row had a say in any."""
        if not self.ranked or self.metric.needs != "lists":
            return bool(self.ranked)
        return any(map(self.score, self.ranked)) and not self.has_only_newcomers

    def decimals(self, metric: Metric | None = None) -> int:
        """Enough for the scale: four, unless the best score is in the tens or more, or in the thousandths or less."""
        metric = metric or self.metric
        best = max(
            (self.score(label, metric) for label in self.rows_with(metric)),
            key=lambda score: -metric.loss(score),
            default=1,
        )
        size = int(np.floor(np.log10(best))) if 0 < best < np.inf else 0
        return max(0, 4 - size) if size > 0 else max(4, min(12, 2 - size))

    def best_of(self, family: Family) -> str | None:
        return next((label for label in self.ranked if self.family(label) == family), None)

    @cached_property
    def champions(self) -> tuple[str, ...]:
        """The best SVD-family row and the best neighbourhood row, the better first; or nothing, without both."""
        both = self.best_of("svd"), self.best_of("neighbours")
        return tuple(label for label in self.ranked if label in both) if all(both) else ()

    @cached_property
    def seed_noises(self) -> dict[str, Noise]:
        return {label: self.seed_noise(label) for label in self.ranked}

    @cached_property
    def _item_noises(self) -> dict[tuple[str, str], Noise]:
        sums = {label: self.row_sums(label, self.metric) for label in self.ranked} if self.samples_items else {}
        return {(a, b): sums[a].noise_against(sums[b], self.metric) for a, b in combinations(sums, 2)}

    def tests(self, seed_noises: Mapping[str, Noise]) -> dict[tuple[str, str], Difference]:
        """Every pair's difference in the main score, each as if it were the only one."""
        if not self.ranked:
            return {}
        sums = {label: self.user_sums(label, self.metric) for label in self.ranked}

        def further(a: str, b: str) -> list[Noise]:
            return [seed_noises[a], seed_noises[b], self._item_noises.get((a, b), Noise())]

        totals = {label: row.totals for label, row in sums.items()}
        return all_pairs(self.metric, totals, sums[self.ranked[0]].counts, further)

    @cached_property
    def plain_tests(self) -> dict[tuple[str, str], Difference]:
        return self.tests(self.seed_noises)

    @cached_property
    def pairs(self) -> dict[tuple[str, str], Difference]:
        """With p-values that allow for all the pairs."""
        return corrected(self.plain_tests)

    def families_p(self, tests: Mapping[tuple[str, str], Difference]) -> float:
        """Of the champions' difference. It is one planned question, so it pays only for the choice of each."""
        ahead, behind = ([row for row in self.ranked if self.family(row) == self.family(one)] for one in self.champions)
        return p_of_champion(tests, ahead, behind)

    @property
    def tested_over(self) -> list[str]:
        """What a difference has had to outlast."""
        has_seeds = any(noise.freedom for noise in self.seed_noises.values())
        return ["users", *(["items"] if self.samples_items else []), *(["seeds"] if has_seeds else [])]

    def behind(self, label: str, other: str) -> Difference:
        """As a loss: above 0 where the row is worse than the other."""
        difference = self.pairs[label, other]
        return difference if self.metric.lower_is_better else difference.swapped()

    def behind_best(self, label: str) -> Difference:
        return self.behind(label, self.ranked[0])

    def standing(self, label: str) -> Standing:
        if not self.has_winner:
            return "unclear"
        if label == self.ranked[0]:
            return "best"
        gap = self.behind_best(label)
        if gap.p < LEVEL:
            return "worse"
        return "tied" if gap.high <= TIE_MARGIN * self.score(self.ranked[0]) else "unclear"
