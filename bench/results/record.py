"""Everything that a run leaves behind. Scores, tables and reports are derived from this alone.

The Structs are what run.json holds. To rename a field, give it its old key: `field(name="old")`.
"""

from dataclasses import dataclass, field
from functools import cached_property
from hashlib import sha256
from typing import Annotated, Any

import numpy as np
from msgspec import Meta, Struct

from bench.core.algorithm import USED, Fact, Family, Role
from bench.core.machine import Hardware
from bench.core.words import Words, words_for
from bench.jobs.job import Outcome, Status
from bench.metrics.metric import Answer, Metric, Truth, metric_named, metrics
from bench.plugins.spec import Spec
from bench.splits.protocol import Protocol
from bench.splits.split import Split, Tally
from bench.toolkit.features import unit_vectors

Whole = Annotated[int, Meta(ge=0, le=2**62)]
Amount = Annotated[float, Meta(ge=0, le=1e300)]
Number = Annotated[float, Meta(ge=-1e300, le=1e300)]


class ProtocolRecord(Struct):
    kind: str
    test_size: float
    given: tuple[int, ...]
    folds: Whole
    repeats: Whole
    fold_in: bool
    seed: Whole
    description: str
    last: Whole = 1
    at: float | None = None
    horizon: float | None = None
    known_users: bool = False
    candidates: str = "new"
    like: str = ""  # where the test ratings came from a file: the kind of split that it amounts to

    @classmethod
    def of(cls, protocol: Protocol) -> "ProtocolRecord":
        shared = {name: getattr(protocol, name) for name in cls.__struct_fields__ if name != "description"}
        return cls(**shared, description=protocol.describe())


class SettingsRecord(Struct):
    top: Whole | None
    tune: Whole | None
    timeout: Amount
    timing_budget: Amount
    jobs: Whole
    metric: str
    seeds: Whole | None
    all: bool = False


class DataRecord(Struct):
    name: str
    summary: str
    synthetic: bool
    checksum: str
    test_checksum: str | None
    good: Number
    implicit: bool = False
    # Where these are missing, they are the run's own.
    protocol: ProtocolRecord | None = None
    metric: str = ""
    cuts: list[Annotated[int, Meta(ge=1, le=2**62)]] = []  # of the lists, the main one first
    published: dict[str, Number] = {}  # others' scores on the same split
    entry: Whole = 0  # its place among the experiment file's data tables
    source: Whole = 0  # and among that one's files
    activity: str = ""
    selection: str = ""  # words for the part of the data that was kept

    @property
    def words(self) -> Words:
        return words_for(self.activity, self.implicit)

    @property
    def top(self) -> int:
        return self.cuts[0] if self.cuts else 0

    @property
    def metrics(self) -> list[Metric]:
        """Those that its run asked the answers for."""
        of_ratings = [metric for metric in metrics().values() if metric.needs == "predictions"]
        of_lists = [metric for metric in metrics().values() if metric.needs == "lists" and self.cuts]
        at_other_cuts = [metric.at(cut) for cut in self.cuts[1:] for metric in of_lists]
        return [*([] if self.implicit else of_ratings), *of_lists, *at_other_cuts]

    @property
    def main_metric(self) -> Metric:
        """It sorts the rows and decides their standings."""
        return metric_named(self.metric)


class Example(Struct):
    """A user whose lists the report shows."""

    place: Whole  # among the split's scored users
    history: list[str]  # some of their training items
    rows: Whole  # how many they have
    is_by_time: bool  # the latest come first, and otherwise the highest


class SplitRecord(Struct):
    data: str
    given: Annotated[int, Meta(ge=-(2**62), le=2**62)] | None
    fold: Whole
    repeat: Whole
    train: Whole
    test: Whole
    scored_users: Whole
    unscored_users: Whole
    cold_user_ratings: Whole
    cold_item_ratings: Whole
    scale: tuple[Number, Number]
    train_mean: Number
    # Folders before format 3 have none of these.
    new_users: Whole | None = None  # among the scored ones
    catalogue_size: Whole | None = None  # the items that a list could hold
    window: tuple[Number, Number] | None = None
    tally: Tally = Tally()
    training_users: Whole | None = None
    train_share: Annotated[float, Meta(gt=0, le=1)] | None = None
    examples: list[Example] = []
    item_names: dict[str, str] = {}  # for those

    @classmethod
    def of(cls, data: str, split: Split) -> "SplitRecord":
        train, test = split.train, split.test
        is_scored = test.user_counts > 0
        return cls(
            data=data,
            given=split.given,
            fold=split.fold,
            repeat=split.repeat,
            train=len(train),
            test=len(test),
            scored_users=int(is_scored.sum()),
            unscored_users=0 if split.test_users is None else int((split.test_users & ~is_scored).sum()),
            cold_user_ratings=int(test.user_counts[train.user_counts == 0].sum()),
            cold_item_ratings=int(test.item_counts[train.item_counts == 0].sum()),
            scale=(float(train.scale[0]), float(train.scale[1])),
            train_mean=train.mean,
            new_users=int((is_scored & (train.user_counts == 0)).sum()),
            catalogue_size=None if split.candidates is None else int(split.candidates.catalogue.sum()),
            window=split.window,
            tally=split.tally,
            training_users=int(np.count_nonzero(train.user_counts)),
            train_share=split.train_share,
        )


class OtherSeed(Struct):
    """A fit that is not scored, and only shows how far the seed moves the score."""

    seed: Whole
    total: Number  # of the main metric, over the split's users
    totals: dict[str, Number] = {}  # of the others


class JobRecord(Struct):
    algorithm: str  # its row's label
    split: Whole
    seed: Whole
    swept: list[str]
    role: Role
    deterministic: bool
    family: Family = "other"
    recipe_of: str = ""  # the author, if it has their settings
    method_of: str = ""  # and even if it has others
    status: Status = "ok"
    note: str = ""
    parameters: dict[str, str] = {}
    tuned: dict[str, str] = {}
    recorded: dict[str, Fact] = {}
    seconds: dict[str, Annotated[list[Amount], Meta(min_length=1)]] = {}  # each stage's timings
    peak_mb: Amount | None = None
    wall_s: Amount = 0.0
    threads: Whole | None = None
    shared_cores: bool = False
    host: str = ""
    hardware: Hardware | None = None
    reused: bool = False
    other_seeds: list[OtherSeed] = []
    seed_failure: str = ""  # why no more seeds were tried
    outside: bool = False  # its answers came from a file
    absent_lists: Whole = 0  # of such a file
    short_lists: Whole = 0
    validated: bool = False  # it chose its own settings

    @property
    def inputs(self) -> set[str]:
        """What it used beside who had what: any of times, weights and features."""
        used = str(self.recorded.get(USED, "")).split("+")
        return {name if name in ("times", "weights") else "features" for name in used if name}

    def take_facts(self, outcome: Outcome) -> None:
        """All that the two have a field of the same name for."""
        for name in vars(outcome).keys() & set(self.__struct_fields__):
            setattr(self, name, getattr(outcome, name))

    @classmethod
    def of(cls, spec: Spec, split: int, seed: int) -> "JobRecord":
        traits = spec.traits
        return cls(
            spec.label,
            split,
            seed,
            list(spec.swept),
            traits.role,
            traits.deterministic,
            traits.family,
            spec.recipe_of,
            traits.recipe_of,
        )


class CodeRecord(Struct):
    """Of a row that is not built in."""

    checksums: dict[str, str] = {}  # of its files
    imported: dict[str, str] = {}  # its libraries' versions


class Manifest(Struct):
    created: str
    command: str
    protocol: ProtocolRecord  # of the first data set
    settings: SettingsRecord
    data: list[DataRecord]
    versions: dict[str, str]
    hardware: Hardware
    splits: list[SplitRecord] = []
    jobs: list[JobRecord] = []
    code: dict[str, CodeRecord] = {}  # by label
    latex_labels: dict[str, str] = {}  # what a paper's table has in place of a label
    git_commit: str = ""  # of the working folder, with "-dirty" if files differed from it

    def __post_init__(self) -> None:
        for data in self.data:
            if not data.metric:
                data.metric, data.cuts = self.settings.metric, [self.settings.top] if self.settings.top else []

    def protocol_of(self, data: DataRecord) -> ProtocolRecord:
        return data.protocol or self.protocol


@dataclass(frozen=True)
class Hidden:
    """A split's hidden ratings, sorted by user and then by item."""

    users: np.ndarray
    items: np.ndarray
    values: np.ndarray
    user_ids: np.ndarray
    item_ids: np.ndarray  # of the lists' items, too
    user_ratings: np.ndarray  # for each, how many training ratings its user has
    item_ratings: np.ndarray
    item_counts: np.ndarray | None = None  # the training ratings of every item of the catalogue
    item_vectors: Any = None  # their features, for the diversity of lists

    @classmethod
    def of(cls, split: Split, has_lists: bool = False) -> "Hidden":
        train, test = split.train, split.test
        activity = train.user_counts[test.users], train.item_counts[test.items]
        vectors = unit_vectors(train.item_features) if has_lists and train.item_features is not None else None
        rows = test.users, test.items, test.values
        return cls(*rows, test.user_ids, test.item_ids, *activity, train.item_counts, vectors)

    def fingerprint(self) -> bytes:
        return sha256(self.users.tobytes() + self.items.tobytes()).digest()

    @cached_property
    def scored_users(self) -> np.ndarray:
        return self.users[np.diff(self.users, prepend=-1) != 0]


@dataclass
class Record:
    """The arrays are keyed by a split's or a job's place in the manifest."""

    manifest: Manifest
    hidden: list[Hidden] = field(default_factory=list)
    answers: dict[int, Answer] = field(default_factory=dict)  # as scored
    fallbacks: dict[int, np.ndarray] = field(default_factory=dict)  # where the training mean stood in
    outputs: dict[int, str] = field(default_factory=dict)  # the end of what each job printed
    _truths: dict[int, Truth] = field(default_factory=dict)

    @property
    def jobs(self) -> list[JobRecord]:
        return self.manifest.jobs

    @property
    def splits(self) -> list[SplitRecord]:
        return self.manifest.splits

    def data_of(self, split: int) -> DataRecord:
        return self.data_named(self.splits[split].data)

    def data_named(self, name: str) -> DataRecord:
        return next(data for data in self.manifest.data if data.name == name)

    def truth(self, split: int) -> Truth:
        if split not in self._truths:
            hidden, facts = self.hidden[split], self.splits[split]
            data, columns = self.data_of(split), (hidden.users, hidden.items, hidden.values)
            self._truths[split] = Truth(
                *columns,
                facts.scale,
                data.good,
                data.top,
                hidden.item_counts,
                facts.catalogue_size,
                facts.training_users,
                hidden.item_vectors,
            )
        return self._truths[split]

    def other_seed(self, split: int, seed: int, answer: Answer) -> OtherSeed:
        data = self.data_of(split)
        judges = [metric for metric in data.metrics if metric.judges and getattr(answer, metric.needs) is not None]
        totals = {metric.name: float(metric.sums(self.truth(split), answer).totals.sum()) for metric in judges}
        return OtherSeed(seed, totals.pop(data.metric), {name: x for name, x in totals.items() if np.isfinite(x)})
