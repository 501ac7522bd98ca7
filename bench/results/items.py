"""A board's sums by hidden row, for the splits that sample items as well as users."""

from dataclasses import dataclass

import numpy as np

from bench.metrics.metric import Metric
from bench.metrics.statistics import Noise, noise_of_items


@dataclass(frozen=True)
class RowSums:
    """One row of a board, over the hidden rows of all its splits."""

    totals: np.ndarray
    counts: np.ndarray
    items: np.ndarray  # numbered across the splits

    def subset(self, keep: np.ndarray) -> "RowSums":
        return RowSums(self.totals[keep], self.counts[keep], self.items[keep])

    def noise_against(self, other: "RowSums", metric: Metric) -> Noise:
        return noise_of_items(metric, self.totals, other.totals, self.counts, self.items)

    def noise(self, metric: Metric) -> Noise:
        return noise_of_items(metric, self.totals, None, self.counts, self.items)
