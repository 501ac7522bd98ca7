"""What a call asks of its lists, and the items that they may then hold."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from bench.core.errors import BenchError
from bench.core.question import ItemRule
from bench.core.ratings import Ratings
from bench.core.times import duration
from bench.data.ids import Codes, item_rule
from bench.splits.candidates import CandidateKind, allowed_by, candidate_kind, known_ids


@dataclass(frozen=True)
class Wanted:
    """Where `candidates` or `items` is None, it is what the model was fitted for. `except_items` adds to its own."""

    top: int = 10
    candidates: str | None = None
    items: Any = None
    except_items: Any = None
    recent: Any = None
    why: bool = False
    names: Any = None

    def __post_init__(self) -> None:
        if not isinstance(self.top, int | np.integer) or self.top < 1:
            raise BenchError(f"top must be a whole number of at least 1, not {self.top!r}")


class Catalogue:
    def __init__(self, ratings: Ratings, codes: Codes):
        self.ratings, self.codes = ratings, codes
        self._last: tuple[object, np.ndarray] | None = None  # a service asks the same again and again

    def kind_for(self, wanted: Wanted) -> CandidateKind:
        """A model that was judged on hidden or sampled items recommends new ones."""
        kind = candidate_kind(self.ratings.question.candidates if wanted.candidates is None else wanted.candidates)[0]
        if kind.needs_hidden and wanted.candidates is not None:
            raise BenchError(
                f"--candidates {wanted.candidates} needs hidden rows, which only a run has; say new, all or again"
            )
        return candidate_kind("new")[0] if kind.needs_hidden else kind

    def mask_for(self, wanted: Wanted) -> np.ndarray:
        """The same array for as long as the same is wanted."""
        rule, last = self._rule_for(wanted), self._last
        if last is None or last[0] != (rule, wanted.recent):
            mask = known_ids(self.ratings)[1] & allowed_by(rule, self.ratings.item_ids)
            if wanted.recent is not None:
                mask &= self._had_within(wanted.recent)
            last = self._last = (rule, wanted.recent), mask
        return last[1]

    def barred_by(self, wanted: Wanted) -> np.ndarray:
        """The codes of what the model's question or this call bars."""
        return self.codes.of(self._rule_for(wanted).barred)

    def _rule_for(self, wanted: Wanted) -> ItemRule:
        usual, typed = self.ratings.question.items, item_rule(wanted.items, wanted.except_items, self.codes)
        return ItemRule(usual.only if wanted.items is None else typed.only, usual.barred | typed.barred)

    def _had_within(self, length: Any) -> np.ndarray:
        ratings = self.ratings
        if ratings.times is None:
            cause = ratings.origin.time_problem or f"{ratings.origin.name} has none"
            raise BenchError(f"--recent needs timestamps, and {cause}")
        return self._last_times >= self._last_times.max() - duration(length, ratings.has_dates, "--recent")

    @cached_property
    def _last_times(self) -> np.ndarray:
        latest = np.full(self.ratings.n_items, -np.inf)
        np.maximum.at(latest, self.ratings.items, np.asarray(self.ratings.times, float))
        return latest
