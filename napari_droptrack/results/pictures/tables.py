"""The census as users get it: in their units, and without the working columns."""

import numpy as np
import pandas as pd

from napari_droptrack.measures.brightness import CONTRASTS
from napari_droptrack.outlines.calibration import Calibration
from napari_droptrack.results.pictures.settings import AnalysisSettings
from napari_droptrack.results.pictures.source import Source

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
    "holding_specks",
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


def at_mid_passage(
    tracks: pd.DataFrame, sightings: pd.DataFrame, source: Source, settings: AnalysisSettings
) -> pd.DataFrame:
    """With when and where each track crossed the line, or else was half-way."""
    frames = tracks.crossing_frame.fillna((tracks.first_frame + tracks.last_frame) / 2).round()
    places = sightings.groupby("track")[["y_px", "x_px"]].median()
    return timed(tracks.assign(frame=frames.astype(int)).join(places, on="track"), source, settings)


def timed(table: pd.DataFrame, source: Source, settings: AnalysisSettings) -> pd.DataFrame:
    """With `time_s`, if the rate is known."""
    if not source.calibrated(settings).fps:
        return table
    return table.assign(time_s=source.seconds(settings)[table.frame.to_numpy(int)])
