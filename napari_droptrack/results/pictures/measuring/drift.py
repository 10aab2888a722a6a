"""Frequency, size and CV over a movie's time, to tell its steady part from its drift."""

import numpy as np
import pandas as pd

from napari_droptrack.results.census import Census
from napari_droptrack.results.pictures.source import Source
from napari_droptrack.tracking import counting

MIN_DROPLETS_IN_WINDOW = 4
MAX_WINDOWS = 30
_COLUMNS = ["frame", "count", "frequency_per_frame", "diameter_px", "cv", "length_px", "length_cv"]


def over_time(census: Census, source: Source) -> pd.DataFrame:
    """A row per window of time, with its middle `frame` and the `count` of its droplets.

    In a flow each window has as many crossings as the next. Otherwise each has as many frames.
    """
    tracks = census.objects[census.objects.counted]
    crossed = tracks.dropna(subset="crossing_frame").sort_values("crossing_frame")
    rows = []
    if len(crossed) >= MIN_DROPLETS_IN_WINDOW:
        windows = np.clip(len(crossed) // MIN_DROPLETS_IN_WINDOW, 2, MAX_WINDOWS)
        for indices in np.array_split(range(len(crossed)), windows):
            drops = crossed.iloc[indices]
            flow, _ = counting.flow(drops, source.frame_times)
            rows.append(_sizes(drops, drops.crossing_frame) | flow)
    else:
        counted = census.sightings[census.sightings.counted]
        window = counted.frame * min(MAX_WINDOWS, source.frames) // source.frames
        for _, sightings in counted.groupby(window):
            drops = sightings.groupby("track")[["diameter_px", "length_px"]].median()
            rows.append(_sizes(drops, sightings.frame))
    table = pd.DataFrame(rows, columns=_COLUMNS)
    table.loc[table["count"] < MIN_DROPLETS_IN_WINDOW, ["cv", "length_cv"]] = np.nan
    return table


def _sizes(drops: pd.DataFrame, frames: pd.Series) -> dict[str, float]:
    return {
        "frame": round(frames.mean()),
        "count": len(drops),
        "diameter_px": drops.diameter_px.mean(),
        "cv": drops.diameter_px.std() / drops.diameter_px.mean(),
        "length_px": drops.length_px.mean(),
        "length_cv": drops.length_px.std() / drops.length_px.mean(),
    }
