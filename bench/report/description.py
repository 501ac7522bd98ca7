"""Summaries and histograms of a data set."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from bench.core.ratings import Ratings
from bench.report import plots
from bench.report.page import Page
from bench.toolkit.biases import damped_mean

STATISTICS = ("Min", "1st quartile", "Median", "Mean", "3rd quartile", "Max")


def six_numbers(values: np.ndarray) -> np.ndarray:
    return np.insert(np.quantile(values, [0, 0.25, 0.5, 0.75, 1]), 3, np.mean(values))


def summaries(quantities: Mapping[str, np.ndarray]) -> pd.DataFrame:
    rows = [
        [name, *(f"{x:,.0f}" if abs(x) >= 1000 else f"{x:.4g}" for x in six_numbers(v))]
        for name, v in quantities.items()
    ]
    return pd.DataFrame(rows, columns=["Quantity", *STATISTICS])


def quantities(ratings: Ratings) -> dict[str, np.ndarray]:
    user_means = damped_mean(ratings.users, ratings.values, ratings.user_counts)
    item_means = damped_mean(ratings.items, ratings.values, ratings.item_counts)
    return {
        "Ratings": ratings.values,
        "Mean rating per user": user_means,
        "Mean rating per item": item_means,
        "Ratings per user": ratings.user_counts,
        "Ratings per item": ratings.item_counts,
        "User bias": user_means - ratings.mean,
        "Item bias": item_means - ratings.mean,
    }


def fullness(ratings: Ratings) -> str:
    cells = ratings.n_users * ratings.n_items
    return f"{cells - len(ratings):,} of {cells:,} cells are missing ({1 - len(ratings) / cells:.2%})."


def describe(page: Page, ratings: Ratings) -> pd.DataFrame:
    found = quantities(ratings)
    page.say(f"{ratings!r}. {fullness(ratings)}")
    page.table(table := summaries(found))
    figure, panels = plots.figure(2, 2, height=2.8)
    for panel, (name, values) in zip(panels, found.items(), strict=False):
        is_count = name == "Ratings per user"
        is_skewed = is_count and values.max() > 20 * values.min()
        plots.histogram(panel, values, name, "number of ratings" if is_count else "rating", log=is_skewed)
    page.plot("histograms", figure, "Histograms of ratings, user means, item means and ratings per user")
    return table
