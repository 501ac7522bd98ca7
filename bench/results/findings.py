"""What a board has shown. Every sentence of a verdict, mark in a table and caption is made from one of these."""

from dataclasses import dataclass
from typing import Literal

from bench.metrics.statistics import LEVEL, Difference
from bench.results.board import TIE_MARGIN, Board
from bench.results.caveats import Caveat, caveats_of


@dataclass(frozen=True)
class Duel:
    """The best SVD-family row against the best neighbourhood row."""

    ahead: str
    behind: str
    gap: Difference  # as a loss, so above 0. Its p allows for the choice of both rows
    answer: Literal["svd", "neighbours", "level", "unclear", "no claim"]


@dataclass(frozen=True)
class Finding:
    winner: str | None
    duel: Duel | None
    caveats: tuple[Caveat, ...]


def finding_of(board: Board) -> Finding:
    caveats = caveats_of(board)
    winner = board.ranked[0] if board.has_winner else None
    return Finding(winner, _duel(board, caveats) if board.champions else None, caveats)


def _duel(board: Board, caveats: tuple[Caveat, ...]) -> Duel:
    ahead, behind = board.champions
    gap = board.behind(behind, ahead)._replace(p=board.families_p(board.plain_tests))
    if any(caveat.bars_a_family_claim for caveat in caveats):
        return Duel(ahead, behind, gap, "no claim")
    if gap.p < LEVEL:
        return Duel(ahead, behind, gap, "svd" if board.family(ahead) == "svd" else "neighbours")
    return Duel(ahead, behind, gap, "level" if gap.high <= TIE_MARGIN * board.score(ahead) else "unclear")
