"""Train, search, predict and evaluate, with their files."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from napari_droptrack.errors import InputError, MissingExtra
from napari_droptrack.forecast import evaluation, model
from napari_droptrack.forecast.cases import Case
from napari_droptrack.forecast.results import Forecast
from napari_droptrack.forecast.settings import ForecastSettings
from napari_droptrack.io.files import (
    PathLike,
    check_folder_free,
    existing,
    filling,
    replacing,
    safe_name,
    write_csv,
    write_json,
    write_settings,
)
from napari_droptrack.plots import evaluations, figures, forecasts
from napari_droptrack.progress import Work, finish
from napari_droptrack.workflows.cluster import mapper

FILES = (
    "forecast.csv",
    "summary.json",
    "metrics.csv",
    "plot_*.csv",
    *(f"plot_*.{f}" for f in figures.FORMATS),
)


def check_destination(folder: PathLike, inputs: Sequence[Path], overwrite: bool) -> None:
    taken = {path.resolve() for path in (Path(folder), *existing(folder, FILES))}
    if taken & {path.resolve() for path in inputs}:
        raise InputError(
            f"{folder}: results there would mix with or replace the cases; choose another"
        )
    check_folder_free(folder, FILES, overwrite)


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
    work = evaluation.evaluating_as_the_paper if paper_protocol else evaluation.evaluating
    return finish(work(forecaster, cases, observed, level))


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

    tuning.space(settings.model)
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


def _write_forecasts(made: Sequence[Forecast], folder: Path, picture_format: str) -> None:
    write_csv(pd.concat([forecast.table for forecast in made]), folder / "forecast.csv")
    for number, forecast in enumerate(made, start=1):
        for feature in main_features(forecast):
            name = f"plot_{number}_{safe_name(forecast.case)}_{safe_name(feature)}.{picture_format}"
            figures.save(
                partial(forecasts.rollout, forecast=forecast, feature=feature), folder / name
            )


def main_features(forecast: Forecast) -> list[str]:
    names = [name for name in forecast.features.names if name not in forecast.features.shares]
    return (names or list(forecast.features.names))[:3]


def write_forecasts(
    made: Sequence[Forecast], folder: PathLike, overwrite: bool = False, picture_format: str = "png"
) -> None:
    with filling(folder, FILES, overwrite) as scratch:
        _write_forecasts(made, scratch, picture_format)
        write_json({"cases": {f.case: f.summary for f in made}}, scratch / "summary.json")


def write_evaluation(
    done: evaluation.Evaluation,
    folder: PathLike,
    overwrite: bool = False,
    picture_format: str = "png",
) -> None:
    made, first = done.forecasts, done.forecasts[0]
    plots: dict[str, figures.Plot] = {
        "parity": partial(evaluations.parity, forecasts=made),
        "errors": partial(evaluations.errors, metrics=done.metrics),
    }
    for feature in main_features(first):
        plots[f"rollouts_{feature}"] = partial(
            evaluations.rollouts, forecasts=made, feature=feature
        )
        plots[f"spread_{feature}"] = partial(evaluations.spread, forecasts=made, feature=feature)
        plots[f"ensemble_{feature}"] = partial(forecasts.ensemble, forecast=first, feature=feature)
    if first.features.shares:
        plots["wasserstein"] = partial(evaluations.wasserstein, forecasts=made)
        plots["sizes"] = partial(forecasts.size_histogram, forecast=first, step=first.steps[-1])
    with filling(folder, FILES, overwrite) as scratch:
        _write_forecasts(made, scratch, picture_format)
        write_csv(done.metrics, scratch / "metrics.csv")
        for name, plot in plots.items():
            numbers = figures.save(plot, scratch / f"plot_{safe_name(name)}.{picture_format}")
            write_csv(numbers, scratch / f"plot_{safe_name(name)}.csv")
        write_json(done.summary, scratch / "summary.json")
