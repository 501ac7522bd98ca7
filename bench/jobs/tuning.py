"""Search an algorithm's space on a validation slice of the training ratings."""

from typing import Any

import numpy as np
import optuna

from bench.core.errors import unknown
from bench.core.parameters import Range, parameters_of
from bench.jobs.fitting import fit_and_predict, instance, settings
from bench.jobs.job import Inputs, Job
from bench.metrics.rating_errors import errors, settle


def tune(algorithm: Any, job: Job, inputs: Inputs, truth: np.ndarray) -> dict[str, Any]:
    """The best of `job.tune` trials, the first being the defaults. Parameters that were set stay as set."""
    model = instance(algorithm, job.parameters, job.seed)
    known = parameters_of(type(model))
    for name in model.space.keys() - known.keys():
        raise unknown("parameter in space", name, known)
    space = {name: options for name, options in model.space.items() if name not in job.parameters}
    if not space:
        return {}

    def error(values: dict[str, Any]) -> float:
        predictions, _ = fit_and_predict(instance(algorithm, {**job.parameters, **values}, job.seed), inputs)
        return errors(settle(predictions, inputs.train.mean, inputs.train.scale), truth)["rmse"]

    def suggest(trial: optuna.Trial, name: str, options: Any) -> Any:
        if not isinstance(options, Range):
            return options[trial.suggest_categorical(name, range(len(options)))]
        if int in known[name].kinds and float not in known[name].kinds:
            return trial.suggest_int(name, int(options.low), int(options.high), log=options.log)
        # Rounded, so that typing the choice as it is shown gives the same fit.
        return float(f"{trial.suggest_float(name, options.low, options.high, log=options.log):.4g}")

    def objective(trial: optuna.Trial) -> float:
        values = {name: suggest(trial, name, options) for name, options in space.items()}
        tried.append((error(values), values))
        return tried[-1][0]

    defaults = {name: settings(model)[name] for name in space}
    tried = [(error(defaults), defaults)]
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    study = optuna.create_study(sampler=optuna.samplers.TPESampler(seed=job.seed % 2**32))
    study.optimize(objective, n_trials=job.tune - 1, catch=(Exception,))
    return min(tried, key=lambda trial: trial[0])[1]
