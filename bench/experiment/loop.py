"""The loop over a run's jobs: every row on every split, then more seeds where a standing hangs on them."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from bench.core.errors import BenchError
from bench.experiment.job_queue import JobQueue
from bench.experiment.problem import Problem
from bench.experiment.progress import Progress
from bench.experiment.seeds import QUICK_SEEDS, nth_seed, wanted_seeds
from bench.jobs.inputs import Inputs
from bench.jobs.job import Job, Outcome
from bench.metrics.metric import Answer
from bench.metrics.rating_errors import as_scored
from bench.plugins.spec import Spec
from bench.results.board import boards_of
from bench.results.record import CodeRecord, Hidden, JobRecord, OtherSeed, Record, SplitRecord
from bench.splits.split import Split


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
        self.outside: dict[str, list[Answer]] = {}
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
        while self.settings.seeds is None and (wanted := self._wanted_seeds()):
            self._try_seeds(first_split, wanted)

    # The jobs that are scored

    def _scored_seeds(self, spec: Spec) -> int:
        is_same_for_all = spec.error or (spec.traits.deterministic and not self.settings.tune)
        return 1 if is_same_for_all else self.settings.seeds or 1

    def _score(self, split: Split) -> None:
        record = self.record
        record.splits.append(SplitRecord.of(self.problem.name, split))
        record.hidden.append(Hidden.of(split))
        self.progress.split(record.splits[-1], split.train.noun)
        inputs = Inputs.of(split)
        for spec in self.specs:
            for job in self._scored_jobs(spec, split):
                record.jobs.append(JobRecord.of(spec, len(record.splits) - 1, job.seed))
                self.progress.started(spec.label)
                self.queue.add(job, inputs, partial(self._finish, len(record.jobs) - 1))

    def _add_outside(self, label: str, answer: Answer) -> None:
        jobs, seed = self.record.jobs, self.protocol.seed
        jobs.append(JobRecord(label, len(self.record.splits) - 1, seed, [], "model", deterministic=True, outside=True))
        note = "made outside, and not timed"
        if self.problem.cuts and answer.lists is None:
            note += "; no ranking score, as it scores only the hidden pairs"
        self._finish(len(jobs) - 1, Outcome(note=note, answers={seed: answer}))

    def _scored_jobs(self, spec: Spec, split: Split) -> Iterator[Job]:
        first = self._job(spec, self.protocol.seed + split.repeat)
        if self.settings.seeds is None and split.repeat == 0:  # one repeat shows the luck of them all
            first = replace(first, other_seeds=tuple(nth_seed(first.seed, n) for n in range(1, QUICK_SEEDS)))
        yield first
        for number in range(1, self._scored_seeds(spec)):
            yield replace(first, seed=nth_seed(first.seed, number), is_first_seed=False)

    def _job(self, spec: Spec, seed: int) -> Job:
        settings, problem = self.settings, self.problem
        return Job(
            spec,
            seed,
            problem.protocol.metric,
            max(problem.cuts, default=0),
            settings.tune or 0,
            settings.timing_budget,
        )

    def _finish(self, number: int, outcome: Outcome) -> None:
        job = self.record.jobs[number]
        split = self.record.splits[job.split]
        job.status = outcome.status
        job.note = outcome.note
        job.parameters = outcome.parameters
        job.tuned = outcome.tuned
        job.deterministic = (job.outside or outcome.deterministic) and not outcome.tuned
        job.recipe_of = "" if outcome.tuned else job.recipe_of
        job.recorded = outcome.recorded
        job.seconds = outcome.seconds
        job.peak_mb = outcome.peak_mb
        job.wall_s = outcome.wall_s
        job.threads = outcome.threads
        job.shared_cores = outcome.shared_cores
        job.host = outcome.host
        job.hardware = outcome.hardware
        job.reused = outcome.reused
        if outcome.output:
            self.record.outputs[number] = outcome.output
        if outcome.imported:
            self.record.manifest.code.setdefault(job.algorithm, CodeRecord()).imported |= outcome.imported
        if outcome.reused or self.settings.cluster:  # otherwise it was shown as it came
            for line in outcome.output.splitlines():
                self.progress.printed(job.algorithm, line)
        if answer := outcome.answers.get(job.seed):
            self.record.answers[number] = as_scored(answer, split.train_mean, split.scale)
            if answer.predictions is not None:
                self.record.fallbacks[number] = np.isnan(answer.predictions)
            self._add_other_seeds(job, outcome)
        self.progress.finished(self.record, number, outcome.reads.untracked)

    # The seeds that only show a row's luck

    def _wanted_seeds(self) -> dict[int, int]:
        """For jobs of the first repeat, by number: how many seeds each should have."""
        wanted = {}
        for board in boards_of(self.record):
            if board.data.name != self.problem.name:
                continue
            for label, count in wanted_seeds(board).items():
                self.progress.say(f"{label}: a standing hangs on its luck, so it is fitted with {count} seeds")
                for number, job in zip(board.job_numbers[label], board.jobs[label], strict=True):
                    if self.record.splits[job.split].repeat == 0:
                        wanted[number] = count
        return wanted

    def _try_seeds(self, first_split: int, wanted: dict[int, int]) -> None:
        specs = {spec.label: spec for spec in self.specs}
        first_repeat = replace(self.problem, protocol=replace(self.protocol, repeats=1)).splits()
        for split_number, split in enumerate(first_repeat, first_split):
            inputs = Inputs.of(split)
            for number, count in wanted.items():
                scored = self.record.jobs[number]
                if scored.split == split_number:
                    self._fit_missing_seeds(scored, specs[scored.algorithm], count, inputs)
        self.queue.wait()

    def _fit_missing_seeds(self, scored: JobRecord, spec: Spec, count: int, inputs: Inputs) -> None:
        fitted = {other.seed for other in scored.other_seeds}
        for number in range(1, count):
            seed = nth_seed(scored.seed, number)
            if seed not in fitted:
                job = replace(self._job(spec, seed), timing_budget=0.0, is_first_seed=False, is_scored=False)
                self.progress.started(spec.label)
                self.queue.add(job, inputs, partial(self._add_other_seeds, scored))

    def _add_other_seeds(self, scored: JobRecord, outcome: Outcome) -> None:
        if outcome.status != "ok":
            scored.seed_failure = f"with another seed: {outcome.note}"
        split = self.record.splits[scored.split]
        for seed, answer in outcome.answers.items():
            if seed != scored.seed:
                total = self.record.total(scored.split, as_scored(answer, split.train_mean, split.scale))
                scored.other_seeds.append(OtherSeed(seed, total))
        scored.other_seeds.sort(key=lambda other: other.seed)
