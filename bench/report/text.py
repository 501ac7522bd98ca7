"""A leaderboard's figures in words, and rounded for reading."""

from collections.abc import Callable
from typing import Any

import pandas as pd

from bench.report import tables
from bench.results.board import Board


def shown(value: Any, pattern: str = ".4f") -> str:
    return "" if pd.isna(value) else format(value, pattern)


def seconds(value: Any) -> str:
    return shown(value, ".4f" if pd.isna(value) or value < 0.1 else ".3f" if value < 10 else ".1f")


def p_value(value: Any) -> str:
    return "<0.001" if value < 0.001 else shown(value, ".3f")


def _span(table: pd.DataFrame, name: str, write: Callable[[Any], str] = shown, ends: str = "low high") -> list[str]:
    low, high = (table[f"{name}_{end}"] for end in ends.split())
    return ["" if pd.isna(a) else f"{write(a)} to {write(b)}" for a, b in zip(low, high, strict=True)]


def title(board: Board) -> str:
    data = next(d for d in board.record.manifest["data"] if d["name"] == board.group.data)
    given = board.group.given
    revealed = "" if given is None else f", given {given}" if given > 0 else f", given all but {-given}"
    return board.group.data + " (synthetic ratings)" * data["synthetic"] + revealed


def verdict(board: Board) -> str:
    table = board.accuracy[board.accuracy["status"] == "ok"]
    if table.empty:
        return f"On {title(board)}, no algorithm finished."
    best, others = table.iloc[0], table.iloc[1:]
    if others.empty:
        return f"On {title(board)}, {best['algorithm']} has an RMSE of {best['rmse']:.4f}."
    start = f"On {title(board)}, {best['algorithm']} has the lowest RMSE, {best['rmse']:.4f}"
    if tied := others.loc[others["tied_with_best"], "algorithm"].tolist():
        names = ", ".join(tied[:4]) + (f" and {len(tied) - 4} more" if len(tied) > 4 else "")
        return f"{start}, but cannot be told from {names} at the 5% level."
    second = others.iloc[0]
    lead = f"{second['delta_rmse']:.4f} ({second['delta_rmse'] / second['rmse']:.1%})"
    return f"{start}, significantly below every other row; it leads {second['algorithm']} by {lead}."


def leaderboard(board: Board, brief: bool = False) -> pd.DataFrame:
    table = board.accuracy
    standing = table["tied_with_best"].map({True: "tied", False: "worse"}).fillna(table["status"]).astype(object)
    if table["status"].iloc[0] == "ok":
        standing.iloc[0] = "best"
    columns = {
        "Algorithm": table["algorithm"],
        "RMSE": table["rmse"].map(shown),
        "95% interval": _span(table, "rmse", lambda value: shown(value, ".3f")),
        "MSE": table["mse"].map(shown),
        "MAE": table["mae"].map(shown),
        "NMAE": table["nmae"].map(shown),
        "Coverage": table["coverage"].map(lambda value: shown(value, ".1%")),
        "Standing": standing,
    }
    if brief:
        del columns["NMAE"]
        columns |= {"Fit s": board.timing["fit_s"].map(seconds), "Predict s": board.timing["predict_s"].map(seconds)}
    return pd.DataFrame(columns)


def differences(board: Board) -> pd.DataFrame:
    table = board.accuracy[board.accuracy["status"] == "ok"].iloc[1:]
    columns = {"Algorithm": table["algorithm"], "RMSE above the best": table["delta_rmse"].map(shown)}
    return pd.DataFrame({**columns, "95% interval": _span(table, "delta"), "p (Holm)": table["p_holm"].map(p_value)})


def ranking(board: Board) -> pd.DataFrame:
    table = board.accuracy[board.accuracy["status"] == "ok"].sort_values("ndcg", ascending=False, kind="stable")
    top = board.record.manifest["settings"]["top"]
    names = {"precision": "Precision", "recall": "Recall", "ndcg": "nDCG"}
    columns = {f"{name}@{top}": table[metric].map(shown) for metric, name in names.items()}
    return pd.DataFrame({"Algorithm": table["algorithm"], **columns, "nDCG 95% interval": _span(table, "ndcg")})


def timing(board: Board) -> pd.DataFrame:
    table = board.timing.dropna(subset="fit_s")
    stages = {"fit": "Fit", "predict": "Predict", "fold_in": "Fold-in", "rank": "Rank", "tune": "Tune", "cpu": "CPU"}
    columns = {f"{n} s": table[f"{s}_s"].map(seconds) for s, n in stages.items() if table[f"{s}_s"].notna().any()}
    rest = {
        "Fit, range": _span(table, "fit", seconds, "min_s max_s"),
        "Runs": table["runs"],
        "Peak MB": table["peak_mb"].map(lambda value: shown(value, ",.0f")),
        "Threads": [
            f"{n}" + ", cores shared" * s for n, s in zip(table["threads"], table["shared_cores"], strict=True)
        ],
    }
    hosts = {"Host": table["host"]} if table["host"].nunique() > 1 else {}
    return pd.DataFrame({"Algorithm": table["algorithm"], **columns, **rest, **hosts})


def notes(board: Board) -> pd.DataFrame:
    table = board.accuracy[board.accuracy["note"] != ""]
    return pd.DataFrame({"Algorithm": table["algorithm"], "Status": table["status"], "Note": table["note"]})


def plain(boards: list[Board]) -> str:
    parts = []
    for board in boards:
        parts.append(tables.plain(leaderboard(board, brief=True)))
        if board.record.manifest["settings"]["top"] and board.finished:
            parts.append(tables.plain(ranking(board)))
        if len(told := notes(board).query("Status != 'ok' or Note.str.startswith('tuned')")):
            parts.append(tables.plain(told))
        parts.append(verdict(board))
    return "\n\n".join(parts)
