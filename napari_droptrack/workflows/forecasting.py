"""Train, evaluate and search forecasters."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from napari_droptrack.errors import MissingExtra
from napari_droptrack.forecast import evaluation, model
from napari_droptrack.forecast.cases import Case
from napari_droptrack.forecast.settings import ForecastSettings
from napari_droptrack.io.files import write_csv, write_settings
from napari_droptrack.io.writing import PathLike, replacing
from napari_droptrack.progress import Work, finish
from napari_droptrack.workflows.cluster import mapper


def train_forecaster(
    cases: Sequence[Case],
    validation: Sequence[Case] = (),
    settings: ForecastSettings | None = None,
    **changes: Any,
) -> model.Forecaster:
    """Keywords are settings: `train_forecaster(cases, model="lstm-fc", observed=40)`."""
    return finish(
        model.training(cases, validation, (settings or ForecastSettings()).changed(**changes))
    )


def evaluate(
    forecaster: model.Forecaster,
    cases: Sequence[Case],
    observed: int | None = None,
    level: float = 0.95,
    paper_protocol: bool = False,
) -> evaluation.Evaluation:
    return finish(evaluation.evaluating(forecaster, cases, observed, level, paper_protocol))


def search(
    cases: Sequence[Case],
    validation: Sequence[Case],
    settings: ForecastSettings,
    folder: PathLike,
    seconds: float | None = None,
    trials: int | None = None,
) -> ForecastSettings:
    """Search Table 2's space and return the best settings. Run again on a folder to resume."""
    return finish(searching(cases, validation, settings, folder, seconds, trials))


def searching(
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
    try:
        import optuna
    except ImportError:
        raise MissingExtra("search") from None
    from sqlalchemy import URL

    from napari_droptrack.forecast import tuning

    if settings.model == "default":  # which has nothing to tune
        settings = settings.changed(model="lstm-fc")
    model.prepare([*cases, *validation], settings)
    Path(folder).mkdir(parents=True, exist_ok=True)
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    storage = URL.create("sqlite", database=str(Path(folder, "search.db"))).render_as_string()
    study = optuna.create_study(storage=storage, study_name="droptrack", load_if_exists=True)
    with mapper(workers, scheduler) as spread:
        limits = (seconds, trials, round_size)
        best = yield from tuning.searching(study, cases, validation, settings, *limits, spread)
    with replacing(Path(folder, "trials.csv")) as scratch:
        write_csv(study.trials_dataframe(("number", "state", "value", "params")), scratch)
    write_settings(best, Path(folder, "best-settings.json"))
    return best
