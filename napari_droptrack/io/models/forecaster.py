"""Files of forecasters."""

from dataclasses import asdict

import numpy as np

from napari_droptrack.forecast.data.features import Features
from napari_droptrack.forecast.data.library import Library
from napari_droptrack.forecast.model import Forecaster
from napari_droptrack.forecast.settings import ForecastSettings
from napari_droptrack.io.files import reading
from napari_droptrack.io.models.container import (
    packed,
    read_model,
    restore,
    weights_of,
    write_model,
)
from napari_droptrack.io.writing import PathLike


def save_forecaster(model: Forecaster, path: PathLike) -> None:
    """Write a forecaster to one file, which is replaced only once the new one is whole.

    The file holds the training cases' features too, since the model forecasts from them. Whoever
    gets the file gets those.
    """
    library = model.library
    header = {
        "settings": asdict(model.settings),
        "features": asdict(model.features),
        "cases": list(zip(library.names, library.lengths, strict=True)),
        "record": model.record,
    }
    cases = {"cases": np.concatenate(library.cases), "conditions": library.conditions}
    write_model(path, packed("forecaster", header, weights_of(model.predictor) | cases))


def load_forecaster(path: PathLike) -> Forecaster:
    """The forecaster in a file from `save_forecaster` or `droptrack forecast train`.

    Raises:
        InputError: If the file is damaged, of another kind, or from a newer version.
    """
    with reading(path, "a forecaster"):
        header, arrays = read_model(path, "forecaster")
        names, lengths = zip(*header["cases"], strict=True)
        cases = np.split(arrays.pop("cases"), np.cumsum(lengths)[:-1])
        features = Features(**header["features"])
        settings = ForecastSettings(**header["settings"])
        library = Library(names, cases, arrays.pop("conditions"), features, settings)
        model = Forecaster(library, header["record"])
        restore(model.predictor, arrays)
        return model
