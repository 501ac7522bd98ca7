"""Small named checks that every algorithm should pass. Each raises AssertionError with what is wrong."""

from collections.abc import Callable, Iterator

import numpy as np

from bench.core.algorithm import Algorithm, can_fold_in
from bench.core.ratings import Ratings
from bench.isolation.process import JobProcess, Stopped
from bench.jobs.fitting import as_predictions, instance
from bench.plugins.catalog import Catalog
from bench.plugins.selection import Choice, select
from bench.plugins.source import explain

Make = Callable[[], Algorithm]
_USERS, _ITEMS = 120, 40


def _easy_problem(low: float = 1.0, high: float = 5.0) -> tuple[Ratings, Ratings]:
    """Synthetic: user effects, item effects and one taste. The last user and the last item have no rating."""
    rng = np.random.default_rng(0)
    users, items = np.nonzero(rng.random((_USERS - 1, _ITEMS - 1)) < 0.7)
    (user_bias, taste), (item_bias, trait) = rng.normal(size=(2, _USERS)), rng.normal(size=(2, _ITEMS))
    signal = user_bias[users] + item_bias[items] + taste[users] * trait[items] + rng.normal(0, 0.3, len(users))
    values = low + (high - low) * np.clip(np.round(10 + 2.5 * signal), 0, 20) / 20
    return Ratings(users, items, values, np.arange(_USERS), np.arange(_ITEMS), (low, high)).holdout(0, 0.15)


def _fitted(make: Make, train: Ratings) -> Algorithm:
    model = make()
    model.fit(train)
    return model


def _ask(model: Algorithm, users: np.ndarray, items: np.ndarray) -> np.ndarray:
    return as_predictions(model.predict(users, items), len(users))


def _answers(make: Make, low: float = 1.0, high: float = 5.0) -> tuple[Algorithm, Ratings, np.ndarray]:
    train, test = _easy_problem(low, high)
    model = _fitted(make, train)
    return model, test, _ask(model, test.users, test.items)


def _expect(holds: bool | np.bool_, otherwise: str) -> None:
    if not holds:
        raise AssertionError(otherwise)


def _same(first: np.ndarray, second: np.ndarray, otherwise: str) -> None:
    _expect(np.allclose(first, second, rtol=1e-4, atol=1e-4, equal_nan=True), otherwise)


def shape(make: Make) -> None:
    model, test, _ = _answers(make)
    _ask(model, test.users[:1], test.items[:1])


def finite_values(make: Make) -> None:
    _expect(np.isfinite(_answers(make)[2]).mean() > 0.5, "most predictions for known users and items are NaN")


def same_seed_same_result(make: Make) -> None:
    _same(_answers(make)[2], _answers(make)[2], "two fits differ; draw randomness from self.seed")


def refit_forgets(make: Make) -> None:
    model, (train, test) = _fitted(make, _easy_problem(0, 9)[1]), _easy_problem()
    model.fit(train)
    _same(_ask(model, test.users, test.items), _answers(make)[2], "a second fit depends on the first")


def order_invariance(make: Make) -> None:
    model, test, answers = _answers(make)
    order = np.random.default_rng(0).permutation(len(test))
    _same(_ask(model, test.users[order], test.items[order]), answers[order], "predictions depend on the pairs' order")


def subset_invariance(make: Make) -> None:
    model, test, answers = _answers(make)
    _same(_ask(model, test.users[::7], test.items[::7]), answers[::7], "a prediction depends on the other pairs")


def unseen_users_and_items(make: Make) -> None:
    _ask(_answers(make)[0], np.array([_USERS - 1, 0, _USERS - 1]), np.array([0, _ITEMS - 1, _ITEMS - 1]))


def zero_and_negative_ratings(make: Make) -> None:
    _, test, answers = _answers(make, -10, 10)
    _expect(np.isfinite(answers).mean() > 0.5, "most predictions are NaN on a scale of -10 to 10")
    _expect(abs(np.nanmean(answers) - test.mean) < 3, "predictions are far from the ratings on a scale of -10 to 10")


def learns_an_easy_problem(make: Make) -> None:
    model, test, answers = _answers(make)
    misses = np.where(np.isnan(answers), test.mean, answers.clip(*test.scale)) - test.values
    ratio = np.sqrt(np.mean(misses**2)) / test.spread
    _expect(ratio < (0.95 if model.role == "model" else 1.05), f"its RMSE is {ratio:.0%} of the mean's")


def scores_follow_predictions(make: Make) -> None:
    model, users = _answers(make)[0], np.arange(5, dtype=np.int32)
    scores = np.asarray(model.score_items(users, _ITEMS))
    _expect(scores.shape == (5, _ITEMS), f"score_items returned shape {scores.shape}, not {(5, _ITEMS)}")
    predicted = np.take_along_axis(Algorithm.score_items(model, users, _ITEMS), np.argsort(scores), axis=1)
    _expect(not (np.diff(predicted) < -1e-3).any(), "score_items ranks items in another order than predict")


def folds_in(make: Make) -> None:
    if can_fold_in(type(make())):
        train, test = _easy_problem()
        model, old = _fitted(make, train.subset(train.users >= 20)), test.subset(test.users >= 20)
        before = _ask(model, old.users, old.items)
        model.fold_in(train.subset(train.users < 20))
        _same(_ask(model, old.users, old.items), before, "fold_in changed the predictions for other users")
        _expect(np.isfinite(_ask(model, test.users, test.items)).mean() > 0.9, "new users get no predictions")


CHECKS = {
    check.__name__.replace("_", "-"): check
    for check in (
        shape,
        finite_values,
        same_seed_same_result,
        refit_forgets,
        order_invariance,
        subset_invariance,
        unseen_users_and_items,
        zero_and_negative_ratings,
        learns_an_easy_problem,
        scores_follow_predictions,
        folds_in,
    )
}


def run_check(name: str, choice: Choice) -> str:
    """Runs in a job process. Returns what is wrong, or nothing."""
    try:
        algorithm = choice.entry.source.load()[choice.entry.name]
        CHECKS[name](lambda: instance(algorithm, choice.parameters, seed=0))
    except BaseException as error:
        return explain(error).removeprefix("AssertionError: ")
    return ""


def check_all(wanted: list[str], timeout: float) -> Iterator[tuple[str, str, str]]:
    """(algorithm, check, what is wrong) for every check of each algorithm."""
    with JobProcess() as process:
        for choice in select(Catalog(process), wanted, False, (), ranking=False):
            if choice.entry.error:
                yield choice.label, "import", choice.entry.error
                continue
            for name in CHECKS:
                try:
                    yield choice.label, name, process.call(run_check, (name, choice), timeout)
                except Stopped as reason:
                    yield choice.label, name, str(reason)
