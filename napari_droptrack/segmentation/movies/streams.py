"""Segment pictures as they come, when nothing is known of the next."""

import numpy as np

from napari_droptrack.segmentation.colour import SteadyAxis
from napari_droptrack.segmentation.movies.scheduler import Follower
from napari_droptrack.segmentation.networks.architecture import Segmenter
from napari_droptrack.segmentation.outcome import Segmentation
from napari_droptrack.segmentation.pyramid import Pyramid


class Stream:
    def __init__(self, segmenter: Segmenter) -> None:
        self._segmenter = segmenter
        self._axis_for = SteadyAxis()
        self._follower: Follower | None = None
        self._shape: tuple[int, ...] = ()
        self.moved = False  # whether the last picture differed from the one before

    def see(self, picture: np.ndarray) -> Segmentation:
        pyramid = Pyramid.of(picture, self._axis_for(picture))
        if self._follower is None or pyramid.shape != self._shape:
            self._follower = Follower(self._segmenter, pyramid)
            self._shape = pyramid.shape
        (found,) = self._follower.see([pyramid])
        self.moved = self._follower.examined > 0
        return found
