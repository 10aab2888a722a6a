"""What every segmentation method gives for one picture."""

from typing import NamedTuple

import numpy as np

from napari_droptrack.segmentation.confidence import SHOWN


class Segmentation(NamedTuple):
    outlines: np.ndarray  # (n, POINTS, 2)
    confidence: np.ndarray
    labels: np.ndarray | None = None  # the values in a label image
    passed_over: bool = False  # whether the picture was too unlike a taught segmenter's lessons

    @classmethod
    def certain(cls, outlines: np.ndarray, labels: np.ndarray | None = None) -> "Segmentation":
        return cls(outlines, np.ones(len(outlines)), labels)

    @property
    def shown(self) -> np.ndarray:
        return self.outlines[self.confidence >= SHOWN]
