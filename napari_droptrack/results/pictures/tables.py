"""Make the tables that users get: in their units, and without the working columns.

`sightings` has a row per outline and frame. `tracks` has a row per droplet of a movie.
"""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from napari_droptrack.contents import evidence
from napari_droptrack.kinds.decision import are_drops
from napari_droptrack.measures.brightness import CONTRASTS
from napari_droptrack.results.cases import build_case
from napari_droptrack.results.pictures.measuring import attached, liquids
from napari_droptrack.results.pictures.settings import AnalysisSettings
from napari_droptrack.results.pictures.source import Source

if TYPE_CHECKING:
    from napari_droptrack.forecast.data.cases import Case

_FIRST_COLUMNS = [
    *("frame", "droplet", "y_px", "x_px", "diameter_px", "border", "inside"),
    *("z1", "z2", "shape_error", "kind", "counted"),
]
_WORKING_COLUMNS = [
    *("clock", "exposure", "crossing_clock", "fit_chance", "is_content", "chosen_kind"),
    *("found_confidence", "maybe_satellite", "maybe_trapped", "holding_specks", "length_ratio"),
    "at_rest",
    *evidence.COLUMNS,
    *CONTRASTS,
    *attached.WORKING_COLUMNS,
    *liquids.WORKING_COLUMNS,
]


def publish(table: pd.DataFrame, source: Source, settings: AnalysisSettings) -> pd.DataFrame:
    """Drop the working columns, and add `time_s` and columns in µm if the calibration allows."""
    calibration = source.calibrated(settings)
    if calibration.fps and "frame" in table:
        table = table.assign(time_s=source.seconds(settings)[table.frame.to_numpy(int)])
    for name in table.filter(regex="onset_frame$") if calibration.fps else ():
        seconds = np.interp(table[name], range(source.frames), source.seconds(settings))
        table = table.assign(**{f"{name.removesuffix('frame')}s": seconds})
    table = table.assign(**calibration.calibrated(table))
    return table.drop(columns=_WORKING_COLUMNS, errors="ignore")


def droplet_table(
    sightings: pd.DataFrame, source: Source, settings: AnalysisSettings
) -> pd.DataFrame:
    """The columns of droplets.csv, in their order."""
    table = sightings[_FIRST_COLUMNS + [name for name in sightings if name not in _FIRST_COLUMNS]]
    if not settings.track:
        table = table.drop(columns="track", errors="ignore")
    if source.stills:
        table = table.assign(file=np.array(source.stills)[table.frame])
    return table


def at_mid_passage(tracks: pd.DataFrame, sightings: pd.DataFrame) -> pd.DataFrame:
    """Add each track's median place, and a `frame`: where it crossed the counting line, if so."""
    half_way = (tracks.first_frame + tracks.last_frame) / 2
    frames = tracks.crossing_frame.fillna(half_way).round()
    places = sightings.groupby("track")[["y_px", "x_px"]].median()
    return tracks.assign(frame=frames.astype(int)).join(places, on="track")


def case_of_movie(
    name: str, sightings: pd.DataFrame, source: Source, settings: AnalysisSettings
) -> "Case":
    """Return a movie as a time series for forecasting, in µm and s where those are known.

    It has a step for each distinct picture among the chosen frames.
    """
    calibration = source.calibrated(settings)
    span = source.span(settings)
    frames = source.first_frames[np.isin(source.first_frames, span)]
    kept = sightings[are_drops(sightings, satellites=True) & sightings.frame.isin(frames)]

    pixel = calibration.pixel_um or 1.0
    drops = pd.DataFrame(
        {
            "step": np.searchsorted(frames, kept.frame),
            "volume": kept.volume_px3.to_numpy() * pixel**3,
            "area": kept.surface_px2.to_numpy() * pixel**2,
        }
    )
    interval = source.frames_per_picture / calibration.fps if calibration.fps else 1
    times = source.picture_times[frames] * interval
    length_unit = "um" if calibration.pixel_um else "px"
    return build_case(name, drops, times, length_unit, "s" if calibration.fps else None)
