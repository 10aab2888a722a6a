"""The census as users get it: in their units, and without the working columns."""

import numpy as np
import pandas as pd

from napari_droptrack.measures.brightness import CONTRASTS
from napari_droptrack.outlines.calibration import Calibration
from napari_droptrack.results.settings import AnalysisSettings
from napari_droptrack.results.source import Source

_FIRST = [
    *("frame", "droplet", "y_px", "x_px", "diameter_px", "border", "inside"),
    *("z1", "z2", "shape_error", "kind", "counted"),
]
_WORKING = [
    "clock",
    "exposure",
    "crossing_clock",
    "fit_chance",
    "held",
    "chosen_kind",
    "holding_odds",
    "holding_count",
    *CONTRASTS,
]


def published(table: pd.DataFrame, calibration: Calibration) -> pd.DataFrame:
    return table.assign(**calibration.calibrated(table)).drop(columns=_WORKING, errors="ignore")


def droplet_table(
    sightings: pd.DataFrame, source: Source, settings: AnalysisSettings
) -> pd.DataFrame:
    table = sightings[_FIRST + [name for name in sightings if name not in _FIRST]]
    if not settings.track:
        table = table.drop(columns="track", errors="ignore")
    if source.stills:
        table = table.assign(file=np.array(source.stills)[table.frame])
    return published(timed(table, source, settings), source.calibrated(settings))


def timed(table: pd.DataFrame, source: Source, settings: AnalysisSettings) -> pd.DataFrame:
    """With `time_s`, if the rate is known."""
    if not (fps := source.calibrated(settings).fps):
        return table
    frames = table.frame.to_numpy(int)
    times = source.clock(settings) if settings.fps_counts == "pictures" else source.frame_times
    return table.assign(time_s=times[frames] / fps)
