"""The loop over a run's jobs: every row on every split, then more seeds where a standing hangs on them."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from bench.core.errors import BenchError
from bench.experiment.examples import examples_of, names_for_examples
from bench.experiment.job_queue import JobQueue
from bench.experiment.problem import Problem
from bench.experiment.progress import Progress
from bench.experiment.seeds import fewest_seeds, nth_seed, wanted_seeds
from bench.jobs.inputs import Inputs
from bench.jobs.job import Job, Outcome
from bench.metrics.rating_errors import as_scored
from bench.plugins.spec import Spec
from bench.results.board import boards_of
from bench.results.record import CodeRecord, Hidden, JobRecord, Record, SplitRecord
from bench.splits.split import Split

if TYPE_CHECKING:
    from bench.experiment.outside import OutsideAnswer


class Loop:
    """Adds one problem to a record. One split at a time is in memory."""

    def __init__(
        self,
        record: Record,
        problem: Problem,
        specs: list[Spec],
        queue: JobQueue,
        progress: Progress,
    ):
        self.record, self.problem, self.specs = record, problem, specs
        self.settings, self.queue, self.progress = problem.settings, queue, progress
        self.protocol = problem.protocol
        self.jobs: dict[int, Job] = {}  # by number; once one has ended, as its further seeds are to be run
        self.outside: dict[str, list[OutsideAnswer]] = {}
        for source in self.settings.outside_files:
            from bench.experiment.outside import OutsideFile  # it brings in the readers

            file = OutsideFile(source)
            if file.label in (*self.outside, *(spec.label for spec in specs)):
                raise BenchError(f"{file.name} would be a second row named {file.label}; rename it")
            self.outside[file.label] = file.answers(problem)

    def __len__(self) -> int:
        """The number of jobs that are scored."""
        return len(self.problem) * (len(self.outside) + sum(map(self._scored_seeds, self.specs)))

    def run(self) -> None:
        first_split = len(self.record.splits)
        for number, split in enumerate(self.problem.splits()):
            self._score(split)
            for label, answers in self.outside.items():
                self._add_outside(label, answers[number])
        self.queue.wait()
        for number, facts in enumerate(self.record.splits[first_split:], first_split):
            if facts.examples:
                facts.item_names = names_for_examples(self.record, number, self.problem.item_names)
        while self.settings.seeds is None and (wanted := self._wanted_seeds()):
            self._try_seeds(first_split, wanted)

    # The jobs that are scored

    def _scored_seeds(self, spec: Spec) -> int:
        is_same_for_all = spec.error or (spec.traits.deterministic and not self.settings.tune)
        return 1 if is_same_for_all else self.settings.seeds or 1

    def _score(self, split: Split) -> None:
        record = self.record
        record.splits.append(SplitRecord.of(self.problem.name, split))
        record.hidden.append(Hidden.of(split, has_lists=bool(self.problem.cuts)))
        if self.problem.cuts and (split.fold + 1, split.repeat + 1) == (self.protocol.folds, self.protocol.repeats):
            record.splits[-1].examples = examples_of(split, self.protocol.seed)
        self.progress.split(record.splits[-1], split.train.noun)
        inputs = Inputs.of(split)
        for spec in self.specs:
            for job in self._scored_jobs(spec, split):
                record.jobs.append(JobRecord.of(spec, len(record.splits) - 1, job.seed))
                self.jobs[len(record.jobs) - 1] = job
                self.progress.started(spec.label)
                self.queue.add(job, inputs, partial(self._finish, len(record.jobs) - 1))

    def _add_outside(self, label: str, given: "OutsideAnswer") -> None:
        jobs = self.record.jobs
        job = JobRecord(label, len(self.record.splits) - 1, self.protocol.seed, [], "model", True, outside=True)
        job.absent_lists, job.short_lists = given.absent_lists, given.short_lists
        jobs.append(job)
        note = f"made outside, and not timed; read from its column {given.column}"
        if self.problem.cuts and given.answer.lists is None:
            note += "; no ranking score, as it scores only the hidden pairs"
        self._finish(len(jobs) - 1, Outcome(note=note, answer=given.answer, deterministic=True))

    def _scored_jobs(self, spec: Spec, split: Split) -> Iterator[Job]:
        settings, seed = self.settings, self.protocol.seed + split.repeat
        top = max(self.problem.cuts, default=0)
        first = Job(spec, seed, self.protocol.metric, top, settings.tune or 0, settings.timing_budget)
        if settings.seeds is None and split.repeat == 0:  # one repeat shows how the seeds vary in them all
            first = replace(
                first, next_seeds=tuple(nth_seed(seed, n) for n in range(1, fewest_seeds(len(split.train))))
            )
        yield first
        for number in range(1, self._scored_seeds(spec)):
            yield first.with_seed(nth_seed(seed, number))

    def _finish(self, number: int, outcome: Outcome) -> None:
        job = self.record.jobs[number]
        split = self.record.splits[job.split]
        job.take_facts(outcome)
        job.deterministic &= not (outcome.tuned and (self.settings.seeds or 1) > 1)
        job.recipe_of = "" if outcome.tuned else job.recipe_of
        if outcome.output:
            self.record.outputs[number] = outcome.output
        if outcome.imported:
            self.record.manifest.code.setdefault(job.algorithm, CodeRecord()).imported |= outcome.imported
        if outcome.reused or self.settings.cluster:  # otherwise it was shown as it came
            for line in outcome.output.splitlines():
                self.progress.printed(job.algorithm, line)
        if number in self.jobs:
            self.jobs[number] = self.jobs[number].with_seed(job.seed, outcome)
        if outcome.status == "ok":
            answer = outcome.answer
            self.record.answers[number] = as_scored(answer, split.train_mean, split.scale)
            if answer.predictions is not None:
                self.record.fallbacks[number] = np.isnan(answer.predictions)
        self.progress.finished(self.record, number, outcome.reads.untracked)

    # The seeds that only show how far a row's score varies

    def _wanted_seeds(self) -> dict[int, int]:
        """For jobs of the first repeat, by number: how many seeds each should have."""
        wanted = {}
        news: dict[str, int] = {}
        for board in boards_of(self.record):
            if board.data.name != self.problem.name:
                continue
            for label, count in wanted_seeds(board).items():
                if count > fewest_seeds(board.split_records[0].train):
                    news[label] = max(count, news.get(label, 0))
                for number, job in zip(board.job_numbers[label], board.jobs[label], strict=True):
                    if self.record.splits[job.split].repeat == 0:
                        wanted[number] = count
        for label, count in news.items():
            self.progress.say(f"{label}: a standing hangs on its seed, so it is fitted with {count}")
        return wanted

    def _try_seeds(self, first_split: int, wanted: dict[int, int]) -> None:
        missing = {number: self._missing_seeds(self.record.jobs[number], count) for number, count in wanted.items()}
        self.progress.add_jobs(sum(map(len, missing.values())))
        first_repeat = replace(self.problem, protocol=replace(self.protocol, repeats=1)).splits()
        for split_number, split in enumerate(first_repeat, first_split):
            inputs = Inputs.of(split)
            own = {number: seeds for number, seeds in missing.items() if self.record.jobs[number].split == split_number}
            for turn in range(max(map(len, own.values()), default=0)):  # a row's first may do its others
                for number, seeds in own.items():
                    self._fit_seeds(number, seeds[turn:], inputs)
                self.queue.wait()

    @staticmethod
    def _missing_seeds(scored: JobRecord, count: int) -> list[int]:
        fitted = {other.seed for other in scored.other_seeds}
        return [seed for seed in (nth_seed(scored.seed, number) for number in range(1, count)) if seed not in fitted]

    def _fit_seeds(self, number: int, seeds: list[int], inputs: Inputs) -> None:
        if seeds:
            job = replace(self.jobs[number], seed=seeds[0], next_seeds=tuple(seeds[1:]))
            self.progress.started(job.spec.label)
            self.queue.add(job, inputs, partial(self._add_other_seed, self.record.jobs[number], job.seed))

    def _add_other_seed(self, scored: JobRecord, seed: int, outcome: Outcome) -> None:
        self.progress.finished_seed(scored.algorithm)
        if getattr(outcome.answer, self.record.data_of(scored.split).main_metric.needs) is None:
            scored.seed_failure = f"with another seed: {outcome.note}"
            return
        split = self.record.splits[scored.split]
        answer = as_scored(outcome.answer, split.train_mean, split.scale)
        scored.other_seeds.append(self.record.other_seed(scored.split, seed, answer))
        scored.other_seeds.sort(key=lambda other: other.seed)
