"""Train, evaluate and tune forecasters.

A case is the time series of one run, and a band is a prediction interval around a forecast.
"The paper" is the mixer paper that docs/methods.md cites.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from napari_droptrack.forecast import comparison, evaluation, fitting, model
from napari_droptrack.forecast.data.cases import Case
from napari_droptrack.forecast.settings import PAPER_MODELS, ForecastSettings
from napari_droptrack.io.files import write_csv, write_settings
from napari_droptrack.io.writing import PathLike, check_writable, replacing
from napari_droptrack.support.cluster import mapper
from napari_droptrack.support.errors import MissingExtra
from napari_droptrack.support.progress import Work, finish


def train_forecaster(
    cases: Sequence[Case],
    validation: Sequence[Case] = (),
    settings: ForecastSettings | None = None,
    **changes: Any,
) -> model.Forecaster:
    """Train a forecaster on finished cases, and prepare the calibration of its band.

    Args:
        cases: Three or more, with the same features. They may differ in length. Copies and cases
            unlike all the others are set aside, and named in the forecaster's `notes`.
        validation: More cases. The paper's networks use them for early stopping, and the default
            model trains on them.
        settings: The settings to start from, such as a `preset`.
        **changes: Single settings, as in `train_forecaster(cases, model="lstm-fc", observed=40)`.

    Returns:
        The forecaster. From under ten cases its band is wide, and its measured coverage rough.
    """
    settings = (settings or ForecastSettings()).changed(**changes)
    return finish(fitting.forecaster_training_steps(cases, validation, settings))


def evaluate(
    forecaster: model.Forecaster,
    cases: Sequence[Case],
    observed: int | None = None,
    level: float = 0.95,
    paper_protocol: bool = False,
) -> evaluation.Evaluation:
    """Score a forecaster on finished cases that it has not seen, beside simple baselines.

    Args:
        forecaster: What to score.
        cases: Each is forecast to its end, or to the forecaster's `last_step`.
        observed: How many steps the forecaster is shown. Default: as in training.
        level: The share of outcomes that the band should hold.
        paper_protocol: Retrain with each case scaled by its own whole run. That sees the future,
            so it serves only to compare with the paper.
    """
    return finish(evaluation.evaluation_steps(forecaster, cases, observed, level, paper_protocol))


def compare_forecasters(
    forecasters: Sequence[model.Forecaster],
    cases: Sequence[Case],
    observed: int | None = None,
    level: float = 0.95,
) -> comparison.Comparison:
    """Score several forecasters side by side, and with the baselines, on the same unseen cases.

    The arguments are as for `evaluate`. `observed` defaults to that of the first forecaster.
    """
    by_name = comparison.name_by_kind(forecasters)
    return finish(comparison.model_comparison_steps(by_name, cases, observed, level))


def search(
    cases: Sequence[Case],
    validation: Sequence[Case],
    settings: ForecastSettings,
    folder: PathLike,
    seconds: float | None = None,
    trials: int | None = None,
) -> ForecastSettings:
    """Search the space of the paper's Table 2, and return the best settings for one network.

    Args:
        cases, validation: As for `train_forecaster`. Trials are judged on the validation cases.
        settings: Their `model` is the network to tune, or lstm-fc if it is not one of the paper's.
        folder: Holds the trials. Run again on it to resume.
        seconds: A time budget, within which a tree-structured Parzen estimator (TPE) chooses the
            trials. Default: a grid search.
        trials: Stop once the folder holds this many.
    """
    return finish(search_steps(cases, validation, settings, folder, seconds, trials))


def search_steps(
    cases: Sequence[Case],
    validation: Sequence[Case],
    settings: ForecastSettings,
    folder: PathLike,
    seconds: float | None = None,
    trials: int | None = None,
    workers: int = 1,
    scheduler: str | None = None,
    round_size: int = 4,
) -> Work[ForecastSettings]:
    """Do as `search`, with progress, and with the trials on `workers` processes or a cluster."""
    try:
        import optuna
    except ImportError:
        raise MissingExtra("search") from None
    from sqlalchemy import URL

    from napari_droptrack.forecast import tuning

    if settings.model not in PAPER_MODELS:  # only they have anything to tune
        settings = settings.changed(model="lstm-fc")
    check_writable(folder)
    prepared = fitting.prepare(cases, validation, settings)  # refuses bad cases before any writing
    Path(folder).mkdir(parents=True, exist_ok=True)
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    storage = URL.create("sqlite", database=str(Path(folder, "search.db"))).render_as_string()
    study = optuna.create_study(storage=storage, study_name="droptrack", load_if_exists=True)
    tuning.check_same_search(study, prepared.training_set.cases, settings)
    with mapper(workers, scheduler) as map_trials:
        best = yield from tuning.tuning_steps(
            study, cases, validation, settings, seconds, trials, round_size, map_trials
        )
    with replacing(Path(folder, "trials.csv")) as scratch:
        write_csv(study.trials_dataframe(("number", "state", "value", "params")), scratch)
    write_settings(best, Path(folder, "best-settings.json"))
    return best
