"""Which seeds a row is fitted with, and which rows need more before their standings can be trusted.

It follows from the scores and the size of the data alone, so that no standing depends on the clock.
"""

from itertools import combinations

import numpy as np

from bench.metrics.statistics import LEVEL, Noise, corrected
from bench.results.board import Board

# The numbers of seeds that a row goes through, for as long as a standing hangs on them.
_STEPS = (3, 5, 8)
_SMALL, _SEEDS_ON_SMALL = 150_000, 3  # with up to so many training rows, every random row gets so many seeds
# On larger data, a row is not fitted again to defend a gap of more than this share of the score. The verdict says so.
_WIDE_GAP = 0.1
# Among rows within this share of the best score, every pair is worth settling.
_CLOSE_TO_BEST = 0.03

Pair = tuple[str, str]


def nth_seed(first: int, number: int) -> int:
    """Number 0 is the split's own seed. The others meet no other repeat's."""
    if number == 0:
        return first
    return int(np.random.SeedSequence([first, number]).generate_state(1)[0] >> 1)


def fewest_seeds(training_rows: int) -> int:
    return _SEEDS_ON_SMALL if training_rows <= _SMALL else 1


def wanted_seeds(board: Board) -> dict[str, int]:
    """For each row that should be fitted again, how many seeds it should have in all."""
    open_rows = [label for label in board.ranked if _can_take_more(board, label)]
    fewest = fewest_seeds(max(split.train for split in board.split_records))
    if short := [label for label in open_rows if board.seeds(label) < fewest]:
        return dict.fromkeys(short, fewest)
    if not open_rows:
        return {}
    wanted = set()
    for pair, is_shown in _promising_pairs(board).items():
        if not _is_worth_settling(board, pair):
            continue
        rows = [label for label in pair if label in open_rows]
        is_far_apart = abs(board.pairs[pair].value) > _WIDE_GAP * max(map(board.score, pair))
        if not is_far_apart and (untried := [label for label in rows if board.has_one_seed(label)]):
            wanted.update(untried)
        elif not is_shown:
            varying = [label for label in rows if board.seed_noises[label].variance]
            wanted.update(sorted(varying, key=lambda label: -_widening(board.seed_noises[label]))[:1])
    return {label: min(step for step in _STEPS if step > board.seeds(label)) for label in open_rows if label in wanted}


def _promising_pairs(board: Board) -> dict[Pair, bool]:
    """Those that would differ if all the seeds varied just as much as the ones so far; and whether they do already."""
    at_best = board.tests({label: Noise(noise.variance, _STEPS[-1] - 1) for label, noise in board.seed_noises.items()})
    among_all = corrected(at_best)
    found = {pair: board.pairs[pair].p < LEVEL for pair in combinations(board.ranked, 2) if among_all[pair].p < LEVEL}
    if board.champions and board.families_p(at_best) < LEVEL:
        pair = board.champions[0], board.champions[1]
        found[pair] = found.get(pair, True) and board.families_p(board.plain_tests) < LEVEL
    return found


def _is_worth_settling(board: Board, pair: Pair) -> bool:
    better, worse = pair
    best = board.ranked[0]
    return (
        better == best
        or pair == board.champions
        or board.behind_best(worse).value <= _CLOSE_TO_BEST * board.score(best)
    )


def _widening(seed_noise: Noise) -> float:
    """How much it widens an interval."""
    return seed_noise.margin(LEVEL / 10)  # about the level that Holm's correction leaves


def _can_take_more(board: Board, label: str) -> bool:
    has_failed = any(job.seed_failure for job in board.jobs[label])
    return not (board.is_deterministic(label) or has_failed) and board.seeds(label) < _STEPS[-1]
