"""What every segmentation method gives for one picture."""

from typing import NamedTuple

import numpy as np


class Segmentation(NamedTuple):
    outlines: np.ndarray  # (n, POINTS, 2)
    confidence: np.ndarray
    labels: np.ndarray | None = None  # the values in a label image

    @classmethod
    def certain(cls, outlines: np.ndarray, labels: np.ndarray | None = None) -> "Segmentation":
        return cls(outlines, np.ones(len(outlines)), labels)
