"""Correct a movie's times for the frames that it lost without a stamp, as its droplets show."""

from dataclasses import replace

import numpy as np
import pandas as pd

from napari_droptrack.results.pictures.source import Source
from napari_droptrack.segmentation.confidence import LIKELY_CONFIDENCE
from napari_droptrack.tracking.lost_pictures import count_lost
from napari_droptrack.tracking.space import Box, Sightings


def with_lost_frames(source: Source, table: pd.DataFrame) -> Source:
    """The source, with gaps in its times and a note if the outlines in `table` show any."""
    if not source.is_movie:
        return source
    frames = table.frame.to_numpy(int)
    rows = np.isin(frames, source.first_frames) & (table.confidence.to_numpy() >= LIKELY_CONFIDENCE)
    position = table[["y_px", "x_px"]].to_numpy(float) + 0.5
    seen = Sightings(position, table.diameter_px.to_numpy(float) / 2, table.border.to_numpy(bool))
    times = source.picture_times[source.first_frames]
    lost = count_lost(source.exposures[frames[rows]], times, seen[rows], Box(source.shape))
    if not lost.any():
        return source
    delays = source.frames_per_picture * lost.cumsum()[source.exposures]
    note = (
        f"frames were lost though the file does not say so ({lost.sum()} in all): every droplet "
        "takes a double or longer step there. The times allow for them"
    )
    return replace(source, ticks=source.frame_times + delays, notes=(*source.notes, note))
