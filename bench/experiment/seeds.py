"""Which seeds a row is fitted with, and which rows need more before their standings can be trusted."""

from itertools import combinations

import numpy as np

from bench.metrics.statistics import LEVEL, Noise
from bench.results.board import Board

# The numbers of seeds that a row goes through, for as long as a standing hangs on its luck.
_STEPS = (2, 3, 5, 8)
QUICK_SEEDS = 3  # for a row whose fit is quick, whatever its standing
# A slow row is not fitted again to defend a gap of more than this share of the score. The verdict says so.
_WIDE_GAP = 0.1
# Among rows within this share of the best score, every pair is worth settling.
_CLOSE_TO_BEST = 0.03


def nth_seed(first: int, number: int) -> int:
    """Number 0 is the split's own seed. The others meet no other repeat's."""
    if number == 0:
        return first
    return int(np.random.SeedSequence([first, number]).generate_state(1)[0] >> 1)


def wanted_seeds(board: Board) -> dict[str, int]:
    """For each row that should be fitted again, how many seeds it should have in all."""
    open_rows = [label for label in board.ranked if _can_take_more(board, label)]
    if not open_rows:
        return {}
    luck = {label: board.luck(label) for label in board.ranked}
    # The most that further seeds are likely to show: that the luck is just what it seems to be.
    hoped = board.tests({label: Noise(noise.variance, _STEPS[-1] - 1) for label, noise in luck.items()})
    wanted = set()
    for pair in combinations(board.ranked, 2):
        if hoped[pair].p >= LEVEL:
            continue
        rows = [label for label in pair if label in open_rows]
        is_wide = abs(hoped[pair].value) > _WIDE_GAP * max(map(board.score, pair))
        if not is_wide and (unknown := [label for label in rows if board.has_unknown_luck(label)]):
            wanted.update(unknown)
        elif board.pairs[pair].p >= LEVEL and _is_worth_settling(board, pair):
            lucky = [label for label in rows if luck[label].variance]
            wanted.update(sorted(lucky, key=lambda label: -_doubt(luck[label]))[:1])
    return {label: min(step for step in _STEPS if step > board.seeds(label)) for label in open_rows if label in wanted}


def _is_worth_settling(board: Board, pair: tuple[str, str]) -> bool:
    better, worse = pair
    best = board.ranked[0]
    return (
        better == best
        or pair == board.champions
        or board.behind_best(worse).value <= _CLOSE_TO_BEST * board.score(best)
    )


def _doubt(luck: Noise) -> float:
    """How much a row's luck widens an interval."""
    return luck.margin(LEVEL / 10)  # about the level that Holm's correction leaves


def _can_take_more(board: Board, label: str) -> bool:
    has_failed = any(job.seed_failure for job in board.jobs[label])
    return not (board.is_deterministic(label) or has_failed) and board.seeds(label) < _STEPS[-1]
