"""The accuracy, difference, timing and breakdown tables of a run."""

from collections import Counter
from collections.abc import Iterable
from functools import cached_property
from statistics import median
from typing import Any

import numpy as np
import pandas as pd

from bench.metrics.ranking import METRICS, ranking_scores
from bench.metrics.statistics import LEVEL, Difference, all_pairs, intervals
from bench.results.record import Group, Record

_ACCURACY = (
    "algorithm status rmse mse mae coverage n rmse_low rmse_high mse_low mse_high mae_low mae_high nmae nmae_low "
    "nmae_high delta_rmse delta_low delta_high p_holm tied_with_best"
).split()
_RANKING = [f"{metric}{end}" for metric in METRICS for end in ("", "_low", "_high")] + ["ranked_users"]
_TIMING = (
    "algorithm fit_s predict_s peak_mb fit_min_s fit_max_s predict_min_s predict_max_s runs cpu_s threads "
    "shared_cores fold_in_s rank_s tune_s host reused data given"
).split()


class Board:
    """The scores of one group: every algorithm on the same hidden ratings."""

    def __init__(self, record: Record, group: Group):
        self.record, self.group = record, group
        self.jobs = {label: [record.jobs[n] for n in numbers] for label, numbers in group.rows.items()}
        self.finished = [label for label, jobs in self.jobs.items() if all(job["status"] == "ok" for job in jobs)]
        self.hidden = pd.concat([record.hidden[n] for n in group.splits], ignore_index=True)
        self.place = {"data": group.data, "given": group.given}
        self.user_codes, self.users = pd.factorize(self.hidden["user"])
        self.counts = np.bincount(self.user_codes)

    def _column(self, label: str, name: str) -> np.ndarray:
        return np.concatenate([self.record.predictions[n][name] for n in self.group.rows[label]])

    def misses(self, label: str) -> np.ndarray:
        return self._column(label, "prediction") - self.hidden["rating"].to_numpy()

    @cached_property
    def user_sums(self) -> np.ndarray:
        """Users x (squared, absolute) x finished algorithms."""
        sums = np.empty((len(self.counts), 2, len(self.finished)))
        for column, label in enumerate(self.finished):
            misses = self.misses(label)
            for kind, loss in enumerate((misses**2, np.abs(misses))):
                sums[:, kind, column] = np.bincount(self.user_codes, loss)
        return sums

    @cached_property
    def pairs(self) -> dict[tuple[int, int], Difference]:
        return all_pairs(self.user_sums[:, 0], self.counts)

    @cached_property
    def accuracy(self) -> pd.DataFrame:
        scores, top = self._errors(), self.record.manifest["settings"]["top"]
        rows = []
        for label, jobs in self.jobs.items():
            status = next(s for s in ("failed", "skipped", "ok") if any(job["status"] == s for job in jobs))
            ranks = self._ranking(label, top) if top and label in scores else {}
            rows.append(
                {
                    "algorithm": label,
                    "status": status,
                    **scores.get(label, {}),
                    **ranks,
                    **self.place,
                    "note": _note(jobs),
                }
            )
        table = pd.DataFrame(rows, columns=[*_ACCURACY, *(_RANKING if top else ()), "data", "given", "note"])
        table = table.astype({"n": "Int64", "given": "Int64", "tied_with_best": "boolean"})
        return table.sort_values(["rmse", "algorithm"], ignore_index=True)

    def _errors(self) -> dict[str, dict[str, Any]]:
        if not self.finished:
            return {}
        (mse, mae), scores = self.user_sums.sum(axis=0) / len(self.hidden), {}
        bounds = intervals(self.user_sums.reshape(len(self.counts), -1), self.counts).reshape(2, 2, -1)
        width = np.ptp([self.record.splits[n]["scale"] for n in self.group.splits]) or np.nan
        for n, label in enumerate(self.finished):
            squared, absolute = np.array([mse[n], *bounds[:, 0, n]]), np.array([mae[n], *bounds[:, 1, n]])
            gap = self.pairs[n, int(mse.argmin())]
            scores[label] = {
                **_with_bounds({"rmse": np.sqrt(squared), "mse": squared, "mae": absolute, "nmae": absolute / width}),
                **dict(zip(("delta_rmse", "delta_low", "delta_high", "p_holm"), gap, strict=True)),
                "tied_with_best": gap.p >= LEVEL,
                "coverage": 1 - self._column(label, "fallback").mean(),
                "n": len(self.hidden),
            }
        return scores

    def _ranking(self, label: str, top: int) -> dict[str, float]:
        good = next(data["good"] for data in self.record.manifest["data"] if data["name"] == self.group.data)
        parts = zip(self.group.rows[label], self.group.splits, strict=True)
        scores = pd.concat(
            [ranking_scores(self.record.rankings[j], self.record.hidden[s], top, good) for j, s in parts]
        )
        by_user = scores.groupby(level=0, sort=False)
        bounds = intervals(by_user.sum().to_numpy(), by_user.size().to_numpy()).clip(max=1)
        figures = {metric: [scores[metric].mean(), *bounds[:, n]] for n, metric in enumerate(METRICS)}
        return {**_with_bounds(figures), "ranked_users": by_user.ngroups}

    @cached_property
    def differences(self) -> pd.DataFrame:
        """Every pair once, the worse algorithm first."""
        order = [self.finished.index(label) for label in self.accuracy["algorithm"] if label in self.finished]
        rows = [
            (self.finished[a], self.finished[b], *self.pairs[a, b], self.pairs[a, b].p < LEVEL, *self.place.values())
            for position, a in enumerate(order)
            for b in order[:position]
        ]
        names = "algorithm against delta_rmse delta_low delta_high p_holm significant data given"
        return pd.DataFrame(rows, columns=names.split())

    @cached_property
    def timing(self) -> pd.DataFrame:
        rows = [
            {"algorithm": label, **(_timing(self.jobs[label]) if label in self.finished else {}), **self.place}
            for label in self.accuracy["algorithm"]
        ]
        return pd.DataFrame(rows, columns=_TIMING).astype(dict.fromkeys(("runs", "threads", "given"), "Int64"))

    def breakdown(self, column: str) -> pd.DataFrame:
        """RMSE by the number of training ratings of the user or item, in up to five bands of like size."""
        sizes = self.hidden[column].to_numpy()
        edges = np.unique(np.quantile(sizes, [0.2, 0.4, 0.6, 0.8, 1], method="inverted_cdf"))
        bands = np.searchsorted(edges, sizes)
        lows = [sizes[bands == band].min() for band in range(len(edges))]
        names = [f"{low:,}" + (f"-{high:,}" if high > low else "") for low, high in zip(lows, edges, strict=True)]
        errors = {a: np.sqrt(np.bincount(bands, self.misses(a) ** 2) / np.bincount(bands)) for a in self.finished}
        return pd.DataFrame(errors, index=names)

    def activity(self) -> tuple[str, pd.DataFrame]:
        """Under `given` every user has as many training ratings, so their hidden ones show their activity."""
        if self.hidden["user_ratings"].nunique() > 1:
            return "user's training ratings", self.breakdown("user_ratings")
        sizes = [self.record.hidden[n].groupby("user")["rating"].transform("size") for n in self.group.splits]
        self.hidden["user_hidden"] = np.concatenate(sizes)
        return "user's hidden ratings", self.breakdown("user_hidden")


def _with_bounds(figures: dict[str, Any]) -> dict[str, float]:
    return {
        f"{name}{end}": v
        for name, three in figures.items()
        for end, v in zip(("", "_low", "_high"), three, strict=True)
    }


def _distinct(values: Iterable[Any]) -> str:
    return "/".join(dict.fromkeys(map(str, values)))


def _note(jobs: list[dict[str, Any]]) -> str:
    if faults := Counter(job["note"] for job in jobs if job["status"] != "ok"):
        share = f" ({faults.total()} of {len(jobs)} jobs)" if faults.total() < len(jobs) else ""
        return faults.most_common(1)[0][0] + share
    parts = []
    for kind, prefix in (("tuned", "tuned: "), ("recorded", "")):
        names = dict.fromkeys(name for job in jobs for name in job[kind])
        if facts := [f"{name}={_distinct(job[kind][name] for job in jobs if name in job[kind])}" for name in names]:
            parts.append(prefix + ", ".join(facts))
    if reused := sum(job["reused"] for job in jobs):
        parts.append("reused" if reused == len(jobs) else f"reused {reused} of {len(jobs)} jobs")
    return "; ".join(parts)


def _timing(jobs: list[dict[str, Any]]) -> dict[str, Any]:
    """Medians over the jobs that ran on the row's most common hardware; other timings are not mixed in."""
    usual = Counter(repr((job["hardware"], job["threads"])) for job in jobs).most_common(1)[0][0]
    jobs = [job for job in jobs if repr((job["hardware"], job["threads"])) == usual]
    runs = {stage: [s for job in jobs for s in job["seconds"].get(stage, [])] for stage in jobs[0]["seconds"]}
    return {
        **{f"{stage}_s": median(seconds) for stage, seconds in runs.items()},
        **{f"{stage}_{end.__name__}_s": end(runs[stage]) for stage in ("fit", "predict") for end in (min, max)},
        "peak_mb": max(job["peak_mb"] for job in jobs),
        "runs": len(runs["fit"]),
        "threads": jobs[0]["threads"],
        "shared_cores": any(job["shared_cores"] for job in jobs),
        "host": _distinct(job["host"] for job in jobs),
        "reused": any(job["reused"] for job in jobs),
    }
