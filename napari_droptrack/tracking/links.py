"""Join sightings (one droplet in one frame) into tracks, and find breakups and coalescences."""

from typing import NamedTuple

import pandas as pd

from napari_droptrack.tracking.events import Drops, find_events
from napari_droptrack.tracking.linking import link
from napari_droptrack.tracking.space import Box, Direction


class Links(NamedTuple):
    track: pd.Series  # the track id of each sighting, indexed by its droplet id
    events: pd.DataFrame  # each names the sightings just before and after it, by droplet id


def find_links(
    drops: Drops,
    box: Box,
    places: pd.DataFrame,
    direction: Direction = None,
    exact: bool = False,
) -> Links:
    """The tracks and events of a movie or a run. Tracks are numbered in order of appearance.

    Args:
        drops: Every sighting, in order of frame.
        box: The view or the domain.
        places: A row per sighting, with the position columns that the events should have.
        direction: A unit vector that no flow runs against, if one is known.
        exact: Whether the volumes are exact, as in a solver's field.
    """
    track = link(drops.frame, drops.time, drops.sightings, box, direction)
    track, events = find_events(drops, track, box, places, exact)
    renumbered, _ = pd.factorize(track)
    return Links(pd.Series(renumbered, drops.droplet), events)
