"""Make, fit and ask one algorithm, with a clock on each stage."""

import copy
import random
from dataclasses import replace
from time import perf_counter, process_time
from typing import Any

import numpy as np

from bench.core.algorithm import Algorithm
from bench.core.errors import BenchError
from bench.core.parameters import parameters_of
from bench.jobs.job import Inputs


def instance(algorithm: Any, parameters: dict[str, Any], seed: int) -> Algorithm:
    """A fresh, seeded model from a class or from an instance."""
    if isinstance(algorithm, type):
        model = algorithm(**parameters)
    else:
        model = copy.deepcopy(algorithm)
        vars(model).update(parameters)
    if "seed" not in parameters:
        vars(model)["seed"] = seed
    random.seed(seed)
    np.random.seed(seed % 2**32)
    return model


def settings(model: Algorithm) -> dict[str, Any]:
    return {name: getattr(model, name) for name in parameters_of(type(model))}


def as_predictions(answer: Any, count: int) -> np.ndarray:
    predictions = np.ma.filled(answer.astype(float), np.nan) if np.ma.isMaskedArray(answer) else np.asarray(answer)
    if predictions.shape != (count,):
        got = "None" if answer is None else f"shape {predictions.shape}"
        raise BenchError(f"predict returned {got} for {count:,} pairs; it must return one number for each")
    if predictions.dtype.kind not in "fiub":
        raise BenchError(f"predict returned values of type {predictions.dtype}, not numbers")
    if infinite := np.isinf(predictions).sum():
        raise BenchError(f"predict returned {infinite:,} infinite values; return NaN for 'no prediction'")
    return predictions.astype(np.float64)


def fit_and_predict(model: Algorithm, inputs: Inputs) -> tuple[np.ndarray, dict[str, float]]:
    """The predictions, and the seconds of each stage."""
    # Fresh copies: a sparse view that an earlier run built must not come free to this one.
    train, users, items = replace(inputs.train), inputs.users.copy(), inputs.items.copy()
    seconds, cpu, start = {}, process_time(), perf_counter()
    model.fit(train)
    seconds["fit"] = perf_counter() - start
    if inputs.given is not None:
        given, start = replace(inputs.given), perf_counter()
        model.fold_in(given)
        seconds["fold_in"] = perf_counter() - start
    start = perf_counter()
    answer = model.predict(users, items)
    seconds["predict"], seconds["cpu"] = perf_counter() - start, process_time() - cpu
    return as_predictions(answer, len(users)), seconds
