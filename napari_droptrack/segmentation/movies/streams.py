"""Segment the pictures of a live camera one at a time, with no reading ahead."""

import numpy as np

from napari_droptrack.segmentation.colour import SteadyAxis
from napari_droptrack.segmentation.confidence import LIKELY_CONFIDENCE
from napari_droptrack.segmentation.movies.scheduler import Scheduler
from napari_droptrack.segmentation.networks.architecture import Segmenter
from napari_droptrack.segmentation.outcome import Segmentation
from napari_droptrack.segmentation.pyramid import Pyramid


class Stream:
    def __init__(self, segmenter: Segmenter) -> None:
        self._segmenter = segmenter
        self._axis_for = SteadyAxis()
        self._scheduler: Scheduler | None = None
        self.changed = False  # whether the last picture differed from the one before

    def segment(self, picture: np.ndarray) -> Segmentation:
        """Segment the next picture. One of another size starts the stream afresh."""
        pyramid = Pyramid.of(picture, self._axis_for(picture))
        if self._scheduler is None or pyramid.shape != self._scheduler.shape:
            self._scheduler = Scheduler(self._segmenter, pyramid)
        (found,) = self._scheduler.segment([pyramid])
        self.changed = self._scheduler.examined_frames > 0
        return found.at_least(LIKELY_CONFIDENCE)  # nobody reviews a live picture
