"""Mixer Forecast's long jobs, as generators that yield progress and return their result.

They import the modules that need torch themselves, so that it loads on the job's thread and does
not freeze the window. A case is one simulation run.
"""

from pathlib import Path
from typing import TYPE_CHECKING

from napari_droptrack import samples
from napari_droptrack.forecast.data.cases import Case, Split
from napari_droptrack.forecast.settings import ForecastSettings
from napari_droptrack.forecast.stopping import Average
from napari_droptrack.io.cases.case_sets import ListedCase, Paths
from napari_droptrack.io.cases.conditions import read_conditions
from napari_droptrack.io.writing import PathLike
from napari_droptrack.support.errors import InputError
from napari_droptrack.support.progress import Progress, Work

if TYPE_CHECKING:
    from napari_droptrack.forecast.comparison import Comparison
    from napari_droptrack.forecast.model import Forecaster
    from napari_droptrack.forecast.what_if import WhatIf


def reading_steps(paths: Paths, columns: str) -> Work[list[ListedCase]]:
    yield Progress("Reading", 0, 0)
    from napari_droptrack.workflows.watching import case_reading_steps

    return (yield from case_reading_steps(paths, columns))


def training_steps(split: Split, settings: ForecastSettings) -> Work["Forecaster"]:
    yield Progress("Loading PyTorch", 0, 0)
    from napari_droptrack.forecast import fitting

    return (yield from fitting.forecaster_training_steps(split.train, split.validation, settings))


def loading_steps(path: PathLike) -> Work["Forecaster"]:
    yield Progress("Loading the model", 0, 0)
    from napari_droptrack.io.models.forecaster import load_forecaster

    return load_forecaster(path)


def comparison_steps(
    models: list["Forecaster"], cases: list[Case], level: float, paper_protocol: bool
) -> Work["Comparison"]:
    """Score the models on the test cases, all from as many observed steps as the latest uses."""
    from napari_droptrack.forecast import comparison

    if not cases:
        raise InputError("Give some finished cases the role test.")
    latest = models[-1]
    samples.check_demo_model_use(latest.record, [case.name for case in cases])
    by_name = comparison.name_by_kind(models)
    compared = yield from comparison.model_comparison_steps(
        by_name, cases, latest.settings.observed, level, paper_protocol
    )
    for evaluation in compared.evaluations.values():
        yield Progress("Scoring", 0, 0)
        _ = evaluation.metrics, evaluation.fits  # computed and cached here, off the GUI thread
    return compared


def what_if_steps(
    model: "Forecaster",
    runs: PathLike | dict[str, dict[str, float]],
    level: float,
    average: Average,
) -> Work["WhatIf"]:
    """Forecast untried operating conditions, as given or from the table at a path."""
    yield Progress("Forecasting", 0, 0)
    if not isinstance(runs, dict):
        runs = read_conditions(runs, model.features.conditions)
    return model.what_if(runs, level=level, average=average)


def search_steps(
    split: Split, settings: ForecastSettings, folder: Path, minutes: int
) -> Work[ForecastSettings]:
    """Search for the best hyperparameters. With 0 `minutes`, try the whole grid."""
    yield Progress("Searching", 0, 0)
    from napari_droptrack.workflows import forecasting

    seconds = 60 * minutes if minutes else None
    return (
        yield from forecasting.search_steps(
            split.train, split.validation, settings, folder, seconds
        )
    )
