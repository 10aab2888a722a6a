"""The measures that every outline gets. To add one, write its function and list it here."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from napari_droptrack.measures import brightness, droplets
from napari_droptrack.measures.pictures import Pictures


class Measure(NamedTuple):
    # It takes (n, POINTS, 2) outlines and a context, and returns columns of n values by name.
    # A column whose name ends in _px or _px3 gets a copy in µm, if the pixel size is known.
    compute: Callable[[np.ndarray, Any], dict[str, np.ndarray]]
    # If true, the context is `Pictures`. If false, it is the two factors that scale (y, x) to
    # square pixels, and the measure is taken again when they change.
    needs_picture: bool
    per_track: tuple[str, ...] = ()  # A track gets the median of each of these columns.


def _edge_cuts(outlines: np.ndarray, pictures: Pictures) -> dict[str, np.ndarray]:
    return droplets.measure_edge_cuts(outlines, pictures.shape)


MEASURES = (
    Measure(_edge_cuts, needs_picture=True, per_track=("fit_chance",)),
    Measure(brightness.measure, needs_picture=True),  # Tracks always get its channels' medians.
    Measure(
        droplets.measure,
        needs_picture=False,
        per_track=("diameter_px", "length_px", "width_px", "taylor", "circularity", "volume_px3"),
    ),
)
TRACK_MEDIANS = [column for measure in MEASURES for column in measure.per_track]


def apply_measures(
    outlines: np.ndarray, context: Pictures | np.ndarray, with_picture: bool
) -> dict[str, np.ndarray]:
    """Return the columns of all the measures that need the picture, or of all the others."""
    columns: dict[str, np.ndarray] = {}
    for measure in MEASURES:
        if measure.needs_picture == with_picture:
            columns.update(measure.compute(outlines, context))
    return columns
