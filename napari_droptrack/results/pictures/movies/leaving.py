"""Tell the sightings that are about to leave the view, or have just come in, from the rest."""

import numpy as np
import pandas as pd

from napari_droptrack.results.pictures.source import Source

STEPS_TO_LEAVE = 1.5  # a droplet this many steps from the edge may be out of the next picture
EDGE_TOLERANCE_PX = 1


def far_from_edge(sightings: pd.DataFrame, source: Source) -> pd.Series:
    """Mark the sightings that would still be clear of the edge after `STEPS_TO_LEAVE` steps."""
    by_track = sightings.groupby("track")
    places = sightings[["y_px", "x_px"]]
    is_new_picture = by_track.exposure.diff() > 0
    steps = by_track[["y_px", "x_px"]].diff().abs().where(is_new_picture)
    usual_step = steps.groupby(sightings.track).transform("median").fillna(0)
    to_edge = np.minimum(places, list(source.shape) - places)  # along y and along x
    to_edge_after_steps = (to_edge - STEPS_TO_LEAVE * usual_step).min(axis=1)
    return to_edge_after_steps > sightings.width_px / 2 - EDGE_TOLERANCE_PX
