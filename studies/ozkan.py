"""Safak Ozkan, "A Matrix Factorization Model on tensorflow (with Nonlinear Cross Features)" (2017), taken apart."""

from collections import defaultdict
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from bench import Algorithm, Ratings
from bench.algorithms.cross_mf import CrossMF
from bench.algorithms.floors import Baseline
from bench.algorithms.sgd_mf import SgdMF
from bench.experiment.progress import Progress
from bench.metrics.rating_errors import RMSE, rating_errors, settle
from bench.metrics.statistics import LEVEL, Noise, holm, intervals, paired
from bench.plugins.spec import seeded
from bench.report import plots
from bench.report.description import describe
from bench.report.page import Page
from bench.splits.protocol import Protocol
from bench.splits.split import Split

from ._findings import Estimate, Findings, has_shape, held_out, spread_of

DATA, SAMPLES = "ml-20m", 3
TABLES = ("claims.csv", "ablation.csv", "effects.csv", "learning_curves.csv", "rank_choice.csv")
_HIS_EPOCHS, _MOST_EPOCHS, _PATIENCE, _RANKS = 10, 40, 5, (2, 5, 10, 15, 20, 30)
_HIS = "sigmoid + cross (his)"
_VARIANTS: dict[str, dict[str, Any]] = {
    "linear": {"cross": False, "sigmoid": False},
    "sigmoid": {"cross": False},
    "cross": {"sigmoid": False},
    "sigmoid + X fixed at its start": {"cross": "fixed"},
    _HIS: {},
    "his + squared term": {"squared": True},
    "his, penalty off": {"penalty": 0.0},
}
# Each effect is the first variant's error minus the second's.
_EFFECTS = {
    "sigmoid and cross features together": (_HIS, "linear"),
    "the sigmoid alone": ("sigmoid", "linear"),
    "cross features alone": ("cross", "linear"),
    "cross features, given the sigmoid": (_HIS, "sigmoid"),
    "the start that X gives the sigmoid": ("sigmoid + X fixed at its start", "sigmoid"),
    "learning X from that start": (_HIS, "sigmoid + X fixed at its start"),
    "the squared term": ("his + squared term", _HIS),
    "the penalty": (_HIS, "his, penalty off"),
}
_FIXED, _STOPPED = "10 epochs", "best validation epoch"


@dataclass
class Evidence:
    """Each user's summed test errors, pooled over the splits, and what was seen on validation ratings."""

    users: int
    counts: Any = 0
    sums: dict[tuple[str, str], Any] = field(default_factory=lambda: defaultdict(float))
    rmse_by_split: dict[tuple[str, str], list[float]] = field(default_factory=lambda: defaultdict(list))
    curves: list[tuple[str, int, float, float]] = field(default_factory=list)
    ranks: list[tuple[int, int, float]] = field(default_factory=list)

    def add(self, name: str, stopping: str, predictions: np.ndarray, test: Ratings) -> None:
        misses = predictions - test.values
        sums = [np.bincount(test.users, loss, self.users) for loss in (misses**2, np.abs(misses))]
        self.sums[name, stopping] += np.column_stack(sums)
        self.rmse_by_split[name, stopping].append(float(np.sqrt(np.mean(misses**2))))

    def scored(self, name: str, stopping: str) -> tuple[np.ndarray, np.ndarray]:
        return self.sums[name, stopping][self.counts > 0], self.counts[self.counts > 0]


def _predict(model: Algorithm, train: Ratings, asked: Ratings) -> np.ndarray:
    return settle(model.predict(asked.users, asked.items), train.mean, train.scale)


def _mae(model: Algorithm, train: Ratings, asked: Ratings) -> float:
    return rating_errors(model.predict(asked.users, asked.items), train, asked)["mae"]


def _run_split(evidence: Evidence, train: Ratings, validation: Ratings, test: Ratings, number: int, seed: int) -> None:
    evidence.counts += test.user_counts
    probe = train.subset(np.arange(len(train)) % (len(train) // 10**6 + 1) == 0)
    for name, options in _VARIANTS.items():
        model: Any = seeded(CrossMF(**options, epochs=_MOST_EPOCHS), seed)
        best, lowest = 0, np.inf
        for epoch in model.fit_by_epoch(train):
            seen, unseen = _mae(model, train, probe), _mae(model, train, validation)
            evidence.curves.append((name, epoch, seen, unseen))
            if unseen < lowest:
                best, lowest, stopped = epoch, unseen, _predict(model, train, test)
            if epoch == _HIS_EPOCHS:
                evidence.add(name, _FIXED, _predict(model, train, test), test)
            if epoch >= max(_HIS_EPOCHS, best + _PATIENCE):
                break
        evidence.add(name, _STOPPED, stopped, test)
    lowest = np.inf
    for rank in _RANKS:
        model = seeded(CrossMF(rank=rank), seed)
        model.fit(train)
        error = _mae(model, train, validation)
        evidence.ranks.append((number, rank, error))
        if error < lowest:
            lowest, chosen = error, _predict(model, train, test)
    evidence.add("his, k chosen on validation", _FIXED, chosen, test)
    for name, other in (("sgd-mf", SgdMF()), ("baseline", Baseline())):
        evidence.add(name, "its defaults", held_out(other, Split(train, test), seed), test)


def study(ratings: Ratings, samples: int, seed: int) -> Findings:
    protocol, evidence = Protocol("random", 0.2, repeats=samples, seed=seed), Evidence(ratings.n_users)
    for number, split in enumerate(protocol.splits(ratings)):
        inner = protocol.validation(split.train, np.random.default_rng([seed, number, 0, 1]))
        _run_split(evidence, inner.train, inner.test, split.test, number, seed + number)
        Progress().say(f"split {number + 1} of {samples}")
    found = Findings(Page(f"Ozkan's cross features, on {ratings.origin.name}"), has_shape(ratings, 138_493, 20_000_263))
    curves = pd.DataFrame(evidence.curves, columns=["variant", "epoch", "training_mae", "validation_mae"])
    ranks = pd.DataFrame(evidence.ranks, columns=["split", "k", "validation_mae"])
    by_epoch = curves.groupby(["variant", "epoch"], sort=False, as_index=False)
    found.tables = {
        "ablation.csv": _ablation(evidence),
        "effects.csv": _effects(evidence),
        "learning_curves.csv": by_epoch.mean()[by_epoch.size()["size"] == samples],
        "rank_choice.csv": ranks.groupby("k", as_index=False)["validation_mae"].mean(),
    }
    _judge(found, ratings, curves[curves["epoch"] == _HIS_EPOCHS], ranks)
    _write_page(found, ratings, samples)
    return found


def _ablation(evidence: Evidence) -> pd.DataFrame:
    rows = []
    for key in sorted(evidence.sums, key=lambda key: (_FIXED, _STOPPED, key[1]).index(key[1])):
        sums, counts = evidence.scored(*key)
        squared, absolute = np.vstack([sums.sum(axis=0) / counts.sum(), intervals(sums, counts)]).T
        rows.append((*key, *absolute, *np.sqrt(squared)))
    return pd.DataFrame(
        rows, columns=["variant", "stopping", "mae", "mae_low", "mae_high", "rmse", "rmse_low", "rmse_high"]
    )


def _effects(evidence: Evidence) -> pd.DataFrame:
    rows = []
    for stopping in (_FIXED, _STOPPED):
        for effect, names in _EFFECTS.items():
            (first, counts), (second, _) = (evidence.scored(name, stopping) for name in names)
            # Each split has its own seed, so the effect's spread over them holds the seeds' luck.
            by_split = np.subtract(
                evidence.rmse_by_split[names[0], stopping], evidence.rmse_by_split[names[1], stopping]
            )
            of_seeds = Noise.of_mean([by_split.tolist()], averaged=len(by_split))
            rows.append((effect, stopping, *paired(RMSE, first[:, 0], second[:, 0], counts, [of_seeds])))
    table = pd.DataFrame(rows, columns=["effect", "stopping", "rmse_change", "low", "high", "p_holm"])
    table["p_holm"] = holm(table["p_holm"].to_numpy())
    direction = np.where(table["rmse_change"] < 0, "lowers the error", "raises the error")
    return table.assign(finding=np.where(table["p_holm"] < LEVEL, direction, "has no clear effect"))


def _judge(found: Findings, ratings: Ratings, at_ten: pd.DataFrame, ranks: pd.DataFrame) -> None:
    ablation = found.tables["ablation.csv"].set_index(["variant", "stopping"])
    effects = found.tables["effects.csv"].set_index(["effect", "stopping"])

    def effect(name: str) -> tuple[Estimate, bool]:
        row = effects.loc[name, _FIXED]
        return (row["rmse_change"], row["low"], row["high"]), row["finding"] == "lowers the error"

    his = ablation.loc[_HIS, _FIXED]
    found.figure("Test MAE with cross features", "0.6122", (his["mae"], his["mae_low"], his["mae_high"]))
    for words, name, published in (
        ("with cross features", _HIS, "0.6119"),
        ("of the linear model", "linear", "0.6237"),
    ):
        found.figure(
            f"Validation MAE {words}", published, spread_of(at_ten.loc[at_ten["variant"] == name, "validation_mae"])
        )
    found.statement("His model beats the linear one (RMSE change)", "", *effect("sigmoid and cross features together"))
    found.statement("Cross features add to the sigmoid (RMSE change)", "", *effect("cross features, given the sigmoid"))
    change, helps = effect("the penalty")
    found.statement("The penalty does not help (RMSE change)", "0", change, not helps)
    chosen = ranks.loc[ranks.groupby("split")["validation_mae"].idxmin(), "k"]
    found.figure("The best k", "10", (chosen.mean(), chosen.min(), chosen.max()))
    counts = {
        "Fewest ratings of a user": ("20", ratings.user_counts.min()),
        "Most ratings of a user": ("9254", ratings.user_counts.max()),
    }
    for claim, (published, count) in {"Users": ("138493", ratings.n_users), **counts}.items():
        found.figure(claim, published, (count, count, count))
    linear, sgd = ablation.loc[("linear", _FIXED), "mae"], ablation.loc[("sgd-mf", "its defaults"), "mae"]
    parts = "the sigmoid alone", "the start that X gives the sigmoid", "learning X from that start"
    found.conclusion = (
        f"After 10 epochs Ozkan's model has a test MAE of {his['mae']:.4f}, against {linear:.4f} for the linear model "
        f"and {sgd:.4f} for sgd-mf. With each variant stopped on validation ratings, "
        + "; ".join(f"{part} {effects.loc[(part, _STOPPED), 'finding']}" for part in parts)
        + ("." if found.comparable else ". These ratings are not ml-20m, so this neither confirms nor refutes him.")
    )


def _write_page(found: Findings, ratings: Ratings, samples: int) -> None:
    page, ablation, curves = found.page, found.tables["ablation.csv"], found.tables["learning_curves.csv"]
    page.lead(found.conclusion)
    page.say(
        'After Safak Ozkan, "A Matrix Factorization Model on tensorflow (with Nonlinear Cross Features)" (2017), and '
        f"its repository. Ratings are shuffled and split 64/16/20, {samples} times; every model is fitted to the 64%. "
        "The 95% intervals resample users, pooled over the splits."
    )
    page.heading("The ratings")
    describe(page, ratings)
    page.heading("Ablation")
    found.show(ablation)
    figure, panels = plots.figure(1, 2, sharex=True)
    for panel, stopping in zip(panels, (_FIXED, _STOPPED), strict=True):
        rows = ablation[ablation["stopping"].isin([stopping, "its defaults"])]
        colours = [plots.BLUE if kind == stopping else plots.GREY for kind in rows["stopping"]]
        plots.dots(panel, rows["variant"].tolist(), rows["mae"], rows["mae_low"], rows["mae_high"], colours)
        panel.set(title=stopping.capitalize(), xlabel="test MAE, 95% interval")
    page.plot("ablation", figure, "Test MAE of each variant, after ten epochs and at its best validation epoch")
    page.say(
        "u'(I + X)v is still a rank-k product, so cross features add nothing that the linear model cannot express. "
        "What they change is the optimiser's path, starting point included; only the sigmoid changes the model. "
        "Without X his start saturates the sigmoid, so one variant keeps X but never moves it. The paired effects "
        "below separate the three."
    )
    found.show(found.tables["effects.csv"])
    page.heading("Learning curves and the choice of k")
    figure, (training, validation, choice) = plots.figure(1, 3)
    for name, curve in curves.groupby("variant", sort=False):
        training.plot(curve["epoch"], curve["training_mae"], label=name, linestyle=":" if "off" in name else "-")
        validation.plot(curve["epoch"], curve["validation_mae"], linestyle=":" if "off" in name else "-")
    training.set(title="Training ratings: not a test", xlabel="epoch", ylabel="MAE")
    validation.set(title="Validation ratings", xlabel="epoch")
    choice.plot("k", "validation_mae", "o-", data=found.tables["rank_choice.csv"], color="black")
    choice.set(title="His model, validation", xlabel="k")
    for panel in (training, validation):
        panel.locator_params(axis="x", integer=True)
    figure.legend(*training.get_legend_handles_labels(), loc="outside lower center", ncols=4, frameon=False, fontsize=8)
    page.plot("learning-curves", figure, "Training and validation MAE by epoch, and validation MAE by k")
    page.heading("Claims")
    found.show(found.claims_table())
