"""Correct a movie's times for the frames that it lost without a stamp, as its droplets show."""

from dataclasses import replace

import numpy as np
import pandas as pd

from napari_droptrack.results.pictures.movies.links import LinkBasis
from napari_droptrack.results.pictures.settings import AnalysisSettings
from napari_droptrack.results.pictures.source import Source
from napari_droptrack.segmentation.confidence import LIKELY_CONFIDENCE
from napari_droptrack.tracking.lost_pictures import count_lost


def with_lost_frames(source: Source, table: pd.DataFrame) -> Source:
    """The source, with the losses that the outlines in `table` show, and gaps in its times."""
    if not source.is_movie:
        return source
    basis = LinkBasis.of(source, AnalysisSettings())  # the times depend on no setting
    frames = table.frame.to_numpy(int)
    rows = np.isin(frames, source.first_frames) & (table.confidence.to_numpy() >= LIKELY_CONFIDENCE)
    times = source.picture_times[source.first_frames]
    seen = basis.sightings(table)[rows]
    lost, suspected = count_lost(source.exposures[frames[rows]], times, seen, basis.box)
    ticks = source.ticks
    if lost.any():
        ticks = source.frame_times + source.frames_per_picture * lost.cumsum()[source.exposures]
    return replace(
        source, ticks=ticks, lost_pictures=int(lost.sum()), maybe_lost_pictures=int(suspected.sum())
    )
