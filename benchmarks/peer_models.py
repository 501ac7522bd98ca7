"""Other libraries' models. Each takes its data in its own format before the clock starts."""

import sys
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from bench import Ratings
from bench.toolkit.features import feature_blocks
from bench.toolkit.threads import thread_limit

Stages = tuple[Callable[[], Any], Callable[[Any], Any]]  # fit() gives a model, and predict(model) the ratings


def surprise(train: Ratings, test: Ratings, estimator: str, **options: Any) -> Stages:
    from bench.toolkit.on_surprise import surprise as library

    frame = pd.DataFrame({"user": train.users, "item": train.items, "rating": train.values})
    trainset = library.Dataset.load_from_df(frame, library.Reader(rating_scale=train.scale)).build_full_trainset()
    pairs = list(zip(test.users.tolist(), test.items.tolist(), strict=True))
    return (
        lambda: getattr(library, estimator)(verbose=False, **options).fit(trainset),
        lambda model: [model.predict(user, item, clip=False).est for user, item in pairs],
    )


def lenskit(train: Ratings, test: Ratings, scorer: str, k: int) -> Stages:
    from lenskit import knn
    from lenskit.data import ItemList, RecQuery, from_interactions_df

    data = from_interactions_df(pd.DataFrame({"user_id": train.users, "item_id": train.items, "rating": train.values}))
    users, starts = np.unique(test.users, return_index=True)
    asked = [ItemList(item_ids=items) for items in np.split(test.items, starts[1:])]

    def fit() -> Any:
        model = getattr(knn, scorer)(max_nbrs=k)
        model.train(data)
        return model

    queries = [RecQuery(user_id=u, user_items=data.user_row(u) if train.user_counts[u] else None) for u in users]
    return fit, lambda model: np.concatenate(
        [model(q, items).scores() for q, items in zip(queries, asked, strict=True)]
    )


def cornac(train: Ratings, test: Ratings, rank: int, epochs: int) -> Stages:
    from cornac.data import Dataset
    from cornac.models import MF

    order = np.random.default_rng(0).permutation(len(train))  # it visits ratings in the order given
    data = Dataset.from_uir(zip(*(a[order].tolist() for a in (train.users, train.items, train.values)), strict=True))
    users = np.array([data.uid_map.get(user, -1) for user in test.users.tolist()])
    items = np.array([data.iid_map.get(item, -1) for item in test.items.tolist()])

    def predict(model: Any) -> np.ndarray:
        user_part = np.where(users >= 0, model.u_biases[users], 0)
        item_part = np.where(items >= 0, model.i_biases[items], 0)
        product = np.einsum("ij,ij->i", model.u_factors[users], model.i_factors[items])
        return model.global_mean + user_part + item_part + product * (np.minimum(users, items) >= 0)

    # Surprise's step and regularisation. With a seed Cornac would use one thread.
    options = {"learning_rate": 0.005, "lambda_reg": 0.02, "num_threads": thread_limit()}
    return lambda: MF(k=rank, max_iter=epochs, **options).fit(data), predict


def cmfrec(train: Ratings, test: Ratings, rank: int, epochs: int) -> Stages:
    from cmfrec import CMF

    matrix = sparse.coo_matrix(train.by_user, dtype=np.float32)
    # One plain guess at the regularisation, in the ratings' units.
    options = {"lambda_": 0.1 * train.spread, "scale_lam": True, "use_cg": True, "finalize_chol": False}
    options |= {"use_float": True, "precompute_for_predictions": False, "nthreads": thread_limit(), "verbose": False}
    return (
        lambda: CMF(k=rank, niter=epochs, **options).fit(matrix),
        lambda model: model.predict(test.users.copy(), test.items.copy()),
    )


def myfm(train: Ratings, test: Ratings, rank: int, epochs: int) -> Stages:
    # myFM imports two names from pkg_resources and uses neither; LensKit needs a setuptools without it.
    sys.modules.setdefault("pkg_resources", SimpleNamespace(DistributionNotFound=0, get_distribution=0))  # type: ignore[arg-type]
    from myfm import MyFMRegressor

    blocks = [_one_hot(np.concatenate([train.users, test.users])), _one_hot(np.concatenate([train.items, test.items]))]
    if train.times is not None and test.times is not None:  # each user's minute, and each user's day
        users, times = np.concatenate([train.users, test.users]), np.concatenate([train.times, test.times])
        blocks += [_one_hot(times // span * train.n_users + users) for span in (60, 86_400)]
    if train.item_features is not None:
        items = np.concatenate([train.items, test.items])
        blocks += [block[items] for block in feature_blocks(train.item_features, bins=8).values()]
    design = sparse.csr_matrix(sparse.hstack(blocks), dtype=float)
    seen, asked, groups = design[: len(train)], design[len(train) :], [block.shape[1] for block in blocks]

    def fit() -> Any:
        model = MyFMRegressor(rank=rank)
        model.fit(seen, train.values.copy(), n_iter=epochs, group_shapes=groups)
        return model

    return fit, lambda model: model.predict(asked, n_workers=thread_limit())


def _one_hot(labels: np.ndarray) -> sparse.csr_matrix:
    codes = np.unique(labels, return_inverse=True)[1]
    return sparse.identity(codes.max() + 1, format="csr")[codes]
