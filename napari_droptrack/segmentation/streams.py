"""Segment pictures as they come, when nothing is known of the next."""

import numpy as np

from napari_droptrack.segmentation import colour
from napari_droptrack.segmentation.movies import Follower
from napari_droptrack.segmentation.networks import Segmenter
from napari_droptrack.segmentation.outcome import Segmentation
from napari_droptrack.segmentation.pyramid import Pyramid

GLANCE = 10_000  # pixels, that tell whether the colours have changed
SAME_COLOURS = 0.9  # the cosine between two mixes


class Stream:
    def __init__(self, segmenter: Segmenter) -> None:
        self._segmenter = segmenter
        self._follower: Follower | None = None
        self._kind: tuple[object, ...] = ()
        self._axis = np.zeros(3, np.float32)
        self.moved = False  # whether the last picture differed from the one before

    def see(self, picture: np.ndarray) -> Segmentation:
        """It starts afresh when the size, the type or the telling colours change."""
        axis = self._mix_for(picture)
        pyramid = Pyramid.of(picture, axis)
        kind = (picture.shape, picture.dtype, *axis)
        if self._follower is None or kind != self._kind:
            self._follower = Follower(self._segmenter, pyramid)
        self._kind, self._axis = kind, axis
        (found,) = self._follower.see([pyramid])
        self.moved = self._follower.examined > 0
        return found

    def _mix_for(self, picture: np.ndarray) -> np.ndarray:
        """The last one while it serves, since another would change every grey value."""
        if picture.ndim == 2:
            return np.zeros(3, np.float32)
        for step in (int(np.sqrt(picture.size / 3 / GLANCE)) + 1, 1):
            axis = colour.contrast_axis([picture[::step, ::step]])
            if abs(axis @ self._axis) > SAME_COLOURS:
                return self._axis
        return axis
