"""SVD against neighbours, on each leaderboard that has both."""

from typing import Any, Literal

import pandas as pd

from bench.metrics.statistics import LEVEL
from bench.results.board import TIE_MARGIN, Board
from bench.results.timing import seconds_to_answer

_COLUMNS = (
    "data given metric winner svd svd_score svd_s neighbours neighbours_score neighbours_s svd_lead lead_low lead_high "
    "best best_score published published_score"
).split()


def winner(board: Board) -> Literal["svd", "neighbours", "level", "unclear"]:
    better, worse = board.champions
    gap = board.behind(worse, better)
    if gap.p < LEVEL:
        return "svd" if board.family(better) == "svd" else "neighbours"
    return "level" if gap.high <= TIE_MARGIN * board.score(better) else "unclear"


def families_table(boards: list[Board]) -> pd.DataFrame:
    """The lead is a share of the neighbours' score, and is above 0 where SVD is ahead."""
    return pd.DataFrame([_row(board) for board in boards if board.champions], columns=_COLUMNS).astype(
        {"given": "Int64"}
    )


def _row(board: Board) -> dict:
    metric = f"{board.metric.name}@{board.data.top}" if board.metric.needs == "lists" else board.metric.name
    row: dict[str, Any] = {"data": board.data.name, "given": board.given, "metric": metric, "winner": winner(board)}
    for label in board.champions:
        family = board.family(label)
        row |= {family: label, f"{family}_score": board.score(label), f"{family}_s": seconds_to_answer(board, label)}
    gap, whole = (
        board.behind(str(row["neighbours"]), str(row["svd"])),
        board.score(str(row["neighbours"])) or float("nan"),
    )
    row |= {"svd_lead": gap.value / whole, "lead_low": gap.low / whole, "lead_high": gap.high / whole}
    row |= {"best": board.ranked[0], "best_score": board.score(board.ranked[0])}
    if published := board.data.published:
        name = min(published, key=lambda name: board.metric.loss(published[name]))
        row |= {"published": name, "published_score": published[name]}
    return row
