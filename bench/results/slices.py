"""The main score on parts of the hidden ratings: by how active their users are, and how popular their items."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from bench.metrics.metric import Answer, Truth, UserSums
from bench.metrics.statistics import LEVEL, intervals, paired, widened
from bench.results.board import Board
from bench.results.items import RowSums

Masks = dict[int, np.ndarray]  # for each split, over its hidden ratings
_COLUMNS = "slice definition algorithm metric score low high n users beats_overall_best".split()


def slices_table(board: Board) -> pd.DataFrame:
    """A row for each slice that holds anything, and each algorithm."""
    slices = [
        (name, words, masks) for name, words, masks in _slices(board) if any(mask.any() for mask in masks.values())
    ]
    by_row = {label: board.row_sums(label, board.metric) for label in board.ranked} if board.samples_items else {}
    rows = []
    for name, definition, masks in slices if board.ranked else ():
        count = sum(int(mask.sum()) for mask in masks.values())
        for cells in _scores(board, masks, by_row, level=LEVEL / len(slices) / max(1, len(board.ranked) - 1)):
            rows.append({"slice": name, "definition": definition, "n": count, **cells})
    table = pd.DataFrame(rows, columns=_COLUMNS).assign(metric=board.metric.name)
    return board.labelled(table.astype({"beats_overall_best": bool}))


def best_among_known_users(board: Board) -> str | None:
    """The row with the best main score among the users who have a training row, if any were scored."""
    masks = {split: board.record.hidden[split].user_ratings > 0 for split in board.splits}
    sums = _sums_of_rows(board, masks)
    if not len(sums[board.ranked[0]].counts):
        return None
    return min(sums, key=lambda label: board.metric.loss(sums[label].totals.sum()))


def _slices(board: Board) -> Iterator[tuple[str, str, Masks]]:
    hidden = {split: board.record.hidden[split] for split in board.splits}
    of_users, measure = {split: part.user_ratings for split, part in hidden.items()}, "training"
    if np.ptp(everyone := np.concatenate(list(of_users.values()))) == 0 and everyone.any():
        # Under `given` every user has as many training ratings, so their hidden ones show their activity.
        truths = {split: board.record.truth(split) for split in board.splits}
        of_users, measure = {split: truth.counts[truth.user_rows] for split, truth in truths.items()}, "hidden"
    yield from _three(("new users", "light users", "heavy users"), of_users, measure)
    of_items = {split: part.item_ratings for split, part in hidden.items()}
    yield from _three(("unseen items", "rare items", "popular items"), of_items, "training")


def _three(names: tuple[str, str, str], sizes: Masks, measure: str) -> Iterator[tuple[str, str, Masks]]:
    """Those with none, and then two halves of the other hidden ratings."""
    pooled = np.concatenate(list(sizes.values()))
    middle = int(np.median(pooled[pooled > 0])) if pooled.any() else 1
    ranges = (0, 0, "no"), (1, middle, f"1 to {middle:,}"), (middle + 1, np.inf, f"over {middle:,}")
    for name, (low, high, words) in zip(names, ranges, strict=True):
        yield name, f"{words} {measure} rows", {split: (low <= size) & (size <= high) for split, size in sizes.items()}


def _scores(board: Board, masks: Masks, by_row: dict[str, RowSums], level: float) -> Iterator[dict]:
    metric = board.metric
    sums = _sums_of_rows(board, masks)
    overall_best = sums[board.ranked[0]]
    if not len(counts := overall_best.counts):
        return
    ends = intervals(np.column_stack([row.totals for row in sums.values()]), counts)
    is_within = np.concatenate(list(masks.values()))
    for (label, row), pair in zip(sums.items(), metric.finish(ends).T, strict=True):
        score = metric.pooled(row.totals.sum(), counts.sum())
        noises = [board.seed_noises[label], board.seed_noises[board.ranked[0]]]
        if by_row:
            own = by_row[label].subset(is_within)
            noises.append(own.noise_against(by_row[board.ranked[0]].subset(is_within), metric))
            pair = widened(pair, score, own.noise(metric))
        low, high = np.clip(pair, 0, metric.most)
        gap = paired(metric, row.totals, overall_best.totals, counts, noises)
        is_ahead = bool(metric.loss(gap.value) < 0 and gap.p < level)
        yield {
            "algorithm": label,
            "score": score,
            "low": low,
            "high": high,
            "users": len(counts),
            "beats_overall_best": is_ahead,
        }


def _sums_of_rows(board: Board, masks: Masks) -> dict[str, UserSums]:
    truths = {split: _part_of(board.record.truth(split), mask) for split, mask in masks.items() if mask.any()}
    return {label: _sums(board, label, masks, truths) for label in board.ranked}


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
