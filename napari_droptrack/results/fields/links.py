"""Which drops of a run of 3-D fields are one drop, and where they break up or coalesce."""

import numpy as np
import pandas as pd

from napari_droptrack.tracking.events import Drops
from napari_droptrack.tracking.linking import link
from napari_droptrack.tracking.links import Links, find_links
from napari_droptrack.tracking.space import Box


def link_drops(
    table: pd.DataFrame, times: np.ndarray, bounds: np.ndarray, cell: float, wraps: tuple[bool, ...]
) -> Links:
    """The tracks and events of a run. They do not depend on its units of length and time.

    Args:
        table: A row per drop and frame, in order of frame.
        times: Of each frame.
        bounds: The domain's lowest and highest corners, as z, y, x.
        cell: The size of a typical cell.
        wraps: Whether the domain is periodic along z, y and x.
    """
    places = table[["z", "y", "x"]]
    frames = table.frame.to_numpy(int)
    usual_step = np.median(np.diff(times)) if len(times) > 1 else 1
    # The linker is shared with movies. It gets lengths in cells and times in usual steps. No drop
    # is cut by a picture's edge, no frame repeats another, and all may take part in events.
    drops = Drops(
        position=(places.to_numpy(float) - bounds[0]) / cell,
        radius=table.diameter.to_numpy(float) / 2 / cell,
        cut=np.zeros(len(table), bool),
        droplet=table.droplet.to_numpy(),
        frame=frames,
        time=(times[frames] - times[0]) / usual_step,
        exposure=frames,
        length=table.length.to_numpy(float) / cell,
        volume=table.volume.to_numpy(float) / cell**3,
        necked=np.zeros(len(table), bool),
        eligible=np.ones(len(table), bool),
    )
    box = Box(tuple(np.ptp(bounds, axis=0) / cell), tuple(wraps))
    track = link(drops.frame, drops.time, drops.sightings, box)
    return find_links(drops, track, box, places, exact=True)  # a solver's volumes are exact
