"""SVD against neighbours, on each leaderboard that has both."""

from collections.abc import Iterator
from typing import Any

import pandas as pd

from bench.metrics.statistics import LEVEL, Difference
from bench.results.board import Board
from bench.results.caveats import caveats_of
from bench.results.findings import Finding, finding_of
from bench.results.slices import SliceScores, slices_of
from bench.results.timing import seconds_to_answer

_COLUMNS = (
    "data given metric winner svd svd_score svd_s neighbours neighbours_score neighbours_s svd_lead lead_low lead_high "
    "best best_score published published_score p caveats train_share"
).split()
_OF_SLICES = (
    "data given train_share metric slice definition n winner svd_score neighbours_score svd_lead lead_low lead_high p"
).split()


def families_table(boards: list[Board]) -> pd.DataFrame:
    """The lead is a share of the score of whichever is behind, and is above 0 where SVD is ahead."""
    rows = [_row(board, finding_of(board)) for board in boards if board.champions]
    return pd.DataFrame(rows, columns=_COLUMNS).astype({"given": "Int64"})


def _row(board: Board, finding: Finding) -> dict:
    assert finding.duel is not None
    duel = finding.duel
    row = _about(board) | {"winner": duel.answer}
    for label in board.champions:
        family = board.family(label)
        row |= {family: label, f"{family}_score": board.score(label), f"{family}_s": seconds_to_answer(board, label)}
    lead = duel.gap if board.family(duel.ahead) == "svd" else duel.gap.swapped()
    row |= _as_shares(lead, board.score(duel.behind))
    row |= {"best": finding.winner or "", "best_score": board.score(board.ranked[0])}
    if published := board.data.published:
        name = min(published, key=lambda name: board.metric.loss(published[name]))
        row |= {"published": name, "published_score": published[name]}
    return row | {"caveats": " ".join(caveat.words for caveat in finding.caveats)}


def family_slices_table(boards: list[Board]) -> pd.DataFrame:
    """The same two rows among light and heavy users, and on rare and popular items."""
    rows = [_about(board) | cells for board in boards if board.champions for cells in _in_slices(board)]
    return pd.DataFrame(rows, columns=_OF_SLICES).astype({"given": "Int64"})


def _in_slices(board: Board) -> Iterator[dict[str, Any]]:
    """A p-value is of that one pair of rows, corrected for the number of slices."""
    svd, neighbours = sorted(board.champions, key=lambda label: board.family(label) != "svd")
    slices, may_claim = slices_of(board), not any(caveat.bars_a_family_claim for caveat in caveats_of(board))
    for one in slices:
        part = SliceScores(board, one.masks, board.champions)
        if not len(part.counts):
            continue
        lead = part.gap(neighbours, svd) if board.metric.lower_is_better else part.gap(svd, neighbours)
        lead = lead._replace(p=min(1.0, lead.p * len(slices)))
        ahead, behind = ("svd", neighbours) if lead.value > 0 else ("neighbours", svd)
        winner = ahead if lead.p < LEVEL else "unclear"
        yield {
            "slice": one.name,
            "definition": one.definition,
            "n": one.size,
            "winner": winner if may_claim else "no claim",
            "svd_score": part.score(svd),
            "neighbours_score": part.score(neighbours),
            **_as_shares(lead, part.score(behind)),
        }


def _about(board: Board) -> dict[str, Any]:
    metric = f"{board.metric.name}@{board.data.top}" if board.metric.needs == "lists" else board.metric.name
    return {"data": board.data.name, "given": board.given, "train_share": board.train_share, "metric": metric}


def _as_shares(lead: Difference, score_behind: float) -> dict[str, float]:
    whole = score_behind or float("nan")
    return {"svd_lead": lead.value / whole, "lead_low": lead.low / whole, "lead_high": lead.high / whole, "p": lead.p}
