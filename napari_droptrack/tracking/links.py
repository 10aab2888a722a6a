"""Which sightings are one droplet, and where droplets break up or coalesce."""

from typing import NamedTuple

import pandas as pd

from napari_droptrack.tracking.events import Drops, find_events
from napari_droptrack.tracking.linking import link
from napari_droptrack.tracking.space import Box, Direction


class Links(NamedTuple):
    track: pd.Series  # by droplet id
    events: pd.DataFrame  # whose parties are droplet ids: the sightings on either side of each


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
        direction: Of the flow, if it is known.
        exact: Whether the volumes are exact, as in a solver's field.
    """
    track = link(drops.frame, drops.time, drops.sightings, box, direction)
    track, events = find_events(drops, track, box, places, exact)
    return Links(pd.Series(pd.factorize(track)[0], drops.droplet), events)
