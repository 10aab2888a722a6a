"""What every segmentation method gives for one picture."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from napari_droptrack.outlines.condensing import condensed
from napari_droptrack.segmentation.confidence import DEFAULT_MIN_CONFIDENCE


class Segmentation(NamedTuple):
    outlines: np.ndarray  # (n, POINTS, 2), as y and x in pixels
    confidence: np.ndarray  # from 0 to 1, per outline
    appearance: np.ndarray | None = None  # a row of the outlining network's features per outline
    labels: np.ndarray | None = None  # each outline's value, if the picture was a label image
    fine_tuning_unused: bool = False  # True if fine-tuned networks exist but did not suit it
    length_ratio: np.ndarray | None = None  # the whole outline's length over that of its points

    @classmethod
    def certain(
        cls, outlines: Sequence[np.ndarray] | np.ndarray, labels: np.ndarray | None = None
    ) -> "Segmentation":
        """Outlines of any number of points, from a method that has no score to give."""
        stored, length_ratio = condensed(outlines)
        return cls(stored, np.ones(len(stored)), labels=labels, length_ratio=length_ratio)

    def at_least(self, confidence: float) -> "Segmentation":
        """Only the outlines that have this confidence or more."""
        return self.only(self.confidence >= confidence)

    def only(self, rows: np.ndarray) -> "Segmentation":
        return self._replace(
            outlines=self.outlines[rows],
            confidence=self.confidence[rows],
            appearance=None if self.appearance is None else self.appearance[rows],
            labels=None if self.labels is None else self.labels[rows],
            length_ratio=None if self.length_ratio is None else self.length_ratio[rows],
        )

    @property
    def shown(self) -> np.ndarray:
        """The outlines that pass the default confidence filter."""
        return self.outlines[self.confidence >= DEFAULT_MIN_CONFIDENCE]


class Run(NamedTuple):
    """The segmentations of some consecutive frames, as one."""

    length: int  # the number of frames
    batch_index: np.ndarray  # which of them each outline is in; it never falls
    found: Segmentation

    @classmethod
    def of_one(cls, found: Segmentation) -> "Run":
        return cls(1, np.zeros(len(found.outlines), int), found)
