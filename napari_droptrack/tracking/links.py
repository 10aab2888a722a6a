"""Join sightings (one droplet in one frame) into tracks, and find breakups and coalescences."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from napari_droptrack.tracking.events import Drops, find_events
from napari_droptrack.tracking.space import Box


class Links(NamedTuple):
    track: pd.Series  # the track id of each sighting, indexed by its droplet id
    events: pd.DataFrame  # each names the sightings just before and after it, by droplet id


def find_links(
    drops: Drops, track: np.ndarray, box: Box, places: pd.DataFrame, exact: bool = False
) -> Links:
    """The tracks and events of a movie or a run. Tracks are numbered in order of appearance.

    Args:
        drops: Every sighting, in order of frame.
        track: The id that the linker gave each. A track is cut where it runs through an event.
        box: The view or the domain.
        places: A row per sighting, with the position columns that the events should have.
        exact: Whether the volumes are exact, as in a solver's field.
    """
    track, events = find_events(drops, track, box, places, exact)
    renumbered, _ = pd.factorize(track)
    return Links(pd.Series(renumbered, drops.droplet), events)
