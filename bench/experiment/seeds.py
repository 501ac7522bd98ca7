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
    # The most that further seeds could show: that the luck is just what it seems to be.
    hoped = board.tests({label: Noise(noise.variance, np.inf) for label, noise in luck.items()})
    wanted = set()
    for pair in combinations(board.ranked, 2):
        if hoped[pair].p >= LEVEL:
            continue
        rows = [label for label in pair if label in open_rows]
        is_wide = abs(hoped[pair].value) > _WIDE_GAP * max(map(board.score, pair))
        if not is_wide and (unknown := [label for label in rows if board.has_unknown_luck(label)]):
            wanted.update(unknown)
        elif board.pairs[pair].p >= LEVEL and (lucky := [label for label in rows if luck[label].variance]):
            wanted.add(min(lucky, key=lambda label: (board.seeds(label), -luck[label].variance)))
    return {label: min(step for step in _STEPS if step > board.seeds(label)) for label in open_rows if label in wanted}


def _can_take_more(board: Board, label: str) -> bool:
    has_failed = any(job.seed_failure for job in board.jobs[label])
    return not (board.is_deterministic(label) or has_failed) and board.seeds(label) < _STEPS[-1]
