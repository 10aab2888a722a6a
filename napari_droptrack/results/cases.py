"""From a movie to a case for Mixer Forecast."""

from pathlib import PurePath

import numpy as np
import pandas as pd

from napari_droptrack.forecast.data.cases import Case
from napari_droptrack.kinds.decision import are_drops
from napari_droptrack.measures.droplets import surface_area
from napari_droptrack.results.pictures.result import PictureResult
from napari_droptrack.support.errors import InputError


def to_case(result: PictureResult, name: str | None = None) -> Case:
    """A movie's drop count, interfacial area and drop volumes, with a step per distinct picture.

    It holds the whole droplets and satellites, in µm and s where those are known. `name` defaults
    to the file's.
    """
    source = result.source
    calibration = result.calibration
    if not source.is_movie:
        raise InputError(f"{source.name} is not a movie, so it has no time steps")
    kept = result.sightings
    kept = kept[are_drops(kept, satellites=True) & kept.frame.isin(source.first_frames)]
    size = calibration.pixel_um or 1.0
    steps = len(source.first_frames)
    step = source.exposures[kept.frame]
    volumes = np.split(kept.volume_px3.to_numpy() * size**3, np.searchsorted(step, range(1, steps)))
    areas = surface_area(kept.diameter_px.to_numpy(), *source.cross_section(result.settings))
    area = np.bincount(step, areas * size**2, steps)
    interval = source.frames_per_picture / calibration.fps if calibration.fps else 1
    times = source.beats[source.first_frames] * interval
    table = pd.DataFrame({"ND": np.bincount(step, minlength=steps), "IA": area}, times)
    span = source.span(result.settings)
    chosen = slice(*np.searchsorted(source.first_frames, [span.start, span.stop]))
    return Case(
        name or PurePath(source.name).stem,
        table.iloc[chosen],
        volumes[chosen],
        length_unit="um" if calibration.pixel_um else "px",
        units={"time": "s"} if calibration.fps else {},
    )
