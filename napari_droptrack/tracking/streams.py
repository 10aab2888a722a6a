"""Link the outlines of pictures as they arrive, with no view of those to come."""

import numpy as np

from napari_droptrack.outlines import geometry
from napari_droptrack.tracking.linking import Linker
from napari_droptrack.tracking.space import Box, Sightings

SPRAY_FADING = 0.9  # evidence of a spray fades by this factor per picture, so tracking can resume


class StreamLinker:
    """A linker that starts anew when the pictures change size. It never reuses a track id."""

    def __init__(self) -> None:
        self._linker = Linker(Box((0, 0)))
        self._time = 0.0

    def link(
        self, outlines: np.ndarray, cut: np.ndarray, shape: tuple[int, ...], elapsed: float
    ) -> np.ndarray:
        """A track id for each outline. `elapsed` is in pictures, and 0 if this one is a repeat."""
        view = Box(shape[:2])
        if view != self._linker.box:
            self._linker = Linker(view, first_id=self._linker.next_id, fading=SPRAY_FADING)
        self._time += elapsed
        seen = Sightings(geometry.centroid(outlines) + 0.5, geometry.radius(outlines), cut)
        tracks = self._linker.step(self._time, seen)
        return self._linker.new_ids(len(tracks)) if self._linker.sees_spray else tracks
