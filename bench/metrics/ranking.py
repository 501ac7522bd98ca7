"""Precision, recall and nDCG of top-N lists."""

import numpy as np
import pandas as pd

METRICS = ("precision", "recall", "ndcg")


def ranking_scores(lists: pd.DataFrame, hidden: pd.DataFrame, top: int, good: float) -> pd.DataFrame:
    """A row for each user who has a hidden rating of `good` or more. `lists` has user, rank and item."""
    relevant = hidden.loc[hidden["rating"] >= good, ["user", "item"]]
    wanted = relevant.groupby("user", sort=False).size()
    hits = lists.merge(relevant, on=["user", "item"])
    hits = hits.assign(found=1.0, gain=1 / np.log2(hits["rank"] + 1.0))
    sums = hits.groupby("user")[["found", "gain"]].sum().reindex(wanted.index, fill_value=0.0)
    most = np.minimum(wanted.to_numpy(), top)
    ideal = np.cumsum(1 / np.log2(np.arange(most.max(initial=0)) + 2))[most - 1]
    return pd.DataFrame(
        {"precision": sums["found"] / top, "recall": sums["found"] / wanted, "ndcg": sums["gain"] / ideal}
    )
