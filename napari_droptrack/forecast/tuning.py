"""Search the hyperparameters of the LSTM and GRU forecasters with Optuna.

The search space is Table 2 of the mixer paper that docs/methods.md cites. A trial trains one
network on the finished simulation runs (cases). Trials run in rounds, each sampled and pruned
against the earlier rounds only. The outcome is then the same whether they run one by one, on a
cluster, or across an interruption.
"""

import hashlib
import time
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import product
from typing import Any

import numpy as np
import optuna
from optuna.distributions import BaseDistribution, CategoricalDistribution
from optuna.trial import FrozenTrial, TrialState

from napari_droptrack.forecast.data.cases import Case
from napari_droptrack.forecast.fitting import prepare
from napari_droptrack.forecast.models.paper import PaperNetwork
from napari_droptrack.forecast.settings import PAPER_MODELS, ForecastSettings
from napari_droptrack.support.devices import limited_cores
from napari_droptrack.support.errors import InputError
from napari_droptrack.support.progress import Mapper, Progress, Work

SPACE: dict[str, Sequence[Any]] = {
    "hidden_size": (64, 128, 256),
    "learning_rate": (0.002, 0.005, 0.01),
    "batch_size": tuple(range(8, 41, 4)),
    "penalty": (0.01, 0.1, 1.0, 10.0),  # on negative predictions
    "l1": (0.0, 1e-5),
    "l2": (0.0, 1e-5),
}
DECODER_SPACE = {"teaching": ("teacher-forced", "mixed"), "teacher_ratio": (0.02, 0.1, 0.2, 0.4)}


def tuning_steps(
    study: optuna.Study,
    cases: Sequence[Case],
    validation: Sequence[Case],
    settings: ForecastSettings,
    seconds: float | None,
    trials: int | None,
    round_size: int,
    mapper: Mapper,
) -> Work[ForecastSettings]:
    """Add trials to the study, and return the best settings.

    With a budget of seconds, a tree-structured Parzen estimator (TPE) chooses the trials. Otherwise
    the grid is walked in a seeded random order, to its end or until the study has `trials` trials.
    """
    choices = SPACE | DECODER_SPACE if PAPER_MODELS[settings.model].has_decoder else SPACE
    start = time.monotonic()
    distributions: dict[str, BaseDistribution] = {
        name: CategoricalDistribution(values) for name, values in choices.items()
    }
    grid = [dict(zip(choices, values, strict=True)) for values in product(*choices.values())]
    grid = [grid[i] for i in np.random.default_rng(settings.seed).permutation(len(grid))]
    total = min(trials or len(grid), len(grid))
    done = len(study.get_trials(deepcopy=False))
    while done < total:
        round_start = done - done % round_size
        earlier_trials = study.get_trials(deepcopy=False)[:round_start]
        if seconds is None:
            tried = {tuple(trial.params[name] for name in choices) for trial in earlier_trials}
            untried = [point for point in grid if tuple(point.values()) not in tried]
            points = untried[:round_size]
        else:
            sampler = optuna.samplers.TPESampler(seed=settings.seed + round_start)
            scratch = _study_in_memory(earlier_trials, sampler=sampler)
            points = [scratch.ask(distributions).params for _ in range(round_size)]
        # A resumed search may have finished part of this round, and the last round may be short.
        unfinished = points[done - round_start : total - round_start]
        run = partial(_run_trial, cases, validation, settings, distributions, earlier_trials)
        for trial in mapper(run, unfinished):
            study.add_trial(trial)
            done += 1
            yield Progress("Searching", done, total, validation_loss=trial.value)
            if seconds is not None and time.monotonic() - start > seconds:
                return replace(settings, **study.best_params)
    return replace(settings, **study.best_params)


def check_same_search(
    study: optuna.Study, cases: Sequence[np.ndarray], settings: ForecastSettings
) -> None:
    """Refuse to resume a study that was begun with other cases or settings."""
    values = b"".join(case.tobytes() for case in cases)
    identity = hashlib.sha256(values + repr(settings).encode()).hexdigest()
    if study.user_attrs.get("identity", identity) != identity:
        raise InputError("this folder holds a search with other cases or settings; use a new one")
    study.set_user_attr("identity", identity)


def _study_in_memory(trials: Sequence[FrozenTrial], **options: Any) -> optuna.Study:
    """Return a new study in memory that holds these trials."""
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    study = optuna.create_study(**options)
    study.add_trials(trials)
    return study


def _run_trial(
    cases: Sequence[Case],
    validation: Sequence[Case],
    settings: ForecastSettings,
    distributions: dict[str, BaseDistribution],
    earlier_trials: Sequence[FrozenTrial],
    point: dict[str, Any],
) -> FrozenTrial:
    """Train one network with the settings of `point`, unless the median rule prunes it."""
    study = _study_in_memory(
        earlier_trials, pruner=optuna.pruners.MedianPruner(n_startup_trials=3, n_warmup_steps=8)
    )
    study.enqueue_trial(point)
    trial = study.ask(distributions)
    best_loss = np.inf
    prepared = prepare(cases, validation, replace(settings, **point))
    network = PaperNetwork(prepared.training_set)
    with limited_cores(1):
        losses = network.train_network(prepared.is_validation)
        for epoch, (_, validation_loss) in enumerate(losses):
            best_loss = min(best_loss, validation_loss)
            trial.report(best_loss, epoch)
            if trial.should_prune():
                return study.tell(trial, state=TrialState.PRUNED)
    return study.tell(trial, best_loss)
