"""Other libraries' rankers, each with its own way of making lists."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.sparse import csr_matrix

from bench import Ratings
from bench.toolkit.threads import one_blas_thread, thread_limit
from benchmarks.peer_models import Stages

TOP = 20
_BLOCK = 512


def implicit(train: Ratings, test: Ratings, model: str, **options: Any) -> Stages:
    from implicit.cpu.als import AlternatingLeastSquares
    from implicit.nearest_neighbours import CosineRecommender

    stock = {"cosine": CosineRecommender, "als": AlternatingLeastSquares}[model]
    matrix, users = _matrix(train), np.unique(test.users)

    def fit() -> Any:
        with one_blas_thread():
            fitted = stock(num_threads=thread_limit(), **options)
            fitted.fit(matrix, show_progress=False)
        return fitted

    return fit, lambda fitted: fitted.recommend(users, matrix[users], N=TOP)[0]


def irspack(train: Ratings, test: Ratings, model: str, **options: Any) -> Stages:
    import irspack as library
    from irspack.utils._util_cpp import retrieve_recommend_from_score_f32, retrieve_recommend_from_score_f64

    matrix, users = _matrix(train), np.unique(test.users)

    def lists(fitted: Any) -> np.ndarray:
        found = np.full((len(users), TOP), -1)
        for first in range(0, len(users), _BLOCK):
            scores = np.ascontiguousarray(fitted.get_score_remove_seen(users[first : first + _BLOCK]))
            select: Callable = (
                retrieve_recommend_from_score_f32 if scores.dtype == np.float32 else retrieve_recommend_from_score_f64
            )
            for row, best in enumerate(select(scores, [], TOP, thread_limit()), first):
                found[row, : len(best)] = [item for item, _ in best]
        return found

    return lambda: getattr(library, model)(matrix, **options).learn(), lists


def _matrix(train: Ratings) -> csr_matrix:
    return csr_matrix(train.matrix(np.ones(len(train))), copy=True)
