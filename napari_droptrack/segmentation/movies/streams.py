"""Segment the pictures of a live camera one at a time, with no reading ahead."""

import numpy as np

from napari_droptrack.segmentation.batch import Batch, grey_of
from napari_droptrack.segmentation.colour import SteadyAxis
from napari_droptrack.segmentation.confidence import LIKELY_CONFIDENCE
from napari_droptrack.segmentation.movies.shortcut import Shortcut
from napari_droptrack.segmentation.networks.architecture import Segmenter
from napari_droptrack.segmentation.outcome import Segmentation


class Stream:
    def __init__(self, segmenter: Segmenter) -> None:
        self._segmenter = segmenter
        self._axes_for = SteadyAxis()
        self._shortcut: Shortcut | None = None
        self.changed = False  # whether the last picture differed from the one before

    def segment(self, picture: np.ndarray) -> Segmentation:
        """Segment the next picture. One of another size starts the stream afresh."""
        batch = Batch(grey_of([picture], self._axes_for([picture])))
        if self._shortcut is None or batch.shape != self._shortcut.shape:
            self._shortcut = Shortcut(self._segmenter, batch.shape)
        (run,) = self._shortcut.segment(batch)
        self.changed = not self._shortcut.was_repeat
        return run.found.at_least(LIKELY_CONFIDENCE)  # nobody reviews a live picture
