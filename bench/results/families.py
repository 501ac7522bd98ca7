"""SVD against neighbours, on each leaderboard that has both."""

from typing import Any

import pandas as pd

from bench.results.board import Board
from bench.results.findings import Finding, finding_of
from bench.results.timing import seconds_to_answer

_COLUMNS = (
    "data given metric winner svd svd_score svd_s neighbours neighbours_score neighbours_s svd_lead lead_low lead_high "
    "best best_score published published_score p caveats train_share"
).split()


def families_table(boards: list[Board]) -> pd.DataFrame:
    """The lead is a share of the score of whichever is behind, and is above 0 where SVD is ahead."""
    rows = [_row(board, finding_of(board)) for board in boards if board.champions]
    return pd.DataFrame(rows, columns=_COLUMNS).astype({"given": "Int64"})


def _row(board: Board, finding: Finding) -> dict:
    assert finding.duel is not None
    duel = finding.duel
    metric = f"{board.metric.name}@{board.data.top}" if board.metric.needs == "lists" else board.metric.name
    row: dict[str, Any] = {"data": board.data.name, "given": board.given, "metric": metric, "winner": duel.answer}
    for label in board.champions:
        family = board.family(label)
        row |= {family: label, f"{family}_score": board.score(label), f"{family}_s": seconds_to_answer(board, label)}
    lead = duel.gap if board.family(duel.ahead) == "svd" else duel.gap.swapped()
    whole = board.score(duel.behind) or float("nan")
    row |= {"svd_lead": lead.value / whole, "lead_low": lead.low / whole, "lead_high": lead.high / whole, "p": lead.p}
    row |= {"best": finding.winner or "", "best_score": board.score(board.ranked[0])}
    if published := board.data.published:
        name = min(published, key=lambda name: board.metric.loss(published[name]))
        row |= {"published": name, "published_score": published[name]}
    return row | {"train_share": board.train_share, "caveats": " ".join(caveat.words for caveat in finding.caveats)}
