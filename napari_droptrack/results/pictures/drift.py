"""Frequency, size and CV over a movie's time, to tell its steady part from its drift."""

import numpy as np
import pandas as pd

from napari_droptrack.results.pictures.census import Census
from napari_droptrack.results.pictures.settings import AnalysisSettings
from napari_droptrack.results.pictures.source import Source
from napari_droptrack.results.pictures.tables import timed
from napari_droptrack.tracking import counting

FEWEST = 4  # droplets that cross in a window
MOST_WINDOWS = 30


def over_time(census: Census, source: Source, settings: AnalysisSettings) -> pd.DataFrame:
    """A row per window, with its middle `frame` and the `count` of its droplets.

    In a flow each window has as many crossings as the next. Otherwise each has as many frames.
    """
    tracks = census.objects[census.objects.counted]
    crossed = tracks.dropna(subset="crossing_frame").sort_values("crossing_frame")
    if len(crossed) >= FEWEST:
        windows = _windows(crossed, max(len(crossed) // FEWEST, 2))
        rows = [_of_crossings(own, source) for own in windows]
    else:
        seen = census.sightings[census.sightings.counted]
        window = seen.frame * min(MOST_WINDOWS, source.frames) // source.frames
        rows = [
            _of_droplets(own.groupby("track")[["diameter_px", "length_px"]].median(), own.frame)
            for _, own in seen.groupby(window)
        ]
    columns = [
        "frame",
        "count",
        "frequency_per_frame",
        "diameter_px",
        "cv",
        "length_px",
        "length_cv",
    ]
    table = pd.DataFrame(rows, columns=columns)
    table.loc[table["count"] < FEWEST, ["cv", "length_cv"]] = np.nan
    return timed(table, source, settings)


def _windows(table: pd.DataFrame, count: int) -> list[pd.DataFrame]:
    return [table.iloc[own] for own in np.array_split(range(len(table)), min(count, MOST_WINDOWS))]


def _of_crossings(tracks: pd.DataFrame, source: Source) -> dict[str, float]:
    frequency = counting.flow(tracks, source.frame_times)[0].get("frequency_per_frame", np.nan)
    return _of_droplets(tracks, tracks.crossing_frame) | {"frequency_per_frame": frequency}


def _of_droplets(drops: pd.DataFrame, frames: pd.Series) -> dict[str, float]:
    return {
        "frame": round(frames.mean()),
        "count": len(drops),
        "diameter_px": drops.diameter_px.mean(),
        "cv": drops.diameter_px.std() / drops.diameter_px.mean(),
        "length_px": drops.length_px.mean(),
        "length_cv": drops.length_px.std() / drops.length_px.mean(),
    }
