"""Small named checks that every algorithm should pass. Each raises AssertionError with what is wrong."""

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from bench.core.algorithm import Algorithm
from bench.core.answers import ask_predictions, ask_scores
from bench.core.ratings import Ratings
from bench.isolation.process import Isolator, Stopped
from bench.plugins.explain import explain
from bench.plugins.space import searchable
from bench.plugins.spec import Spec
from bench.toolkit.lists import top_items

_USERS, _ITEMS = 120, 40


def _easy_problem(low: float = 1.0, high: float = 5.0) -> tuple[Ratings, Ratings]:
    """Synthetic: biases and one taste, which the features hint at. The last user and the last item have no rating."""
    rng = np.random.default_rng(0)
    users, items = np.nonzero(rng.random((_USERS - 1, _ITEMS - 1)) < 0.7)
    user_bias, taste = rng.normal(size=(2, _USERS))
    item_bias, trait = rng.normal(size=(2, _ITEMS))
    signal = user_bias[users] + item_bias[items] + taste[users] * trait[items] + rng.normal(0, 0.3, len(users))
    values = low + (high - low) * np.clip(np.round(10 + 2.5 * signal), 0, 20) / 20
    times = rng.uniform(1.0e9, 1.1e9, len(users)).round()
    ratings = Ratings(users, items, values, np.arange(_USERS), np.arange(_ITEMS), (low, high), times)
    return _with_features(ratings, user_bias, taste > 0, item_bias, trait > 0).holdout(0, 0.15)


def _with_features(
    ratings: Ratings, user_bias: np.ndarray, user_kind: np.ndarray, item_bias: np.ndarray, item_kind: np.ndarray
) -> Ratings:
    """With MovieLens's names, a number, a category and a list."""
    import pandas as pd

    users = pd.DataFrame({"age": np.round(40 + 8 * user_bias), "occupation": [f"job {kind:d}" for kind in user_kind]})
    genres = [f"genre {kind:d}|genre {9 + code % 3}" for code, kind in enumerate(item_kind)]
    items = pd.DataFrame({"year": np.round(1990 + 8 * item_bias), "genres": genres})
    return replace(ratings, user_features=users, item_features=items)


def _fitted(spec: Spec, train: Ratings, seed: int = 0) -> Algorithm:
    model = spec.build(seed)
    model.fit(train)
    return model


def _ask(spec: Spec, model: Algorithm, users: np.ndarray, items: np.ndarray) -> np.ndarray:
    """The predictions for the pairs, or a ranker's scores for them."""
    if spec.traits.predicts:
        times = 1.0e9 + (users.astype(float) * _ITEMS + items) * 7919 % 1e4 * 1e4  # a pair always has the same
        return ask_predictions(model, users, items, times)
    distinct, rows = np.unique(users, return_inverse=True)
    return ask_scores(model, distinct, _ITEMS)[rows, items]


def _answers(spec: Spec, low: float = 1.0, high: float = 5.0, seed: int = 0) -> tuple[Algorithm, Ratings, np.ndarray]:
    train, test = _easy_problem(low, high)
    model = _fitted(spec, train, seed)
    return model, test, _ask(spec, model, test.users, test.items)


def _expect(holds: bool | np.bool_, otherwise: str) -> None:
    if not holds:
        raise AssertionError(otherwise)


def _same(first: np.ndarray, second: np.ndarray, otherwise: str) -> None:
    _expect(np.allclose(first, second, rtol=1e-4, atol=1e-4, equal_nan=True), otherwise)


def shape(spec: Spec) -> None:
    model, test, _ = _answers(spec)
    _ask(spec, model, test.users[:1], test.items[:1])


def finite_values(spec: Spec) -> None:
    _expect(np.isfinite(_answers(spec)[2]).mean() > 0.5, "most answers for known users and items are NaN")


def same_seed_same_result(spec: Spec) -> None:
    first = _answers(spec)[2]
    _same(first, _answers(spec)[2], "two fits differ; draw randomness from self.seed")
    if spec.traits.deterministic:
        _same(first, _answers(spec, seed=1)[2], "it says that it is deterministic, but the seed changes its answers")


def refit_forgets(spec: Spec) -> None:
    train, test = _easy_problem()
    model = _fitted(spec, _easy_problem(0, 9)[1])
    model.fit(train)
    _same(_ask(spec, model, test.users, test.items), _answers(spec)[2], "a second fit depends on the first")


def order_invariance(spec: Spec) -> None:
    model, test, answers = _answers(spec)
    order = np.random.default_rng(0).permutation(len(test))
    shuffled = _ask(spec, model, test.users[order], test.items[order])
    _same(shuffled, answers[order], "answers depend on the pairs' order")


def subset_invariance(spec: Spec) -> None:
    model, test, answers = _answers(spec)
    _same(_ask(spec, model, test.users[::7], test.items[::7]), answers[::7], "an answer depends on the other pairs")


def predict_changes_nothing(spec: Spec) -> None:
    """Otherwise a model that is asked for hidden pairs could give them away in its lists."""
    train, test = _easy_problem()
    everyone = np.arange(_USERS, dtype=np.int32)
    unasked = ask_scores(_fitted(spec, train), everyone, _ITEMS)
    _same(ask_scores(_answers(spec)[0], everyone, _ITEMS), unasked, "predict changes later ranking scores")
    others = test.users, test.items[::-1]
    unasked = _ask(spec, _fitted(spec, train), *others)
    _same(_ask(spec, _answers(spec)[0], *others), unasked, "predict changes later predictions")


def unseen_users_and_items(spec: Spec) -> None:
    _ask(spec, _answers(spec)[0], np.array([_USERS - 1, 0, _USERS - 1]), np.array([0, _ITEMS - 1, _ITEMS - 1]))


def zero_and_negative_ratings(spec: Spec) -> None:
    _, test, answers = _answers(spec, -10, 10)
    _expect(np.isfinite(answers).mean() > 0.5, "most answers are NaN on a scale of -10 to 10")
    if spec.traits.predicts:
        is_near = abs(np.nanmean(answers) - test.mean) < 3
        _expect(is_near, "predictions are far from the ratings on a scale of -10 to 10")


def learns_an_easy_problem(spec: Spec) -> None:
    if not spec.traits.predicts:
        return
    _, test, answers = _answers(spec)
    misses = np.where(np.isnan(answers), test.mean, answers.clip(*test.scale)) - test.values
    ratio = np.sqrt(np.mean(misses**2)) / test.spread
    _expect(ratio < (0.95 if spec.traits.role == "model" else 1.05), f"its RMSE is {ratio:.0%} of the mean's")


def ranks_an_easy_problem(spec: Spec) -> None:
    """Synthetic interactions, in which each user keeps mostly to one of four groups of items."""
    if not spec.traits.ranker or spec.traits.role != "model":
        return
    is_own_group = np.equal.outer(np.arange(_USERS) % 4, np.arange(_ITEMS) % 4)
    users, items = np.nonzero(np.random.default_rng(0).random((_USERS, _ITEMS)) < np.where(is_own_group, 0.6, 0.03))
    train = Ratings(users, items, np.ones(len(users)), np.arange(_USERS), np.arange(_ITEMS), (1, 1), implicit=True)
    times = np.linspace(1.0e9, 1.1e9, len(train)).round()
    everyone = np.arange(_USERS, dtype=np.int32)
    train = _with_features(
        replace(train, times=times), np.zeros(_USERS), everyone % 4, np.zeros(_ITEMS), everyone[:_ITEMS] % 4
    )
    lists = top_items(_fitted(spec, train), train, everyone, top=2, seed=0)
    _expect(lists.unscored.mean() < _ITEMS / 3, "it leaves most items unscored; give them a low score, not NaN")
    share = np.take_along_axis(is_own_group, lists.items, axis=1).mean()
    _expect(share > 0.25, f"only {share:.0%} of its lists' items are from the user's own group, where chance gives 12%")


def scores_follow_predictions(spec: Spec) -> None:
    if not spec.traits.predicts:
        return
    model = _answers(spec)[0]
    users = np.arange(5, dtype=np.int32)
    scores = ask_scores(model, users, _ITEMS)
    # A model may put last the items that it has only a fallback for.
    is_last = (scores == scores.min(axis=1, keepdims=True)) & (scores < scores.max(axis=1, keepdims=True))
    predictions = np.where(is_last, np.nan, Algorithm.score_items(model, users, _ITEMS))
    predicted = np.take_along_axis(predictions, np.argsort(scores), axis=1)
    _expect(not (np.diff(predicted) < -1e-3).any(), "score_items ranks items in another order than predict")


def folds_in(spec: Spec) -> None:
    if not spec.traits.folds_in:
        return
    train, test = _easy_problem()
    model = _fitted(spec, train.subset(train.users >= 20))
    old = test.subset(test.users >= 20)
    before = _ask(spec, model, old.users, old.items)
    model.fold_in(train.subset(train.users < 20))
    _same(_ask(spec, model, old.users, old.items), before, "fold_in changed the answers for other users")
    _expect(np.isfinite(_ask(spec, model, test.users, test.items)).mean() > 0.9, "new users get no answers")


def space_can_be_searched(spec: Spec) -> None:
    searchable(spec)


CHECKS: dict[str, Callable[[Spec], None]] = {
    check.__name__.replace("_", "-"): check
    for check in (
        shape,
        finite_values,
        same_seed_same_result,
        refit_forgets,
        order_invariance,
        subset_invariance,
        predict_changes_nothing,
        unseen_users_and_items,
        zero_and_negative_ratings,
        learns_an_easy_problem,
        ranks_an_easy_problem,
        scores_follow_predictions,
        folds_in,
        space_can_be_searched,
    )
}


def run_checks(spec: Spec, isolator: Isolator, timeout: float) -> Iterator[tuple[str, str]]:
    """Each check's name, with what is wrong or nothing."""
    if spec.error:
        yield "import", spec.error
        return
    for name in CHECKS:
        try:
            yield name, isolator.call(_fault, (name, spec), timeout)
        except Stopped as reason:
            yield name, str(reason)


def _fault(name: str, spec: Spec) -> str:
    try:
        CHECKS[name](spec)
    except BaseException as error:
        return explain(error).removeprefix("AssertionError: ")
    return ""
