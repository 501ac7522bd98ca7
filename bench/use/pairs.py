"""A model's answers for given users and items."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from bench.core.algorithm import latest_time
from bench.core.answers import ask_predictions, ask_scores
from bench.core.errors import BenchError
from bench.data.ids import pairs_in
from bench.metrics.rating_errors import settle
from bench.toolkit.lists import CELLS_FOR_SCORES
from bench.use.tables import blocks

if TYPE_CHECKING:
    from bench.use.model import Model


def predicts_ratings(model: "Model") -> bool:
    return model.spec.traits.predicts and not model.ratings.implicit


def prediction_blocks(model: "Model", pairs: Any) -> Iterator[pd.DataFrame]:
    train = model.ratings
    if not predicts_ratings(model):
        cause = "interactions have no ratings to predict" if train.implicit else f"{model.spec.label} only ranks"
        raise BenchError(f"{cause}; model.score(pairs) gives ranking scores")
    table, user_ids, item_ids, times = pairs_in(pairs)
    users, items = model.users.of(user_ids), model.items.of(item_ids)
    if train.times is None or times is None:
        latest = latest_time(model.algorithm)
        times = None if latest is None else np.full(len(table), latest)
    for block in blocks(len(table), 1):
        known = np.flatnonzero((users[block] >= 0) & (items[block] >= 0) & (users[block] < train.n_users))
        predictions = np.full(len(users[block]), np.nan)
        if len(known):
            asked = users[block][known], items[block][known], None if times is None else times[block][known]
            predictions[known] = ask_predictions(model.algorithm, *asked)
        answers = {"prediction": settle(predictions, train.mean, train.scale), "fallback": np.isnan(predictions)}
        yield table.iloc[block].assign(**model.tables.names_of(items[block]), **answers)


def score_blocks(model: "Model", pairs: Any) -> Iterator[pd.DataFrame]:
    """A user with no row has the shared list's scores, and an unknown item has none."""
    train = model.ratings
    table, user_ids, item_ids, _ = pairs_in(pairs)
    users, items = model.users.of(user_ids), model.items.of(item_ids)
    is_own = np.isin(users, np.flatnonzero(train.user_counts)) & (items >= 0)
    scores = np.where(items >= 0, model.shared_scores[items], np.nan)
    rows = np.flatnonzero(is_own)
    rows = rows[np.argsort(users[rows])]
    distinct, places = np.unique(users[rows], return_inverse=True)
    step = max(1, CELLS_FOR_SCORES // train.n_items)
    for first in range(0, len(distinct), step):
        part = slice(*np.searchsorted(places, [first, first + step]))
        matrix = ask_scores(model.algorithm, distinct[first : first + step], train.n_items)
        scores[rows[part]] = matrix[places[part] - first, items[rows[part]]]
    yield table.assign(**model.tables.names_of(items), score=scores, fallback=~is_own)
