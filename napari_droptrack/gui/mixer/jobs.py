"""Mixer Forecast's long work. torch loads here, on the worker's thread."""

from pathlib import Path
from typing import TYPE_CHECKING

from napari_droptrack import samples
from napari_droptrack.forecast.data.cases import Case, Split
from napari_droptrack.forecast.settings import ForecastSettings
from napari_droptrack.io.writing import PathLike
from napari_droptrack.support.errors import InputError
from napari_droptrack.support.progress import Progress, Work

if TYPE_CHECKING:
    from napari_droptrack.forecast.evaluation import Evaluation
    from napari_droptrack.forecast.model import Forecaster


def training_on(split: Split, settings: ForecastSettings) -> Work["Forecaster"]:
    yield Progress("Loading PyTorch", 0, 0)
    from napari_droptrack.forecast import model

    return (yield from model.training_forecaster(split.train, split.validation, settings))


def loading(path: PathLike) -> Work["Forecaster"]:
    yield Progress("Loading the model", 0, 0)
    from napari_droptrack.io.models.forecaster import load_forecaster

    return load_forecaster(path)


def evaluating(
    model: "Forecaster", cases: list[Case], level: float, as_the_paper: bool
) -> Work["Evaluation"]:
    from napari_droptrack.forecast import evaluation

    if not cases:
        raise InputError("Give some finished cases the role test.")
    samples.check_served(model.record, [case.name for case in cases])
    return (yield from evaluation.evaluating(model, cases, None, level, as_the_paper))


def searching(
    split: Split, settings: ForecastSettings, folder: Path, minutes: int
) -> Work[ForecastSettings]:
    yield Progress("Searching", 0, 0)
    from napari_droptrack.workflows import forecasting

    seconds = 60 * minutes or None
    return (
        yield from forecasting.searching(split.train, split.validation, settings, folder, seconds)
    )
