"""James Topor, "Matrix Factorization via Singular Value Decomposition" (2017), rerun and then tested fairly."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from bench import Ratings
from bench.algorithms.bayes_mf import BayesMF
from bench.algorithms.fast_knn import FastItemKNN, FastUserKNN
from bench.algorithms.floors import GlobalMean
from bench.algorithms.interpolated_knn import InterpolatedKNN
from bench.algorithms.sgd_mf import SgdMF
from bench.algorithms.svd import BaselineSVD, EnergySVD
from bench.data.assemble import sample_users
from bench.data.ids import Codes
from bench.experiment.progress import Progress
from bench.metrics.rating_errors import rating_errors
from bench.report.description import STATISTICS, six_numbers
from bench.report.page import Page
from bench.splits.protocol import Protocol
from bench.splits.split import Split

from . import _topor_plots as plots
from ._findings import Findings, has_shape, held_out, spread_of

DATA, SAMPLES = "jester-3", 20
TABLES = ("claims.csv", "held_out.csv", "rank_curves.csv")
_USERS, _MOST_CELLS, _CURVE_SAMPLES = 10_000, 10_000_000, 5
_HIS, _FILTERS = "energy-svd:published=true", ("user-knn", "item-knn")
_MODELS = {
    _HIS: EnergySVD(published=True),
    "user-knn": FastUserKNN(),
    "item-knn": FastItemKNN(),
    "energy-svd": EnergySVD(),
    "baseline-svd": BaselineSVD(),
    "sgd-mf": SgdMF(),
    "bayes-mf": BayesMF(),
    "interpolated-knn": InterpolatedKNN(),
    "global-mean": GlobalMean(),
}
_FILLS: dict[str, dict] = {
    "his code": {"published": True},
    "his text": {},
    "mean": {"fill": "mean"},
    "zero": {"fill": "zero"},
}
_SUMMARIES = {
    "Ratings": "-9.9 -4.2 0.8 0.2751765 4.8 10.0",
    "User biases": "-0.598713 -0.076621 0.002895 -0.010912 0.070012 0.558856",
    "Item biases": "-9.065177 -0.000670 0.000232 -0.096448 0.000768 0.954912",
    "Imputed matrix": "-9.9500 0.1457 0.2816 0.1690 0.3931 10.0000",
    "Predicted matrix": "-10.00000 -0.03485 0.28306 0.16946 0.58149 10.00000",
}
_PUBLISHED = {
    "Rank at 90% energy": "43",
    "SVD RMSE on its training ratings": "1.705325",
    "SVD MSE on its training ratings": "2.908133",
    "SVD MAE on its training ratings": "0.588880",
    "user-knn RMSE, held out": "4.525894",
    "user-knn MSE, held out": "20.48371",
    "user-knn MAE, held out": "3.569290",
    "item-knn RMSE, held out": "4.518583",
    "item-knn MSE, held out": "20.41759",
    "item-knn MAE, held out": "3.506286",
    "Missing cells": "752894",
    "Matrix rank": "100",
    "Energy at 6": "0.5086644",
    "Energy at 12": "0.6397126",
    "Energy at 20": "0.7598616",
    "Numbers in the factors": "436149",
    "Storage saved against the full matrix": "0.564",
    "Lowest prediction before clipping": "-12.03191",
    "Highest prediction before clipping": "11.49206",
    **{f"{n}: {s.lower()}": v for n, row in _SUMMARIES.items() for s, v in zip(STATISTICS, row.split(), strict=True)},
}


@dataclass
class Recipe:
    """The article's steps on one sample, with the SVD fitted to every rating."""

    figures: dict[str, float]
    singular_values: np.ndarray
    values: dict[str, np.ndarray]


def follow_recipe(sample: Ratings) -> Recipe:
    model = EnergySVD(published=True)
    model.fit(sample)
    (users, items), rank, matrix = (sample.n_users, sample.n_items), model.kept, model.filled(sample)
    imputed = matrix @ np.eye(items) if items <= users else (matrix.H @ np.eye(users)).T
    singular = np.linalg.svd(imputed, compute_uv=False)
    energy, centred_energy = _cumulative_energy(imputed), _cumulative_energy(imputed - sample.mean)
    raw = model.score_items(np.arange(users), items).astype(float)
    predicted, stored = raw.clip(*sample.scale), rank * (users + rank + items)
    sparse_bytes = len(sample) * (8 + np.min_scalar_type(items).itemsize) + 4 * (users + 1)
    on_training = rating_errors(predicted[sample.users, sample.items], sample, sample)
    columns = sample.values, model.user_bias(sample), model.item_bias, imputed.ravel(), predicted.ravel()
    figures = {
        "Rank at 90% energy": rank,
        **{f"SVD {name.upper()} on its training ratings": value for name, value in on_training.items()},
        "Missing cells": users * items - len(sample),
        "Share of cells that are filled": 1 - len(sample) / (users * items),
        "Matrix rank": (singular > 1e-7 * singular[0]).sum(),
        **{f"Energy at {n}": energy[:n][-1] for n in (6, 12, 20)},
        "Energy at 1": energy[0],
        "Energy at 1, centred": centred_energy[0],
        "Rank at 90% energy, centred": 1 + (centred_energy < 0.9).sum(),
        "Numbers in the factors": stored,
        "Storage saved against the full matrix": 1 - stored / (users * items),
        "Factors over sparse ratings": 8 * stored / sparse_bytes,
        "Lowest prediction before clipping": raw.min(),
        "Highest prediction before clipping": raw.max(),
    }
    for name, values in zip(_SUMMARIES, columns, strict=True):
        figures |= {f"{name}: {s.lower()}": v for s, v in zip(STATISTICS, six_numbers(values), strict=True)}
    shown = sample.values, sample.by_user.toarray().ravel(), imputed.ravel(), predicted.ravel()
    return Recipe(figures, singular, dict(zip(("Observed", "Zero-filled", "Imputed", "Predicted"), shown, strict=True)))


def _cumulative_energy(matrix: np.ndarray) -> np.ndarray:
    narrow = matrix if matrix.shape[0] >= matrix.shape[1] else matrix.T
    squares = np.linalg.eigvalsh(narrow.T @ narrow)[::-1].clip(0)
    return np.cumsum(squares) / (squares.sum() or 1)


def rank_curves(split: Split) -> list[tuple[str, int, float, float]]:
    train, test = split.train, split.test
    most, rows = min(train.n_users, train.n_items, 100), []
    for fill, options in _FILLS.items():
        model = EnergySVD(rank=most, **options)
        model.fit(train)
        for rank in sorted({*range(1, min(6, most)), *range(8, most, 6), most}):
            predicted = model.user_rows[:, :rank] @ model.item_rows[:, :rank].T
            seen = rating_errors(predicted[train.users, train.items], train, train)
            unseen = rating_errors(predicted[test.users, test.items], train, test)
            rows.append((fill, rank, seen["rmse"], unseen["rmse"]))
    return rows


def _with_all_items(sample: Ratings, ratings: Ratings) -> Ratings:
    """His matrix keeps a column for an item that nobody in the sample rated."""
    codes = Codes(ratings.item_ids).of(sample.item_ids)
    return replace(sample, items=codes[sample.items], item_ids=ratings.item_ids)


def study(ratings: Ratings, samples: int, seed: int) -> Findings:
    users = min(_USERS, ratings.n_users, max(10, _MOST_CELLS // ratings.n_items))
    rows, curves, progress = [], [], Progress()
    for number in range(samples):
        sample = _with_all_items(sample_users(ratings, users, seed + number), ratings)
        if number == 0 or users < ratings.n_users:  # otherwise every sample is the whole
            recipe = follow_recipe(sample)
        split, row = next(Protocol(seed=seed + number).splits(sample)), dict(recipe.figures)
        for name, model in _MODELS.items():
            scores = rating_errors(held_out(model, split, seed + number), split.train, split.test)
            row |= {f"{name} {metric.upper()}, held out": value for metric, value in scores.items()}
        curves += rank_curves(split) if number < _CURVE_SAMPLES else []
        rows.append(row)
        progress.say(f"sample {number + 1} of {samples}")
    figures = pd.DataFrame(rows)
    found = Findings(
        Page(f"Topor's SVD against collaborative filtering, on {ratings.origin.name}"),
        has_shape(ratings, 24_938, 616_912),
    )
    curve_table = pd.DataFrame(curves, columns=["fill", "rank", "training_rmse", "held_out_rmse"])
    found.tables["rank_curves.csv"] = curve_table.groupby(["fill", "rank"], sort=False, as_index=False).mean()
    _judge(found, figures)
    _write_page(
        found, figures, recipe, f"{ratings!r}. Each figure is the mean over {samples} samples of {users:,} users"
    )
    return found


def _judge(found: Findings, figures: pd.DataFrame) -> None:
    rmse = pd.DataFrame({name: figures[f"{name} RMSE, held out"] for name in _MODELS})
    for name in _FILTERS:
        gap = spread_of(rmse[_HIS] - rmse[name])
        claimed = float(_PUBLISHED["SVD RMSE on its training ratings"]) - float(_PUBLISHED[f"{name} RMSE, held out"])
        found.lesson(f"His SVD beats {name} (RMSE difference, both held out)", f"{claimed:.3f}", gap, gap[2] < 0)
    size = spread_of(figures["Factors over sparse ratings"])
    found.lesson("The factors take less room than the ratings (bytes, over sparse rows')", "0.436", size, size[2] < 1)
    for claim, published in _PUBLISHED.items() if found.comparable else ():
        found.figure(claim, published, spread_of(figures[claim]))
    best_filter = rmse[list(_FILTERS)].mean().idxmin()
    rows = [
        (
            name,
            *spread_of(rmse[name]),
            *(figures[f"{name} {m}, held out"].mean() for m in ("MSE", "MAE")),
            int((rmse[name] < rmse[best_filter]).sum()),
        )
        for name in rmse.mean().sort_values().index
    ]
    columns = ["algorithm", "rmse", "low", "high", "mse", "mae", "samples_ahead_of_best_filter"]
    found.tables["held_out.csv"] = pd.DataFrame(rows, columns=columns)
    mean, losses = rmse.mean(), int((rmse[_HIS] > rmse[list(_FILTERS)].max(axis=1)).sum())
    found.conclusion = (
        f"Topor's SVD has an RMSE of {figures['SVD RMSE on its training ratings'].mean():.2f} on the ratings it was "
        f"fitted to. On hidden ratings it has {mean[_HIS]:.2f}, against {mean['user-knn']:.2f} (users) and "
        f"{mean['item-knn']:.2f} (items), and loses to both filters in {losses} of {len(rmse)} samples. "
        "With the biases "
        f"as his text describes them it has {mean['energy-svd']:.2f}; baseline-svd has {mean['baseline-svd']:.2f}. "
        f"At their best the families have {mean['bayes-mf']:.3f} (bayes-mf) and {mean['interpolated-knn']:.3f} "
        f"(interpolated-knn), and SVD is ahead in {(rmse['bayes-mf'] < rmse['interpolated-knn']).sum()} samples."
    )
    if not found.comparable:
        found.conclusion += f" {_energy_lesson(figures.mean())}"


def _energy_lesson(means: pd.Series) -> str:
    first, rank = means["Energy at 1"], means["Rank at 90% energy"]
    words = f"The first singular value holds {first:.1%} of the energy, and his rule keeps {rank:.0f}."
    if first < 0.9:
        return words
    centred = means["Energy at 1, centred"]
    words += " The ratings are not centred, so the first vector is little more than their mean."
    words += f" With the mean taken out, it holds {centred:.1%}"
    if centred < 0.9:
        words += f", and 90% takes {means['Rank at 90% energy, centred']:.0f}."
    else:
        filled = means["Share of cells that are filled"]
        words += f" still, as {filled:.1%} of the cells are only the fill, which has next to no rank."
    return f"{words} So energy says little of taste: choose a rank on validation data, as baseline-svd does."


def _write_page(found: Findings, figures: pd.DataFrame, recipe: Recipe, method: str) -> None:
    page, fair, rank = found.page, found.tables["held_out.csv"], figures["Rank at 90% energy"].mean()
    page.lead(found.conclusion)
    page.say(
        f'After James Topor, "Matrix Factorization via Singular Value Decomposition" (2017). {method}, and its range '
        "is two standard deviations either side. The filters run as their fast twins."
        + ("" if found.comparable else " These are not the article's ratings, so only its conclusions are tested.")
    )
    page.heading("The fair test")
    page.say("Every row is scored on the same hidden ratings: users split 80/20, given 15.")
    found.show(fair)
    page.plot("held-out", plots.held_out(fair, _HIS), "Held-out RMSE of each method, with its range")
    page.heading("Where the low error comes from")
    page.say(
        "With enough singular values an SVD copies whatever it was given, so its error on training ratings falls to "
        "zero. In a hidden cell it copies the fill, so its error there ends at the fill's own."
    )
    curves = plots.rank_curves(
        found.tables["rank_curves.csv"], rank, fair.set_index("algorithm").loc[list(_FILTERS), "rmse"].min()
    )
    page.plot("error-by-rank", curves, "Training and held-out RMSE against rank, for each fill")
    page.heading("Storage")
    page.say(
        f"The factors hold {figures['Numbers in the factors'].mean():,.0f} numbers, "
        f"{figures['Storage saved against the full matrix'].mean():.1%} fewer than the filled matrix. But nobody need "
        "store the filled matrix. Against the ratings as sparse rows (8 bytes for each number, as in the factors, "
        "the smallest integer that holds an item, and an offset for each user), the factors take "
        f"{figures['Factors over sparse ratings'].mean():.2f} times the bytes, and the sparse rows are exact."
    )
    page.heading("The article's own steps")
    page.say(
        "His table and bar chart. The SVD's row is a score on training ratings, and cannot be ranked with the others."
    )
    labels = {
        "SVD {} on its training ratings": "SVD, on its training ratings",
        **{f"{n} {{}}, held out": f"{n}, held out" for n in _FILTERS},
    }
    metrics = {m: [figures[key.format(m)].mean() for key in labels] for m in ("RMSE", "MSE", "MAE")}
    found.show(his := pd.DataFrame({"model": list(labels.values()), **metrics}))
    page.plot("published-bars", plots.published_bars(his), "The article's bar chart, with the training score set apart")
    page.say("The plots below are of the last sample.")
    page.plot("spectrum", plots.spectrum(recipe.singular_values), "Singular values, and their cumulative energy")
    page.plot(
        "histograms",
        plots.histograms(recipe.values),
        "Histograms of observed, zero-filled, imputed and predicted values",
    )
    page.plot("box-plots", plots.box_plots(recipe.values), "Box plots of the same four sets of values")
    page.heading("Claims")
    if found.comparable:
        page.say("The article's figures come from one sample, so one in twenty will fall outside its range by chance.")
    found.show(found.claims_table())
