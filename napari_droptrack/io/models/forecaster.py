"""Save and load forecasters of simulation runs (cases), in every released file format.

A file has a JSON header and named arrays: the networks' weights, and the training cases end to end.
"""

from dataclasses import asdict
from typing import Any

import numpy as np

from napari_droptrack.forecast.data.clock import Clock, longest_gap
from napari_droptrack.forecast.data.features import Features
from napari_droptrack.forecast.data.training_set import TrainingSet
from napari_droptrack.forecast.model import Forecaster
from napari_droptrack.forecast.settings import ForecastSettings
from napari_droptrack.io.files import reading
from napari_droptrack.io.models.container import (
    read_model,
    restore,
    to_bytes,
    weights_of,
    write_model,
)
from napari_droptrack.io.writing import PathLike

# The prefix of the weights' names, for the predictor and any second one without conditions.
WEIGHT_PREFIXES = ("", "blind.")


def save_forecaster(model: Forecaster, path: PathLike) -> None:
    """Write a forecaster to one file, which is replaced only once the new one is whole.

    The file holds the training cases' features too, since the model forecasts from them. Sharing
    the file therefore shares those data.
    """
    training_set = model.training_set
    header = {
        "settings": asdict(model.settings),
        "features": asdict(model.features),
        "cases": list(zip(training_set.names, training_set.lengths, strict=True)),
        "record": model.record,
        "weighs_conditions": model.weighs_conditions,
        "follows_the_run": model.follows_the_run,
    }
    arrays = {"cases": np.concatenate(training_set.cases), "conditions": training_set.conditions}
    for predictor, prefix in zip(model.predictors, WEIGHT_PREFIXES, strict=False):
        arrays |= {prefix + name: weights for name, weights in weights_of(predictor).items()}
    write_model(path, to_bytes("forecaster", header, arrays))


def load_forecaster(path: PathLike) -> Forecaster:
    """Read the forecaster in a file from `save_forecaster` or `droptrack forecast train`.

    Raises:
        InputError: If the file is damaged, of another kind, or from a newer version.
    """
    with reading(path, "a forecaster"):
        header, arrays = read_model(path, "forecaster")
        if header["format"] == 1:
            header = _migrate_format_1(header)
        names, lengths = zip(*header["cases"], strict=True)
        cases = np.split(arrays.pop("cases"), np.cumsum(lengths)[:-1])
        clock = Clock(**header["features"]["clock"])
        features = Features(**header["features"] | {"clock": clock})
        settings = ForecastSettings(**header["settings"])
        training_set = TrainingSet(names, cases, arrays.pop("conditions"), features, settings)
        follows_the_run = header.get("follows_the_run", False)  # formats 1 and 2 did not
        model = Forecaster(
            training_set, header["record"], header["weighs_conditions"], follows_the_run
        )
        if model.weighs_conditions:
            _, prefix = WEIGHT_PREFIXES
            _, without_conditions = model.predictors
            keys = [key for key in arrays if key.startswith(prefix)]
            restore(without_conditions, {key.removeprefix(prefix): arrays.pop(key) for key in keys})
        restore(model.predictor, arrays)
        return model


def _migrate_format_1(header: dict[str, Any]) -> dict[str, Any]:
    """Migrate a header of format 1, which had no clock, and only one predictor.

    In that format, only models of drop volumes had bin edges.
    """
    features = header["features"]
    steps = np.median([length for _, length in header["cases"]])
    start, step = features.pop("start"), features.pop("time_step")
    features["clock"] = {"start": start, "step": step, "longest_gap": longest_gap(steps)}
    features["from_volumes"] = features["edges"] is not None
    return header | {"weighs_conditions": False}
