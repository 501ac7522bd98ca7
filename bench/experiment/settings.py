"""What a run was asked to do, checked before any work starts. `bench --help` reads this, so it imports little."""

import os
import re
import shlex
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, fields
from datetime import timedelta
from typing import TYPE_CHECKING, Annotated, Any

from bench.core.errors import BenchError
from bench.core.options import flags_of, option
from bench.core.parameters import Count, Finite, NonNegative, Range
from bench.core.question import ItemRule
from bench.core.quotas import cores
from bench.data.read_options import ReadOptions

if TYPE_CHECKING:
    from bench.core.ratings import Ratings
    from bench.jobs.job import Limits
    from bench.splits.protocol import Protocol

Seed = Annotated[int, Range(0, 2**31 - 1)]
_SPLIT_OPTIONS = ("test_size", "given", "folds", "last", "at", "horizon")
_OF_THE_QUESTION = "split test_size given last horizon known_users candidates items except_items metric top good"
# Outside a run, these say what a model is fitted on and what for.
FIT_OPTIONS = (*(field.name for field in fields(ReadOptions)), *_OF_THE_QUESTION.split())
_OF_A_BACKTEST = "folds seed threads timeout memory fresh"
MONITOR_OPTIONS = (
    *(name for name in FIT_OPTIONS if name not in ("split", "test_size", "given", "last")),
    *_OF_A_BACKTEST.split(),
)
_TOP_OF_INTERACTIONS = (10,)
_OF_THIS_CALL = ("out", "fresh", "verbose")
FILE_OPTIONS = ("data", "test", "predictions", "item_features", "user_features")
ID_OPTIONS = ("items", "except_items")  # each is a file, or the ids themselves
_TOP_TAKES = "--top takes different whole numbers of at least 1, such as 10 or 10/20"
_BYTE_UNITS = {"k": 2**10, "m": 2**20, "g": 2**30, "t": 2**40}


@dataclass(frozen=True)
class Settings(ReadOptions):
    """The flags of `bench run`, and the keywords of `bench.run`."""

    data: Any = option(
        None, "A data set's name, a file or a card; may be repeated. Default: jester-2k.", "DATA", repeatable=True
    )
    test: Any = option(None, "Test ratings, one for each --data, which is then all training.", "FILE", repeatable=True)
    pool: bool = option(False, "Treat the pairs of --data and --test as folds of one data set.")
    predictions: Any = option(None, "Score predictions or lists that were made outside.", "FILE", repeatable=True)
    all: bool = option(False, "Every built-in algorithm and plug-in.")
    exclude: Sequence[str] = option((), "Leave these out.", "NAMES", name="--except", repeatable=True)
    users: Count | None = option(None, "Use a random sample of the users.", "N")
    split: str | None = option(
        None, "given (default), per-user (default for interactions), random, temporal, latest or new-items.", "KIND"
    )
    test_size: float | None = option(None, "The share of users or ratings to test. Default: 0.2.", "SHARE")
    given: tuple[int, ...] | None = option(
        None, "Ratings that a test user reveals: 15 (default), 5/10/15, or -1 for all but one.", "N"
    )
    last: Count | None = option(None, "Each user's ratings that --split latest hides. Default: 1.", "N")
    at: Any = option(None, "The moment from which --split temporal hides, such as 2017-01-01.", "DATE")
    horizon: Any = option(None, "The length of each test window of --split temporal, such as 30d.", "LENGTH")
    folds: Count | None = option(None, "Cross-validate; by time, a rolling backtest.", "N")
    train_share: Any = option(None, "Train on these shares of the training rows, as in 0.1/0.3/1.", "SHARES")
    known_users: bool = option(False, "Score only the users who have a training row.")
    candidates: str | None = option(None, "What a list may hold: new (default), all, again, hidden, sampled:N.", "KIND")
    items: Any = option(None, "Only these items may be listed: a,b,c or a file.", "IDS")
    except_items: Any = option(None, "These may not.", "IDS")
    repeats: Count = option(1, "Repeat with new splits and seeds.", "N")
    seed: Seed = option(0, "Seeds the samples, the splits and the algorithms. Default: 0.", "N")
    seeds: Count | None = option(
        None, "Average each row over N seeds. Default: score one, and try more where a standing hangs on them.", "N"
    )
    fold_in: bool = option(False, "Fit without the test users, then fold them in.")
    top: tuple[int, ...] | None = option(None, "Judge top-N lists: 10, or 10/20. Default for interactions: 10.", "N")
    good: Finite | None = option(None, "The lowest rating that is a hit. Default: mid-scale.", "RATING")
    metric: str | None = option(
        None, "The score that sorts, tunes and judges. Default: rmse, or ndcg with --top.", "NAME"
    )
    names: Any = option(None, "Titles for the report's lists: a table of items, or a column of the data.", "SOURCE")
    tune: Count | None = option(None, "Give each algorithm N trials on validation data.", "N")
    timeout: NonNegative = option(1800.0, "Each job's time limit. Default: 1800.", "SECONDS")
    memory: Any = option(None, "Each job's memory limit, such as 8GB. Default: 90% of what is free.", "SIZE")
    timing_budget: NonNegative = option(0.15, "Time to spend on timing a job again. Default: 0.15.", "SECONDS")
    threads: Count | None = option(None, "Threads for each job. Default: the cores over --jobs.", "N")
    jobs: Count = option(1, "Jobs to run side by side. Default: 1.", "N")
    cluster: str | None = option(None, "Run on this Dask scheduler, which you must trust.", "ADDRESS")
    verbose: bool = option(False, "Show what the algorithms print, and their tracebacks.")
    fresh: bool = option(False, "Reuse no finished job.")
    out: Any = option(None, "The folder to write. Default: a new one under results/.", "FOLDER")

    def __post_init__(self) -> None:
        super().__post_init__()
        self._set("exclude", _names(self.exclude))
        self._set("given", _sweep(self.given, "--given takes whole numbers, such as 15, 5/10/15 or -1"))
        self._set("top", _sweep(self.top, _TOP_TAKES))
        if self.top is not None and (min(self.top, default=0) < 1 or len(set(self.top)) < len(self.top)):
            raise BenchError(_TOP_TAKES)
        self._set("train_share", _shares(self.train_share))
        for name in ID_OPTIONS:
            self._set(name, _ids(getattr(self, name)))
        if isinstance(self.horizon, timedelta):
            self._set("horizon", f"{self.horizon.total_seconds():.12g}s")
        _bytes(self.memory)
        if self.timeout == 0:
            raise BenchError("--timeout must be above 0")
        if self.cluster and self.jobs > 1:
            raise BenchError("--jobs would do nothing, as a cluster runs one job on each worker")
        if self.tests and len(self.tests) != len(self.sources):
            raise BenchError(
                f"each --data needs its own --test, but there are {len(self.sources)} and {len(self.tests)}"
            )
        if self.pool and not self.tests:
            raise BenchError("--pool takes pairs of --data and --test")
        if self.test is not None:
            self._refuse(("split", *_SPLIT_OPTIONS, "users"), "--test is the split")
        if (self.folds or 1) > 1:
            self._refuse(["test_size"], "--folds sets the size")
        if self.horizon is not None:
            self._refuse(["test_size"], "--horizon sets the size")
        elif self.at is not None:
            self._refuse(["test_size"], "--at sets the size")
            self._refuse(["folds"], "--at without --horizon makes one window")

    def _refuse(self, idle: Sequence[str], reason: str) -> None:
        for name in idle:
            if getattr(self, name) is not None:
                raise BenchError(f"{flags_of(Settings)[name].name} would do nothing, as {reason}")

    @property
    def sources(self) -> list[Any]:
        """Of the ratings. None stands for the default."""
        return _listed(self.data) or [None]

    @property
    def tests(self) -> list[Any]:
        return [] if self.test is None else _listed(self.test)

    @property
    def outside_files(self) -> list[Any]:
        return [] if self.predictions is None else _listed(self.predictions)

    def typed(self) -> dict[str, Any]:
        """Those that differ from their defaults, and say what is run rather than how it is shown or kept."""
        values = {field.name: getattr(self, field.name) for field in fields(self) if field.name not in _OF_THIS_CALL}
        defaults = {field.name: field.default for field in fields(self)}
        return {
            name: value
            for name, value in values.items()
            if value is not None and not (isinstance(value, int | float | tuple) and value == defaults[name])
        }

    @property
    def job_threads(self) -> int | None:
        """None leaves it to each worker of a cluster."""
        return self.threads or (None if self.cluster else max(1, cores() // self.jobs))

    def limits(self) -> "Limits":
        from bench.jobs.job import Limits

        return Limits(self.timeout, _bytes(self.memory), self.job_threads)

    @property
    def chooses_a_split(self) -> bool:
        return self.fold_in or any(getattr(self, name) is not None for name in ("split", *_SPLIT_OPTIONS, "users"))

    def split_name(self, implicit: bool, usual: str | None = None) -> str:
        """An option that only one kind of split has, such as --at, names that kind."""
        if self.split:
            return self.split
        if self.at is not None or self.horizon is not None:
            return "temporal"
        if self.last:
            return "latest"
        if self.given or self.fold_in:
            return "given"
        return usual or ("per-user" if implicit else "given")

    def protocol(self, kind: str, ratings: "Ratings", implicit: bool) -> "Protocol":
        from bench.core.times import duration, moment
        from bench.splits.protocol import FIXED, Protocol, split_kind
        from bench.splits.temporal import check_order

        if kind != FIXED:
            idle = [name for name in _SPLIT_OPTIONS if name not in split_kind(kind).options]
            self._refuse(idle, f"--split is {kind}")
        typed = {name: getattr(self, name) for name in _SPLIT_OPTIONS if getattr(self, name) is not None}
        if self.at is not None:
            typed["at"] = moment(self.at)
        if self.horizon is not None:
            check_order(ratings, kind)
            typed["horizon"] = duration(self.horizon, ratings.has_dates)
        metric, cuts = self.judging(implicit)
        return Protocol(
            kind,
            repeats=self.repeats,
            fold_in=self.fold_in,
            seed=self.seed,
            train_share=self.train_share or (),
            known_users=self.known_users,
            candidates=self.candidates or "new",
            items=self._item_rule(ratings),
            metric=metric,
            top=cuts[0] if cuts else 0,
            **typed,
        )

    def _item_rule(self, ratings: "Ratings") -> ItemRule:
        if self.items is None and self.except_items is None:
            return ItemRule()
        from bench.data.ids import Codes, item_rule  # it brings in the readers

        return item_rule(self.items, self.except_items, Codes(ratings.item_ids))

    def judging(self, implicit: bool) -> tuple[str, tuple[int, ...]]:
        """The main metric, and the cut-offs of the lists with the main one first."""
        from bench.metrics.metric import metric_named

        name, _, typed_cut = (self.metric or "").partition("@")
        cuts = self.top or (_TOP_OF_INTERACTIONS if implicit and not typed_cut else ())
        if typed_cut:
            if not typed_cut.isdecimal() or not int(typed_cut):
                raise BenchError(f"--metric takes a cut-off as in recall@20, not {self.metric!r}")
            cuts = tuple(dict.fromkeys((int(typed_cut), *cuts)))
        metric = metric_named(name or ("ndcg" if cuts else "rmse"))
        if not metric.judges:
            raise BenchError(f"{metric.name} describes lists and cannot judge them, since random ones would win")
        if metric.needs == "predictions" and (implicit or typed_cut):
            cause = "interactions have none" if implicit else "it takes no cut-off"
            raise BenchError(f"--metric {metric.name} scores ratings, and {cause}; try ndcg or recall")
        if metric.needs == "lists" and not cuts:
            raise BenchError(f"--metric {metric.name} scores lists, so it needs --top N")
        if not cuts:
            self._refuse(["good", "candidates", "names"], "there is no --top")
        return metric.name, cuts

    def command(self, algorithms: Sequence[str]) -> str:
        """The command line that makes the same run. Data in memory shows as a placeholder."""
        words = ["bench", "run", *algorithms]
        flags = flags_of(Settings)
        for name, value in self.typed().items():
            if value is not False:
                words += _as_words(name, str(flags[name].name), value)
        return shlex.join(words)


def _as_words(name: str, flag: str, value: Any) -> list[str]:
    if value is True:
        return [flag]
    if name in (*FILE_OPTIONS, "exclude", "names"):
        texts = [
            os.fspath(one) if isinstance(one, str | os.PathLike) else "RATINGS_IN_MEMORY" for one in _listed(value)
        ]
        return [word for text in texts for word in (flag, text)]
    joiner = {"scale": ":", "given": "/", "top": "/", "train_share": "/"}.get(name, ",")
    text = joiner.join(str(part).removesuffix(".0") if name == "scale" else str(part) for part in _listed(value))
    return [f"{flag}={text}"] if text.startswith("-") else [flag, text]


def _listed(value: Any) -> list[Any]:
    return list(value) if isinstance(value, list | tuple) else [value]


def _names(typed: str | Sequence[str] | None) -> tuple[str, ...]:
    """Commas part names, except within a row's parameters."""
    names: list[str] = []
    for text in [typed] if isinstance(typed, str) else typed or ():
        names += [text] if ":" in text else text.split(",")
    return tuple(names)


def _ids(given: Any) -> str | tuple[str, ...] | None:
    if given is None or isinstance(given, str | os.PathLike):
        return None if given is None else os.fspath(given)
    from bench.data.ids import as_texts

    return tuple(as_texts(given))


def _sweep(given: Any, takes: str) -> tuple[int, ...] | None:
    if given is None:
        return None
    try:
        return tuple(int(word) for part in _listed(given) for word in str(part).split("/"))
    except ValueError:
        raise BenchError(f"{takes}, not {given!r}") from None


def _shares(given: Any) -> tuple[float, ...] | None:
    if given is None:
        return None
    with suppress(ValueError):
        shares = sorted({float(word) for part in _listed(given) for word in str(part).split("/")})
        if shares and all(0 < share <= 1 for share in shares):
            return tuple(shares)
    raise BenchError(f"--train-share takes shares above 0 and up to 1, such as 0.1/0.3/1, not {given!r}")


def _bytes(size: str | float | None) -> float | None:
    """`8GB`, `500 MiB` or a number of bytes."""
    if not isinstance(size, str):
        return size
    match = re.fullmatch(r"(\d+\.?\d*)\s*([kmgt])i?b?", size.strip().lower())
    if not match:
        raise BenchError(f"--memory takes a size with a unit, such as 8GB or 500MB, not {size!r}")
    return float(match[1]) * _BYTE_UNITS[match[2]]
