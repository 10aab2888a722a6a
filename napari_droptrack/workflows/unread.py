"""Read the contents of the droplets that only their tracks showed to be droplets.

A movie's unlikely outlines are not cropped as its frames go by, so a few frames are read again.
"""

from dataclasses import replace

import numpy as np
import pandas as pd

from napari_droptrack.contents import crops
from napari_droptrack.contents.reading import Reader, spread_evenly
from napari_droptrack.io.models.contents import load_contents_model
from napari_droptrack.io.pictures.frames import Frames
from napari_droptrack.results.pictures.findings import Findings, tracks_and_exposures
from napari_droptrack.segmentation.batch import Batch, grey_of
from napari_droptrack.segmentation.colour import SteadyAxis
from napari_droptrack.segmentation.confidence import DEFAULT_MIN_CONFIDENCE, LIKELY_CONFIDENCE
from napari_droptrack.support.progress import Progress, Work

READINGS_PER_TRACK = 6


def late_reading_steps(findings: Findings, frames: Frames, contents_model: str) -> Work[Findings]:
    """Return the findings with readings for the tracks that have too few."""
    unread = _unread(findings)
    if unread.empty:
        return findings
    reader, axes_for = Reader(load_contents_model(contents_model), is_movie=True), SteadyAxis()
    by_frame = unread.groupby("frame").droplet
    for done, (frame, droplets) in enumerate(by_frame):
        yield Progress("Counting contents", done, by_frame.ngroups)
        pictures, ids = [frames.read(int(frame))], droplets.to_numpy()
        batch = Batch(grey_of(pictures, axes_for(pictures)))
        reader.take(ids, findings.store[ids], batch, np.zeros(len(ids), int))
    readings = yield from reader.reading_steps(tracks_and_exposures(findings).loc[unread.droplet])
    table = findings.table
    return replace(findings, table=table.fillna(table[["droplet"]].join(readings, on="droplet")))


def _unread(findings: Findings) -> pd.DataFrame:
    """A few whole sightings, that could be read and were not, of each track with too few."""
    assert findings.links is not None
    table = findings.table
    is_drop = (table.confidence >= DEFAULT_MIN_CONFIDENCE) & ~table.border
    unread = table[is_drop & (table.found_confidence < LIKELY_CONFIDENCE)]
    if unread.empty:
        return unread
    track = findings.links.track[table.droplet].set_axis(table.index)
    has_few = table.holding_odds.groupby(track).transform("count") < READINGS_PER_TRACK
    unread = unread.assign(track=track)[has_few[unread.index]]
    unread = unread.sort_values("track", kind="stable")
    unread = unread.iloc[spread_evenly(pd.factorize(unread.track)[0], READINGS_PER_TRACK)]
    return unread[crops.can_be_read(findings.store[unread.droplet.to_numpy()])]
