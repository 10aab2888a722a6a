"""The measures that every outline gets. To add one, write its function and list it here."""

from typing import NamedTuple, Protocol

import numpy as np

from napari_droptrack.measures import brightness, droplets


class Measuring(Protocol):
    def __call__(self, outlines: np.ndarray, context: np.ndarray, /) -> dict[str, np.ndarray]:
        """Columns for (n, POINTS, 2) outlines. A name that ends in _px or _px3 gets units."""


class Measure(NamedTuple):
    compute: Measuring
    # If so its context is the picture. If not, it is the factors that make (y, x) square, and it
    # is measured again when they change.
    needs_picture: bool
    per_track: tuple[str, ...] = ()  # the columns of which a track gets the median


MEASURES = (
    Measure(droplets.against_edge, needs_picture=True, per_track=("fit_chance",)),
    Measure(brightness.measure, needs_picture=True),  # a track has every channel's medians
    Measure(
        droplets.measure,
        needs_picture=False,
        per_track=("diameter_px", "length_px", "width_px", "taylor", "circularity"),
    ),
)
TRACK_MEDIANS = [column for measure in MEASURES for column in measure.per_track]


def measured(
    outlines: np.ndarray, context: np.ndarray, with_picture: bool
) -> dict[str, np.ndarray]:
    """The columns of all the measures that need the picture, or of all the others."""
    chosen = (measure for measure in MEASURES if measure.needs_picture == with_picture)
    return {n: c for measure in chosen for n, c in measure.compute(outlines, context).items()}
