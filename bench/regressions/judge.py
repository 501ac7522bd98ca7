"""What counts as a regression, for `bench perf` and `bench compare` alike: a loss past both a tolerance and noise."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

from bench.core.errors import BenchError

if TYPE_CHECKING:
    from bench.metrics.metric import Metric

# How much worse a figure may get, as a share of the old one.
TIME_TOLERANCE, SCORE_TOLERANCE = 0.2, 0.0025

Change = Literal["same", "within noise", "better", "worse"]


@dataclass(frozen=True)
class Judge:
    time_tolerance: float | None = TIME_TOLERANCE  # None judges no time
    score_tolerance: float = SCORE_TOLERANCE

    def __post_init__(self) -> None:
        if not ((self.time_tolerance or 0) >= 0 and self.score_tolerance >= 0):
            raise BenchError("a tolerance is a share of at least 0, such as 0.2")

    def of_time(self, old: float, new: float, noise: float = 0) -> Change:
        """`noise` is a share of the old time. A gain is the same, since it is nothing to act on."""
        if self.time_tolerance is None or new <= old * (1 + self.time_tolerance):
            return "same"
        return "worse" if new > old * (1 + noise) else "within noise"

    def of_score(self, metric: "Metric", old: float, new: float, is_significant: bool) -> Change:
        if abs(new - old) <= self.score_tolerance * old:
            return "same"
        if not is_significant:
            return "within noise"
        return "worse" if metric.loss(new - old) > 0 else "better"

    def __str__(self) -> str:
        times = "time not judged" if self.time_tolerance is None else f"time within {self.time_tolerance:.0%}"
        return f"{times}, scores within {self.score_tolerance:.2%}"
