"""What a model will be asked. Whatever chooses a setting validates on a slice that asks the same."""

from dataclasses import dataclass


@dataclass(frozen=True)
class ItemRule:
    """`--items` and `--except-items`, with ids as text."""

    only: frozenset[str] | None = None
    barred: frozenset[str] = frozenset()

    def __bool__(self) -> bool:
        return self.only is not None or bool(self.barred)

    def allows(self, item: str) -> bool:
        return item not in self.barred and (self.only is None or item in self.only)

    def __repr__(self) -> str:
        """Sorted, since stored jobs are known by it."""
        return f"ItemRule({None if self.only is None else sorted(self.only)}, {sorted(self.barred)})"


@dataclass(frozen=True)
class Question:
    """The fields are named after the flags of `bench run`. Nothing in them comes from hidden rows."""

    split: str = ""  # by default `per-user` for lists, and `random` for predictions
    test_size: float = 0.2
    given: int = 15
    last: int = 1
    horizon: float | None = None  # in the unit of the times
    fold_in: bool = False
    known_users: bool = False
    candidates: str = "new"
    items: ItemRule = ItemRule()
    metric: str = ""  # by default nDCG for lists, and RMSE for predictions
    top: int = 0

    @property
    def is_about_the_future(self) -> bool:
        return self.split in ("temporal", "latest")

    @property
    def has_repeats(self) -> bool:
        """Whether a list may hold what its user has had."""
        return self.candidates in ("all", "again")
