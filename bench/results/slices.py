"""The main score on parts of the hidden ratings: by how active their users are, and how popular their items."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from bench.metrics.metric import Answer, Truth, UserSums
from bench.metrics.statistics import LEVEL, Difference, intervals, paired, widened
from bench.results.board import Board
from bench.results.items import RowSums

Masks = dict[int, np.ndarray]  # for each split, over its hidden ratings
_COLUMNS = "slice definition algorithm metric score low high n users beats_overall_best".split()


class Slice(NamedTuple):
    name: str
    definition: str
    masks: Masks

    @property
    def size(self) -> int:
        return sum(int(mask.sum()) for mask in self.masks.values())


def slices_of(board: Board) -> list[Slice]:
    """Those that hold anything."""
    return [one for one in _slices(board) if one.size]


def slices_table(board: Board) -> pd.DataFrame:
    """A row for each slice and each algorithm."""
    slices, rows = slices_of(board), []
    for one in slices if board.ranked else ():
        level = LEVEL / len(slices) / max(1, len(board.ranked) - 1)
        for cells in _scores(SliceScores(board, one.masks, board.ranked), level):
            rows.append({"slice": one.name, "definition": one.definition, "n": one.size, **cells})
    table = pd.DataFrame(rows, columns=_COLUMNS).assign(metric=board.metric.name)
    return board.labelled(table.astype({"beats_overall_best": bool}))


class SliceScores:
    """Some rows' main scores on a part of the hidden ratings."""

    def __init__(self, board: Board, masks: Masks, labels: Sequence[str]):
        self.board, self.is_within = board, np.concatenate(list(masks.values()))
        truths = {split: _part_of(board.record.truth(split), mask) for split, mask in masks.items() if mask.any()}
        self.sums = {label: _sums(board, label, masks, truths) for label in labels}
        self.counts = self.sums[labels[0]].counts  # of the users whom the metric counts

    def score(self, label: str) -> float:
        return self.board.metric.pooled(self.sums[label].totals.sum(), self.counts.sum())

    def gap(self, label: str, other: str) -> Difference:
        board = self.board
        noises = [board.seed_noises[label], board.seed_noises[other]]
        if board.samples_items:
            noises.append(self.row_sums(label).noise_against(self.row_sums(other), board.metric))
        return paired(board.metric, self.sums[label].totals, self.sums[other].totals, self.counts, noises)

    def row_sums(self, label: str) -> RowSums:
        return self.board.row_sums(label, self.board.metric).subset(self.is_within)


def best_among_known_users(board: Board) -> str | None:
    """The row with the best main score among the users who have a training row, if any were scored."""
    masks = {split: board.record.hidden[split].user_ratings > 0 for split in board.splits}
    known = SliceScores(board, masks, board.ranked)
    if not len(known.counts):
        return None
    return min(board.ranked, key=lambda label: board.metric.loss(known.score(label)))


def _slices(board: Board) -> Iterator[Slice]:
    hidden = {split: board.record.hidden[split] for split in board.splits}
    of_users, measure = {split: part.user_ratings for split, part in hidden.items()}, "training"
    if np.ptp(everyone := np.concatenate(list(of_users.values()))) == 0 and everyone.any():
        # Under `given` every user has as many training ratings, so their hidden ones show their activity.
        truths = {split: board.record.truth(split) for split in board.splits}
        of_users, measure = {split: truth.counts[truth.user_rows] for split, truth in truths.items()}, "hidden"
    yield from _three(("new users", "light users", "heavy users"), of_users, measure)
    of_items = {split: part.item_ratings for split, part in hidden.items()}
    yield from _three(("unseen items", "rare items", "popular items"), of_items, "training")


def _three(names: tuple[str, str, str], sizes: Masks, measure: str) -> Iterator[Slice]:
    """Those with none, and then two halves of the other hidden ratings."""
    pooled = np.concatenate(list(sizes.values()))
    middle = int(np.median(pooled[pooled > 0])) if pooled.any() else 1
    below = pooled[(pooled > 0) & (pooled < middle)]
    if middle == pooled.max(initial=0) and len(below):  # most have the largest size, which would leave one half empty
        middle = int(below.max())
    ranges = (0, 0, "no"), (1, middle, f"1 to {middle:,}"), (middle + 1, np.inf, f"over {middle:,}")
    for name, (low, high, words) in zip(names, ranges, strict=True):
        masks = {split: (low <= size) & (size <= high) for split, size in sizes.items()}
        yield Slice(name, f"{words} {measure} rows", masks)


def _scores(part: SliceScores, level: float) -> Iterator[dict]:
    board, metric = part.board, part.board.metric
    if not len(part.counts):
        return
    ends = intervals(np.column_stack([row.totals for row in part.sums.values()]), part.counts)
    for label, pair in zip(part.sums, metric.finish(ends).T, strict=True):
        score, gap = part.score(label), part.gap(label, board.ranked[0])
        if board.samples_items:
            pair = widened(pair, score, part.row_sums(label).noise(metric))
        low, high = np.clip(pair, 0, metric.most)
        yield {
            "algorithm": label,
            "score": score,
            "low": low,
            "high": high,
            "users": len(part.counts),
            "beats_overall_best": bool(metric.loss(gap.value) < 0 and gap.p < level),
        }


def _part_of(truth: Truth, mask: np.ndarray) -> tuple[Truth, np.ndarray]:
    """With the places of its users among the whole's."""
    part = replace(truth, users=truth.users[mask], items=truth.items[mask], values=truth.values[mask])
    return part, np.unique(truth.user_rows[mask])


def _sums(board: Board, label: str, masks: Masks, truths: dict[int, tuple[Truth, np.ndarray]]) -> UserSums:
    parts = []
    for number, job in zip(board.job_numbers[label], board.jobs[label], strict=True):
        if job.split in truths:
            (truth, users), whole = truths[job.split], board.record.answers[number]
            predictions = None if whole.predictions is None else whole.predictions[masks[job.split]]
            answer = Answer(predictions, None if whole.lists is None else whole.lists[users])
            parts.append((board.user_places[job.split][users], board.metric.sums(truth, answer)))
    return board.pooled_by_user(label, parts)
